#include <algorithm>
#include <map>
#include <set>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Node;

class Splitter {
 public:
  Splitter(graph::Graph model, config::OutputFormat outputs)
      : graph_(std::move(model)), outputs_(outputs) {
    for (const Node& node : graph_.nodes) names_.insert(node.name);
  }

  QuantisedGraph split() {
    find_what_feeds_work();
    for (const int input : graph_.inputs) {
      on_host_[input] = input;
      const DType type = graph_.tensors[input].type;
      if (type == DType::i32 || type == DType::i64) from_ids_[input] = Origin::ids;
    }
    for (Node& node : graph_.nodes) {
      std::optional<int> input = take_lookup(node);
      if (!input) input = prepared_input(node);
      if (input) on_host_[node.output] = *input;
      (input ? before_ : chip_).push_back(std::move(node));
    }
    const std::vector<bool> unrounded = unrounded_on_host(graph_, before_);
    for (const int input : graph_.inputs) convert_input(input);
    for (const auto& [tensor, input] : on_host_) {
      if (tensor != input && unrounded[tensor]) convert_input(tensor);
    }
    for (int& output : graph_.outputs) output = convert_output(output);

    graph_.nodes = before_;
    graph_.nodes.insert(graph_.nodes.end(), chip_.begin(), chip_.end());
    const Range on_chip{std::ssize(before_), std::ssize(graph_.nodes)};
    graph_.nodes.insert(graph_.nodes.end(), after_.begin(), after_.end());
    return {std::move(graph_), on_chip, false};
  }

 private:
  /// Token ids, positions and masks, with what is computed from them; or a table's rows.
  enum class Origin { ids, embedding };

  /// The host looks up embeddings and adds them, and computes what follows from ids alone, such as
  /// a mask or rotary angles. Gives one of the inputs that such a node depends on.
  std::optional<int> take_lookup(Node& node) {
    using enum kernel::Kernel;
    if (is_output(node.output) || !feeds_work_.contains(node.output)) return {};
    kernel::Operation& operation = node.operation;
    std::optional<int> source;
    bool suits = true;
    bool embedded = false;
    for_each_read(operation, [&](const kernel::Operand& read) {
      // A causal mask is a guard on the chip, and would be a whole matrix from the host.
      suits = suits && (operation.kernel != map || read.guards.empty());
      if (graph_.tensors[read.tensor].constant) return;
      const auto origin = from_ids_.find(read.tensor);
      suits = suits && origin != from_ids_.end();
      embedded = embedded || (suits && origin->second == Origin::embedding);
      source = read.tensor;
    });
    if (!suits || !source) return {};
    const bool gives_floats = graph_.tensors[node.output].type == DType::f32;
    if (operation.kernel == matmul) {
      if (embedded || element_count(operation.reduction) > 1 || !operation.expression.empty()) {
        return {};
      }
      operation = as_outer_product(operation);
    }
    if (operation.kernel == reduce && gives_floats) return {};
    if (operation.kernel == map && embedded && !only_adds(operation)) return {};
    embedded = embedded || (operation.kernel == gather && gives_floats);
    from_ids_[node.output] = embedded ? Origin::embedding : Origin::ids;
    return on_host_.at(*source);
  }

  bool only_adds(const kernel::Operation& map) const {
    const std::optional<LinearForm> form = linear_form(map, graph_.tensors);
    return form && is_plain(*form);
  }

  static kernel::Operation as_outer_product(const kernel::Operation& product) {
    kernel::Operation map;
    map.loops = product.loops;
    map.operands = product.inputs;
    for (kernel::Operand& factor : map.operands) {
      kernel::for_each_affine(
          factor, [&](kernel::Affine& affine) { affine.strides.resize(map.loops.size()); });
    }
    map.expression = {
        {kernel::Function::mul, {kernel::Value::operand(0), kernel::Value::operand(1)}}};
    return map;
  }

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

