#include <algorithm>
#include <cfloat>
#include <limits>

#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

using kernel::Reducer;

using Reduction = View (*)(Builder&, const View&, const Axes&);

Lowering reduction(Reduction over) {
  return [over](Call& call) {
    const View x = call.input(0);
    Axes axes = resolve_axes(call.list("axes", 1).value_or(Axes{}), x.rank());
    if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = axes_between(0, x.rank());
    const View y = over(call.builder, x, axes);
    call.output(call.flag("keepdims", true) ? y : squeezed(y, axes));
  };
}

template <Reducer reducer>
View plain(Builder& builder, const View& x, const Axes& axes) {
  return reduce(builder, reducer, x, axes);
}

Epilogue then(Function function) {
  return [function](const Term& sum) { return apply(function, sum); };
}

View average(Builder& builder, const View& x, const Axes& axes) { return mean(builder, x, axes); }

View sum_of_magnitudes(Builder& builder, const View& x, const Axes& axes) {
  return reduce(builder, Reducer::sum, map(builder, apply(Function::abs, x), x.type), axes);
}

View sum_of_squares(Builder& builder, const View& x, const Axes& axes) {
  return reduce(builder, Reducer::sum, map(builder, x * x, x.type), axes);
}

View length(Builder& builder, const View& x, const Axes& axes) {
  const Term real = as_real(x);
  const View y =
      reduce(builder, Reducer::sum, map(builder, real * real), axes, then(Function::sqrt));
  return x.real() ? y : map(builder, apply(Function::truncate, y), x.type);
}

View log_sum(Builder& builder, const View& x, const Axes& axes) {
  return reduce(builder, Reducer::sum, x, axes, then(Function::log));
}

/// log(sum(exp(x - peak))), which cannot overflow.
View log_sum_below(Builder& builder, const View& x, const View& peak, const Axes& axes) {
  return log_sum(builder, map(builder, apply(Function::exp, x - peak)), axes);
}

View log_sum_exp(Builder& builder, const View& x, const Axes& axes) {
  // Finite, so that an infinite x does not make x - peak NaN.
  const View peak = reduce(builder, Reducer::max, x, axes,
                           [](const Term& largest) { return clamp(largest, -FLT_MAX, FLT_MAX); });
  return map(builder, log_sum_below(builder, x, peak, axes) + peak);
}

/// The kernels have no product reducer, so halves are multiplied until one element is left.
View product(Builder& builder, const View& x, const Axes& axes) {
  View y = x;
  for (const Index axis : axes) {
    while (y.shape[axis] != 1) {
      const Index half = std::max<Index>(ceil_div(y.shape[axis], 2), 1);
      Shape after(y.rank(), 0);
      after[axis] = 2 * half - y.shape[axis];
      y = pad(builder, y, Shape(y.rank(), 0), after, 1);
      y = map(builder, sliced(y, axis, 0, half) * sliced(y, axis, half, half), y.type);
    }
  }
  return y;
}

View positions_on(Builder& builder, const View& x, Index axis) {
  return along(iota(builder, x.shape[axis]), axis, x.rank());
}

/// The first or last position on an axis at which x is `best`, of those that are not `taken`.
View position_of(Builder& builder, const View& x, const View& best, Index axis, bool last,
                 const std::optional<View>& taken = {}) {
  const double elsewhere = last ? 0 : static_cast<double>(x.shape[axis] - 1);
  Term hit = select(equal(x, best), positions_on(builder, x, axis), elsewhere);
  if (taken) hit = select(*taken, elsewhere, hit);
  return reduce(builder, last ? Reducer::max : Reducer::min, map(builder, hit, DType::i64), {axis});
}

void lower_arg(Call& call, Reducer reducer) {
  const View x = call.input(0);
  const Index axis = call.axis(0, x.rank());
  const View y = position_of(call.builder, x, reduce(call.builder, reducer, x, {axis}), axis,
                             call.flag("select_last_index"));
  call.output_indices(call.flag("keepdims", true) ? y : indexed(y, axis, 0));
}

