#pragma once

#include "acim/artifact/program.hpp"

/// What a step costs the SIMD unit. The chip, the mapper and the estimate all ask here; an array's
/// time is analog::firing_time.
namespace acim::artifact {

/// Shifting and adding the codes of one firing into the step's totals.
Cycle combine_cycles(const config::SimdConfig& simd, Index conversions);

/// Lane operations in one step: the kernel, unless an array does it, and the expression.
Index simd_operations(const Program& program, const Task& task);
/// How long they hold the lanes.
Cycle simd_cycles(const Program& program, const Task& task, const config::SimdConfig& simd);

}  // namespace acim::artifact
