#include <algorithm>
#include <cfloat>

#include "compiler/quantise/rewrite.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Kernel;
using kernel::Line;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// The number by which an operation multiplies its one read, if that is all that it does.
std::optional<double> gain_of(const Operation& operation) {
  const kernel::Expression& lines = operation.expression;
  if (operation.kernel == Kernel::copy && operation.inputs.size() == 1 && lines.empty()) return 1;
  if (operation.kernel != Kernel::map || operation.operands.size() != 1 || lines.size() != 1) {
    return {};
  }
  const Function function = lines[0].function;
  if (function != Function::mul && function != Function::div) return {};
  Value first = lines[0].arguments[0];
  Value second = lines[0].arguments[1];
  if (function == Function::mul && first.kind == Value::Kind::real) std::swap(first, second);
  if (first != Value::operand(0) || second.kind != Value::Kind::real || second.literal == 0) {
    return {};
  }
  return function == Function::mul ? second.literal : 1 / second.literal;
}

/// Makes a factor read what its maker read. Returns whether it could.
bool read_through(QuantisedGraph& network, const Wiring& wiring, Operation& product, int factor) {
  const std::optional<Index> position = wiring.makers[product.inputs[factor].tensor];
  if (!position) return false;
  const Node& maker = network.graph.nodes[*position];
  const std::optional<double> gain = gain_of(maker.operation);
  if (!gain || (*gain != 1 && network.graph.tensors[maker.output].quantisation)) return false;
  Operation changed = product;
  const std::optional<Operation> seen = seen_from(changed, changed.inputs[factor], maker.operation);
  if (!seen) return false;
  const Operand& source = seen->inputs.empty() ? seen->operands[0] : seen->inputs[0];
  if (!source.guards.empty()) return false;
  changed.inputs[factor] = source;
  if (*gain != 1) {
    adjust_uses(changed, {}, Function::mul, Value::real(static_cast<float>(*gain)));
  }
  product = std::move(changed);
  return true;
}

/// The channels of a projection that its readers take, each range once; nothing if they overlap.
std::vector<Range> parts_read(const QuantisedGraph& network, const Wiring& wiring,
                              const Node& projection) {
  std::vector<Range> parts;
  bool suits = true;
  bool attends = false;
  for (const Index position : wiring.readers[projection.output]) {
    const Operation& reader = network.graph.nodes[position].operation;
    attends = attends || multiplies_activations(network.graph, reader);
    suits = suits && reader.kernel != Kernel::gather;
    const Shape loops = all_loops(reader);
    for_each_read(reader, [&](const Operand& read) {
      if (read.tensor != projection.output) return;
      const auto channel = channel_of(read, loops, projection.operation.loops.back());
      suits = suits && channel;
      if (channel) parts.push_back(span_of(*channel, loops));
    });
  }
  if (!suits || !attends) return {};
  std::ranges::sort(parts, {}, &Range::first);
  std::vector<Range> joined;
  for (const Range part : parts) {
    if (joined.empty() || part.first >= joined.back().end) joined.push_back(part);
    joined.back().end = std::max(joined.back().end, part.end);
  }
  return joined;
}

/// Makes the reads of some channels of `whole` read a tensor that has only those.
void redirect_part(Operation& reader, const Node& whole, Range part, int tensor) {
  const Index width = whole.operation.loops.back();
  for_each_read(reader, [&](Operand& read) {
    const Index channel = read.address.offset % width;
    if (read.tensor != whole.output || !part.contains({channel, channel + 1})) return;
    read.tensor = tensor;
    read.address.offset = read.address.offset / width * part.size() + channel - part.first;
    for (Index& stride : read.address.strides) {
      if (stride % width == 0) stride = stride / width * part.size();
    }
  });
}

