#include "graph/arrays.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "graph/fold.hpp"

namespace acim::graph {
namespace {

using kernel::Kernel;
using kernel::Reducer;

/// The view whose layout the result follows: the largest of those that change with the sample.
const View& main_view(const std::vector<View>& views) {
  return *std::ranges::max_element(views, {}, [](const View& view) {
    return std::pair(!view.constant, without_repeats(view).size());
  });
}

/// The view, or a copy that exists already in the layout of one of `others`. A skip connection from
/// an NCHW input would otherwise turn its sum back, and every later layer would await a transpose.
View laid_out_like(const Builder& builder, const View& view, const std::vector<View>& others) {
  for (const View& other : others) {
    if (other.constant || other.rank() != view.rank() || other == view) continue;
    if (const std::optional<View> copy = builder.copy_in(view, storage_order(other))) return *copy;
  }
  return view;
}

std::optional<Term> finished(const Epilogue& epilogue, DType type) {
  return epilogue ? std::optional(epilogue(Term::accumulator(type))) : std::nullopt;
}

/// What reducing no elements gives.
double identity_of(Reducer reducer, DType type) {
  if (reducer == Reducer::sum) return 0;
  require(type == DType::f32, "it takes the extreme of no integers");
  const double infinity = std::numeric_limits<double>::infinity();
  return reducer == Reducer::max ? -infinity : infinity;
}

struct StrideSpan {
  Index finest = std::numeric_limits<Index>::max();
  Index coarsest = 0;

  /// Whether it begins within `other`, and ends beyond it.
  bool overhangs(const StrideSpan& other) const {
    return other.finest < finest && finest < other.coarsest && other.coarsest < coarsest;
  }
};

StrideSpan strides_spanned(const View& view, const AxisGroup& group) {
  StrideSpan span;
  for (Index axis = group.from.first; axis < group.from.end; ++axis) {
    const Index stride = std::abs(view.strides[axis]);
    if (view.shape[axis] == 1 || stride == 0) continue;
    span.finest = std::min(span.finest, stride);
    span.coarsest = std::max(span.coarsest, stride);
  }
  return span;
}

/// An order of storage from which `shape` can be viewed, as near as can be to the present one.
/// Axes that merge lie where the finest of them did. Two groups that interleave are the lines and
/// columns of a pixel shuffle, which keep the places of their coarsest so that the image streams.
Axes order_for_reshape(const View& view, const Shape& shape) {
  const std::vector<AxisGroup> unsorted = group_axes(view.shape, shape);
  std::vector<AxisGroup> groups = unsorted;
  std::ranges::stable_sort(groups, std::greater{}, [&](const AxisGroup& group) {
    const StrideSpan span = strides_spanned(view, group);
    const bool interleaves = std::ranges::any_of(unsorted, [&](const AxisGroup& other) {
      const StrideSpan theirs = strides_spanned(view, other);
      return span.overhangs(theirs) || theirs.overhangs(span);
    });
    return interleaves ? span.coarsest : span.finest;
  });
  Axes order;
  for (const AxisGroup& group : groups) {
    order = joined(order, axes_between(group.from.first, group.from.end));
  }
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (!contains(order, axis)) order.insert(order.begin(), axis);
  }
  return order;
}

/// The rows of a matrix that is a flattened copy, as they lie in the original: [rows, axes...].
std::optional<View> unflattened(const Builder& builder, const View& matrix) {
  const std::optional<View> source = builder.copied_from(matrix.tensor);
  if (!source || matrix.rank() != 2 || !is_dense(matrix) || matrix.size() != source->size()) {
    return std::nullopt;
  }
  for (Index first = source->rank() - 1; first >= 0; --first) {
    const Shape row = part(source->shape, first, source->rank());
    if (element_count(row) == matrix.shape[1]) {
      return reshaped(*source, joined({matrix.shape[0]}, row));
    }
  }
  return std::nullopt;
}

/// A constant's view with no stride on each axis along which its values only repeat. Exporters
/// write out masks that way.
View with_repeats_found(Builder& builder, View view) {
  if (!view.constant || view.rank() < 2 || view.size() == 0) return view;
  const Tensor& values = *builder.declaration(view.tensor).constant;
  const Index bytes = size_of(view.type);
  const std::byte* data = values.bytes().data();
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1 || view.strides[axis] == 0) continue;
    const Shape shape = without_repeats(view).shape;
    const Index count = element_count(shape);
    bool repeats = true;
    for (Index at = 0; repeats && at < count; ++at) {
      Index first = view.offset;
      Index moved = 0;
      for (Index other = view.rank() - 1, rest = at; other >= 0; rest /= shape[other--]) {
        (other == axis ? moved : first) += rest % shape[other] * view.strides[other];
      }
      repeats = std::memcmp(data + first * bytes, data + (first + moved) * bytes, bytes) == 0;
    }
    if (repeats) view.strides[axis] = 0;
  }
  return view;
}

