#include <algorithm>
#include <cmath>

#include "acim/base/text.hpp"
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

ElementType quantised_type(Call& call) {
  constexpr Index kUint8 = 2;
  const Index code = call.integer("output_dtype", 0);
  ElementType element =
      call.has_input(2) ? call.input_element(2) : element_type(code == 0 ? kUint8 : code);
  require(element.bits > 1 && element.bits <= 16,
          "quantising to {} is not supported; use integers of 4 to 16 bits", element.name);
  return element;
}

void lower_quantise(Call& call) {
  call.disregard("saturate");  // only for 8-bit floats
  call.disregard("precision");
  const ElementType element = quantised_type(call);
  const double count = std::ldexp(1, element.bits);
  const double lowest = element.is_signed ? -count / 2 : 0;
  // Bounded first, so that adding the zero point cannot wrap.
  const Term steps =
      clamp(apply(Function::round, as_real(call.input(0)) / parameter(call, 1)), -count, count);
  const Term shifted = call.has_input(2) ? steps + parameter(call, 2) : steps;
  const View y = map(call.builder, clamp(shifted, lowest, lowest + count - 1), element.held_as);
  call.scope.quantised.insert(y.tensor);
  call.output(y, element);
}

/// The least and the greatest of some integers.
struct CodeBounds {
  int least = 0;
  int most = 0;
};

/// Whether each result is an element of an input, whatever the scale.
bool only_moves_codes(const kernel::Operation& operation) {
  using enum kernel::Kernel;
  const bool picks = operation.kernel == reduce && operation.reducer != kernel::Reducer::sum;
  return operation.expression.empty() &&
         (picks || operation.kernel == copy || operation.kernel == gather);
}

/// What the clamps on the way to a tensor of bytes leave of its type's range. A model in fewer than
/// 8 bits says so in this way.
CodeBounds bounds_of(Builder& builder, int tensor, int depth = 0) {
  constexpr int kDeepest = 8;
  const kernel::Declaration& declared = builder.declaration(tensor);
  if (size_of(declared.type) != 1) return {INT32_MIN, INT32_MAX};
  const CodeBounds all = declared.type == DType::i8 ? CodeBounds{-128, 127} : CodeBounds{0, 255};
  const kernel::Operation* maker = builder.producer(tensor);
  if (maker == nullptr || depth == kDeepest) return all;
  const auto of_read = [&](const kernel::Operand& read) {
    CodeBounds bounds = bounds_of(builder, read.tensor, depth + 1);
    if (read.guards.empty() || maker->kernel == kernel::Kernel::reduce) return bounds;
    const auto fill = static_cast<int>(std::clamp<double>(read.fill, all.least, all.most));
    return CodeBounds{std::min(bounds.least, fill), std::max(bounds.most, fill)};
  };
  if (only_moves_codes(*maker)) {
    const bool joins = maker->kernel == kernel::Kernel::copy && maker->inputs.size() > 1;
    return joins ? all : of_read(maker->inputs[0]);
  }
  std::vector<CodeBounds> lines;
  const auto of_value = [&](const Value& value) -> CodeBounds {
    if (value.kind == Value::Kind::line) return lines[value.index];
    if (value.kind == Value::Kind::operand) return of_read(maker->operands[value.index]);
    if (value.kind != Value::Kind::integer) return {INT32_MIN, INT32_MAX};
    return {static_cast<int>(value.literal), static_cast<int>(value.literal)};
  };
  const auto raised = [](CodeBounds a, CodeBounds b) {
    return CodeBounds{std::max(a.least, b.least), std::max(a.most, b.most)};
  };
  const auto lowered = [](CodeBounds a, CodeBounds b) {
    return CodeBounds{std::min(a.least, b.least), std::min(a.most, b.most)};
  };
  for (const auto& [function, x] : maker->expression) {
    CodeBounds bounds{INT32_MIN, INT32_MAX};
    if (function == Function::max) bounds = raised(of_value(x[0]), of_value(x[1]));
    if (function == Function::min) bounds = lowered(of_value(x[0]), of_value(x[1]));
    if (function == Function::clamp)
      bounds = lowered(raised(of_value(x[0]), of_value(x[1])), of_value(x[2]));
    lines.push_back(bounds);
  }
  return lowered(raised(of_value(result_of(*maker)), {all.least, all.least}), {all.most, all.most});
}

