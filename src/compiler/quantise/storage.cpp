#include <map>
#include <numeric>
#include <set>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/rewrite.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Kernel;
using kernel::Node;
using kernel::Operand;

bool only_moves(const kernel::Operation& operation) {
  return operation.expression.empty() &&
         (operation.kernel == Kernel::copy || operation.kernel == Kernel::gather);
}

/// A float tensor is stored narrow if something needs it so, or nothing wants it wide.
class Storage {
 public:
  Storage(const QuantisedGraph& network, const Formats& formats, Needs needs)
      : graph_(network.graph),
        on_chip_(network.on_chip),
        formats_(formats),
        free_(free_tensors(network)),
        needs_(std::move(needs)),
        wide_(graph_.tensors.size()),
        among_floats_(graph_.tensors.size(), !formats.has_integers),
        from_host_(graph_.tensors.size()),
        is_normalised_(graph_.tensors.size()),
        is_statistic_(graph_.tensors.size()),
        is_divisor_(graph_.tensors.size()),
        leaders_(graph_.tensors.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (std::size_t i = 0; i < graph_.tensors.size(); ++i) {
      precisions_.push_back(needs_[i].value_or(Need{}).precision);
      given_.push_back(given_grid(graph_.tensors[i], precisions_[i]));
    }
    for (Index i = 0; i < on_chip_.first; ++i) from_host_[graph_.nodes[i].output] = true;
  }

  /// Stores in 8 bits what the host reads from the chip, unless it needs another type.
  void narrow_outputs() {
    std::vector<bool> from_chip(graph_.tensors.size());
    for (Index i = on_chip_.first; i < on_chip_.end; ++i) from_chip[graph_.nodes[i].output] = true;
    for (const Node& node : std::span(graph_.nodes).subspan(on_chip_.end)) {
      for (const Operand& input : node.operation.inputs) {
        if (!from_chip[input.tensor] || !free_[input.tensor] || needs_[input.tensor]) continue;
        needs_[input.tensor] = Need{};
        narrow_outputs_.insert(input.tensor);
      }
    }
  }

  StoragePlan choose() {
    find_wishes();
    while (match_copied_types()) {
    }
    for (const Node& node : graph_.nodes) {
      if (only_selects(node.operation)) share_through(node);
    }
    share_among_reused_weights();
    StoragePlan plan{ScaleGroups(graph_.tensors.size()), {}};
    for (int tensor = 0; tensor < std::ssize(plan.groups); ++tensor) {
      plan.types.push_back(type_of(tensor));
      plan.precisions.push_back(precisions_[leader(tensor)]);
      if (type_of(tensor) != DType::f32) plan.groups[tensor] = leader(tensor);
    }
    return plan;
  }

 private:
  DType type_of(int tensor) const {
    if (!free_[tensor]) return DType::f32;
    const DType plain = among_floats_[tensor] ? formats_.half.value_or(DType::u8) : DType::u8;
    return needs_[tensor].value_or(Need{wide_[tensor] ? DType::f32 : plain}).type;
  }
  bool is_byte(int tensor) const { return type_of(tensor) == DType::u8; }

  /// Statistics, what they normalise, the network's results, and what follows from those or from a
  /// nonlinear function without passing through a product, all want to stay wide.
  void find_wishes() {
    for (const Node& node : graph_.nodes) find_normalisation(node);
    for (Index i = std::ssize(graph_.nodes) - 1; i >= 0; --i) {
      const Node& node = graph_.nodes[i];
      if (i >= on_chip_.end || (only_moves(node.operation) && wide_[node.output])) {
        for (const Operand& input : node.operation.inputs)
          wide_[input.tensor] = !narrow_outputs_.contains(input.tensor);
      }
      widen_side_operands(node);
      widen_divisors(node);
    }
    for (const Node& node : graph_.nodes) {
      for_each_read(node.operation, [&](const Operand& read) {
        if (is_narrow_float(type_of(read.tensor))) among_floats_[node.output] = true;
      });
      if (node.operation.kernel == Kernel::matmul) continue;
      bool wide = !linear_form(node.operation, graph_.tensors);
      for_each_read(node.operation, [&](const Operand& read) {
        wide = wide || (free_[read.tensor] && type_of(read.tensor) == DType::f32);
      });
      if (wide) wide_[node.output] = true;
    }
  }

  /// What is broadcast into a wide result is small, and may be a mask that no range would hold. So
  /// are a rotation's angles from the host. A gate that is scaled by token has its factors'
  /// outliers.
  void widen_side_operands(const Node& node) {
    const bool is_wide = wide_[node.output];
    const bool is_wide_gate = is_normalised_[node.output] && is_gated(graph_, node.operation);
    for (const Operand& operand : node.operation.operands) {
      const bool is_side = is_broadcast(operand, node) && (is_wide || from_host_[operand.tensor]);
      if (is_side || is_wide_gate) wide_[operand.tensor] = true;
    }
  }

