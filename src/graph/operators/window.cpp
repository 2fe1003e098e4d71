#include <algorithm>
#include <limits>

#include "graph/fold.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

using kernel::Kernel;
using kernel::Reducer;

/// How a window slides along one spatial axis.
struct Slide {
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;
  Index positions = 1;

  Index span() const { return (taps - 1) * dilation + 1; }
};
using Window = std::vector<Slide>;

Shape each(const Window& window, Index Slide::*member) {
  Shape values;
  for (const Slide& slide : window) values.push_back(slide.*member);
  return values;
}

Shape list_or(Call& call, std::string_view attribute, Index count, Index least) {
  Shape values = call.optional(attribute, Shape(count, least));
  check_list(attribute, values, count, least);
  return values;
}

/// The attributes that all windows share; automatic padding and the positions are left open.
Window read_slides(Call& call, const View& x, const Shape& taps) {
  const Index axes = x.rank() - 2;
  check_list("kernel_shape", taps, axes, 1);
  require(call.optional("kernel_shape", taps) == taps, "kernel_shape disagrees with the weights");
  const Shape strides = list_or(call, "strides", axes, 1);
  const Shape dilations = list_or(call, "dilations", axes, 1);
  const Shape pads = list_or(call, "pads", 2 * axes, 0);
  Window window;
  for (Index axis = 0; axis < axes; ++axis) {
    window.push_back({taps[axis], strides[axis], dilations[axis], pads[axis], pads[axes + axis]});
  }
  return window;
}

std::string read_auto_pad(Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

void share_padding(Slide& slide, Index total, bool more_after) {
  const Index half = total >> 1;
  slide.before = more_after ? half : total - half;
  slide.after = total - slide.before;
}

Window read_window(Call& call, const View& x, const Shape& taps, bool round_up = false) {
  Window window = read_slides(call, x, taps);
  const std::string auto_pad = read_auto_pad(call);
  for (Index axis = 0; axis < std::ssize(window); ++axis) {
    Slide& slide = window[axis];
    const Index extent = x.shape[2 + axis];
    if (auto_pad == "VALID") share_padding(slide, 0, true);
    if (auto_pad.starts_with("SAME")) {
      const Index covered = (ceil_div(extent, slide.stride) - 1) * slide.stride + slide.span();
      share_padding(slide, std::max<Index>(covered - extent, 0), auto_pad == "SAME_UPPER");
    }
    const Index padded = slide.before + extent + slide.after;
    const Index room = padded - slide.span() + (round_up ? slide.stride - 1 : 0);
    require(room >= 0, "its window of {} is larger than its padded input of {}", slide.span(),
            padded);
    slide.positions = room / slide.stride + 1;
    const bool starts_in_padding = (slide.positions - 1) * slide.stride >= slide.before + extent;
    if (round_up && starts_in_padding) --slide.positions;
  }
  return window;
}

/// Sample, spatial axes, then the `channel_axes` axes from 1 on.
Axes channels_last(Index spatial_axes, Index channel_axes = 1) {
  const Index first = 1 + channel_axes;
  return joined(joined({0}, axes_between(first, first + spatial_axes)), axes_between(1, first));
}

View as_channels_last(Builder& builder, const View& x) {
  const Axes order = channels_last(x.rank() - 2);
  return is_stored_in(x, order) ? x : builder.stored_in(x, order);
}

/// Reads x through a window, in a nest of [leading..., positions..., taps..., trailing...].
kernel::Operand windowed(const View& x, const Window& window, const Shape& leading_strides,
                         const Shape& trailing_strides) {
  const Index axes = std::ssize(window);
  const Index first = std::ssize(leading_strides);
  kernel::Operand operand = x.operand();
  Shape& strides = operand.address.strides;
  strides = joined(joined(leading_strides, Shape(2 * axes, 0)), trailing_strides);
  for (Index axis = 0; axis < axes; ++axis) {
    const Slide& slide = window[axis];
    kernel::Guard guard{{-slide.before, Shape(strides.size(), 0)}, x.shape[2 + axis]};
    guard.index.strides[first + axis] = slide.stride;
    guard.index.strides[first + axes + axis] = slide.dilation;
    strides[first + axis] = slide.stride * x.strides[2 + axis];
    strides[first + axes + axis] = slide.dilation * x.strides[2 + axis];
    operand.address.offset -= slide.before * x.strides[2 + axis];
    operand.guards.push_back(std::move(guard));
  }
  return operand;
}

/// The node's first input, less the zeros of a Pad before it, which move into the window.
View without_zero_padding(Call& call, Window& window) {
  const auto found = call.scope.padded.find(call.node.inputs[0]);
  if (found == call.scope.padded.end()) return call.input(0);
  const Padded& padded = found->second;
  if (part(padded.source.shape, 0, 2) != part(call.input(0).shape, 0, 2)) return call.input(0);
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    window[axis].before += padded.before[2 + axis];
    window[axis].after += padded.after[2 + axis];
  }
  return padded.source;
}