  void find_what_feeds_work() {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const kernel::Kernel kind = node->operation.kernel;
      const bool works = kind != kernel::Kernel::map && kind != kernel::Kernel::copy;
      if (!works && !feeds_work_.contains(node->output)) continue;
      for_each_read(node->operation,
                    [&](const kernel::Operand& read) { feeds_work_.insert(read.tensor); });
    }
  }

  /// The input that a node prepares for the chip: by a change of layout, by the model's own
  /// quantisation, or by arithmetic such as a normalisation, which must come before any rounding.
  std::optional<int> prepared_input(const Node& node) const {
    if (is_output(node.output)) return {};
    const std::optional<int> source = converted_tensor(node);
    if (source && on_host_.contains(*source) &&
        (only_selects(node.operation) || graph_.tensors[node.output].quantisation)) {
      return on_host_.at(*source);
    }
    if (node.operation.kernel != kernel::Kernel::map || !feeds_work_.contains(node.output))
      return {};
    return mapped_input(node.operation);
  }

  /// The one input that a `map` depends on, if the host has all that it reads and it is no larger.
  std::optional<int> mapped_input(const kernel::Operation& map) const {
    std::set<int> inputs;
    for (const kernel::Operand& read : map.operands) {
      if (!read.guards.empty()) return {};
      if (graph_.tensors[read.tensor].constant) continue;
      if (!on_host_.contains(read.tensor)) return {};
      inputs.insert(on_host_.at(read.tensor));
    }
    if (inputs.size() != 1 ||
        element_count(map.loops) > element_count(graph_.tensors[*inputs.begin()].shape)) {
      return {};
    }
    return *inputs.begin();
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
    Node node{copy.name, plain_copy(source, copy.shape), add_tensor(graph_, copy)};
    while (!names_.insert(node.name).second) node.name += "_";
    nodes.push_back(node);
    return node.output;
  }

  void convert_input(int input) {
    if (!is_read_on_chip(input)) return;
    const int converted = add_copy(before_, input, "to_chip");
    for (Node& node : chip_) redirect(node.operation, input, converted);
  }

  /// Whether a node only puts together the whole of some floats that the chip computes.
  bool only_assembles(const Node& node) const {
    if (node.operation.kernel != kernel::Kernel::copy || !node.operation.expression.empty())
      return false;
    Index elements = 0;
    for (const kernel::Operand& input : node.operation.inputs) {
      const kernel::Declaration& part = graph_.tensors[input.tensor];
      const bool is_computed = std::ranges::count(chip_, input.tensor, &Node::output) == 1;
      if (part.type != DType::f32 || is_output(input.tensor) || !is_computed) return false;
      elements += element_count(part.shape);
    }
    return elements <= element_count(node.operation.loops) && !is_read_on_chip(node.output) &&
           !received_.contains(node.output) && !graph_.tensors[node.output].quantisation;
  }

  /// Has the host join a tensor's parts, so that each leaves the chip with a scale of its own, as
  /// scores and coordinates need to. Returns false if the chip must make the tensor.
  bool assemble_on_host(int tensor) {
    const auto maker = std::ranges::find(chip_, tensor, &Node::output);
    if (maker == chip_.end() || !only_assembles(*maker)) return false;
    Node node = std::move(*maker);
    chip_.erase(maker);
    for (kernel::Operand& input : node.operation.inputs) {
      if (assemble_on_host(input.tensor)) continue;
      received_.insert(input.tensor);
      input.tensor = add_copy(after_, input.tensor, "to_host");
    }
    after_.push_back(std::move(node));
    return true;
  }

  /// An output's change of layout may be several copies, such as a pixel shuffle and a transpose.
  void rearrange_on_host(int tensor) {
    const auto maker = std::ranges::find(chip_, tensor, &Node::output);
    const std::optional<int> source = converted_tensor(*maker);
    if (!source || !only_assembles(*maker) || is_output(tensor)) return;
    after_.insert(after_.begin(), std::move(*maker));
    chip_.erase(maker);
    rearrange_on_host(*source);
  }

  /// Returns the host's tensor for an output.
  int convert_output(int output) {
    if (outputs_ == config::OutputFormat::uint8 &&
        std::ranges::count(graph_.outputs, output) == 1 && assemble_on_host(output)) {
      return output;
    }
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
      rearrange_on_host(*source);
      return output;
    }
    const int received = add_copy(after_, output, "on_chip");
    std::swap(graph_.tensors[received].name, graph_.tensors[output].name);
    after_.back().name += ".to_host";
    return received;
  }

  graph::Graph graph_;
  config::OutputFormat outputs_;
  std::set<int> received_;  ///< the parts that the host assembles outputs from
  std::set<std::string> names_;
  std::map<int, int> on_host_;  ///< each tensor that the host has first, and the input it is from
  std::map<int, Origin> from_ids_;
  std::set<int> feeds_work_;  ///< tensors that lead to a product, a reduction or a lookup
  std::vector<Node> before_;
  std::vector<Node> chip_;
  std::vector<Node> after_;
};

}  // namespace

std::vector<bool> unrounded_on_host(const graph::Graph& graph, std::span<const Node> nodes) {
  std::vector<bool> unrounded(graph.tensors.size());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const bool moves = only_selects(node->operation) && node->operation.inputs.size() == 1;
    if (moves && !unrounded[node->output]) continue;
    for_each_read(node->operation, [&](const kernel::Operand& read) {
      unrounded[read.tensor] = !graph.tensors[read.tensor].quantisation;
    });
  }
  return unrounded;
}

QuantisedGraph split_host_and_chip(graph::Graph model, config::OutputFormat outputs) {
  return Splitter(std::move(model), outputs).split();
}

}  // namespace acim::compiler::quantiser
