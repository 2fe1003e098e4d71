#include <algorithm>
#include <cmath>

#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

using kernel::Value;

/// A scale or zero point, for the whole tensor, each position on an axis, or each block of them.
View parameter(Call& call, std::size_t position) {
  const View x = call.input(0);
  const View given = call.input(position);
  const Index named_axis = call.integer("axis", 1);
  const Index block = call.integer("block_size", 0);
  check_list("block_size", {block}, 1, 0);
  if (given.size() == 1) return reshape(call.builder, given, {});
  const Index axis = resolve_axis(named_axis, x.rank());
  Shape shape = x.shape;
  if (block == 0) {
    check_shape("scale and zero point", given, {shape[axis]});
    return along(given, axis, x.rank());
  }
  shape[axis] = ceil_div(shape[axis], block);
  check_shape("scale and zero point", given, shape);
  Shape counts(x.rank(), 1);
  counts[axis] = block;
  return sliced(repeat(call.builder, given, counts), axis, 0, x.shape[axis]);
}

DType quantised_type(Call& call) {
  constexpr Index kUint8 = 2;
  const Index code = call.integer("output_dtype", 0);
  ElementType element = element_type(code == 0 ? kUint8 : code);
  if (call.has_input(2)) {
    const auto widened = call.scope.widened.find(call.node.inputs[2]);
    const DType type = call.input(2).type;
    element =
        widened == call.scope.widened.end() ? ElementType{name_of(type), type} : widened->second;
  }
  require(element.exact && size_of(element.held_as) == 1,
          "quantising to {} is not supported; use int8 or uint8", element.name);
  return element.held_as;
}

void lower_quantise(Call& call) {
  call.disregard("saturate");  // only for 8-bit floats
  call.disregard("precision");
  const DType type = quantised_type(call);
  const double lowest = type == DType::i8 ? -128 : 0;
  // Bounded first, so that adding the zero point cannot wrap.
  const Term steps =
      clamp(apply(Function::round, as_real(call.input(0)) / parameter(call, 1)), -256, 256);
  const Term shifted = call.has_input(2) ? steps + parameter(call, 2) : steps;
  const View y = map(call.builder, clamp(shifted, lowest, lowest + 255), type);
  call.scope.quantised.insert(y.tensor);
  call.output(y);
}

/// Makes the float twin of a whole 8-bit tensor. Where QuantizeLinear made the tensor, perhaps
/// some moves earlier, the twin is computed from the floats, and the integers are never stored.
class Dequantiser {
 public:
  Dequantiser(Scope& scope, float scale, int zero_point)
      : scope_(scope), builder_(scope.builder), scale_(scale), zero_point_(zero_point) {}

  int twin_of(int tensor) {
    const std::tuple key(tensor, scale_, zero_point_);
    if (const auto found = scope_.dequantised.find(key); found != scope_.dequantised.end()) {
      return found->second;
    }
    const int twin = builder_.add_node(operation_for(tensor), DType::f32).tensor;
    const int shift = builder_.declaration(tensor).type == DType::i8 ? 128 : 0;
    builder_.declaration(twin).quantisation = {scale_, zero_point_ + shift};
    return scope_.dequantised[key] = twin;
  }

 private:
  /// Whether each result is an element of an input, whatever the scale.
  static bool only_moves(const kernel::Operation& operation) {
    using enum kernel::Kernel;
    const bool picks = operation.kernel == reduce && operation.reducer != kernel::Reducer::sum;
    return operation.expression.empty() &&
           (picks || operation.kernel == copy || operation.kernel == gather);
  }

  kernel::Operation operation_for(int tensor) {
    const kernel::Operation* producer = builder_.producer(tensor);
    if (producer != nullptr && only_moves(*producer)) return moved(*producer);
    kernel::Operation operation;
    if (producer != nullptr && scope_.quantised.contains(tensor)) {
      operation = *producer;
    } else {
      const View whole = builder_.whole(tensor);
      operation.loops = whole.shape;
      operation.operands = {whole.operand()};
    }
    kernel::Expression& lines = operation.expression;
    lines.push_back({Function::sub, {result_of(operation), Value::integer(zero_point_)}});
    lines.push_back({Function::to_float, {result_of(operation)}});
    lines.push_back({Function::mul, {result_of(operation), Value::real(scale_)}});
    return operation;
  }

  kernel::Operation moved(kernel::Operation move) {
    const std::size_t indices = move.kernel == kernel::Kernel::gather ? 1 : 0;
    for (kernel::Operand& input : std::span(move.inputs).first(move.inputs.size() - indices)) {
      input.tensor = twin_of(input.tensor);
      if (!input.guards.empty()) input.fill = static_cast<float>(input.fill - zero_point_) * scale_;
    }
    return move;
  }

  Scope& scope_;
  Builder& builder_;
  float scale_;
  int zero_point_;
};

void lower_dequantise(Call& call) {
  call.disregard("output_dtype");  // every float type is held as float32
  View x = call.input(0);
  require(!x.real(), "its input must hold integers");
  call.real_input(1);
  const View scale = parameter(call, 1);
  const View zero = call.has_input(2) ? parameter(call, 2) : call.builder.filled(x.type, 0, {});
  require(zero.type == x.type, "its input and zero point differ in type");
  const auto is_number = [](const View& view) { return view.constant && view.size() == 1; };
  if (x.constant || size_of(x.type) != 1 || !is_number(scale) || !is_number(zero)) {
    call.output(map(call.builder, apply(Function::to_float, x - zero) * scale));
    return;
  }
  const auto step = static_cast<float>(call.constant_number(1));
  require(step > 0 && std::isfinite(step), "its scale must be above 0, not {}", step);
  Dequantiser dequantiser(call.scope, step, static_cast<int>(call.builder.read(zero).at(0)));
  x.tensor = dequantiser.twin_of(x.tensor);
  x.type = DType::f32;
  call.output(x);
}

}  // namespace

Operators quantisation_operators() {
  return {{"DequantizeLinear", lower_dequantise}, {"QuantizeLinear", lower_quantise}};
}

}  // namespace acim::graph