/// The weights are [groups, outputs, inputs, taps...] and the bias is [groups, outputs]. The
/// result is [samples, groups, outputs, positions...].
View convolve(Builder& builder, const View& input, const View& weights,
              const std::optional<View>& bias, const Window& window) {
  const View x = as_channels_last(builder, input);
  const Index axes = std::ssize(window);
  const Index inputs = weights.shape[2];
  kernel::Operand factor = weights.operand();
  factor.address.strides =
      joined(joined({0, weights.strides[0], weights.strides[1]}, Shape(axes, 0)),
             joined(part(weights.strides, 3, weights.rank()), {weights.strides[2]}));
  Nest nest{
      .kernel = Kernel::matmul,
      .shape =
          joined({x.shape[0], weights.shape[0], weights.shape[1]}, each(window, &Slide::positions)),
      .order = channels_last(axes, 2),
      .reduction = joined(each(window, &Slide::taps), {inputs}),
      .inputs = {windowed(x, window, {x.strides[0], inputs * x.strides[1], 0}, {x.strides[1]}),
                 factor},
      .channels_last = true};
  if (x.constant && !weights.constant) std::swap(nest.inputs[0], nest.inputs[1]);
  if (bias) {
    nest.result = Term::accumulator(DType::f32) +
                  reshape(builder, *bias, joined(bias->shape, Shape(axes, 1)));
  }
  return builder.emit(nest);
}

/// Splits the first axis of a convolution's weights into its groups.
View grouped_weights(Call& call, const View& x) {
  const View weights = call.real_input(1, 3);
  const Index groups = call.integer("group", 1);
  require(weights.rank() == x.rank(), "its input has rank {}, but its weights have rank {}",
          x.rank(), weights.rank());
  require(groups > 0 && weights.size() > 0 && weights.shape[0] % groups == 0,
          "its {} filters cannot form {} groups", weights.shape[0], groups);
  return reshape(call.builder, weights,
                 joined({groups, weights.shape[0] / groups}, part(weights.shape, 1, x.rank())));
}

void check_channels(const View& x, const View& weights) {
  const Index wanted = weights.shape[0] * weights.shape[2];
  require(x.shape[1] == wanted, "its input has {} channels, but its weights take {}", x.shape[1],
          wanted);
}

std::optional<View> grouped_bias(Call& call, const View& weights) {
  if (!call.has_input(2)) return std::nullopt;
  check_shape("bias", call.real_input(2), {weights.shape[0] * weights.shape[1]});
  return reshape(call.builder, call.input(2), part(weights.shape, 0, 2));
}

void lower_conv(Call& call) {
  const View x = call.real_input(0, 3);
  const View weights = grouped_weights(call, x);
  check_channels(x, weights);
  Window window = read_window(call, x, part(weights.shape, 3, weights.rank()));
  const View source = without_zero_padding(call, window);
  const View y = convolve(call.builder, source, weights, grouped_bias(call, weights), window);
  call.output(reshape(call.builder, y,
                      joined({y.shape[0], y.shape[1] * y.shape[2]}, part(y.shape, 3, y.rank()))));
}

