#pragma once

#include <memory>

#include "acim/soc/tile/messages.hpp"
#include "acim/soc/tile/node_plan.hpp"

namespace acim::soc {

/// One region's part of a step, on its way from the sequencer through an array and its ADC bank to
/// the SIMD unit.
struct Firing {
  /// Each block fills in the next field.
  struct Values {
    std::shared_ptr<const Bytes> inputs;       ///< the task's whole input vector
    const analog::ColumnSums* sums = nullptr;  ///< the array's own, until its credit is back
    std::vector<std::int32_t> totals;
  };

  Step step;
  const RegionPlan* region = nullptr;
  std::unique_ptr<Values> values;  ///< null when values are not simulated
};

/// From an array to the sequencer.
struct Fired {};

}  // namespace acim::soc
