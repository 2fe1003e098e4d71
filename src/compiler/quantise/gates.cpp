#include <algorithm>

#include "compiler/quantise/rewrite.hpp"

/// The product in a gated layer, such as SwiGLU, is thousands of times larger for a few tokens than
/// for the rest, which no scale for each channel can hold.
namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Kernel;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// Keeps the reciprocal finite for a token that is all zeros.
constexpr double kLeastPeak = 1e-20;

/// A grid from -1 to 1, unless there are too few levels for one.
std::optional<kernel::Quantisation> symmetric_unit(analog::InputPrecision precision) {
  const int levels = precision.has_sign ? precision.top_level() : precision.top_level() / 2;
  if (levels == 0) return {};
  return quantisation_of(precision.with_step(1. / levels, levels, levels));
}

class TokenScaler {
 public:
  explicit TokenScaler(graph::Graph& graph) : graph_(graph) {}

  /// The nodes that divide each token of the layer's input by its peak. The layer undoes that.
  std::vector<Node> scale_input(Operation& layer, Index width, kernel::Quantisation unit) {
    Operand& input = layer.inputs[0];
    name_ = graph_.tensors[input.tensor].name;
    const Index tokens = element_count(graph_.tensors[input.tensor].shape) / width;
    const Operand rows = dense_view(input.tensor, {tokens, width});
    graph_.tensors[input.tensor].shape = {tokens, width};

    Operation extreme;
    extreme.kernel = Kernel::reduce;
    extreme.reducer = kernel::Reducer::min;
    extreme.loops = {tokens};
    extreme.reduction = {width};
    extreme.inputs = {rows};
    const int least = add("least", extreme, {tokens, 1});

    extreme.reducer = kernel::Reducer::max;
    const Value below =
        append_line(extreme, Function::neg, {append_operand(extreme, dense_view(least, {tokens}))});
    const Value peak = append_line(extreme, Function::max, {Value{}, below});
    append_line(extreme, Function::max, {peak, Value::real(static_cast<float>(kLeastPeak))});
    const int peaks = add("peak", extreme, {tokens, 1});

    Operation inverse;
    inverse.loops = {tokens};
    append_line(inverse, Function::reciprocal,
                {append_operand(inverse, dense_view(peaks, {tokens}))});
    Operand gains = dense_view(add("gain", inverse, {tokens, 1}), {tokens, 1});
    gains.address.strides.back() = 0;

    Operation scaling;
    scaling.loops = {tokens, width};
    scaling.operands = {rows, gains};
    append_line(scaling, Function::mul, {Value::operand(0), Value::operand(1)});
    input.tensor = add("scaled", scaling, scaling.loops);
    // Balancing its channels too would trade away the precision of the largest tokens.
    graph_.tensors[input.tensor].quantisation = unit;

    Operand own_peak{peaks, input.address, {}};
    own_peak.address.offset /= width;
    own_peak.address.strides.resize(layer.loops.size());
    for (Index& stride : own_peak.address.strides) stride /= width;
    adjust_uses(layer, {}, Function::mul, append_operand(layer, own_peak));
    return std::move(added_);
  }

 private:
  int add(std::string_view role, const Operation& operation, const Shape& shape) {
    const std::string name = fmt::format("{}.{}", name_, role);
    added_.push_back({name, operation, add_tensor(graph_, {name, DType::f32, shape, nullptr, {}})});
    return added_.back().output;
  }

  graph::Graph& graph_;
  std::string name_;
  std::vector<Node> added_;
};

}  // namespace

bool is_gated(const graph::Graph& graph, const Operation& operation) {
  using Sources = std::set<int>;  // of a value: operands as large as the result, or -1 for acc
  std::vector<Sources> lines;
  const auto sources_of = [&](const Value& value) -> Sources {
    if (value.kind == Value::Kind::line) return lines[value.index];
    if (value.kind == Value::Kind::accumulator) return {-1};
    if (value.kind != Value::Kind::operand) return {};
    const kernel::Declaration& tensor = graph.tensors[operation.operands[value.index].tensor];
    if (tensor.constant || element_count(tensor.shape) < element_count(operation.loops)) return {};
    return {value.index};
  };
  for (const kernel::Line& line : operation.expression) {
    Sources all;
    for (const Value& argument : line.arguments) all.merge(sources_of(argument));
    if (line.function == Function::mul && sources_of(line.arguments[0]).size() == 1 &&
        sources_of(line.arguments[1]).size() == 1 && all.size() == 2) {
      return operation.kernel == Kernel::matmul || operation.kernel == Kernel::map;
    }
    lines.push_back(std::move(all));
  }
  return false;
}

void scale_gates_by_token(QuantisedGraph& network, const Formats& formats) {
  graph::Graph& graph = network.graph;
  const Wiring wiring(network);
  std::map<Index, std::vector<Node>> added;
  for (Index i = network.on_chip.first; i < network.on_chip.end; ++i) {
    Operation& layer = graph.nodes[i].operation;
    const Index width = inputs_of_layer(graph, layer);
    if (width <= 1 || config::is_float(formats.of(graph.nodes[i]).format)) continue;
    const int input = layer.inputs[0].tensor;
    const std::optional<Index> maker = wiring.makers[input];
    const Index elements = element_count(graph.tensors[input].shape);
    const auto unit = symmetric_unit(formats.precision_of(graph.nodes[i]).input);
    if (unit && maker && wiring.readers[input].size() == 1 && !graph.tensors[input].quantisation &&
        elements > width && elements % width == 0 &&
        is_gated(graph, graph.nodes[*maker].operation)) {
      added[i] = TokenScaler(graph).scale_input(layer, width, *unit);
    }
  }
  insert_nodes(network, std::move(added));
}

}  // namespace acim::compiler::quantiser