/// Here `before` and `after` crop the full result, and `positions` is what remains.
Window read_transposed_window(Call& call, const View& x, const Shape& taps) {
  Window window = read_slides(call, x, taps);
  const Index axes = std::ssize(window);
  const std::string auto_pad = read_auto_pad(call);
  const Shape extra = list_or(call, "output_padding", axes, 0);
  Shape wanted = call.optional("output_shape", Shape{});
  if (std::ssize(wanted) == x.rank()) wanted = part(wanted, 2, x.rank());
  if (!wanted.empty()) check_list("output_shape", wanted, axes, 1);
  for (Index axis = 0; axis < axes; ++axis) {
    Slide& slide = window[axis];
    const Index full = (x.shape[2 + axis] - 1) * slide.stride + slide.span() + extra[axis];
    if (auto_pad == "VALID") share_padding(slide, 0, true);
    slide.positions = full - slide.before - slide.after;
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      slide.positions = wanted.empty() ? x.shape[2 + axis] * slide.stride : wanted[axis];
      share_padding(slide, std::max<Index>(full - slide.positions, 0), auto_pad == "SAME_UPPER");
    }
    require(slide.positions > 0, "its pads leave no output");
  }
  return window;
}

/// Replaces one axis by several.
View split_axis(Builder& builder, const View& view, Index axis, const Shape& extents) {
  return reshape(
      builder, view,
      joined(joined(part(view.shape, 0, axis), extents), part(view.shape, axis + 1, view.rank())));
}

View pad_last_axis(Builder& builder, const View& view, Index extent) {
  Shape after(view.rank(), 0);
  after.back() = extent - view.shape.back();
  return pad(builder, view, Shape(view.rank(), 0), after);
}

/// Turns [groups, outputs, inputs, taps...] into [groups, phases..., outputs, inputs, taps...]:
/// for each output position within a stride, the reversed taps that reach it.
View weights_by_phase(Builder& builder, View weights, const Window& window) {
  for (Index done = 0; done < std::ssize(window); ++done) {
    const Slide& slide = window[done];
    const Index taps = ceil_div(slide.span(), slide.stride);
    const Index last = weights.rank() - 1;
    Axes order = axes_between(0, last + 1);
    std::rotate(order.begin() + 3 + done, order.begin() + 4 + done, order.end());
    weights = transposed(weights, order);
    weights = pad_last_axis(builder, unsqueezed(weights, last + 1), slide.dilation);
    weights = reshape(builder, weights,
                      joined(part(weights.shape, 0, last), {slide.taps * slide.dilation}));
    weights = pad_last_axis(builder, weights, taps * slide.stride);
    weights = split_axis(builder, weights, last, {taps, slide.stride});
    order = axes_between(0, last + 1);
    order.insert(order.begin() + 1 + done, last + 1);
    weights = transposed(sliced(weights, last, taps - 1, taps, -1), order);
  }
  return weights;
}

/// One plain convolution yields all the phases as extra channels, and a copy interleaves them, so
/// that no product is spent on the zeros between a stretched input's pixels.
void lower_conv_transpose(Call& call) {
  Builder& builder = call.builder;
  const View x = call.real_input(0, 3);
  const View weights = swapped(grouped_weights(call, x), 1, 2);
  check_channels(x, weights);
  const Window window = read_transposed_window(call, x, part(weights.shape, 3, weights.rank()));
  const Index axes = std::ssize(window);
  const Shape channels = joined(each(window, &Slide::stride), {weights.shape[1]});
  const Shape outputs{weights.shape[0], element_count(channels)};

  Window plain;
  for (const Slide& slide : window) {
    const Index taps = ceil_div(slide.span(), slide.stride);
    const Index first = slide.before / slide.stride;
    const Index end = ceil_div(slide.before + slide.positions, slide.stride);
    plain.push_back({.taps = taps, .before = taps - 1 - first, .positions = end - first});
  }
  std::optional<View> bias = grouped_bias(call, weights);
  if (bias) {
    const View spread = split_axis(builder, *bias, 1, joined(Shape(axes, 1), {weights.shape[1]}));
    bias = reshape(builder, broadcast(spread, joined({outputs[0]}, channels)), outputs);
  }
  const View phased =
      reshape(builder, weights_by_phase(builder, weights, window),
              joined(joined(outputs, {weights.shape[2]}), each(plain, &Slide::taps)));
  View y = split_axis(builder, convolve(builder, x, phased, bias, plain), 2, channels);

  Axes order{0, 1, 2 + axes};
  Shape shape{x.shape[0], weights.shape[0] * weights.shape[1]};
  for (Index axis = 0; axis < axes; ++axis) {
    order = joined(order, {3 + axes + axis, 2 + axis});
    shape.push_back(plain[axis].positions * window[axis].stride);
  }
  y = reshape(builder, transposed(y, order), shape);
  for (Index axis = 0; axis < axes; ++axis) {
    y = sliced(y, 2 + axis, window[axis].before % window[axis].stride, window[axis].positions);
  }
  call.output(y);
}