  /// A divisor's small values matter most, and 8 bits would round them to zero. That holds too for
  /// the terms of one that is a sum, as when an epsilon is added.
  void widen_divisors(const Node& node) {
    using kernel::Function;
    const kernel::Operation& operation = node.operation;
    std::vector<bool> divides(operation.expression.size());
    const auto mark = [&](const kernel::Value& value) {
      if (value.kind == kernel::Value::Kind::line) divides[value.index] = true;
      if (value.kind != kernel::Value::Kind::operand) return;
      const int tensor = operation.operands[value.index].tensor;
      wide_[tensor] = is_divisor_[tensor] = true;
    };
    if (is_divisor_[node.output]) mark(kernel::result_of(operation));
    for (Index at = std::ssize(divides) - 1; at >= 0; --at) {
      const kernel::Line& line = operation.expression[at];
      const Function function = line.function;
      if (function == Function::div || function == Function::reciprocal)
        mark(line.arguments.back());
      if (divides[at] && (function == Function::add || function == Function::max)) {
        std::ranges::for_each(line.arguments, mark);
      }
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
    for (const Operand& operand : operation.operands) {
      wide_[operand.tensor] = is_normalised_[operand.tensor] = true;
    }
  }

  /// The inputs of a copy have one type. Returns whether one had to change.
  bool match_copied_types() {
    bool changed = false;
    for (const Node& node : graph_.nodes) {
      const auto& inputs = node.operation.inputs;
      const auto byte = [&](const Operand& input) { return is_byte(input.tensor); };
      if (node.operation.kernel != Kernel::copy || std::ranges::none_of(inputs, byte)) continue;
      for (const Operand& input : inputs) {
        changed = changed || (free_[input.tensor] && !byte(input));
        if (!byte(input)) needs_[input.tensor] = Need{};
      }
    }
    return changed;
  }

  int leader(int tensor) const {
    while (leaders_[tensor] != tensor) tensor = leaders_[tensor];
    return tensor;
  }

  /// What is only moved keeps its levels. But few levels serve only what has them already, so a
  /// copy that joins them with others gets a scale of its own.
  void share_through(const Node& node) {
    std::set<analog::InputPrecision> precisions;
    std::set<int> groups;
    for (const Operand& input : node.operation.inputs) {
      precisions.insert(precisions_[leader(input.tensor)]);
      groups.insert(leader(input.tensor));
    }
    const std::optional<kernel::Quantisation>& first = given_[*groups.begin()];
    const auto is_few = [&](int group) { return given_[group] && is_coarse(*given_[group]); };
    const auto differs = [&](int group) { return given_[group] != first; };
    if (std::ranges::any_of(groups, is_few) && std::ranges::any_of(groups, differs)) return;
    if (precisions.size() == 1 && !needs_[node.output])
      precisions_[node.output] = *precisions.begin();
    for (const Operand& input : node.operation.inputs) share_scale(input.tensor, node.output);
  }

  /// A group with a scale from the model is led by a tensor that has it.
  void share_scale(int a, int b) {
    if (type_of(a) == DType::f32 || type_of(a) != type_of(b)) return;
    a = leader(a);
    b = leader(b);
    if (given_[a] && given_[b] && given_[a] != given_[b]) return;
    if (given_[b]) std::swap(a, b);
    const bool agree = given_[a] ? given_grid(graph_.tensors[a], precisions_[b]).has_value()
                                 : precisions_[a] == precisions_[b];
    if (!agree) return;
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
  const Formats& formats_;
  std::vector<bool> free_;
  Needs needs_;
  std::vector<bool> wide_;
  std::set<int> narrow_outputs_;
  std::vector<bool> among_floats_;  ///< takes 16 bits, rather than 8, unless it is wide
  std::vector<bool> from_host_;
  std::vector<bool> is_normalised_;
  std::vector<bool> is_statistic_;
  std::vector<bool> is_divisor_;
  std::vector<int> leaders_;
  std::vector<analog::InputPrecision> precisions_;
  std::vector<std::optional<kernel::Quantisation>> given_;
};

/// Whether a node's results are the elements that it copies, but for rounding and clamping.
bool only_rounds_copies(const graph::Graph& graph, const kernel::Operation& operation) {
  if (operation.kernel != Kernel::copy) return false;
  const std::optional<LinearForm> form = linear_form(operation, graph.tensors);
  if (!form || form->factors.size() != 1 || !form->factors.contains(kAccumulator)) return false;
  const double gain = form->factors.at(kAccumulator).uniform().value_or(0);
  return std::abs(gain - 1) < 1e-6 && form->offset.largest_size() < 1e-6 * form->grid.value_or(1);
}

}  // namespace

void share_given_scales(QuantisedGraph& network) {
  graph::Graph& graph = network.graph;
  const Wiring wiring(network);
  for (Index i = network.on_chip.end - 1; i >= network.on_chip.first; --i) {
    const Node& node = graph.nodes[i];
    const std::optional<kernel::Quantisation> given = graph.tensors[node.output].quantisation;
    if (!given || !only_rounds_copies(graph, node.operation)) continue;
    for (const Operand& input : node.operation.inputs) {
      kernel::Declaration& source = graph.tensors[input.tensor];
      const bool is_its_own = wiring.makers[input.tensor] &&
                              wiring.readers[input.tensor].size() == 1 && source.type == DType::f32;
      if (is_its_own && !source.quantisation && !is_coarse(*given)) source.quantisation = given;
    }
  }
}

std::vector<bool> free_tensors(const QuantisedGraph& network) {
  const graph::Graph& graph = network.graph;
  std::vector<bool> free =
      unrounded_on_host(graph, std::span(graph.nodes).first(network.on_chip.first));
  for (std::size_t i = 0; i < free.size(); ++i) {
    free[i] = !free[i] && graph.tensors[i].type == DType::f32 && !graph.tensors[i].constant;
  }
  for (const int input : graph.inputs) free[input] = false;
  for (const int output : graph.outputs) free[output] = false;
  return free;
}

StoragePlan choose_storage(const QuantisedGraph& network, const Formats& formats, Needs needs,
                           config::OutputFormat outputs) {
  Storage storage(network, formats, std::move(needs));
  if (outputs == config::OutputFormat::uint8) storage.narrow_outputs();
  return storage.choose();
}

}  // namespace acim::compiler::quantiser