/// What a quotient's further lines give if it is a number, or if it is NaN; absent if they do more
/// than test for that.
std::optional<Value> outcome(const kernel::Expression& lines, bool is_number) {
  std::vector<Value> known{Value::line(0)};
  const auto is_literal = [](const Value& value) {
    return value.kind == Value::Kind::integer || value.kind == Value::Kind::real;
  };
  for (Line line : std::span(lines).subspan(1)) {
    std::vector<Value>& x = line.arguments;
    for (Value& value : x) value = value.kind == Value::Kind::line ? known[value.index] : value;
    if (line.function == Function::equal && x[0] == known[0] && x[1] == known[0]) {
      known.push_back(Value::real(is_number ? 1 : 0));
    } else if (line.function == Function::select && is_literal(x[0])) {
      known.push_back(x[0].literal != 0 ? x[1] : x[2]);
    } else if (line.function == Function::clamp && std::ranges::all_of(x, is_literal)) {
      known.push_back(x[0]);
      known.back().literal = std::min(std::max(x[0].literal, x[1].literal), x[2].literal);
    } else {
      return {};
    }
  }
  return known.back();
}

/// The nodes of powers = exp(scores - peak) and powers / sum.
struct Softmax {
  Node* peak = nullptr;
  Node* powers = nullptr;
  Node* sum = nullptr;
  Node* quotient = nullptr;
};

class SoftmaxFinder {
 public:
  explicit SoftmaxFinder(QuantisedGraph& network) : graph_(network.graph), wiring_(network) {}

  std::optional<Softmax> find(const Operand& read) const {
    Softmax found;
    found.quotient = maker(read, Kernel::map, 1);
    if (found.quotient == nullptr || !divides(found.quotient->operation)) return {};
    const std::vector<Operand>& fraction = found.quotient->operation.operands;
    found.powers = maker(fraction[0], Kernel::map, 2);
    found.sum = maker(fraction[1], Kernel::reduce, 1);
    if (found.powers == nullptr || found.sum == nullptr) return {};
    const Operation& powers = found.powers->operation;
    const kernel::Expression exponential{{Function::sub, {Value::operand(0), Value::operand(1)}},
                                         {Function::exp, {Value::line(0)}}};
    if (powers.expression != exponential ||
        !reduces(*found.sum, kernel::Reducer::sum, found.quotient->operation)) {
      return {};
    }
    found.peak = maker(powers.operands[1], Kernel::reduce, 1);
    if (found.peak == nullptr || !reduces(*found.peak, kernel::Reducer::max, powers)) return {};
    return found;
  }

 private:
  Node* maker(const Operand& read, Kernel kind, std::size_t readers) const {
    const std::optional<Index> position = wiring_.makers[read.tensor];
    if (!position || wiring_.readers[read.tensor].size() != readers ||
        graph_.tensors[read.tensor].quantisation || !read.guards.empty()) {
      return nullptr;
    }
    Node& node = graph_.nodes[*position];
    return node.operation.kernel == kind ? &node : nullptr;
  }

  /// PyTorch follows the division with a test that turns NaN, from a row that is all hidden, to 0.
  static bool divides(const Operation& map) {
    const kernel::Expression& lines = map.expression;
    if (map.operands.size() != 2 || lines.empty() ||
        lines[0] != Line{Function::div, {Value::operand(0), Value::operand(1)}}) {
      return false;
    }
    return lines.size() == 1 ||
           (outcome(lines, true) == Value::line(0) && outcome(lines, false) == Value::real(0));
  }

  /// Whether the map's second operand is the reduction of the row that its first is in.
  static bool reduces(const Node& statistic, kernel::Reducer reducer, const Operation& map) {
    Operation rows = statistic.operation;
    if (rows.reducer != reducer || !rows.expression.empty() || map.loops.empty() ||
        rows.inputs[0].tensor != map.operands[0].tensor) {
      return false;
    }
    const Index length = map.loops.back();
    if (length <= 1 || rows.reduction != Shape{length} ||
        map.operands[0] != dense_view(map.operands[0].tensor, map.loops)) {
      return false;
    }
    const Shape loops = all_loops(rows);
    Operand each_row = dense_view(statistic.output, map.loops);
    for (Index& stride : each_row.address.strides) stride /= length;
    return map.operands[1] == each_row &&
           rows.inputs[0] == dense_view(rows.inputs[0].tensor, loops);
  }

  graph::Graph& graph_;
  Wiring wiring_;
};

