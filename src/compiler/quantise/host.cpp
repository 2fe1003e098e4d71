#include <algorithm>
#include <set>

#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Node;

class Splitter {
 public:
  explicit Splitter(const graph::Graph& model) : graph_(model) {
    for (const Node& node : model.nodes) names_.insert(node.name);
  }

  QuantisedGraph split() {
    on_host_.insert(graph_.inputs.begin(), graph_.inputs.end());
    for (Node& node : graph_.nodes) {
      const bool early = prepares_input(node);
      if (early) on_host_.insert(node.output);
      (early ? before_ : chip_).push_back(std::move(node));
    }
    for (const int input : graph_.inputs) convert_input(input);
    for (int& output : graph_.outputs) output = convert_output(output);

    graph_.nodes = before_;
    graph_.nodes.insert(graph_.nodes.end(), chip_.begin(), chip_.end());
    const Range on_chip{std::ssize(before_), std::ssize(graph_.nodes)};
    graph_.nodes.insert(graph_.nodes.end(), after_.begin(), after_.end());
    return {std::move(graph_), on_chip, false};
  }

 private:
  /// The one tensor that a `map` or `copy` reads, besides constants, if it keeps its size.
  std::optional<int> converted_tensor(const Node& node) const {
    const kernel::Operation& operation = node.operation;
    if (operation.kernel != kernel::Kernel::copy && operation.kernel != kernel::Kernel::map)
      return {};
    std::set<int> read;
    bool guarded = false;
    for_each_read(operation, [&](const kernel::Operand& operand) {
      if (!graph_.tensors[operand.tensor].constant) read.insert(operand.tensor);
      guarded = guarded || !operand.guards.empty();
    });
    if (guarded || read.size() != 1 ||
        element_count(graph_.tensors[*read.begin()].shape) != element_count(operation.loops)) {
      return {};
    }
    return *read.begin();
  }

  bool is_output(int tensor) const { return std::ranges::count(graph_.outputs, tensor) > 0; }

  /// A change of layout, or the model's own quantisation of an input.
  bool prepares_input(const Node& node) const {
    const std::optional<int> source = converted_tensor(node);
    return source && on_host_.contains(*source) && !is_output(node.output) &&
           (only_selects(node.operation) || graph_.tensors[node.output].quantisation);
  }

  bool is_read_on_chip(int tensor) const {
    bool read = false;
    for (const Node& node : chip_) {
      for_each_read(node.operation, [&](const kernel::Operand& o) { read |= o.tensor == tensor; });
    }
    return read;
  }

  /// Appends a copy of a tensor to `nodes`, and returns the copy.
  int add_copy(std::vector<Node>& nodes, int source, std::string_view role) {
    kernel::Declaration copy = graph_.tensors[source];
    copy.name = fmt::format("{}.{}", copy.name, role);
    copy.constant = nullptr;
    Node node{copy.name, {}, add_tensor(graph_, copy)};
    while (!names_.insert(node.name).second) node.name += "_";
    node.operation.kernel = kernel::Kernel::copy;
    node.operation.loops = copy.shape;
    node.operation.inputs.push_back({source, {0, dense_strides(copy.shape)}, {}});
    nodes.push_back(node);
    return node.output;
  }

  void convert_input(int input) {
    if (!is_read_on_chip(input)) return;
    const int converted = add_copy(before_, input, "to_chip");
    for (Node& node : chip_) {
      for_each_read(node.operation, [&](kernel::Operand& operand) {
        if (operand.tensor == input) operand.tensor = converted;
      });
    }
  }

  /// Returns the host's tensor for an output.
  int convert_output(int output) {
    const auto maker = std::ranges::find(chip_, output, &Node::output);
    if (maker == chip_.end()) {  // an input or a constant, which must still pass through the chip
      const int sent = on_host_.contains(output) ? add_copy(before_, output, "to_chip") : output;
      const int received = add_copy(after_, add_copy(chip_, sent, "on_chip"), "to_host");
      graph_.tensors[received].name = graph_.tensors[output].name;
      return received;
    }
    const std::optional<int> source = converted_tensor(*maker);
    if (source && only_selects(maker->operation) && !is_read_on_chip(output) &&
        std::ranges::count(graph_.outputs, output) == 1 &&
        std::ranges::count(chip_, *source, &Node::output) == 1) {
      after_.push_back(*maker);
      chip_.erase(maker);
      return output;
    }
    const int received = add_copy(after_, output, "on_chip");
    std::swap(graph_.tensors[received].name, graph_.tensors[output].name);
    after_.back().name += ".to_host";
    return received;
  }

  graph::Graph graph_;
  std::set<std::string> names_;
  std::set<int> on_host_;
  std::vector<Node> before_;
  std::vector<Node> chip_;
  std::vector<Node> after_;
};

}  // namespace

QuantisedGraph split_host_and_chip(const graph::Graph& model) { return Splitter(model).split(); }

}  // namespace acim::compiler::quantiser
