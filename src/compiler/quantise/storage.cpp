#include <map>
#include <numeric>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Kernel;
using kernel::Node;
using kernel::Operand;

/// A float tensor is stored as uint8 if something needs it so, or nothing wants it wide.
class Storage {
 public:
  explicit Storage(const QuantisedGraph& network)
      : graph_(network.graph),
        on_chip_(network.on_chip),
        unrounded_(unrounded_on_host(graph_, std::span(graph_.nodes).first(on_chip_.first))),
        narrow_(graph_.tensors.size()),
        wide_(graph_.tensors.size()),
        is_statistic_(graph_.tensors.size()),
        leaders_(graph_.tensors.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const kernel::Declaration& tensor : graph_.tensors) given_.push_back(tensor.quantisation);
  }

  ScaleGroups choose() {
    find_needs();
    find_wishes();
    while (match_copied_types()) {
    }
    for (const Node& node : graph_.nodes) {
      if (!only_selects(node.operation)) continue;
      for (const Operand& input : node.operation.inputs) share_scale(input.tensor, node.output);
    }
    share_among_reused_weights();
    ScaleGroups groups(graph_.tensors.size());
    for (int tensor = 0; tensor < std::ssize(groups); ++tensor) {
      if (is_byte(tensor)) groups[tensor] = leader(tensor);
    }
    return groups;
  }

 private:
  bool is_free(int tensor) const {
    const kernel::Declaration& declared = graph_.tensors[tensor];
    return declared.type == DType::f32 && !declared.constant && !unrounded_[tensor] &&
           std::ranges::count(graph_.inputs, tensor) + std::ranges::count(graph_.outputs, tensor) ==
               0;
  }
  bool is_byte(int tensor) const { return is_free(tensor) && (narrow_[tensor] || !wide_[tensor]); }

  /// The factors of a product need 8 bits, and so does whatever is only moved into one.
  void find_needs() {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const kernel::Operation& operation = node->operation;
      if (given_[node->output] && is_free(node->output)) narrow_[node->output] = true;
      if (operation.kernel == Kernel::matmul ||
          (only_selects(operation) && narrow_[node->output])) {
        for (const Operand& input : operation.inputs) narrow_[input.tensor] = true;
      }
    }
  }

  /// Statistics, what they normalise, the network's results, and what follows from those or from a
  /// nonlinear function without passing through a product, all want to stay wide.
  void find_wishes() {
    for (const Node& node : graph_.nodes) find_normalisation(node);
    for (Index i = std::ssize(graph_.nodes) - 1; i >= 0; --i) {
      const Node& node = graph_.nodes[i];
      const bool copies = node.operation.kernel == Kernel::copy && only_selects(node.operation);
      if (i >= on_chip_.end || (copies && wide_[node.output])) {
        for (const Operand& input : node.operation.inputs) wide_[input.tensor] = true;
      }
      if (wide_[node.output]) widen_side_operands(node);
    }
    for (const Node& node : graph_.nodes) {
      if (node.operation.kernel == Kernel::matmul) continue;
      bool wide = !linear_form(node.operation, graph_.tensors);
      for_each_read(node.operation, [&](const Operand& read) {
        wide = wide || (is_free(read.tensor) && !is_byte(read.tensor));
      });
      if (wide) wide_[node.output] = true;
    }
  }

  /// What is broadcast into a wide result is small, and may be a mask that no range would hold.
  void widen_side_operands(const Node& node) {
    for (const Operand& operand : node.operation.operands) {
      if (is_broadcast(operand, node)) wide_[operand.tensor] = true;
    }
  }

  bool is_broadcast(const Operand& operand, const Node& node) const {
    return element_count(graph_.tensors[operand.tensor].shape) <
           element_count(node.operation.loops);
  }

  /// A statistic comes from a reduction. A node normalises if it reads one more than once.
  void find_normalisation(const Node& node) {
    const kernel::Operation& operation = node.operation;
    bool normalises = false;
    bool derives = false;
    for (const Operand& operand : operation.operands) {
      if (!is_statistic_[operand.tensor]) continue;
      (is_broadcast(operand, node) ? normalises : derives) = true;
    }
    is_statistic_[node.output] = operation.kernel == Kernel::reduce || (derives && !normalises);
    if (!normalises) return;
    for (const Operand& operand : operation.operands) wide_[operand.tensor] = true;
  }

  /// The inputs of a copy have one type. Returns whether one had to change.
  bool match_copied_types() {
    bool changed = false;
    for (const Node& node : graph_.nodes) {
      const auto& inputs = node.operation.inputs;
      const auto byte = [&](const Operand& input) { return is_byte(input.tensor); };
      if (node.operation.kernel != Kernel::copy || std::ranges::none_of(inputs, byte)) continue;
      for (const Operand& input : inputs) {
        changed = changed || (is_free(input.tensor) && !byte(input));
        narrow_[input.tensor] = true;
      }
    }
    return changed;
  }

  int leader(int tensor) const {
    while (leaders_[tensor] != tensor) tensor = leaders_[tensor];
    return tensor;
  }

  /// A group with a scale from the model is led by a tensor that has it.
  void share_scale(int a, int b) {
    if (!is_byte(a) || !is_byte(b)) return;
    a = leader(a);
    b = leader(b);
    if (given_[a] && given_[b] && given_[a] != given_[b]) return;
    if (given_[b]) std::swap(a, b);
    leaders_[b] = a;
  }

  /// Products with the same weights, such as a recurrent layer's steps, can use the same cells only
  /// if their inputs have one zero point, which must not be left to the calibration samples.
  void share_among_reused_weights() {
    std::map<std::pair<int, Index>, int> first_inputs;
    for (const Node& node : graph_.nodes) {
      if (node.operation.kernel != Kernel::matmul) continue;
      const int input = node.operation.inputs[0].tensor;
      const Operand& weights = node.operation.inputs[1];
      if (!graph_.tensors[weights.tensor].constant || !is_byte(input) || given_[leader(input)])
        continue;
      const std::pair matrix(weights.tensor, weights.address.offset);
      share_scale(first_inputs.emplace(matrix, input).first->second, input);
    }
  }

  const graph::Graph& graph_;
  Range on_chip_;
  std::vector<bool> unrounded_;
  std::vector<bool> narrow_;
  std::vector<bool> wide_;
  std::vector<bool> is_statistic_;
  std::vector<int> leaders_;
  std::vector<std::optional<kernel::Quantisation>> given_;
};

}  // namespace

ScaleGroups choose_storage(const QuantisedGraph& network) { return Storage(network).choose(); }

}  // namespace acim::compiler::quantiser
