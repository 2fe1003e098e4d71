#include "graph/operators/operators.hpp"

/// What onnxruntime's optimiser makes of a few of ONNX's operators, taken apart again.
namespace acim::graph {
namespace {

/// The value plus the input at a position, if there is one.
std::string plus_input(Call& call, const std::string& value, std::size_t position) {
  return call.has_input(position) ? call.step("Add", {value, call.input_name(position)}) : value;
}

std::string fused_activation(Call& call) {
  return call.choice("activation",
                     {"Relu", "LeakyRelu", "Clip", "Elu", "HardSigmoid", "HardSwish", "Selu",
                      "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
}

void lower_fused_conv(Call& call) {
  const bool activates = call.has("activation");
  const std::string activation = fused_activation(call);
  const auto numbers = call.optional("activation_params", std::vector<float>{});
  require(numbers.size() <= 2, "activation_params has over two numbers");
  Attributes parameters;
  const bool clips = activation == "Clip";
  if (!numbers.empty()) parameters[clips ? "min" : "alpha"] = numbers[0];
  if (numbers.size() > 1) parameters[clips ? "max" : "beta"] = numbers[1];
  const std::string sums =
      call.step("Conv", {call.input_name(0), call.input_name(1), call.input_name(2)},
                call.other_attributes());
  const std::string y = plus_input(call, sums, 3);
  call.output(activates ? call.step(activation, {y}, parameters) : y);
}

void lower_fused_gemm(Call& call) {
  const bool activates = call.has("activation");
  const std::string activation = fused_activation(call);
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    const std::string given = "activation_" + name;
    if (call.has(given)) parameters[name] = call.required<float>(given);
  }
  const std::string y = call.step("Gemm", call.node.inputs, call.other_attributes());
  call.output(activates ? call.step(activation, {y}, parameters) : y);
}

void lower_fused_matmul(Call& call) {
  const auto factor = [&](std::size_t position, const std::string& letter) {
    View x = call.real_input(position, 2);
    const Index last = x.rank() - 1;
    if (call.flag("transBatch" + letter)) {
      x = transposed(x, joined(axes_between(1, last), {0, last}));
    }
    return call.flag("trans" + letter) ? swapped(x, last - 1, last) : x;
  };
  const View a = factor(0, "A");
  const View y = matmul(call.builder, a, factor(1, "B"));
  const double alpha = call.real("alpha", 1);
  call.output(alpha == 1 ? y : map(call.builder, y * alpha));
}

Lowering biased_gelu(const std::string& approximation) {
  return [approximation](Call& call) {
    call.output(call.step("Gelu", {plus_input(call, call.input_name(0), 1)},
                          {{"approximate", approximation}}));
  };
}

void lower_quick_gelu(Call& call) {
  const auto alpha = static_cast<float>(call.real("alpha", 1.702F));
  call.output(call.step("Swish", call.node.inputs, {{"alpha", alpha}}));
}

/// The inputs are two addends, the normalisation's own, and a bias.
Lowering normalised_sum(const std::string& op, std::size_t parameters) {
  return [op, parameters](Call& call) {
    const std::string sum =
        plus_input(call, plus_input(call, call.input_name(0), 2 + parameters), 1);
    std::vector<std::string> inputs{sum};
    while (inputs.size() <= parameters) inputs.push_back(call.input_name(inputs.size() + 1));
    const auto epsilon = static_cast<float>(call.real("epsilon", 1e-12F));
    call.output(call.step(op, inputs, {{"epsilon", epsilon}}));
    call.output(sum, 3);
  };
}

Lowering same_as(const std::string& op) {
  return [op](Call& call) { operators().at(op)(call); };
}

}  // namespace

Operators fused_operators() {
  return {
      {"SimplifiedLayerNormalization", same_as("RMSNormalization")},
      {"com.microsoft.BiasGelu", biased_gelu("none")},
      {"com.microsoft.DequantizeLinear", same_as("DequantizeLinear")},
      {"com.microsoft.FastGelu", biased_gelu("tanh")},
      {"com.microsoft.FusedConv", lower_fused_conv},
      {"com.microsoft.FusedGemm", lower_fused_gemm},
      {"com.microsoft.FusedMatMul", lower_fused_matmul},
      {"com.microsoft.Gelu", same_as("Gelu")},
      {"com.microsoft.QuantizeLinear", same_as("QuantizeLinear")},
      {"com.microsoft.QuickGelu", lower_quick_gelu},
      {"com.microsoft.SkipLayerNormalization", normalised_sum("LayerNormalization", 2)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", normalised_sum("RMSNormalization", 1)},
  };
}

}  // namespace acim::graph