/// Finds the best element, puts the worst of its row in its place, and starts again. A number from
/// outside the row would stretch the range that 8 bits must cover.
void lower_top_k(Call& call) {
  constexpr Index kMostKept = 512;
  call.disregard("sorted");  // they always are
  Builder& builder = call.builder;
  const View x = call.real_input(0, 1);
  const Index axis = call.axis(-1, x.rank());
  const Shape count = call.has_input(1) ? call.constant_integers(1) : Shape{call.integer("k", 0)};
  check_list("k", count, 1, 1);
  require(count[0] <= std::min(x.shape[axis], kMostKept), "k = {}, but can be at most {}", count[0],
          std::min(x.shape[axis], kMostKept));
  const bool largest = call.flag("largest", true);
  const View worst = reduce(builder, largest ? Reducer::min : Reducer::max, x, {axis});
  const View positions = positions_on(builder, x, axis);
  std::vector<View> values;
  std::vector<View> indices;
  std::optional<View> taken;
  while (std::ssize(values) < count[0]) {
    const View left = taken ? map(builder, select(*taken, worst, x)) : x;
    values.push_back(reduce(builder, largest ? Reducer::max : Reducer::min, left, {axis}));
    indices.push_back(position_of(builder, left, values.back(), axis, /*last=*/false, taken));
    const Term chosen = equal(positions, indices.back());
    taken = map(builder, taken ? max(*taken, chosen) : chosen, DType::i64);
  }
  call.output(concatenate(builder, values, axis));
  call.output_indices(concatenate(builder, indices, axis), 1);
}

/// Sums, for each position p on an axis, the `count` elements from p + `first` that exist.
View sliding_sum(Builder& builder, const View& x, Index axis, Index first, Index count,
                 const std::optional<Term>& result = {}) {
  kernel::Operand input = x.operand();
  input.address.offset += first * x.strides[axis];
  input.address.strides.push_back(x.strides[axis]);
  input.guards = {guard_on(axis, x.rank(), -first, x.shape[axis])};
  input.guards[0].index.strides.push_back(1);
  return builder.emit({.kernel = kernel::Kernel::reduce,
                       .type = x.type,
                       .shape = x.shape,
                       .order = storage_order(x),
                       .reduction = {count},
                       .inputs = {input},
                       .result = result});
}

void lower_cumulative_sum(Call& call) {
  const View x = call.input(0);
  const Shape axes = resolve_axes(call.constant_integers(1), x.rank());
  check_list("axis", axes, 1, 0);
  const Index extent = x.shape[axes[0]];
  const Index gap = call.flag("exclusive") ? 1 : 0;
  const Index first = call.flag("reverse") ? gap : 1 - extent - gap;
  call.output(sliding_sum(call.builder, x, axes[0], first, extent));
}

void lower_lrn(Call& call) {
  const View x = call.real_input(0, 2);
  const auto size = call.required<Index>("size");
  check_list("size", {size}, 1, 1);
  const double gain = call.real("alpha", 1e-4F) / static_cast<double>(size);
  const Term base = Term::accumulator(DType::f32) * gain + call.real("bias", 1);
  const Term result = x * Term(Function::pow, {base, -call.real("beta", 0.75F)});
  call.output(
      sliding_sum(call.builder, map(call.builder, x * x), 1, -((size - 1) / 2), size, result));
}

/// Before opset 13, a softmax spans all the axes from its own on.
Axes softmax_axes(Call& call, const View& x) {
  if (call.node.opset >= 13) return {call.axis(-1, x.rank())};
  return axes_between(call.axis(1, x.rank()), x.rank());
}

void lower_softmax(Call& call) {
  const View x = call.real_input(0);
  call.output(softmax(call.builder, x, softmax_axes(call, x)));
}

void lower_log_softmax(Call& call) {
  const View x = call.real_input(0);
  const Axes axes = softmax_axes(call, x);
  const View peak = reduce(call.builder, Reducer::max, x, axes);
  call.output(map(call.builder, x - peak - log_sum_below(call.builder, x, peak, axes)));
}

Term inverse_deviation(Call& call, const Term& variance) {
  return apply(Function::reciprocal, apply(Function::sqrt, variance + call.real("epsilon", 1e-5F)));
}

/// 1 / sqrt(mean(x^2) + epsilon).
View inverse_rms(Call& call, const Term& x, const Axes& axes) {
  call.disregard("stash_type");
  return mean(call.builder, map(call.builder, x * x), axes,
              [&](const Term& square) { return inverse_deviation(call, square); });
}

/// A value for each channel or, in old opsets, for each element of a sample.
View channel_input(Call& call, std::size_t position, const View& x) {
  const bool by_channel = call.flag("spatial", true);
  const View given = call.real_input(position);
  check_shape(fmt::format("input {}", position), given,
              part(x.shape, 1, by_channel ? 2 : x.rank()));
  return by_channel ? along(given, 1, x.rank()) : given;
}

