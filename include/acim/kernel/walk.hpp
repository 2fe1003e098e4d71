#pragma once

#include <memory>
#include <vector>

#include "acim/kernel/operation.hpp"

namespace acim::kernel {

/// A nest's outer loops count its steps in row-major order. These are `count` of them.
struct Steps {
  Index first = 0;
  Index count = 1;
  Index stride = 1;
};

/// A tensor's elements from `first` on: all that a step reads of it need be there, and no more.
struct View {
  const std::byte* data = nullptr;
  Index first = 0;
};

/// The address generator of one operand. Cheap to copy, and safe to share among threads.
class Walk {
 public:
  /// `loops` are all that the operand has strides for, and the first `step_loops` count steps. A
  /// step covers the positions in `part` of the other loops, taken row-major; by default, all.
  Walk(const Operand& operand, DType type, const Shape& loops, int step_loops,
       std::optional<Range> part = {});

  /// The smallest range of elements that holds all that a step reads; empty if it reads only fill.
  Range reach(Index step) const;
  /// Appends the elements that a step reads: ascending, each once, with neighbours joined.
  void runs(Index step, std::vector<Range>& found) const;
  /// Copies the stored elements (or the fill) of each step, in loop order and in the tensor's own
  /// type, to `out`; steps start `pitch` elements apart. The zero point is not subtracted.
  void gather(Steps steps, View source, std::byte* out, Index pitch) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace acim::kernel
