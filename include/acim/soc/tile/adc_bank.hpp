#pragma once

#include <optional>

#include "acim/result/counter_kinds.hpp"
#include "acim/result/measurement.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"
#include "acim/soc/tile/firing.hpp"

namespace acim::soc {

/// An array's converters, shared among its columns. All rounds of a firing are one wake-up: the
/// bank dates its credit and its codes to when the last round ends.
class AdcBank final : public Block {
 public:
  LinkIn<Firing> columns{*this, "columns"};
  LinkOut<Firing> codes{*this, "codes"};

  AdcBank(const sc_core::sc_module_name& name, Context& context, std::string path,
          const NodePlan& plan, result::Timeline& timeline);

  /// Adds what it did for each task, by the task's place in the program.
  void add_tallies(std::vector<result::TaskTally>& tallies) const;

 private:
  enum class State { idle, output_blocked, busy };

  struct Share {
    Index firings = 0;
    Index conversions = 0;
    Cycle cycles = 0;
    analog::Activity activity;
  };

  void step(Cycle now) override;

  const NodePlan& plan_;
  result::Timeline& timeline_;
  std::vector<Share> shares_;  ///< for each of the node's tasks

  StateTimer state_{*this,
                    {{"idle_cycles", "No column is ready, as while rows settle"},
                     {"output_blocked_cycles", "The SIMD unit has no room for more codes"},
                     {result::kAdcBusy.name, result::kAdcBusy.meaning}}};
  Counter conversions_{*this, result::kConversions};
  Counter rounds_{*this, result::kRounds};
  std::optional<Counter> saturations_;
  std::optional<Counter> retries_;
  std::optional<Counter> driven_;
};

}  // namespace acim::soc