/// The grid of codes from `bounds`, stored from 0 up. It is stretched to hold zero.
kernel::Quantisation grid_of(float scale, int zero_point, CodeBounds bounds) {
  const int least = std::min(bounds.least, zero_point);
  return {scale, zero_point - least, std::max({bounds.most, zero_point, least + 1}) - least};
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
    builder_.declaration(twin).quantisation =
        grid_of(scale_, zero_point_, bounds_of(builder_, tensor));
    return scope_.dequantised[key] = twin;
  }

 private:
  kernel::Operation operation_for(int tensor) {
    const kernel::Operation* producer = builder_.producer(tensor);
    if (producer != nullptr && only_moves_codes(*producer)) return moved(*producer);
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

/// QONNX's ways to round.
Term rounded_as(const std::string& mode, const Term& x) {
  if (mode == "round" || mode == "half_even") return apply(Function::nearest, x);
  if (mode == "ceil") return apply(Function::ceil, x);
  if (mode == "floor") return apply(Function::floor, x);
  const Term sign = apply(Function::sign, x);
  const Term size = apply(Function::abs, x);
  if (mode == "up") return sign * apply(Function::ceil, size);
  if (mode == "down" || mode == "round_to_zero") return sign * apply(Function::floor, size);
  if (mode == "half_up") return sign * apply(Function::floor, size + 0.5);
  require(mode == "half_down",
          "rounding_mode '{}' is not supported; use ROUND, CEIL, FLOOR, UP, DOWN, HALF_UP or "
          "HALF_DOWN",
          mode);
  return sign * apply(Function::ceil, size - 0.5);
}

Term bipolar(const Term& x) { return select(less(x, 0), Term(-1), Term(1)); }

/// The number that an input is, if it is a constant of one element.
std::optional<double> single_number(const Call& call, std::size_t position) {
  const View view = call.input(position);
  if (!view.constant || view.size() != 1) return {};
  return call.builder.read(view).at(0);
}

/// Gives the result of a QONNX operator, with its grid if that is one for the tensor and fits a
/// byte.
void output_on_grid(Call& call, const Term& result, std::optional<double> zero_point,
                    CodeBounds bounds) {
  const View y = map(call.builder, result);
  const std::optional<double> scale = single_number(call, 1);
  require(!scale || (*scale > 0 && std::isfinite(*scale)), "its scale must be above 0");
  if (!y.constant && scale && zero_point && *zero_point == std::round(*zero_point) &&
      std::abs(*zero_point) <= UINT8_MAX) {
    const kernel::Quantisation grid =
        grid_of(static_cast<float>(*scale), static_cast<int>(*zero_point), bounds);
    if (grid.top <= UINT8_MAX) call.builder.declaration(y.tensor).quantisation = grid;
  }
  call.output(y);
}

void lower_qonnx_quant(Call& call) {
  constexpr double kMostBits = 30;
  const bool is_signed = call.flag("signed", true);
  const int spared = call.flag("narrow") ? 1 : 0;
  const std::string mode = lower_case(call.optional<std::string>("rounding_mode", "round"));
  const double bits = single_number(call, 3).value_or(0);
  require(bits >= 1 && bits <= 32 && bits == std::round(bits),
          "its bit width must be one constant whole number from 1 to 32");
  const Term scale = as_real(call.input(1));
  const Term zero = as_real(call.input(2));
  const Term steps = call.real_input(0) / scale + zero;
  if (bits == 1 && is_signed) {
    output_on_grid(call, (bipolar(steps) - zero) * scale, single_number(call, 2), {-1, 1});
    return;
  }
  const double count = std::exp2(bits);
  const double least = is_signed ? spared - count / 2 : 0;
  const double most = is_signed ? count / 2 - 1 : count - 1 - spared;
  const Term result = (rounded_as(mode, clamp(steps, least, most)) - zero) * scale;
  if (bits > kMostBits) return call.output(map(call.builder, result));
  output_on_grid(call, result, single_number(call, 2),
                 {static_cast<int>(least), static_cast<int>(most)});
}

void lower_qonnx_bipolar(Call& call) {
  output_on_grid(call, bipolar(call.real_input(0)) * as_real(call.input(1)), 0, {-1, 1});
}

}  // namespace

Operators quantisation_operators() {
  Operators table{{"DequantizeLinear", lower_dequantise}, {"QuantizeLinear", lower_quantise}};
  for (const std::string domain :
       {"qonnx.custom_op.general.", "finn.custom_op.general.", "onnx.brevitas."}) {
    table[domain + "Quant"] = table[domain + "IntQuant"] = lower_qonnx_quant;
    table[domain + "BipolarQuant"] = lower_qonnx_bipolar;
  }
  return table;
}

}  // namespace acim::graph
