#pragma once

#include <memory>

#include "acim/soc/tile/messages.hpp"
#include "acim/soc/tile/node_plan.hpp"

namespace acim::soc {

/// One region's part of a step, on its way from the sequencer through an array and its ADC bank to
/// the SIMD unit. Each block fills in the next field; without values they all stay empty.
struct Firing {
  Step step;
  const RegionPlan* region = nullptr;
  std::shared_ptr<const Bytes> inputs;  ///< the task's whole input vector
  std::unique_ptr<analog::ColumnSums> sums;
  std::vector<std::int32_t> totals;
};

/// From an array to the sequencer.
struct Fired {};

}  // namespace acim::soc
