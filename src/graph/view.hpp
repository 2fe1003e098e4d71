#pragma once

#include <optional>
#include <tuple>

#include "acim/kernel/operation.hpp"

namespace acim::graph {

/// Positions in a shape.
using Axes = std::vector<Index>;

/// An ONNX value: a strided view of one of the graph's tensors, as in NumPy. The functions here
/// make one view from another, and so cost the chip nothing.
struct View {
  int tensor = 0;
  DType type = DType::f32;
  bool constant = false;
  Shape shape;
  Shape strides;
  Index offset = 0;

  Index rank() const { return std::ssize(shape); }
  Index size() const { return element_count(shape); }
  bool real() const { return type == DType::f32; }
  kernel::Operand operand() const { return {tensor, {offset, strides}, {}}; }

  bool operator==(const View&) const = default;
  bool operator<(const View& other) const {
    return std::tie(tensor, offset, shape, strides) <
           std::tie(other.tensor, other.offset, other.shape, other.strides);
  }
};

/// first, first + 1, ... end - 1.
Axes axes_between(Index first, Index end);
Shape part(const Shape& shape, Index first, Index end);
Shape joined(Shape front, const Shape& back);
Shape picked(const Shape& shape, const Axes& axes);
bool contains(const Axes& axes, Index axis);

/// Checks an axis of the model's, and counts a negative one from the end.
Index resolve_axis(Index axis, Index rank);
/// The same for several, which must differ.
Axes resolve_axes(Axes axes, Index rank);
/// The same for a position on an axis.
Index resolve_index(Index index, Index extent);

Shape broadcast_shape(const Shape& a, const Shape& b);
View broadcast(const View& view, const Shape& shape);
View transposed(View view, const Axes& order);
View swapped(View view, Index first, Index second);
View sliced(View view, Index axis, Index first, Index count, Index step = 1);
/// One position of an axis, which goes.
View indexed(View view, Index axis, Index position);
/// Drops axes of extent 1.
View squeezed(View view, const Axes& axes);
View unsqueezed(View view, Index axis);
/// A vector laid along one axis of a tensor of that rank, for broadcasting.
View along(const View& vector, Index axis, Index rank);

/// Runs of neighbouring axes that hold the same elements before and after a reshape.
struct AxisGroup {
  Range from;
  Range to;
};
std::vector<AxisGroup> group_axes(const Shape& from, const Shape& to);

/// Absent if no strides can express the result.
std::optional<View> reshaped(const View& view, const Shape& shape);

/// The axes from the outermost in memory to the innermost. Broadcast axes keep their place.
Axes storage_order(const View& view);
/// Whether visiting the axes in this order moves through memory as `storage_order` would.
bool is_stored_in(const View& view, const Axes& order);
/// Whether the view is its tensor's first elements, in row-major order.
bool is_dense(const View& view);
/// The view with each broadcast axis cut to one position.
View without_repeats(View view);

}  // namespace acim::graph
