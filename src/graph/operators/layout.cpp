#include <algorithm>
#include <limits>

#include "graph/fold.hpp"
#include "graph/limits.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

void lower_identity(Call& call) { call.output(call.input_name(0)); }

void lower_dropout(Call& call) {
  call.disregard("ratio");
  call.disregard("seed");
  require(!call.has_input(2) || call.constant_number(2) == 0,
          "it is in training mode; export the model for inference");
  call.output(call.input(0));
  call.output(call.builder.filled(DType::u8, 1, call.input(0).shape), kBool, 1);
}

void lower_reshape(Call& call) {
  const View x = call.input(0);
  Shape shape = call.constant_integers(1);
  const bool zero_copies = !call.flag("allowzero");
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && zero_copies) shape[axis] = x.shape[resolve_axis(axis, x.rank())];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<Index>(element_count(shape), 1);
  }
  call.output(reshape(call.builder, x, shape));
}

void lower_flatten(Call& call) {
  const View x = call.input(0);
  const Index axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(1, x.rank());
  call.output(reshape(
      call.builder, x,
      {element_count(part(x.shape, 0, axis)), element_count(part(x.shape, axis, x.rank()))}));
}

void lower_transpose(Call& call) {
  const View x = call.input(0);
  Axes reversed = axes_between(0, x.rank());
  std::ranges::reverse(reversed);
  const Axes order = resolve_axes(call.optional("perm", reversed), x.rank());
  check_list("perm", order, x.rank(), 0);
  call.output(transposed(x, order));
}

void lower_squeeze(Call& call) {
  const View x = call.input(0);
  Axes axes = resolve_axes(call.list("axes", 1).value_or(Axes{}), x.rank());
  if (axes.empty()) {
    axes = axes_between(0, x.rank());
    std::erase_if(axes, [&](Index axis) { return x.shape[axis] != 1; });
  }
  call.output(squeezed(x, axes));
}

Shape required_list(Call& call, std::string_view name, std::size_t position) {
  const std::optional<Shape> values = call.list(name, position);
  if (!values) fail<InputError>("it lacks its {}", name);
  return *values;
}

void lower_unsqueeze(Call& call) {
  View x = call.input(0);
  Axes axes = required_list(call, "axes", 1);
  require_few_axes(x.rank() + std::ssize(axes));
  axes = resolve_axes(axes, x.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (const Index axis : axes) x = unsqueezed(x, axis);
  call.output(x);
}

void lower_expand(Call& call) {
  const View x = call.input(0);
  call.output(broadcast(x, broadcast_shape(x.shape, call.constant_integers(1))));
}

void lower_tile(Call& call) {
  View x = call.input(0);
  const Shape counts = call.constant_integers(1);
  check_list("repeats", counts, x.rank(), 0);
  Shape shape = x.shape;
  for (Index axis = x.rank() - 1; axis >= 0; --axis) {
    x = unsqueezed(x, axis);
    x.shape[axis] = counts[axis];
    shape[axis] = element_count({shape[axis], counts[axis]});
  }
  call.output(reshape(call.builder, x, shape));
}

View slice_axis(const View& x, Index axis, Index start, Index end, Index step) {
  require(step != 0, "a step is 0");
  const Index extent = x.shape[axis];
  if (extent == 0) return x;
  step = std::clamp(step, -extent, extent);
  const Index back = step < 0 ? 1 : 0;
  start = std::clamp<Index>(start < 0 ? start + extent : start, 0, extent - back);
  end = std::clamp<Index>(end < 0 ? end + extent : end, -back, extent - back);
  const Index distance = std::max<Index>(step < 0 ? start - end : end - start, 0);
  return sliced(x, axis, start, ceil_div(distance, std::abs(step)), step);
}

void lower_slice(Call& call) {
  View x = call.input(0);
  const Shape starts = required_list(call, "starts", 1);
  const Shape ends = required_list(call, "ends", 2);
  const Axes axes =
      resolve_axes(call.list("axes", 3).value_or(axes_between(0, std::ssize(starts))), x.rank());
  const Shape steps = call.list("steps", 4).value_or(Shape(starts.size(), 1));
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "its starts, ends, axes and steps differ in length");
  for (std::size_t at = 0; at < axes.size(); ++at) {
    x = slice_axis(x, axes[at], starts[at], ends[at], steps[at]);
  }
  call.output(x);
}

