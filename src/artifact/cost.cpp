#include "acim/artifact/cost.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"

namespace acim::artifact {

Cycle combine_cycles(const config::SimdConfig& simd, Index conversions) {
  return ceil_div(conversions, simd.lanes);
}

Index simd_operations(const Program& program, const Task& task) {
  const kernel::Passes passes = kernel::count_passes(task.operation, program.tensors);
  const Index terms = task.engine == Engine::ace ? 0 : element_count(task.operation.reduction);
  return results_per_step(task) * (terms * passes.per_term + passes.per_result);
}

Cycle simd_cycles(const Program& program, const Task& task, const config::SimdConfig& simd) {
  return std::max<Cycle>(1, ceil_div(simd_operations(program, task), simd.lanes));
}

}  // namespace acim::artifact
