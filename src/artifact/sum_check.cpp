#include "acim/artifact/sum_check.hpp"

#include <vector>

namespace acim::artifact {
namespace {

void check_width(std::span<const std::int32_t> sums, std::string_view section, int bits,
                 std::string_view task) {
  const std::int32_t limit = 1 << (bits - 1);
  for (const std::int32_t sum : sums) {
    if (sum >= -limit && sum < limit) continue;
    fail<ChipFailure>("accumulator overflow: task '{}' sums to {}, beyond {}.accumulator_bits = {}",
                      task, sum, section, bits);
  }
}

}  // namespace

SumCheck::SumCheck(const Program& program, const config::Chip& chip, const Task& task,
                   int step_loops)
    : task_(task.name), bits_(chip.digital.accumulator_bits) {
  // The kernels refuse a sum beyond 32 bits themselves.
  if (!task.blocking || is_float(task.blocking->format) || bits_ == 32) return;
  kernel::Operation bare = task.operation;
  bare.operands.clear();
  bare.expression.clear();
  bare.float_sum = DType::f32;
  if (bare.inputs.size() == 3) {  // each run of weights with one scale has a sum of its own
    bare.inputs.pop_back();
    bare.loops.insert(bare.loops.end(), bare.reduction.begin(), bare.reduction.end() - 1);
    bare.reduction = {task.operation.reduction.back()};
  }
  sums_a_step_ = element_count({bare.loops.begin() + step_loops, bare.loops.end()});
  sums_.emplace(bare, program.tensors, DType::i32, step_loops);
}

void SumCheck::operator()(kernel::Steps steps, std::span<const kernel::View> inputs) const {
  if (!sums_) return;
  std::vector<std::int32_t> sums(steps.count * sums_a_step_);
  sums_->run(steps, {inputs.first(2), {}}, reinterpret_cast<std::byte*>(sums.data()), sums_a_step_);
  check_width(sums, "digital", bits_, task_);
}

void check_accumulators(std::span<const std::int32_t> totals, const config::SimdConfig& simd,
                        const Task& task) {
  // `check` has bounded the rows that a task adds, so 32 bits always do.
  if (simd.accumulator_bits < 32) check_width(totals, "simd", simd.accumulator_bits, task.name);
}

}  // namespace acim::artifact
