#include <cmath>
#include <numeric>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/rewrite.hpp"
#include "compiler/quantise/survey.hpp"

/// A row with one bit and no sign is on or off. It can still stand for -a and +a, as in a binary
/// network: the layer reads x + a, and its bias takes a times the sum of the weights away again.
namespace acim::compiler::quantiser {
namespace {

struct Magnitudes {
  double sum = 0;
  double count = 0;
  bool is_signed = false;

  void observe(std::span<const float> values) {
    for (const float value : values) {
      sum += std::abs(value);
      is_signed |= value < 0;
    }
    count += static_cast<double>(values.size());
  }
  void add(const Magnitudes& other) {
    sum += other.sum;
    count += other.count;
    is_signed |= other.is_signed;
  }
  /// The mean magnitude is the `a` with the least squared error.
  float shift() const {
    return is_signed && std::isfinite(sum) ? static_cast<float>(sum / count) : 0;
  }
};

/// Padding would need a third level, for zero.
bool can_shift(const QuantisedGraph& network, const Wiring& wiring,
               const kernel::Operation& layer) {
  const kernel::Operand& input = layer.inputs[0];
  if (!input.guards.empty()) return false;
  const graph::Graph& graph = network.graph;
  if (const auto& given = graph.tensors[input.tensor].quantisation) return given->zero_point > 0;
  const std::optional<Index> maker = wiring.makers[input.tensor];
  const auto form =
      maker ? linear_form(graph.nodes[*maker].operation, graph.tensors) : std::nullopt;
  return !form || form->low < 0;
}

kernel::Node shifted(graph::Graph& graph, int tensor, float shift) {
  const Shape shape = graph.tensors[tensor].shape;
  kernel::Node node{graph.tensors[tensor].name + ".shifted", {}, 0};
  kernel::Operation& map = node.operation;
  map.loops = shape;
  append_line(
      map, kernel::Function::add,
      {append_operand(map, dense_view(tensor, shape)),
       append_operand(
           map, add_spread(graph, "shift", Spread{Shape(shape.size(), 1), {shift}}, DType::f32))});
  node.output = add_tensor(graph, {node.name, DType::f32, shape, nullptr, {}});
  return node;
}

void undo_shift(graph::Graph& graph, kernel::Operation& layer, float shift) {
  const kernel::Operand& read = layer.inputs[1];
  Shape outputs = varying_extents(read, all_loops(layer));
  outputs.resize(layer.loops.size());
  Shape extents = outputs;
  extents.insert(extents.end(), layer.reduction.begin(), layer.reduction.end());
  const Tensor matrix = materialise(read, *graph.tensors[read.tensor].constant, extents);
  const Index terms = element_count(layer.reduction);
  Spread bias{outputs, {}};
  for (Index first = 0; first < matrix.size(); first += terms) {
    const auto weights = matrix.values<float>().subspan(first, terms);
    bias.values.push_back(-shift * std::accumulate(weights.begin(), weights.end(), 0.));
  }
  adjust_uses(layer, {}, kernel::Function::add,
              append_operand(layer, add_spread(graph, "shift", bias, DType::f32)));
}

}  // namespace

void shift_binary_inputs(QuantisedGraph& network, const Formats& formats,
                         const CalibrationSet& calibration) {
  constexpr analog::InputPrecision kOnOrOff{.bits = 1, .has_sign = false};
  graph::Graph& graph = network.graph;
  const Wiring wiring(network);
  std::vector<Index> layers;
  std::vector<int> inputs;
  for (Index i = network.on_chip.first; i < network.on_chip.end; ++i) {
    const kernel::Node& node = graph.nodes[i];
    if (!has_weights(graph, node.operation) || formats.precision_of(node).input != kOnOrOff ||
        !can_shift(network, wiring, node.operation)) {
      continue;
    }
    layers.push_back(i);
    inputs.push_back(node.operation.inputs[0].tensor);
  }
  if (layers.empty()) return;
  const std::vector<Magnitudes> seen =
      Survey(graph, inputs, calibration)
          .run<Magnitudes>([](std::size_t, auto values, Magnitudes& own) { own.observe(values); });
  std::map<Index, std::vector<kernel::Node>> added;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    kernel::Operation& layer = graph.nodes[layers[i]].operation;
    added[layers[i]] = {shifted(graph, inputs[i], seen[i].shift())};
    layer.inputs[0].tensor = added[layers[i]].front().output;
    undo_shift(graph, layer, seen[i].shift());
  }
  insert_nodes(network, std::move(added));
  fuse_maps(network);
}

}  // namespace acim::compiler::quantiser