Nest pool(Builder& builder, const View& input, const Window& window, Reducer reducer) {
  const View x = as_channels_last(builder, input);
  return {.kernel = Kernel::reduce,
          .type = x.type,
          .shape = joined(part(x.shape, 0, 2), each(window, &Slide::positions)),
          .order = channels_last(std::ssize(window)),
          .reduction = each(window, &Slide::taps),
          .inputs = {windowed(x, window, part(x.strides, 0, 2), {})},
          .reducer = reducer,
          .channels_last = true};
}

Window read_pool_window(Call& call) {
  require(call.input(0).rank() >= 3, "its input needs a batch, a channel and a spatial axis");
  return read_window(call, call.input(0), call.required<Shape>("kernel_shape"),
                     call.flag("ceil_mode"));
}

void lower_max_pool(Call& call) {
  call.disregard("storage_order");  // of the indices, which are refused if anything reads them
  const Window window = read_pool_window(call);
  Nest nest = pool(call.builder, call.input(0), window, Reducer::max);
  nest.inputs[0].fill = with_type(nest.type == DType::i64 ? DType::i32 : nest.type, []<class T>(T) {
    return static_cast<double>(std::numeric_limits<T>::lowest());
  });
  call.output(call.builder.emit(nest));
}

/// How many of its taps count at each position of a window.
std::vector<float> tap_counts(const Slide& slide, Index extent, bool with_padding) {
  const Range counted =
      with_padding ? Range{-slide.before, extent + slide.after} : Range{0, extent};
  require_foldable({slide.positions, slide.taps});
  std::vector<float> counts(slide.positions);
  for (Index position = 0; position < slide.positions; ++position) {
    for (Index tap = 0; tap < slide.taps; ++tap) {
      const Index at = position * slide.stride + tap * slide.dilation - slide.before;
      if (counted.contains({at, at + 1})) ++counts[position];
    }
    require(counts[position] > 0, "one of its windows lies wholly in the padding");
  }
  return counts;
}

void lower_average_pool(Call& call) {
  const View x = call.real_input(0);
  const bool with_padding = call.flag("count_include_pad");
  Window window = read_pool_window(call);
  // QLinearAveragePool also counts the taps that ceil_mode leaves beyond the padding.
  if (call.flag("count_overhang") && with_padding) {
    for (Slide& slide : window) slide.after += slide.stride;
  }
  double common = 1;
  std::optional<Term> varying;
  for (Index axis = 2; axis < x.rank(); ++axis) {
    const std::vector<float> counts = tap_counts(window[axis - 2], x.shape[axis], with_padding);
    if (std::ranges::adjacent_find(counts, std::not_equal_to{}) == counts.end()) {
      common *= counts.empty() ? 1 : counts.front();
    } else {
      const Term factor = along(call.builder.reals(counts), axis, x.rank());
      varying = varying ? *varying * factor : factor;
    }
  }
  const View source = without_zero_padding(call, window);
  Nest nest = pool(call.builder, source, window, Reducer::sum);
  nest.result = Term::accumulator(DType::f32) *
                (varying ? Term(map(call.builder, 1 / (*varying * common))) : Term(1 / common));
  call.output(call.builder.emit(nest));
}

void lower_global_pool(Call& call, Reducer reducer) {
  const View x = call.real_input(0, 3);
  Window window;
  for (Index axis = 2; axis < x.rank(); ++axis) window.push_back({.taps = x.shape[axis]});
  Nest nest = pool(call.builder, x, window, reducer);
  if (reducer == Reducer::sum) {
    nest.result =
        Term::accumulator(DType::f32) * (1 / static_cast<double>(element_count(nest.reduction)));
  }
  call.output(call.builder.emit(nest));
}

}  // namespace

Operators window_operators() {
  return {
      {"AveragePool", lower_average_pool},
      {"Conv", lower_conv},
      {"ConvTranspose", lower_conv_transpose},
      {"GlobalAveragePool", [](Call& call) { lower_global_pool(call, Reducer::sum); }},
      {"GlobalMaxPool", [](Call& call) { lower_global_pool(call, Reducer::max); }},
      {"MaxPool", lower_max_pool},
  };
}

}  // namespace acim::graph
