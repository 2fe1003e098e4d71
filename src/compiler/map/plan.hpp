#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/map/holds.hpp"
#include "compiler/map/options.hpp"
#include "compiler/map/packing.hpp"

namespace acim::compiler {

/// The model does not fit the chip in the way that was tried.
class Shortfall : public InputError {
 public:
  explicit Shortfall(const std::string& message, Index tiles = 0)
      : InputError(message), tiles_(tiles) {}

  /// How many tiles it seems to need; 0 if more of them would not help.
  Index tiles() const { return tiles_; }

 private:
  Index tiles_;
};

/// The parameter that sets the size of a node's SRAM.
std::string_view sram_setting(const config::Chip& chip, int node);

/// A task to be.
struct Assignment {
  int origin = 0;  ///< the stage of the dataflow that it serves
  const Stage* stage = nullptr;
  const Option* option = nullptr;
  const Share* share = nullptr;
  int output = 0;
  Index replica = 0;
  Index replicas = 1;
  int piece = 0;
  Index bytes = 0;    ///< of SRAM, as estimated
  bool lean = false;  ///< that estimate is for the least buffers, not for the interval
};

/// Every stage cut and replicated for one interval.
struct Plan {
  std::vector<Assignment> tasks;  ///< in dependency order
  std::vector<Piece> pieces;
  std::vector<Pace> paces;  ///< for each stage
  Footprint total;          ///< on the tiles
  double latency = 0;  ///< of the first sample in cycles, if no task waited for another's engine
  Packing packing;
};

/// A preference among cuts. Smaller tasks cost more in all, but pack more tightly.
struct Grain {
  bool whole_width = false;  ///< avoid blocks narrower than the arrays, and short digital steps
  double cells = 1;          ///< the share of a tile that a task should keep within
  double time = 1;           ///< the share of the interval that it should keep within
};

/// How much speed a plan gives up to save SRAM.
enum class Memory {
  roomy,      ///< buffers sustain the interval
  lean,       ///< buffers are counted at the least that lets a step run
  offloaded,  ///< as well as that, SIMD work that takes over half a tile's SRAM runs on the host
};

/// Chooses each stage's cut and replicas, so that together they take the least of what is scarce.
/// Plans point into the planner, and their partial sums are added to the dataflow's tensors.
class Planner {
 public:
  /// Throws Shortfall if some stage fits no node.
  Planner(Dataflow& dataflow, Memory memory);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  ~Planner();

  const config::Chip& chip() const { return dataflow_.program.chip; }

  /// Whether the two grains give the same plans.
  bool are_alike(const Grain& a, const Grain& b) const;

  /// The interval below which some stage cannot go, however many tiles there are.
  double least_interval(bool whole_width) const;
  /// An interval at which time no longer limits any choice.
  double ample_interval() const;

  /// A plan that is not yet packed, unless some stage cannot keep to the interval.
  std::optional<Plan> plan(double interval, const Grain& grain);

  /// The stage for which the last plan found no cut, if it failed for that reason.
  const Stage* misfit() const { return misfit_; }

  /// From now on, expects each stage's tasks to need its factor times the SRAM expected so far:
  /// at `interval` and less so at longer ones, or without it at all intervals.
  void correct(const std::map<int, double>& factors, std::optional<double> interval);

 private:
  struct Menu;
  struct Detail;
  struct Choice;
  struct Draft;

  void form_families();
  void check_memory();
  Piece make_piece(const Menu& menu, const Share& share, const Choice& choice,
                   const Draft& draft) const;
  std::optional<Choice> choose(const Menu& menu, const Draft& draft) const;
  double count_messages(const Menu& menu, const Choice& choice, const Draft& draft) const;
  double price(const Menu& menu, const Choice& choice, const Draft& draft) const;
  bool choose_all(Draft& draft);
  bool settle_choices(Draft& draft);
  Detail& detail(Menu& menu, const Choice& choice);
  bool add_tasks(Menu& menu, const Choice& choice, Draft& draft);
  double estimate_latency(const Draft& draft) const;
  Draft idle_draft() const;

  Dataflow& dataflow_;
  Memory memory_;
  std::vector<std::vector<Hold>> idle_holds_;  ///< if no step took any time
  std::vector<Menu> menus_;                    ///< for each stage
  const Stage* misfit_ = nullptr;
};

}  // namespace acim::compiler
