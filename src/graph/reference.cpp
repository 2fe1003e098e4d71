#include "acim/graph/graph.hpp"
#include "acim/kernel/routine.hpp"

namespace acim::graph {

Index count_macs(const Graph& graph) {
  Index macs = 0;
  for (const kernel::Node& node : graph.nodes) {
    const kernel::Operation& operation = node.operation;
    if (operation.kernel != kernel::Kernel::matmul) continue;
    macs += element_count(operation.loops) * element_count(operation.reduction);
  }
  return macs;
}

struct Reference::Plan {
  explicit Plan(Graph source) : graph(std::move(source)), interpreter(graph.tensors, graph.nodes) {}

  Graph graph;
  kernel::Interpreter interpreter;
};

Reference::Reference(const Graph& graph) : plan_(std::make_shared<const Plan>(graph)) {}

std::vector<Tensor> Reference::run(std::vector<Tensor> inputs) const {
  std::vector<Tensor> values;
  trace(std::move(inputs), values);
  std::vector<Tensor> outputs;
  for (const int tensor : plan_->graph.outputs) outputs.push_back(values[tensor]);
  return outputs;
}

void Reference::trace(std::vector<Tensor> inputs, std::vector<Tensor>& values) const {
  const Graph& graph = plan_->graph;
  require(inputs.size() == graph.inputs.size(), "the model takes {} inputs, but was given {}",
          graph.inputs.size(), inputs.size());
  values.resize(graph.tensors.size());
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    const kernel::Declaration& wanted = graph.tensors[graph.inputs[at]];
    Tensor& input = inputs[at];
    if (input.type() != wanted.type || input.size() != element_count(wanted.shape)) {
      fail<InputError>("input '{}' must be {} {}, but is {} {}", wanted.name, name_of(wanted.type),
                       to_string(wanted.shape), name_of(input.type()), to_string(input.shape()));
    }
    input.reshape(wanted.shape);
    values[graph.inputs[at]] = std::move(input);
  }
  plan_->interpreter.run(values);
}

}  // namespace acim::graph