void lower_split(Call& call) {
  const View x = call.input(0);
  const Index axis = call.axis(0, x.rank());
  const Index extent = x.shape[axis];
  const Index parts = std::ssize(call.node.outputs);
  call.expect("num_outputs", parts);
  Shape even(parts, ceil_div(extent, parts));
  even.back() = extent - (parts - 1) * even.front();
  const Shape sizes = call.list("split", 1).value_or(even);
  check_list("split", sizes, parts, 0);
  Index first = 0;
  for (Index at = 0; at < parts; ++at) {
    call.output(sliced(x, axis, first, sizes[at]), at);
    first += sizes[at];
  }
  require(first == extent, "its parts add up to {}, but the axis has extent {}", first, extent);
}

void lower_concat(Call& call) {
  const Index axis = resolve_axis(call.required<Index>("axis"), call.input(0).rank());
  call.output(concatenate(call.builder, call.inputs(), axis));
}

/// The position that `index`, which may lie outside the axis, takes its value from.
Index pad_source(std::string_view mode, Index index, Index extent) {
  if (mode == "edge" || extent == 1) return std::clamp<Index>(index, 0, extent - 1);
  const Index period = mode == "wrap" ? extent : 2 * (extent - 1);
  const Index phase = (index % period + period) % period;
  return phase < extent ? phase : period - phase;
}

View pad_with_own_values(Builder& builder, const Padded& padded, std::string_view mode) {
  View x = padded.source;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    const Index before = padded.before[axis];
    const Index after = padded.after[axis];
    const Index skipped = std::max<Index>(-before, 0);
    const Index kept = x.shape[axis] - skipped + std::min<Index>(after, 0);
    require(kept > 0, "axis {} has no values to pad with", axis);
    require_foldable({before + x.shape[axis] + after});
    Shape sources = axes_between(-before, x.shape[axis] + after);
    for (Index& index : sources) index = skipped + pad_source(mode, index - skipped, kept);
    x = take(builder, x, axis, builder.integers(sources));
  }
  return x;
}

void lower_pad(Call& call) {
  const View x = call.input(0);
  const Shape pads = required_list(call, "pads", 1);
  const Axes axes =
      resolve_axes(call.list("axes", 3).value_or(axes_between(0, x.rank())), x.rank());
  check_list("pads", pads, 2 * std::ssize(axes), std::numeric_limits<Index>::min());
  Padded padded{x, Shape(x.rank(), 0), Shape(x.rank(), 0)};
  for (std::size_t at = 0; at < axes.size(); ++at) {
    padded.before[axes[at]] = pads[at];
    padded.after[axes[at]] = pads[axes.size() + at];
  }
  const double fill = call.has_input(2) ? call.constant_number(2) : call.real("value", 0);
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") {
    call.output(pad_with_own_values(call.builder, padded, mode));
    return;
  }
  call.output(pad(call.builder, x, padded.before, padded.after, fill));
  if (fill == 0 && std::ranges::all_of(pads, [](Index amount) { return amount >= 0; })) {
    call.scope.padded[call.node.outputs[0]] = padded;
  }
}

void lower_gather(Call& call) {
  const View x = call.input(0);
  call.output(take(call.builder, x, call.axis(0, x.rank()), call.input(1)));
}

void lower_gather_elements(Call& call) {
  const View x = call.input(0);
  const View indices = call.input(1);
  const Index axis = call.axis(0, x.rank());
  require(indices.rank() == x.rank(), "its data and indices differ in rank");
  check_indices(call.builder, indices, x.shape[axis]);
  kernel::Operand table = x.operand();
  table.address.strides[axis] = 0;
  for (Index other = 0; other < x.rank(); ++other) {
    require(other == axis || indices.shape[other] <= x.shape[other],
            "its indices are larger than its data on axis {}", other);
  }
  call.output(call.builder.emit({.kernel = kernel::Kernel::gather,
                                 .type = x.type,
                                 .shape = indices.shape,
                                 .order = storage_order(indices.constant ? x : indices),
                                 .inputs = {table, indices.operand()},
                                 .lookup = {x.strides[axis], x.shape[axis]}}));
}