/// Indices that rise or fall evenly, as a view.
std::optional<View> take_evenly(const View& view, Index axis, const Tensor& indices) {
  if (indices.shape().size() > 1 || indices.size() == 0) return std::nullopt;
  const auto index = [&](Index at) {
    return resolve_index(static_cast<Index>(indices.at(at)), view.shape[axis]);
  };
  if (indices.shape().empty()) return indexed(view, axis, index(0));
  const Index step = indices.size() > 1 ? index(1) - index(0) : 1;
  for (Index at = 2; at < indices.size(); ++at) {
    if (index(at) != index(0) + at * step) return std::nullopt;
  }
  return sliced(view, axis, index(0), indices.size(), step);
}

}  // namespace

kernel::Guard guard_on(Index axis, Index rank, Index first, Index extent) {
  kernel::Guard guard{{-first, Shape(rank, 0)}, extent};
  guard.index.strides[axis] = 1;
  return guard;
}

View map(Builder& builder, const Term& term, DType type) {
  const std::vector<View> given = term.views();
  std::vector<View> views = given;
  Shape shape;
  for (const View& view : views) shape = broadcast_shape(shape, view.shape);
  // Along an axis where every view only repeats, so does the result.
  const auto distinct = [&](const View& view) {
    const View near = laid_out_like(builder, view, given);
    return without_repeats(near.type == DType::f32 ? near : with_repeats_found(builder, near));
  };
  Shape stored(shape.size(), 1);
  for (View& view : views) {
    view = distinct(view);
    stored = broadcast_shape(stored, view.shape);
  }
  for (View& view : views) view = broadcast(view, stored);
  return broadcast(builder.emit({.type = type,
                                 .shape = stored,
                                 .order = storage_order(main_view(views)),
                                 .result = term.with_views(distinct)}),
                   shape);
}

View reduce(Builder& builder, Reducer reducer, const View& view, const Axes& axes,
            const Epilogue& epilogue) {
  if (element_count(picked(view.shape, axes)) == 0) {
    Shape shape = view.shape;
    for (const Index axis : axes) shape[axis] = 1;
    const View nothing = builder.filled(view.type, identity_of(reducer, view.type), shape);
    return epilogue ? map(builder, epilogue(nothing), view.type) : nothing;
  }
  Nest nest{.kernel = Kernel::reduce,
            .type = view.type,
            .shape = view.shape,
            .order = storage_order(view),
            .inputs = {view.operand()},
            .result = finished(epilogue, view.type),
            .reducer = reducer};
  Shape& strides = nest.inputs[0].address.strides;
  for (const Index axis : nest.order) {
    if (!contains(axes, axis)) continue;
    nest.shape[axis] = 1;
    nest.reduction.push_back(view.shape[axis]);
    strides.push_back(view.strides[axis]);
  }
  if (axes.empty()) {
    nest.reduction.push_back(1);
    strides.push_back(0);
  }
  return builder.emit(nest);
}

