#pragma once

#include <optional>

#include "acim/artifact/program.hpp"
#include "acim/kernel/routine.hpp"

namespace acim::artifact {

/// Throws ChipFailure if a total of the task's columns does not fit the SIMD unit's accumulators.
void check_accumulators(std::span<const std::int32_t> totals, const config::SimdConfig& simd,
                        const Task& task);

/// Holds a `systolic` task's integer sums to `digital.accumulator_bits`. Two's complement forgives
/// an overflow on the way, so only whole sums count. Safe to share among threads.
class SumCheck {
 public:
  /// Steps count the operation's first `step_loops` loops.
  SumCheck(const Program& program, const config::Chip& chip, const Task& task, int step_loops);

  /// Throws ChipFailure if a sum of these steps is too wide.
  void operator()(kernel::Steps steps, std::span<const kernel::View> inputs) const;

 private:
  std::string task_;
  int bits_;
  Index sums_a_step_ = 0;
  std::optional<kernel::Routine> sums_;  ///< absent if no sum can be too wide
};

}  // namespace acim::artifact
