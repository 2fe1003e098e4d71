#include "graph/operators/operators.hpp"

/// Operators on quantised tensors. Each is lowered as its float twin in QDQ format.
namespace acim::graph {
namespace {

/// A step whose nodes are named after its role, so that the plain name stays with the layer.
std::string side_step(Call& call, std::string_view role, const std::string& op,
                      std::vector<std::string> inputs, Attributes attributes = {}) {
  const std::string layer = call.scope.prefix + call.node.name;
  call.builder.enter(fmt::format("{}.{}", layer, role));
  std::string result = call.step(op, std::move(inputs), std::move(attributes));
  call.builder.enter(layer);
  return result;
}

/// A scale or zero point is one number, a vector along `axis`, or else a tensor that broadcasts.
std::string dequantised(Call& call, const std::vector<std::string>& inputs, Index axis) {
  const View scale = call.scope.value(inputs[1]);
  if (scale.rank() <= 1 || scale.size() == 1) {
    return side_step(call, "input", "DequantizeLinear", inputs, {{"axis", axis}});
  }
  const View levels = call.scope.value(inputs[0]);
  const Term centred = inputs[2].empty()
                           ? Term(levels)
                           : levels - broadcast(call.scope.value(inputs[2]), levels.shape);
  const std::string layer = call.scope.prefix + call.node.name;
  call.builder.enter(layer + ".input");
  const View real =
      map(call.builder, apply(Function::to_float, centred) * broadcast(scale, levels.shape));
  call.builder.enter(layer);
  return call.named(real);
}

/// The input at a position, which its scale and zero point follow.
std::string real_of(Call& call, std::size_t position, Index axis = 1) {
  return dequantised(
      call,
      {call.input_name(position), call.input_name(position + 1), call.input_name(position + 2)},
      axis);
}

/// With the scale at a position, and the zero point behind it or else a zero of `like`'s type.
void output_quantised(Call& call, const std::string& value, std::size_t position,
                      std::size_t like = 0) {
  const std::string zero = call.has_input(position + 1)
                               ? call.input_name(position + 1)
                               : call.named(call.builder.filled(call.input(like).type, 0, {}));
  call.output(
      side_step(call, "output", "QuantizeLinear", {value, call.input_name(position), zero}));
}

/// An integer bias counts in the product of the factors' scales.
std::string real_bias(Call& call, std::size_t position) {
  if (!call.has_input(position)) return "";
  const View step = map(call.builder, call.real_input(1) * call.real_input(4));
  return call.named(map(call.builder, as_real(call.input(position)) * step));
}

void lower_qlinear_conv(Call& call) {
  const std::string y = call.step(
      "Conv", {real_of(call, 0), real_of(call, 3, 0), real_bias(call, 8)}, call.other_attributes());
  output_quantised(call, y, 6);
}

void lower_qlinear_matmul(Call& call) {
  output_quantised(call, call.step("MatMul", {real_of(call, 0, -2), real_of(call, 3, -1)}), 6);
}

void lower_qgemm(Call& call) {
  const bool by_rows = call.flag("transB");
  const auto alpha = static_cast<float>(call.real("alpha", 1));
  const std::string y =
      call.step("Gemm", {real_of(call, 0), real_of(call, 3, by_rows ? 0 : 1), real_bias(call, 6)},
                {{"transA", call.integer("transA", 0)},
                 {"transB", Index{by_rows}},
                 {"alpha", alpha},
                 {"beta", alpha}});
  if (!call.has_input(7)) return call.output(y);
  output_quantised(call, y, 7);
}

/// Each of the operator's inputs comes with its scale and zero point; then come the output's.
Lowering quantised_twin(const std::string& op, std::size_t inputs = 1) {
  return [op, inputs](Call& call) {
    std::vector<std::string> reals(inputs);
    for (std::size_t at = 0; at < inputs; ++at) reals[at] = real_of(call, 3 * at);
    output_quantised(call, call.step(op, reals, call.other_attributes()), 3 * inputs);
  };
}

Lowering quantised_pool(const std::string& op, Attributes own = {}) {
  return [op, own = std::move(own)](Call& call) {
    const bool channels_last = call.flag("channels_last");
    View x = call.scope.value(real_of(call, 0));
    const Index rank = x.rank();
    require(rank >= 3, "its input needs a batch, a channel and a spatial axis");
    if (channels_last) x = transposed(x, joined({0, rank - 1}, axes_between(1, rank - 1)));
    Attributes attributes = call.other_attributes();
    attributes.insert(own.begin(), own.end());
    View y = call.scope.value(call.step(op, {call.named(x)}, attributes));
    if (channels_last) y = transposed(y, joined(joined({0}, axes_between(2, rank)), {1}));
    output_quantised(call, call.named(y), 3);
  };
}

void lower_qlinear_softmax(Call& call) {
  // Its axis means what a Softmax's does in the opset that it names, but is the last by default.
  const std::string y = call.named(call.input(0));
  const Index opset = call.required<Index>("opset");
  call.scope.lower(ModelNode{call.node.name,
                             "Softmax",
                             {real_of(call, 0)},
                             {y},
                             {{"axis", call.integer("axis", -1)}},
                             opset});
  output_quantised(call, y, 3);
}

void lower_qlinear_concat(Call& call) {
  std::vector<std::string> reals;
  for (std::size_t at = 2; at < call.node.inputs.size(); at += 3)
    reals.push_back(real_of(call, at));
  output_quantised(call, call.step("Concat", reals, call.other_attributes()), 0, 2);
}

void lower_qlinear_where(Call& call) {
  const std::string y =
      call.step("Where", {call.input_name(0), real_of(call, 1), real_of(call, 4)});
  output_quantised(call, y, 7, 1);
}

/// The chip's scales are fixed, and calibration chooses them. So the floats go on unrounded, as
/// if with a scale of 1 and a zero point of 0.
void lower_dynamic_quantise(Call& call) {
  call.scope.unrounded[call.node.outputs[0]] = call.real_input(0);
  call.output(call.builder.filled(DType::f32, 1, {}), 1);
  call.output(call.builder.filled(DType::u8, 0, {}), 2);
}

/// A factor of an integer product less its zero point, as floats.
std::string centred_factor(Call& call, std::size_t position, Index axis) {
  const auto& unrounded = call.scope.unrounded;
  if (const auto found = unrounded.find(call.input_name(position)); found != unrounded.end()) {
    return call.named(found->second);
  }
  const Shape shape = call.has_input(position + 2) ? call.input(position + 2).shape : Shape{};
  const std::string ones = call.named(call.builder.filled(DType::f32, 1, shape));
  return dequantised(call, {call.input_name(position), ones, call.input_name(position + 2)}, axis);
}

Lowering integer_product(const std::string& op, Index first_axis, Index second_axis) {
  return [=](Call& call) {
    const View sums = call.scope.value(
        call.step(op, {centred_factor(call, 0, first_axis), centred_factor(call, 1, second_axis)},
                  call.other_attributes()));
    const auto& unrounded = call.scope.unrounded;
    const bool is_whole =
        !unrounded.contains(call.input_name(0)) && !unrounded.contains(call.input_name(1));
    call.output(is_whole ? map(call.builder, apply(Function::round, sums), DType::i32) : sums);
  };
}

/// Its weights are [directions, inputs, gates], with scales and zero points from input 8 on.
void lower_dynamic_lstm(Call& call) {
  std::vector<std::string> inputs;
  while (inputs.size() < 8) inputs.push_back(call.input_name(inputs.size()));
  for (const std::size_t position : {1, 2}) {
    const View levels = call.input(position);
    require(levels.rank() == 3, "its weights must have rank 3");
    const auto by_gate = [&](const View& given) {
      return reshape(call.builder, given,
                     {levels.shape[0], 1, given.rank() == 2 ? given.shape[1] : 1});
    };
    const Term centred = as_real(levels) - as_real(by_gate(call.input(7 + 2 * position)));
    const View real = map(call.builder, centred * by_gate(call.real_input(6 + 2 * position)));
    inputs[position] = call.named(swapped(real, 1, 2));
  }
  call.scope.lower(ModelNode{call.node.name, "LSTM", inputs, call.node.outputs,
                             call.other_attributes(), call.node.opset});
}

}  // namespace

Operators integer_operators() {
  return {
      {"ConvInteger", integer_product("Conv", 1, 0)},
      {"DynamicQuantizeLinear", lower_dynamic_quantise},
      {"MatMulInteger", integer_product("MatMul", -2, -1)},
      {"QLinearConv", lower_qlinear_conv},
      {"QLinearMatMul", lower_qlinear_matmul},
      {"com.microsoft.DynamicQuantizeLSTM", lower_dynamic_lstm},
      {"com.microsoft.QGemm", lower_qgemm},
      {"com.microsoft.QLinearAdd", quantised_twin("Add", 2)},
      {"com.microsoft.QLinearAveragePool",
       quantised_pool("AveragePool", {{"count_overhang", Index{1}}})},
      {"com.microsoft.QLinearConcat", lower_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", quantised_pool("GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", quantised_twin("LeakyRelu")},
      {"com.microsoft.QLinearMul", quantised_twin("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", quantised_twin("Sigmoid")},
      {"com.microsoft.QLinearSoftmax", lower_qlinear_softmax},
      {"com.microsoft.QLinearWhere", lower_qlinear_where},
  };
}

}  // namespace acim::graph
