#include <algorithm>

#include "compiler/quantise/passes.hpp"

namespace acim::compiler {
namespace quantiser {

int add_tensor(graph::Graph& graph, kernel::Declaration tensor) {
  graph.tensors.push_back(std::move(tensor));
  return static_cast<int>(graph.tensors.size()) - 1;
}

int add_constant(graph::Graph& graph, const std::string& name, Tensor values) {
  const auto constant = std::make_shared<const Tensor>(std::move(values));
  return add_tensor(graph, {name, constant->type(), constant->shape(), constant, {}});
}

bool has_weights(const graph::Graph& graph, const kernel::Operation& operation) {
  return operation.kernel == kernel::Kernel::matmul &&
         graph.tensors[operation.inputs[1].tensor].constant != nullptr;
}

bool only_selects(const kernel::Operation& operation) {
  const bool picks =
      operation.kernel == kernel::Kernel::reduce && operation.reducer != kernel::Reducer::sum;
  return operation.expression.empty() && (picks || operation.kernel == kernel::Kernel::copy);
}

}  // namespace quantiser

namespace {

void drop_unused_tensors(graph::Graph& graph) {
  std::vector<kernel::Declaration> kept;
  std::vector<std::optional<int>> moved(graph.tensors.size());
  const auto keep = [&](int& tensor) {
    if (!moved[tensor]) {
      moved[tensor] = static_cast<int>(kept.size());
      kept.push_back(std::move(graph.tensors[tensor]));
    }
    tensor = *moved[tensor];
  };
  std::ranges::for_each(graph.inputs, keep);
  for (kernel::Node& node : graph.nodes) {
    for_each_read(node.operation, [&](kernel::Operand& read) { keep(read.tensor); });
    keep(node.output);
  }
  std::ranges::for_each(graph.outputs, keep);
  graph.tensors = std::move(kept);
}

/// The model's inputs and outputs keep their names.
void number_repeated_names(graph::Graph& graph) {
  std::set<int> ports(graph.inputs.begin(), graph.inputs.end());
  ports.insert(graph.outputs.begin(), graph.outputs.end());
  std::map<std::string, int> uses;
  for (const int port : ports) uses[graph.tensors[port].name] = 1;
  for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
    if (ports.contains(tensor)) continue;
    std::string& name = graph.tensors[tensor].name;
    while (++uses[name] > 1) name = fmt::format("{}_{}", name, uses[name]);
  }
}

/// Rewrites the float graph into fewer nodes, which stream better. Returns the softmaxes' powers.
std::vector<int> reshape_for_chip(QuantisedGraph& network) {
  quantiser::fold_into_attention(network);
  quantiser::fuse_maps(network);
  quantiser::repeat_cheap_maps(network);
  quantiser::fuse_rotations(network);
  quantiser::split_projections(network);
  std::vector<int> powers = quantiser::stream_softmaxes(network);
  quantiser::hoist_divisions(network);
  quantiser::shape_by_token(network);
  return powers;
}

}  // namespace

QuantisedGraph quantise(const graph::Graph& model, const config::Chip& chip,
                        const CalibrationSet& calibration) {
  const config::OutputFormat outputs = chip.quantiser.output_format;
  graph::Graph guarded = model;
  quantiser::check_wide_integers(guarded);
  quantiser::guard_masks(guarded);
  QuantisedGraph network = quantiser::split_host_and_chip(std::move(guarded), outputs);
  const std::vector<int> powers = reshape_for_chip(network);
  quantiser::share_given_scales(network);
  quantiser::assign_units(network, chip);
  const quantiser::Formats formats(network, chip);
  if (chip.quantiser.balance_outliers) quantiser::scale_gates_by_token(network, formats);
  quantiser::shift_binary_inputs(network, formats, calibration);
  quantiser::StoragePlan storage =
      quantiser::choose_storage(network, formats, quantiser::find_needs(network, formats), outputs);
  for (const int tensor : powers) {
    if (storage.types[tensor] != DType::u8) continue;
    network.graph.tensors[tensor].quantisation = quantiser::covering(0, 1);
  }
  if (chip.quantiser.balance_outliers) {
    quantiser::balance_outliers(network, formats, storage, calibration);
  }
  const quantiser::Scales scales =
      quantiser::choose_scales(network, formats, storage, chip.quantiser, calibration);
  quantiser::lower_nodes(network, formats, scales);
  drop_unused_tensors(network.graph);
  number_repeated_names(network.graph);
  return network;
}

}  // namespace acim::compiler