/// Makes the product read the powers, and scale its results by the reciprocal of their sum.
bool defer_division(Operation& product, const Softmax& softmax) {
  Operation changed = product;
  const auto seen = seen_from(changed, changed.inputs[0], softmax.quotient->operation);
  if (!seen) return false;
  Operand sum = seen->operands[1];
  const auto loops = std::ssize(changed.loops);
  for (Index loop = loops; loop < std::ssize(seen->loops); ++loop) {
    if (kernel::varies(sum, seen->loops, loop)) return false;
  }
  sum.address.strides.resize(loops);
  changed.inputs[0] = seen->operands[0];
  adjust_uses(changed, {}, Function::mul, append_operand(changed, sum));
  product = std::move(changed);

  // The two floors give a row whose every key is hidden by -inf a result of 0.
  append_line(softmax.peak->operation, Function::max, {Value{}, Value::real(-FLT_MAX)});
  Operation& total = softmax.sum->operation;
  append_line(total, Function::reciprocal,
              {append_line(total, Function::max, {Value{}, Value::real(1)})});
  return true;
}

}  // namespace

void fold_into_attention(QuantisedGraph& network) {
  const Wiring wiring(network);
  for (Node& node : chip_nodes(network)) {
    if (!multiplies_activations(network.graph, node.operation)) continue;
    for (const int factor : {0, 1}) {
      while (read_through(network, wiring, node.operation, factor)) {
      }
    }
  }
  drop_dead_nodes(network);
}

void split_projections(QuantisedGraph& network) {
  graph::Graph& graph = network.graph;
  const Wiring wiring(network);
  std::map<Index, std::vector<Node>> added;
  for (Index i = network.on_chip.first; i < network.on_chip.end; ++i) {
    if (!has_weights(graph, graph.nodes[i].operation)) continue;
    const std::vector<Range> parts = parts_read(network, wiring, graph.nodes[i]);
    if (parts.size() < 2) continue;
    const Node whole = graph.nodes[i];
    for (std::size_t at = 0; at < parts.size(); ++at) {
      Node part = whole;
      slice_axis(part.operation, static_cast<int>(part.operation.loops.size()) - 1, parts[at]);
      kernel::Declaration result = graph.tensors[whole.output];
      result.name = part.name = fmt::format("{}.part{}", whole.name, at);
      result.shape = part.operation.loops;
      part.output = add_tensor(graph, result);
      for (const Index reader : wiring.readers[whole.output]) {
        redirect_part(graph.nodes[reader].operation, whole, parts[at], part.output);
      }
      added[i].push_back(std::move(part));
    }
  }
  insert_nodes(network, std::move(added));
  drop_dead_nodes(network);
}

void shape_by_token(QuantisedGraph& network) {
  graph::Graph& graph = network.graph;
  const Wiring wiring(network);
  for (const Node& node : chip_nodes(network)) {
    const Operation& operation = node.operation;
    if (operation.reduction.size() != 1 || operation.inputs[0].address.strides.back() != 1)
      continue;
    const Index width = operation.reduction[0];
    const int input = operation.inputs[0].tensor;
    const Index elements = element_count(graph.tensors[input].shape);
    if (width <= 1 || elements % width != 0) continue;
    if (operation.kernel == Kernel::reduce && operation.loops == Shape{elements / width}) {
      graph.tensors[node.output].shape = {elements / width, 1};  // a statistic of each token
    }
    const std::optional<Index> maker = wiring.makers[input];
    if (maker && has_weights(graph, operation) &&
        multiplies_activations(graph, graph.nodes[*maker].operation)) {
      graph.tensors[input].shape = {elements / width, width};  // the heads side by side
    }
  }
}

std::vector<int> stream_softmaxes(QuantisedGraph& network) {
  const SoftmaxFinder finder(network);
  std::vector<int> powers;
  for (Node& node : chip_nodes(network)) {
    if (!multiplies_activations(network.graph, node.operation) ||
        node.operation.inputs[0].tensor == node.operation.inputs[1].tensor) {
      continue;
    }
    const std::optional<Softmax> softmax = finder.find(node.operation.inputs[0]);
    if (softmax && defer_division(node.operation, *softmax)) {
      powers.push_back(softmax->powers->output);
    }
  }
  drop_dead_nodes(network);
  return powers;
}

}  // namespace acim::compiler::quantiser