void lower_gather_nd(Call& call) {
  call.expect("batch_dims", 0);
  const View x = call.input(0);
  const View indices = call.input(1);
  const Index last = resolve_axis(-1, indices.rank());
  const Index depth = indices.shape[last];
  require(depth >= 1 && depth <= x.rank(), "its indices do not match the rank of its data");
  std::optional<Term> row;
  for (Index axis = 0; axis < depth; ++axis) {
    const View index = indexed(indices, last, axis);
    check_indices(call.builder, index, x.shape[axis]);
    const auto extent = static_cast<double>(x.shape[axis]);
    const Term position = select(less(index, 0), index + extent, index);
    row = row ? *row * extent + position : position;
  }
  const View rows =
      reshape(call.builder, x,
              joined({element_count(part(x.shape, 0, depth))}, part(x.shape, depth, x.rank())));
  call.output(take(call.builder, rows, 0, map(call.builder, row.value(), DType::i64)));
}

Index block_size(Call& call) {
  require(call.input(0).rank() == 4, "its input must have rank 4");
  const auto block = call.required<Index>("blocksize");
  check_list("blocksize", {block}, 1, 1);
  return block;
}

void shuffle(Call& call, const Shape& split, const Axes& order, const Shape& shape) {
  const View blocks = reshape(call.builder, call.input(0), split);
  call.output(reshape(call.builder, transposed(blocks, order), shape));
}

void lower_depth_to_space(Call& call) {
  const Index block = block_size(call);
  const Shape in = call.input(0).shape;
  const Index depth = in[1] / (block * block);
  const Shape out{in[0], depth, in[2] * block, in[3] * block};
  if (call.choice("mode", {"DCR", "CRD"}) == "DCR") {
    shuffle(call, {in[0], block, block, depth, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, out);
  } else {
    shuffle(call, {in[0], depth, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, out);
  }
}

void lower_space_to_depth(Call& call) {
  const Index block = block_size(call);
  const Shape in = call.input(0).shape;
  const Shape out{in[0], element_count({in[1], block, block}), in[2] / block, in[3] / block};
  const bool blocks_first = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  shuffle(call, {in[0], in[1], out[2], block, out[3], block},
          blocks_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4}, out);
}

void lower_trilu(Call& call) {
  const View x = call.input(0);
  require(x.rank() >= 2, "its input must have rank 2 or more");
  const Index rows = x.shape[x.rank() - 2];
  const Index columns = x.shape.back();
  const auto diagonal = static_cast<Index>(
      std::clamp<double>(call.has_input(1) ? call.constant_number(1) : 0,
                         -static_cast<double>(rows), static_cast<double>(columns)));
  // Where column - row - diagonal, or its negative, is 0 or more.
  const Index sign = call.flag("upper", true) ? 1 : -1;
  kernel::Operand input = x.operand();
  input.guards = {
      {{-sign * diagonal, joined(Shape(x.rank() - 2, 0), {-sign, sign})}, 2 * (rows + columns)}};
  call.output(call.builder.emit({.kernel = kernel::Kernel::copy,
                                 .type = x.type,
                                 .shape = x.shape,
                                 .order = storage_order(x),
                                 .inputs = {input}}));
}

}  // namespace

Operators layout_operators() {
  return {
      {"Concat", lower_concat},
      {"DepthToSpace", lower_depth_to_space},
      {"Dropout", lower_dropout},
      {"Expand", lower_expand},
      {"Flatten", lower_flatten},
      {"Gather", lower_gather},
      {"GatherElements", lower_gather_elements},
      {"GatherND", lower_gather_nd},
      {"Identity", lower_identity},
      {"Pad", lower_pad},
      {"Reshape", lower_reshape},
      {"Slice", lower_slice},
      {"SpaceToDepth", lower_space_to_depth},
      {"Split", lower_split},
      {"Squeeze", lower_squeeze},
      {"Tile", lower_tile},
      {"Transpose", lower_transpose},
      {"Trilu", lower_trilu},
      {"Unsqueeze", lower_unsqueeze},
  };
}

}  // namespace acim::graph
