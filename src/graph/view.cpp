#include "graph/view.hpp"

#include <algorithm>
#include <numeric>

namespace acim::graph {

Axes axes_between(Index first, Index end) {
  Axes axes(std::max<Index>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape part(const Shape& shape, Index first, Index end) {
  return picked(shape, axes_between(first, end));
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape picked(const Shape& shape, const Axes& axes) {
  Shape result;
  for (const Index axis : axes) result.push_back(shape.at(axis));
  return result;
}

bool contains(const Axes& axes, Index axis) { return std::ranges::find(axes, axis) != axes.end(); }

Index resolve_axis(Index axis, Index rank) {
  require(-rank <= axis && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Axes resolve_axes(Axes axes, Index rank) {
  for (Index& axis : axes) axis = resolve_axis(axis, rank);
  for (const Index axis : axes) {
    require(std::ranges::count(axes, axis) == 1, "axis {} is named twice", axis);
  }
  return axes;
}

Index resolve_index(Index index, Index extent) {
  require(-extent <= index && index < extent, "index {} is outside an axis of extent {}", index,
          extent);
  return index < 0 ? index + extent : index;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  auto extent = shape.end() - std::ssize(shorter);
  for (const Index other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) {
      fail<InputError>("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    ++extent;
  }
  return shape;
}

View broadcast(const View& view, const Shape& shape) {
  if (broadcast_shape(view.shape, shape) != shape) {
    fail<InputError>("the shape {} does not broadcast to {}", to_string(view.shape),
                     to_string(shape));
  }
  element_count(shape);  // refuses an absurd shape
  View result = view;
  result.shape = shape;
  result.strides.assign(shape.size(), 0);
  const Index added = result.rank() - view.rank();
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == shape[added + axis]) result.strides[added + axis] = view.strides[axis];
  }
  return result;
}

View transposed(View view, const Axes& order) {
  view.shape = picked(view.shape, order);
  view.strides = picked(view.strides, order);
  return view;
}

View swapped(View view, Index first, Index second) {
  std::swap(view.shape.at(first), view.shape.at(second));
  std::swap(view.strides.at(first), view.strides.at(second));
  return view;
}

View sliced(View view, Index axis, Index first, Index count, Index step) {
  view.shape.at(axis) = count;
  if (count > 0) view.offset += first * view.strides[axis];
  if (count > 1) view.strides[axis] *= step;
  return view;
}

View indexed(View view, Index axis, Index position) {
  view.offset += position * view.strides.at(axis);
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View squeezed(View view, const Axes& axes) {
  for (Index axis = view.rank() - 1; axis >= 0; --axis) {
    if (!contains(axes, axis)) continue;
    require(view.shape[axis] == 1, "axis {} has extent {}, not 1", axis, view.shape[axis]);
    view = indexed(view, axis, 0);
  }
  return view;
}

View unsqueezed(View view, Index axis) {
  view.shape.insert(view.shape.begin() + axis, 1);
  view.strides.insert(view.strides.begin() + axis, 0);
  return view;
}

View along(const View& vector, Index axis, Index rank) {
  require(vector.rank() == 1, "it needs a vector where it has the shape {}",
          to_string(vector.shape));
  View view = vector;
  while (view.rank() < rank - axis) view = unsqueezed(view, 1);
  return view;
}

std::vector<AxisGroup> group_axes(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  Index in = 0;
  Index out = 0;
  while (true) {
    while (in < std::ssize(from) && from[in] == 1) ++in;
    while (out < std::ssize(to) && to[out] == 1) ++out;
    if (in == std::ssize(from)) return groups;
    const Index first_in = in;
    const Index first_out = out;
    Index taken = from[in++];
    Index given = to.at(out++);
    while (taken != given) {
      if (taken < given) {
        taken *= from.at(in++);
      } else {
        given *= to.at(out++);
      }
    }
    groups.push_back({{first_in, in}, {first_out, out}});
  }
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  if (element_count(shape) != view.size()) {
    fail<InputError>("the shape {} cannot become {}", to_string(view.shape), to_string(shape));
  }
  if (shape == view.shape) return view;
  View result = view;
  result.shape = shape;
  result.strides.assign(shape.size(), 0);
  if (view.size() == 0) return result;
  for (const AxisGroup& group : group_axes(view.shape, shape)) {
    const Index innermost = view.strides[group.from.end - 1];
    Index stride = innermost;
    for (Index axis = group.from.end - 1; axis >= group.from.first; --axis) {
      if (view.shape[axis] != 1 && view.strides[axis] != stride) return std::nullopt;
      stride *= view.shape[axis];
    }
    stride = innermost;
    for (Index axis = group.to.end - 1; axis >= group.to.first; --axis) {
      result.strides[axis] = stride;
      stride *= shape[axis];
    }
  }
  return result;
}

Axes storage_order(const View& view) {
  Axes order = axes_between(0, view.rank());
  Axes slots = order;
  std::erase_if(slots, [&](Index axis) { return view.strides[axis] == 0; });
  Axes sorted = slots;
  // In a dense tensor, an axis of extent 1 has the stride of the axis before it.
  std::ranges::stable_sort(sorted, {}, [&](Index axis) {
    return std::pair(-std::abs(view.strides[axis]), view.shape[axis] == 1);
  });
  for (std::size_t at = 0; at < slots.size(); ++at) order[slots[at]] = sorted[at];
  return order;
}

bool is_stored_in(const View& view, const Axes& order) {
  Shape strides;
  for (const Index axis : order) {
    if (view.shape[axis] > 1 && view.strides[axis] != 0) {
      strides.push_back(std::abs(view.strides[axis]));
    }
  }
  return std::ranges::is_sorted(strides, std::greater{});
}

bool is_dense(const View& view) {
  const Shape dense = dense_strides(view.shape);
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense[axis]) return false;
  }
  return view.offset == 0;
}

View without_repeats(View view) {
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = std::min<Index>(view.shape[axis], 1);
  }
  return view;
}

}  // namespace acim::graph
