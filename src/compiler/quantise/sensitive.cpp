#include <algorithm>
#include <cmath>

#include "compiler/quantise/rewrite.hpp"

/// Two kinds of float tensor that no 8-bit grid can hold: those that are compared or rounded, where
/// a small error makes a large one; and those with hiding values, such as -1e9 in front of a
/// maximum or a softmax, which would take the whole range. Both are found from the graph alone.
namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Kernel;
using kernel::Line;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

bool is_hiding(double value) { return std::abs(value) >= kLeastHidingValue; }
bool is_hiding_literal(const Value& value) {
  return value.kind == Value::Kind::real && is_hiding(value.literal);
}

/// The tensors that some values of an operation's expression are computed from.
class Ancestry {
 public:
  explicit Ancestry(const Operation& operation) : operation_(operation) {
    for (const Line& line : operation.expression) lines_.push_back(of(line.arguments));
  }

  std::set<int> of(std::span<const Value> values) const {
    std::set<int> tensors;
    for (const Value& value : values) {
      if (value.kind == Value::Kind::line) {
        tensors.insert(lines_[value.index].begin(), lines_[value.index].end());
      }
      if (value.kind == Value::Kind::operand)
        tensors.insert(operation_.operands[value.index].tensor);
      if (value.kind != Value::Kind::accumulator || operation_.kernel == Kernel::matmul) continue;
      for (const Operand& input : operation_.inputs) tensors.insert(input.tensor);
    }
    return tensors;
  }

 private:
  const Operation& operation_;
  std::vector<std::set<int>> lines_;
};

/// A test of the sign that picks the value itself, as in a leaky ReLU, is only a bend.
bool only_bends(const kernel::Expression& lines, const Line& test) {
  const std::vector<Value>& x = test.arguments;
  if (std::ranges::count(x, Value::real(0)) != 1) return false;
  const Value tested = x[0] == Value::real(0) ? x[1] : x[0];
  const Value outcome = Value::line(static_cast<int>(&test - lines.data()));
  return std::ranges::any_of(lines, [&](const Line& line) {
    return line.function == Function::select && line.arguments[0] == outcome &&
           std::ranges::count(line.arguments, tested) > 0;
  });
}

bool jumps_at(const kernel::Expression& lines, const Line& line) {
  using enum Function;
  const std::vector<Value>& x = line.arguments;
  switch (line.function) {
    case equal: return x[0] != x[1];  // which would test for NaN
    case less:
    case less_equal: return !only_bends(lines, line);
    case select: return x[0].kind != Value::Kind::line;
    case sign:
    case rem:
    case round:
    case truncate:
    case floor:
    case ceil:
    case nearest: return true;
    default: return false;
  }
}

/// The floats at which an expression jumps.
std::vector<Value> values_that_jump(const graph::Graph& graph, const Operation& operation) {
  const kernel::LaneTypes types(operation, graph.tensors);
  std::vector<Value> values;
  for (const Line& line : operation.expression) {
    if (!types.is_float(line.arguments[0]) || !jumps_at(operation.expression, line)) continue;
    const std::size_t count = line.function == Function::select ? 1 : line.arguments.size();
    std::copy_n(line.arguments.begin(), count, std::back_inserter(values));
  }
  return values;
}

/// Whether a hiding value in the function's argument vanishes from its result.
bool swallows(Function function) {
  using enum Function;
  return function == exp || function == sigmoid || function == softplus || function == max ||
         function == min || function == clamp;
}

bool picks_extreme(const Operation& operation) {
  return operation.kernel == Kernel::reduce && operation.reducer != kernel::Reducer::sum;
}

class SensitivityFinder {
 public:
  explicit SensitivityFinder(const QuantisedGraph& network)
      : network_(network),
        graph_(network.graph),
        losing_(find_losing_ends(graph_)),
        found_(graph_.tensors.size()),
        is_factor_(graph_.tensors.size()),
        is_from_inputs_(graph_.tensors.size(), true),
        is_swallowed_(graph_.tensors.size()),
        hides_(graph_.tensors.size()) {}

