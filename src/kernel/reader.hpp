#pragma once

#include "kernel/lanes.hpp"
#include "kernel/pattern.hpp"

namespace acim::kernel {

/// Brings an operand's elements into lanes. A constant is read from its declaration.
class Reader {
 public:
  Reader(const Nest& nest, std::span<const Declaration> tensors, Index step_loops)
      : type_(tensors[nest.operand.tensor].type),
        zero_point_(nest.operand.zero_point),
        constant_(tensors[nest.operand.tensor].constant),
        pattern_(std::make_shared<const Pattern>(nest.operand, type_, nest.loops,
                                                 static_cast<int>(step_loops))) {}

  DType type() const { return type_; }
  int zero_point() const { return zero_point_; }
  bool is_constant() const { return constant_ != nullptr; }
  const Pattern& pattern() const { return *pattern_; }

  /// The view of the operand at `position`, which need not be given for a constant.
  View view(std::span<const View> views, std::size_t position) const {
    return constant_ ? View{constant_->bytes().data(), 0} : views[position];
  }

  /// The steps' elements, densely and as they are stored; valid until this thread's next call.
  const std::byte* elements(Steps steps, View source) const {
    if (const std::byte* in_place = pattern_->in_place(steps, source)) return in_place;
    thread_local Aligned<std::byte> scratch;
    std::byte* gathered = at_least(scratch, steps.count * pattern_->size() * size_of(type_));
    pattern_->gather(steps, source, gathered, pattern_->size());
    return gathered;
  }

  /// The steps' lanes, densely: in `room`, unless the tensor itself holds them.
  const Lane* lanes(const LaneLoops& loops, Steps steps, View source, Lane* room) const {
    if (size_of(type_) != sizeof(Lane) || zero_point_ != 0) {
      loops.load(elements(steps, source), type_, zero_point_, room, steps.count * pattern_->size());
    } else if (const std::byte* in_place = pattern_->in_place(steps, source)) {
      return reinterpret_cast<const Lane*>(in_place);
    } else {
      pattern_->gather(steps, source, reinterpret_cast<std::byte*>(room), pattern_->size());
    }
    return room;
  }

  /// A constant's lanes for these steps.
  Aligned<Lane> expand(Steps steps) const {
    Aligned<Lane> all(steps.count * pattern_->size());
    const Lane* first = lanes(lane_loops(), steps, view({}, 0), all.data());
    if (first != all.data()) std::copy_n(first, all.size(), all.data());
    return all;
  }

 private:
  DType type_;
  int zero_point_;
  std::shared_ptr<const Tensor> constant_;
  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace acim::kernel