View mean(Builder& builder, const View& view, const Axes& axes, const Epilogue& epilogue) {
  const auto count = static_cast<double>(element_count(picked(view.shape, axes)));
  return reduce(builder, Reducer::sum, view, axes, [&](const Term& sum) {
    const Term average = view.real() ? sum * (1 / count) : sum / count;
    return epilogue ? epilogue(average) : average;
  });
}

View softmax(Builder& builder, const View& view, const Axes& axes) {
  const View peak = reduce(builder, Reducer::max, view, axes);
  const View powers = map(builder, apply(Function::exp, view - peak));
  return map(builder, powers / reduce(builder, Reducer::sum, powers, axes));
}

View matmul(Builder& builder, const View& a, const View& b, const Epilogue& epilogue) {
  if (a.shape.back() != b.shape[b.rank() - 2]) {
    fail<InputError>("matrices of shapes {} and {} cannot be multiplied", to_string(a.shape),
                     to_string(b.shape));
  }
  if (a.shape.back() == 0) {
    const Shape stack =
        broadcast_shape(part(a.shape, 0, a.rank() - 2), part(b.shape, 0, b.rank() - 2));
    const View zeros =
        builder.filled(a.type, 0, joined(stack, {a.shape[a.rank() - 2], b.shape.back()}));
    return epilogue ? map(builder, epilogue(zeros), a.type) : zeros;
  }
  // The product keeps the work that needs only constants, such as a bias; the rest is a `map`.
  const std::optional<Term> result = finished(epilogue, a.type);
  if (result && !std::ranges::all_of(result->views(), &View::constant)) {
    return map(builder, epilogue(matmul(builder, a, b)), a.type);
  }
  // Both factors as [batch..., rows, columns, sum...].
  View left = unsqueezed(a, a.rank() - 1);
  View right = unsqueezed(swapped(b, b.rank() - 2, b.rank() - 1), b.rank() - 2);
  const Index rank = std::max(a.rank(), b.rank());
  if (const auto rows = unflattened(builder, a); rows && b.constant && rank == 2) {
    left = unsqueezed(*rows, 1);
    right = reshape(builder, right, joined({1, b.shape[1]}, part(rows->shape, 1, rows->rank())));
    Axes sum = storage_order(left);
    std::erase_if(sum, [](Index axis) { return axis < 2; });
    left = transposed(left, joined({0, 1}, sum));
    right = transposed(right, joined({0, 1}, sum));
  }
  const Shape shape = broadcast_shape(left.shape, right.shape);
  left = broadcast(left, shape);
  right = broadcast(right, shape);

  Index channels = rank - 1;
  if (a.constant && !b.constant) {
    std::swap(left, right);
    channels = rank - 2;
  }
  Axes order = storage_order(left);
  std::erase_if(order, [&](Index axis) { return axis >= rank || axis == channels; });
  std::ranges::stable_sort(order, {}, [&](Index axis) {
    const bool is_group = right.constant && right.strides[axis] != 0;
    return is_group;
  });
  return builder.emit({.kernel = Kernel::matmul,
                       .type = a.type,
                       .shape = part(shape, 0, rank),
                       .order = joined(order, {channels}),
                       .reduction = part(shape, rank, std::ssize(shape)),
                       .inputs = {left.operand(), right.operand()},
                       .result = result,
                       .channels_last = true});
}

View reshape(Builder& builder, const View& view, const Shape& shape) {
  if (const std::optional<View> free = reshaped(view, shape)) return *free;
  return reshaped(builder.stored_in(view, order_for_reshape(view, shape)), shape).value();
}

