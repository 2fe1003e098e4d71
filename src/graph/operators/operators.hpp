#pragma once

#include "graph/call.hpp"

/// The ONNX operators, by family. To add one, write its lowering and give it a row.
namespace acim::graph {

using Lowering = std::function<void(Call&)>;
using Operators = std::map<std::string, Lowering, std::less<>>;

Operators attention_operators();
Operators constant_operators();
Operators control_operators();
Operators elementwise_operators();
Operators fused_operators();
Operators integer_operators();
Operators layout_operators();
Operators learning_operators();
Operators product_operators();
Operators quantisation_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators window_operators();

/// All the families together.
const Operators& operators();

/// One of ONNX's activation functions, with its default parameters.
Term activate(std::string_view name, const Term& x);

}  // namespace acim::graph