void lower_batch_normalisation(Call& call) {
  call.disregard("momentum");
  Builder& builder = call.builder;
  const View x = call.real_input(0, 2);
  View centre = channel_input(call, 3, x);
  Term inverse = inverse_deviation(call, channel_input(call, 4, x));
  if (call.flag("training_mode") || call.wants_output(1)) {
    // PyTorch standardises weights so.
    require(x.constant, "it is in training mode; export the model for inference");
    const Axes axes = joined({0}, axes_between(2, x.rank()));
    centre = mean(builder, x, axes);
    inverse = inverse_rms(call, x - centre, axes);
  }
  const View gain = map(builder, channel_input(call, 1, x) * inverse);
  const View shift = map(builder, channel_input(call, 2, x) - centre * gain);
  call.output(map(builder, x * gain + shift));
}

void lower_layer_normalisation(Call& call) {
  const View x = call.real_input(0);
  const Axes axes = axes_between(call.axis(-1, x.rank()), x.rank());
  const View centre = mean(call.builder, x, axes);
  const View inverse = inverse_rms(call, x - centre, axes);
  const Term scaled = (x - centre) * inverse * call.real_input(1);
  call.output(map(call.builder, call.has_input(2) ? scaled + call.real_input(2) : scaled));
  call.output(centre, 1);
  call.output(inverse, 2);
}

void lower_rms_normalisation(Call& call) {
  const View x = call.real_input(0);
  const Axes axes = axes_between(call.axis(-1, x.rank()), x.rank());
  call.output(map(call.builder, x * inverse_rms(call, x, axes) * call.real_input(1)));
}

void normalise_groups(Call& call, Index groups) {
  Builder& builder = call.builder;
  const View whole = call.real_input(0, 2);
  require(groups > 0 && whole.shape[1] % groups == 0, "its {} channels cannot form {} groups",
          whole.shape[1], groups);
  const Shape channels{groups, whole.shape[1] / groups};
  const Shape spatial = part(whole.shape, 2, whole.rank());
  const View x = reshape(builder, whole, joined(joined({whole.shape[0]}, channels), spatial));
  // Opset 18 scales each group, and opset 21 each channel.
  const auto parameter = [&](std::size_t position) {
    const View vector = call.real_input(position);
    const Shape shape = vector.size() == groups ? Shape{groups, 1} : channels;
    return reshape(builder, vector, joined(shape, Shape(spatial.size(), 1)));
  };
  const Axes axes = axes_between(2, x.rank());
  const Term centred = x - mean(builder, x, axes);
  const Term y = centred * inverse_rms(call, centred, axes) * parameter(1) + parameter(2);
  call.output(reshape(builder, map(builder, y), whole.shape));
}

void lower_lp_normalisation(Call& call) {
  const View x = call.real_input(0);
  const Index order = call.integer("p", 2);
  require(order == 1 || order == 2, "p = {} is not supported; use 1 or 2", order);
  const View norm =
      (order == 1 ? sum_of_magnitudes : length)(call.builder, x, {call.axis(-1, x.rank())});
  call.output(map(call.builder, select(equal(norm, 0), 0, x / norm)));
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", [](Call& call) { lower_arg(call, Reducer::max); }},
      {"ArgMin", [](Call& call) { lower_arg(call, Reducer::min); }},
      {"BatchNormalization", lower_batch_normalisation},
      {"CumSum", lower_cumulative_sum},
      {"GroupNormalization",
       [](Call& call) { normalise_groups(call, call.required<Index>("num_groups")); }},
      {"InstanceNormalization",
       [](Call& call) { normalise_groups(call, call.real_input(0, 2).shape[1]); }},
      {"LRN", lower_lrn},
      {"LayerNormalization", lower_layer_normalisation},
      {"LogSoftmax", lower_log_softmax},
      {"LpNormalization", lower_lp_normalisation},
      {"RMSNormalization", lower_rms_normalisation},
      {"ReduceL1", reduction(sum_of_magnitudes)},
      {"ReduceL2", reduction(length)},
      {"ReduceLogSum", reduction(log_sum)},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMax", reduction(plain<Reducer::max>)},
      {"ReduceMean", reduction(average)},
      {"ReduceMin", reduction(plain<Reducer::min>)},
      {"ReduceProd", reduction(product)},
      {"ReduceSum", reduction(plain<Reducer::sum>)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
      {"Softmax", lower_softmax},
      {"TopK", lower_top_k},
  };
}

}  // namespace acim::graph
