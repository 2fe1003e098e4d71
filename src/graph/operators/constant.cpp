#include <algorithm>
#include <cmath>

#include "graph/fold.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

void lower_constant(Call& call) {
  Builder& builder = call.builder;
  if (call.has("value_int")) {
    call.output(indexed(builder.integers({call.required<Index>("value_int")}), 0, 0));
  } else if (call.has("value_ints")) {
    call.output(builder.integers(call.required<Shape>("value_ints")));
  } else if (call.has("value_float")) {
    call.output(builder.filled(DType::f32, call.required<float>("value_float"), {}));
  } else if (call.has("value_floats")) {
    call.output(builder.reals(call.required<std::vector<float>>("value_floats")));
  } else {
    call.scope.define(call.node.outputs[0], call.required<Constant>("value"));
  }
}

void lower_constant_of_shape(Call& call) {
  const Constant value =
      call.optional("value", Constant{std::make_shared<const Tensor>(DType::f32, Shape{}), {}});
  const View number = reshape(call.builder, call.builder.constant(*value.tensor), {});
  call.output(broadcast(number, call.constant_integers(0)), value.element);
}

void lower_shape(Call& call) {
  const View x = call.input(0);
  const auto bound = [&](std::string_view attribute, Index otherwise) {
    const Index axis = call.integer(attribute, otherwise);
    return std::clamp<Index>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  call.output_indices(
      call.builder.integers(part(x.shape, bound("start", 0), bound("end", x.rank()))));
}

void lower_size(Call& call) {
  call.output_indices(indexed(call.builder.integers({call.input(0).size()}), 0, 0));
}

void lower_range(Call& call) {
  call.disregard("stash_type");
  const double steps =
      std::ceil((call.constant_number(1) - call.constant_number(0)) / call.constant_number(2));
  require(std::abs(steps) < 0x1p40, "its step is 0, or it has over 2^40 elements");
  const View start = call.input(0);
  const View counter = iota(call.builder, std::max<Index>(static_cast<Index>(steps), 0));
  const Term position = start.real() ? as_real(counter) : counter;
  call.output(map(call.builder, position * call.input(2) + start, start.type));
}

/// What exporters write for assignment to a slice: each row comes from the data or the updates.
void lower_scatter_nd(Call& call) {
  call.choice("reduction", {"none"});
  Builder& builder = call.builder;
  const View x = call.input(0);
  const Shape indices = call.constant_integers(1);
  const Shape index_shape = call.input(1).shape;
  const Index last = resolve_axis(-1, std::ssize(index_shape));
  const Index depth = index_shape[last];
  require(depth >= 1 && depth <= x.rank(), "its indices do not match the rank of its data");
  const Shape row = part(x.shape, depth, x.rank());
  check_shape("updates", call.input(2), joined(part(index_shape, 0, last), row));
  const Index rows = element_count(part(x.shape, 0, depth));
  const Index updates = std::ssize(indices) / depth;
  require_foldable({rows});
  Shape sources = axes_between(0, rows);
  for (Index update = 0; update < updates; ++update) {
    Index target = 0;
    for (Index axis = 0; axis < depth; ++axis) {
      target =
          target * x.shape[axis] + resolve_index(indices[update * depth + axis], x.shape[axis]);
    }
    sources[target] = rows + update;
  }
  const View both = concatenate(builder,
                                {reshape(builder, x, joined({rows}, row)),
                                 reshape(builder, call.input(2), joined({updates}, row))},
                                0);
  call.output(reshape(builder, take(builder, both, 0, builder.integers(sources)), x.shape));
}

}  // namespace

Operators constant_operators() {
  return {
      {"Constant", lower_constant}, {"ConstantOfShape", lower_constant_of_shape},
      {"Range", lower_range},       {"ScatterND", lower_scatter_nd},
      {"Shape", lower_shape},       {"Size", lower_size},
  };
}

}  // namespace acim::graph
