#pragma once

#include <optional>
#include <vector>

#include "acim/graph/reads.hpp"

/// Rewrites of a loop nest that keep its results. An axis counts the loops, then the reduction.
namespace acim::compiler {

using graph::for_each_read;
using graph::span_of;

/// A view that reads a tensor's elements in order.
kernel::Operand dense_view(int tensor, const Shape& loops);
kernel::Operation plain_copy(int tensor, const Shape& loops);
inline Index last_extent(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }
/// The product of `shape` from `axis` on.
Index elements_from(const Shape& shape, int axis);
/// Strides that read a dense array of these extents, standing still along those that are 1.
Shape broadcast_strides(const Shape& extents);
/// How far one turn of an axis moves an operand's address, and then each of its guards.
Shape movement(const kernel::Operand& operand, int axis);

/// The extent of each axis that moves an operand's address, and 1 for each other. A `gather`'s
/// table has one more axis, for the index.
Shape visited_shape(const kernel::Operation& operation, const kernel::Operand& operand);

void redirect(kernel::Operation& operation, int from, int to);

/// Drops axes of one turn, and joins neighbours that every operand walks as one.
void simplify(kernel::Operation& operation);
void simplify_loops(kernel::Operation& operation);
void simplify_reduction(kernel::Operation& operation);
/// Puts a loop of one turn in front of loop `position`.
void insert_loop(kernel::Operation& operation, int position);
/// Puts a reduction axis of one turn in front of the reduction's axis `position`.
void insert_reduction(kernel::Operation& operation, int position, Index address_stride);
/// Makes two axes of one; the second has `inner` turns, which must divide the extent.
void split_axis(kernel::Operation& operation, int axis, Index inner);
/// Exchanges a loop with the next.
void swap_loops(kernel::Operation& operation, int loop);
/// Lengthens the first loop to a multiple of `unit`. Guards keep the added turns from reading.
void pad_first_loop(kernel::Operation& operation, Index unit);
/// Keeps only some turns of an axis.
void slice_axis(kernel::Operation& operation, int axis, Range turns);

/// Splits a loop if need be, so that the last loops yield exactly `results`. Gives the number of
/// loops in front of those, or nothing if no split can do it.
std::optional<int> separate(kernel::Operation& operation, Index results);

/// Makes a step take `count` turns of the step loops, and gives the number of step loops left.
/// `count` must be one that `most_turns` can give.
int widen_step(kernel::Operation& operation, int step_loops, Index count);
/// The most turns of the step loops, up to `most`, that form a box and tile them.
Index most_turns(const kernel::Operation& operation, int step_loops, Index most);

/// Where a loop went when the reduction absorbed it.
struct Fold {
  int axis = 0;      ///< of the reduction
  Index shift = 0;   ///< turns of that axis for each turn of the loop
  Index spread = 1;  ///< turns of that axis for each turn that it had before
};

/// Widens the reduction until it reads all that the turns of `loop` read, so that the first input
/// no longer moves with that loop. `spare` is a reduction axis of one turn, which takes the loop,
/// unless `may_overlap` and its windows can share the positions of another.
Fold fold_loop(kernel::Operation& operation, int loop, int spare, bool may_overlap = true);

/// Calls `visit` with the affine's value at each position of `shape`, in row-major order.
template <class Visit>
void for_each_position(const Shape& shape, const kernel::Affine& affine, Visit&& visit) {
  Shape position(shape.size());
  Index value = affine.offset;
  for (Index left = element_count(shape); left > 0; --left) {
    visit(value);
    for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      value += affine.strides[axis];
      if (++position[axis] < shape[axis]) break;
      value -= affine.strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

/// The largest divisor of `value` that is at most `most`, or 1.
Index largest_divisor(Index value, Index most);

}  // namespace acim::compiler
