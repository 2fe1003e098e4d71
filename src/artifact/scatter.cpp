#include "acim/artifact/scatter.hpp"

#include <numeric>

#include "acim/artifact/geometry.hpp"

namespace acim::artifact {

Shape output_strides(const Task& task) {
  if (!task.output_strides.empty()) return task.output_strides;
  const Shape& loops = task.operation.loops;
  Shape strides = dense_strides(loops);
  Index pitch = task.output_pitch;
  for (int loop = task.step_loops - 1; loop >= 0; --loop) {
    strides[loop] = pitch;
    pitch *= loops[loop];
  }
  return strides;
}

Scatter::Scatter(const Program& program, const Task& task, Index element_size)
    : offset_(task.output_offset * element_size),
      length_(element_size),
      end_(element_count(program.tensors[task.output].shape) * element_size) {
  const Shape& loops = task.operation.loops;
  const Shape strides = output_strides(task);
  for (auto loop = std::ssize(loops) - 1; loop >= 0; --loop) {
    const Loop next{loops[loop], strides[loop] * element_size};
    if (next.turns == 1) continue;
    if (loop < task.step_loops) {
      if (!step_loops_.empty() &&
          step_loops_.back().stride * step_loops_.back().turns == next.stride) {
        step_loops_.back().turns *= next.turns;
      } else {
        step_loops_.push_back(next);
      }
    } else if (starts_.size() == 1 && next.stride == length_) {
      length_ *= next.turns;
    } else {
      const std::size_t inner = starts_.size();
      for (Index turn = 1; turn < next.turns; ++turn) {
        for (std::size_t run = 0; run < inner; ++run)
          starts_.push_back(starts_[run] + turn * next.stride);
      }
    }
  }
  is_cut_off_ = origin(nest_steps(task) - 1) + starts_.back() + length_ > end_;
}

Index Scatter::origin(Index step) const {
  if (step_loops_.size() == 1) return offset_ + step * step_loops_.front().stride;
  Index place = offset_;
  for (const Loop loop : step_loops_) {
    place += step % loop.turns * loop.stride;
    step /= loop.turns;
  }
  return place;
}

Range Scatter::reach(Index step) const {
  const Index start = origin(step);
  return {start, std::min(start + starts_.back() + length_, end_)};
}

Scatter::Kept Scatter::kept(Index step, const Window& window) const {
  Kept found;
  if (starts_.size() > 1 && window.positions(reach(step)).empty()) return found;
  for_each_run(step, [&](Range run, Index) {
    const Range positions = window.positions(run);
    found.size += positions.size();
    found.positions = hull(found.positions, positions);
  });
  return found;
}

Index Scatter::period(const Turns& steps, const Window& window) const {
  if (step_loops_.empty()) return 1;
  const Index repeat = window.token * window.turns.stride;
  const Index stride = step_loops_.back().stride;
  Index nest = repeat / std::gcd(repeat, stride);
  for (std::size_t inner = 0; inner + 1 < step_loops_.size(); ++inner)
    nest *= step_loops_[inner].turns;
  return nest / std::gcd(nest, steps.stride) * steps.run;
}

}  // namespace acim::artifact