  std::vector<Sensitivity> find() {
    for (const Node& node : graph_.nodes) {
      bool from_inputs = node.operation.kernel != Kernel::matmul;
      for_each_read(node.operation,
                    [&](const Operand& read) { from_inputs &= is_from_inputs_[read.tensor]; });
      is_from_inputs_[node.output] = from_inputs;
    }
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      find_uses(*node);
      find_compared(*node);
    }
    for (Index i = 0; i < network_.on_chip.end; ++i) {
      const Node& node = graph_.nodes[i];
      const bool is_side_input = i < network_.on_chip.first && !is_factor_[node.output];
      if (is_swallowed_[node.output] && (is_side_input || may_hide(node))) keep_hidden(node.output);
      keep_hidden_padding(node);
    }
    return found_;
  }

 private:
  void raise(int tensor, Sensitivity to) { found_[tensor] = std::max(found_[tensor], to); }

  void find_uses(const Node& node) {
    const Operation& operation = node.operation;
    for (const Operand& input : operation.inputs) {
      if (operation.kernel == Kernel::matmul ||
          (only_selects(operation) && is_factor_[node.output]))
        is_factor_[input.tensor] = true;
      if (picks_extreme(operation)) is_swallowed_[input.tensor] = true;
    }
    std::vector<Value> swallowed;
    if (is_swallowed_[node.output]) swallowed.push_back(kernel::result_of(operation));
    for (const Line& line : operation.expression) {
      if (swallows(line.function)) std::ranges::copy(line.arguments, std::back_inserter(swallowed));
    }
    for (const int tensor : Ancestry(operation).of(swallowed)) is_swallowed_[tensor] = true;
  }

  /// What follows from the inputs with no product can stay exact, all the way back.
  void find_compared(const Node& node) {
    const Operation& operation = node.operation;
    const std::optional<kernel::Quantisation>& given = graph_.tensors[node.output].quantisation;
    if (given && !is_coarse(*given)) return;
    std::vector<Value> values = values_that_jump(graph_, operation);
    if (is_from_inputs_[node.output] && found_[node.output] == Sensitivity::exact) {
      values.push_back(kernel::result_of(operation));
    }
    for (const Line& line : operation.expression) {
      const std::vector<Value>& x = line.arguments;
      const bool magnifies = line.function == Function::mul && is_swallowed_[node.output] &&
                             std::ranges::any_of(x, is_hiding_literal);
      if (magnifies) values.insert(values.end(), x.begin(), x.end());
    }
    for (const int tensor : Ancestry(operation).of(values)) {
      if (graph_.tensors[tensor].quantisation) continue;
      raise(tensor, is_from_inputs_[tensor] ? Sensitivity::exact : Sensitivity::wide);
    }
  }

  bool holds_hiding_value(const Operand& read) const {
    const std::shared_ptr<const Tensor>& constant = graph_.tensors[read.tensor].constant;
    if (!constant) return hides_[read.tensor];
    return constant->type() == DType::f32 &&
           std::ranges::any_of(constant->values<float>(), is_hiding);
  }

  static bool is_padded_to_hide(const Operand& read) {
    return !read.guards.empty() && std::abs(read.fill) >= kLeastFarValue;
  }

  /// Padding that only loses a maximum or a minimum may stop at the end of the range.
  bool padding_loses(const Node& node, const Operand& read) const {
    return ends_that_lose(node, losing_).includes(read.fill);
  }

  bool may_hide(const Node& node) const {
    const Operation& operation = node.operation;
    const auto moves_one = [&](const Operand& input) {
      return holds_hiding_value(input) || (is_padded_to_hide(input) && !padding_loses(node, input));
    };
    const bool moves = operation.kernel == Kernel::copy || operation.kernel == Kernel::gather;
    std::vector<bool> lines;
    const auto hides = [&](const Value& value) -> bool {
      if (value.kind == Value::Kind::line) return lines[value.index];
      if (value.kind == Value::Kind::accumulator) {
        return moves && std::ranges::any_of(operation.inputs, moves_one);
      }
      if (value.kind != Value::Kind::operand) return is_hiding_literal(value);
      const Operand& operand = operation.operands[value.index];
      return holds_hiding_value(operand) || is_padded_to_hide(operand);
    };
    for (const Line& line : operation.expression) {
      const std::vector<Value>& x = line.arguments;
      bool result = line.function == Function::log || std::ranges::any_of(x, hides);
      if (swallows(line.function)) result = x.size() > 1 && hides(x[0]) && hides(x[1]);
      if (line.function == Function::div) result = hides(x[0]);
      lines.push_back(result);
    }
    return hides(kernel::result_of(operation));
  }

  void keep_hidden(int tensor) {
    if (graph_.tensors[tensor].quantisation) return;
    hides_[tensor] = true;
    const bool may_saturate = losing_[tensor].low || losing_[tensor].high;
    raise(tensor, may_saturate ? Sensitivity::wide : Sensitivity::exact);
  }

  /// Padding is stored as the tensor that it pads, and what a copy joins has one type.
  void keep_hidden_padding(const Node& node) {
    const Operation& operation = node.operation;
    const Ends ends = ends_that_lose(node, losing_);
    const bool joins_one = operation.kernel == Kernel::copy && operation.inputs.size() > 1 &&
                           !ends.low && !ends.high &&
                           std::ranges::any_of(operation.inputs, [&](const Operand& input) {
                             return holds_hiding_value(input);
                           });
    for_each_read(operation, [&](const Operand& read) {
      const bool is_padded = is_padded_to_hide(read) && !ends.includes(read.fill);
      if (is_swallowed_[read.tensor] && operation.kernel != Kernel::matmul &&
          (is_padded || joins_one))
        raise(read.tensor, Sensitivity::exact);
    });
  }

  const QuantisedGraph& network_;
  const graph::Graph& graph_;
  std::vector<Ends> losing_;
  std::vector<Sensitivity> found_;
  std::vector<bool> is_factor_;  ///< of a product, perhaps after moves
  std::vector<bool> is_from_inputs_;
  std::vector<bool> is_swallowed_;  ///< leads to a maximum, a softmax or the like
  std::vector<bool> hides_;
};

}  // namespace