View concatenate(Builder& builder, std::vector<View> views, Index axis) {
  const View first = views.front();
  Shape shape = first.shape;
  for (const View& view : views) {
    if (view.rank() == first.rank()) shape[axis] = view.shape[axis];
    if (view.shape != shape || view.type != first.type) {
      fail<InputError>("{} {} and {} {} cannot be joined on axis {}", name_of(first.type),
                       to_string(first.shape), name_of(view.type), to_string(view.shape), axis);
    }
  }
  std::erase_if(views, [&](const View& view) { return view.shape[axis] == 0; });
  if (views.size() <= 1) return views.empty() ? first : views.front();

  for (View& view : views) view = laid_out_like(builder, view, views);
  Nest nest{.kernel = Kernel::copy, .type = first.type, .order = storage_order(main_view(views))};
  shape[axis] = 0;
  for (const View& view : views) {
    kernel::Operand& input = nest.inputs.emplace_back(view.operand());
    input.address.offset -= shape[axis] * view.strides[axis];
    input.guards = {guard_on(axis, view.rank(), shape[axis], view.shape[axis])};
    shape[axis] += view.shape[axis];
  }
  nest.shape = shape;
  return builder.emit(nest);
}

View pad(Builder& builder, const View& view, const Shape& before, const Shape& after, double fill) {
  View kept = view;
  Shape shape = view.shape;
  for (Index axis = 0; axis < view.rank(); ++axis) {
    const Index skipped = std::max<Index>(-before[axis], 0);
    const Index count = view.shape[axis] - skipped + std::min<Index>(after[axis], 0);
    kept = sliced(kept, axis, skipped, std::max<Index>(count, 0));
    shape[axis] += before[axis] + after[axis];
  }
  if (shape == kept.shape) return kept;
  if (kept.size() == 0) return builder.filled(view.type, fill, shape);

  kernel::Operand input = kept.operand();
  input.fill = fill;
  for (Index axis = 0; axis < view.rank(); ++axis) {
    const Index first = std::max<Index>(before[axis], 0);
    input.address.offset -= first * kept.strides[axis];
    input.guards.push_back(guard_on(axis, view.rank(), first, kept.shape[axis]));
  }
  return builder.emit({.kernel = Kernel::copy,
                       .type = view.type,
                       .shape = shape,
                       .order = storage_order(view),
                       .inputs = {input}});
}

void check_indices(const Builder& builder, const View& indices, Index extent) {
  require(!indices.real(), "its indices must be integers");
  if (!indices.constant) return;
  const Tensor values = builder.read(without_repeats(indices)).converted_to(DType::i64);
  for (const Index index : values.values<Index>()) resolve_index(index, extent);
}

View take(Builder& builder, const View& view, Index axis, const View& indices) {
  check_indices(builder, indices, view.shape[axis]);
  if (indices.constant) {
    if (const auto even = take_evenly(view, axis, builder.read(indices))) return *even;
  }
  const auto spliced = [&](const Shape& around, const Shape& middle) {
    return joined(joined(part(around, 0, axis), middle), part(around, axis + 1, view.rank()));
  };
  Nest nest{.kernel = Kernel::gather,
            .type = view.type,
            .shape = spliced(view.shape, indices.shape),
            .inputs = {view.operand(), indices.operand()},
            .lookup = {view.strides[axis], view.shape[axis]}};
  nest.inputs[0].address.strides = spliced(view.strides, Shape(indices.rank(), 0));
  nest.inputs[1].address.strides = spliced(Shape(view.rank(), 0), indices.strides);
  for (const Index stored : storage_order(view)) {
    if (stored == axis) {
      for (const Index inner : storage_order(indices)) nest.order.push_back(axis + inner);
    } else {
      nest.order.push_back(stored < axis ? stored : stored + indices.rank() - 1);
    }
  }
  return builder.emit(nest);
}

View repeat(Builder& builder, const View& view, const Shape& counts) {
  View repeated = view;
  Shape shape = view.shape;
  for (Index axis = view.rank() - 1; axis >= 0; --axis) {
    repeated = unsqueezed(repeated, axis + 1);
    repeated.shape[axis + 1] = counts[axis];
    shape[axis] = element_count({shape[axis], counts[axis]});
  }
  return reshape(builder, repeated, shape);
}

View iota(Builder& builder, Index count) {
  require_foldable({count});
  return builder.integers(axes_between(0, count));
}

}  // namespace acim::graph
