#include <algorithm>

#include "compiler/quantise/rewrite.hpp"

namespace acim::compiler::quantiser {
namespace {

using config::Format;
using kernel::Node;
using kernel::Operand;

constexpr Need kFloats{DType::f32};

/// A read that works only on one form of its tensor.
struct Demand {
  Operand* read = nullptr;
  Need need;
};

class NeedFinder {
 public:
  NeedFinder(QuantisedGraph& network, const Formats& formats)
      : network_(network),
        graph_(network.graph),
        formats_(formats),
        free_(free_tensors(network)),
        sensitive_(find_sensitive(network)),
        demands_(graph_.tensors.size()),
        needs_(graph_.tensors.size()) {
    for (const Node& node : std::span(graph_.nodes).subspan(network.on_chip.end)) {
      for (const Operand& result : node.operation.inputs) results_.insert(result.tensor);
    }
  }

  Needs find() {
    for (Index i = std::ssize(graph_.nodes) - 1; i >= 0; --i) {
      settle(i);
      kernel::Operation& operation = graph_.nodes[i].operation;
      const std::optional<Need> need = need_of(graph_.nodes[i]);
      if (!need) continue;
      for (Operand& input : operation.inputs) demands_[input.tensor].push_back({&input, *need});
    }
    insert_nodes(network_, std::move(conversions_));
    return needs_;
  }

 private:
  /// The factors of a product need its format, and so does whatever is only moved into one.
  std::optional<Need> need_of(const Node& node) const {
    const kernel::Operation& operation = node.operation;
    if (operation.kernel == kernel::Kernel::matmul) {
      return Need{activation_type(formats_.of(node).format), formats_.precision_of(node).input};
    }
    const std::optional<Need> result = needs_[node.output];
    if (only_selects(operation) && result && result->type != DType::f32) return result;
    if (operation.kernel != kernel::Kernel::copy) return {};
    const auto is_exact = [&](const Operand& input) {
      return sensitive_[input.tensor] == Sensitivity::exact;
    };
    if (std::ranges::any_of(operation.inputs, is_exact)) return kFloats;
    if (operation.inputs.size() == 1) return {};
    if (sensitive_[node.output] != Sensitivity::none && result == kFloats) return kFloats;
    // Among several formats, the inputs of a concatenation would not agree by themselves.
    return formats_.half ? std::optional(Need{*formats_.half}) : std::nullopt;
  }

  /// What its readers need of a tensor. A grid of the model's serves every layer that can take it.
  std::set<Need> gather_needs(int tensor) {
    std::set<Need> needs;
    for (Demand& demand : demands_[tensor]) {
      if (given_grid(graph_.tensors[tensor], demand.need.precision)) demand.need.precision = {};
      needs.insert(demand.need);
    }
    const bool is_narrow = needs.size() == 1 && needs.begin()->precision.is_narrow();
    const bool wants_more = results_.contains(tensor) || sensitive_[tensor] != Sensitivity::none;
    if (graph_.tensors[tensor].quantisation) {
      if (!is_narrow || wants_more) needs.insert(Need{});
    } else if (sensitive_[tensor] == Sensitivity::exact || (is_narrow && wants_more) ||
               (needs.empty() && sensitive_[tensor] == Sensitivity::wide)) {
      needs.insert(kFloats);
    }
    return needs;
  }

  /// A tensor that is needed in several forms is stored wide, and converted to each.
  void settle(Index maker) {
    const int tensor = graph_.nodes[maker].output;
    if (!free_[tensor]) return;
    const std::set<Need> needs = gather_needs(tensor);
    if (needs.size() == 1) needs_[tensor] = *needs.begin();
    if (needs.size() <= 1) return;
    needs_[tensor] = graph_.tensors[tensor].quantisation ? Need{} : kFloats;
    for (const Need& need : needs) {
      if (need == needs_[tensor]) continue;
      const Node conversion = convert(tensor, need);
      for (const Demand& demand : demands_[tensor]) {
        if (demand.need == need) demand.read->tensor = conversion.output;
      }
      conversions_[std::max(maker + 1, network_.on_chip.first)].push_back(conversion);
    }
  }

  Node convert(int tensor, const Need& need) {
    const Shape shape = graph_.tensors[tensor].shape;
    const std::string form = need.precision.is_narrow() ? fmt::format("{}bit", need.precision.bits)
                                                        : std::string(name_of(need.type));
    Node node{fmt::format("{}.{}", graph_.tensors[tensor].name, form), {}, 0};
    node.operation.loops = shape;
    node.operation.operands = {dense_view(tensor, shape)};
    node.output = add_tensor(graph_, {node.name, DType::f32, shape, nullptr, {}});
    needs_.emplace_back(need);
    return node;
  }

  QuantisedGraph& network_;
  graph::Graph& graph_;
  const Formats& formats_;
  std::vector<bool> free_;
  std::vector<Sensitivity> sensitive_;
  std::set<int> results_;
  std::vector<std::vector<Demand>> demands_;
  Needs needs_;
  std::map<Index, std::vector<Node>> conversions_;
};

Precision precision_on_arrays(const config::AnalogConfig& layer) {
  return {analog::InputPrecision::of(layer.input), analog::WeightPrecision::of(layer.weights),
          analog::columns_in_scale(layer)};
}

}  // namespace

std::optional<kernel::Quantisation> given_grid(const kernel::Declaration& tensor,
                                               analog::InputPrecision precision) {
  const std::optional<kernel::Quantisation>& grid = tensor.quantisation;
  if (!grid || !precision.holds(grid->zero_point, grid->top - grid->zero_point)) return {};
  return grid;
}

DType activation_type(Format format) {
  switch (format) {
    case Format::bf16: return DType::bf16;
    case Format::fp16: return DType::f16;
    case Format::e4m3: return DType::e4m3;
    case Format::e5m2: return DType::e5m2;
    default: return DType::u8;
  }
}

Formats::Formats(const QuantisedGraph& network, const config::Chip& chip) {
  constexpr double kPeakForHalfSums = 8;
  for (const Node& node : chip_nodes(network)) {
    if (node.operation.kernel != kernel::Kernel::matmul) continue;
    const config::ProductConfig& product = products_[node.name] = product_of(network, chip, node);
    const bool on_arrays = network.units.at(node.name) == config::Unit::analog;
    precisions_[node.name] =
        on_arrays ? precision_on_arrays(chip.analog_for(node.name)) : Precision{};
    if (!config::is_float(product.format)) {
      has_integers = true;
      continue;
    }
    if (half != DType::bf16) half = product.format == Format::fp16 ? DType::f16 : DType::bf16;
    if (product.float_sum == config::ProductConfig::FloatSum::fp16) fp8_peak = kPeakForHalfSums;
  }
}

Needs find_needs(QuantisedGraph& network, const Formats& formats) {
  return NeedFinder(network, formats).find();
}

}  // namespace acim::compiler::quantiser