bool jumps(const graph::Graph& graph, const Operation& operation) {
  return !values_that_jump(graph, operation).empty();
}

Ends ends_that_lose(const Node& node, const std::vector<Ends>& losing) {
  const Operation& operation = node.operation;
  if (picks_extreme(operation)) {
    const bool is_max = operation.reducer == kernel::Reducer::max;
    return {is_max, !is_max};
  }
  const bool moves = operation.kernel != Kernel::reduce && operation.kernel != Kernel::matmul;
  return moves && operation.expression.empty() ? losing[node.output] : Ends{};
}

std::vector<Ends> find_losing_ends(const graph::Graph& graph) {
  std::vector<Ends> losing(graph.tensors.size(), {true, true});
  for (const int output : graph.outputs) losing[output] = {};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Ends ends = ends_that_lose(*node, losing);
    for_each_read(node->operation, [&](const Operand& read) {
      losing[read.tensor].low &= ends.low;
      losing[read.tensor].high &= ends.high;
    });
    if (node->operation.expression.empty()) continue;
    for (const Operand& operand : node->operation.operands) losing[operand.tensor] = {};
  }
  return losing;
}

std::vector<Sensitivity> find_sensitive(const QuantisedGraph& network) {
  return SensitivityFinder(network).find();
}

}  // namespace acim::compiler::quantiser
