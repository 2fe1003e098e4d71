#pragma once

#include <optional>
#include <span>

#include "compiler/map/usage.hpp"

namespace acim::compiler {

/// How many resources of each kind share the chip's work. For the mesh it is the links that a flit
/// has to choose from at the narrowest cut, if half of all flits cross that.
perf::Cycles count_units(const config::Chip& chip);

/// Shares of the whole chip: of each kind of resource over the interval, and then of its room.
struct Shares {
  enum Room { area = perf::kResources, tall, tiled, sram, digital_sram, bulk, edge_time, kAll };
  std::array<double, kAll> of{};
};

/// What one stage takes of the chip.
struct Take {
  Shares shares;       ///< in its own phase
  double lasting = 0;  ///< the part of its share of the SRAM that is live in every phase
  std::vector<std::pair<int, double>> early;  ///< and the parts that are live from earlier ones on
  double coarse = 0;                          ///< its time in tasks that are longer than the grain
  double idled = 0;  ///< the arrays' time that its blocks leave no room to use
  Index tasks = 0;
  double largest_cycles = 0;  ///< of any of its tasks, on one resource
  Index largest_bytes = 0;
};

/// What the arrays and tasks of an option add to the pressure at the least.
struct Prices {
  double cycle = 0;
  double area = 0;
  double task = 0;

  double at_least(const Option& option, Index replicas) const {
    return cycle * option.array_cycles +
           (area * option.area + task * real(option.tasks)) * real(replicas);
  }
};

/// How full the chip is, as one number: a norm of its shares that the largest of them all but
/// decides. What is far from running out thus costs little, and a choice can be judged alone.
class Pressure {
 public:
  Pressure(const Dataflow& dataflow, const Target& target);

  /// Adds the replicas of one part to what a stage takes. `usage` is that of the largest.
  void count(const Stage& stage, const Choice& choice, const Part& part, const Usage& usage,
             Index members, Take& take) const;

  void add(const Stage& stage, const Take& take) { apply(stage, take, 1); }
  void remove(const Stage& stage, const Take& take) { apply(stage, take, -1); }

  /// These two are for a stage that has been removed.
  Prices prices(const Stage& stage);
  double cost(const Stage& stage, const Choice& choice, const Take& take) const;

  double sram_use() const;
  /// What the chip lacks for all that has been added.
  std::optional<Shortfall> shortfall(std::span<const Take> takes) const;

 private:
  void apply(const Stage& stage, const Take& take, double sign);
  Shares totals(int phase) const;
  double norm(const Shares& shares) const;

  const Dataflow& dataflow_;
  const config::Chip& chip_;
  const Target& target_;
  perf::Cycles units_;
  double arrays_;
  double sram_bytes_;
  Shares weights_;  ///< the inverse of how full each can get
  std::vector<Shares> phases_;
  Shares lasting_;                ///< what all phases have in common
  std::vector<double> crossing_;  ///< for each stage, the share of the SRAM that a sample of the
                                  ///< streams past it takes
  double least_joules_ = 0;
  double least_latency_ = 0;
  // For the stage that was last priced:
  Shares others_;
  double others_norm_ = 0;
};

}  // namespace acim::compiler
