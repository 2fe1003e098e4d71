#include <algorithm>

#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

void require_narrow_integers(const kernel::Declaration& tensor) {
  if (!tensor.constant || tensor.type != DType::i64) return;
  for (const Index value : tensor.constant->values<Index>()) {
    require(value >= INT32_MIN && value <= INT32_MAX,
            "the constant '{}' holds {}, which does not fit the chip's 32-bit integers; compute "
            "that part outside the model",
            tensor.name, value);
  }
}

kernel::Function checked(kernel::Function function, bool on_floats) {
  using enum kernel::Function;
  switch (function) {
    case add: return on_floats ? add : checked_add;
    case sub: return on_floats ? sub : checked_sub;
    case mul: return on_floats ? mul : checked_mul;
    case shift_left: return checked_shift_left;
    case truncate: return checked_truncate;
    case round: return checked_round;
    default: return function;
  }
}

}  // namespace

void check_wide_integers(graph::Graph& graph) {
  for (kernel::Node& node : graph.nodes) {
    for_each_read(node.operation, [&](const kernel::Operand& read) {
      require_narrow_integers(graph.tensors[read.tensor]);
    });
    if (graph.tensors[node.output].type != DType::i64) continue;
    const kernel::LaneTypes types(node.operation, graph.tensors);
    for (kernel::Line& line : node.operation.expression) {
      line.function = checked(line.function, types.is_float(line.arguments[0]));
    }
  }
}

}  // namespace acim::compiler::quantiser
