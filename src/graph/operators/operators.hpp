#pragma once

#include "graph/call.hpp"

/// The ONNX operators, by family. To add one, write its lowering and give it a row.
namespace acim::graph {

using Lowering = std::function<void(Call&)>;
using Operators = std::map<std::string, Lowering, std::less<>>;

Operators constant_operators();
Operators elementwise_operators();
Operators layout_operators();
Operators quantisation_operators();
Operators reduction_operators();
Operators window_operators();

/// One of ONNX's activation functions, with its defaults for the parameters that are absent.
Term activate(std::string_view name, const Term& x, std::optional<double> alpha = {},
              std::optional<double> beta = {});

}  // namespace acim::graph
