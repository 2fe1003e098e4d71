#include <algorithm>

#include "compiler/quantise/rewrite.hpp"

namespace acim::compiler::quantiser {
namespace {

using config::Format;
using kernel::Node;
using kernel::Operand;

/// A read that works only on one type.
struct Demand {
  Operand* read = nullptr;
  DType type = DType::u8;
};

class NeedFinder {
 public:
  NeedFinder(QuantisedGraph& network, const Formats& formats)
      : network_(network),
        graph_(network.graph),
        formats_(formats),
        free_(free_tensors(network)),
        demands_(graph_.tensors.size()),
        needs_(graph_.tensors.size()) {}

  Needs find() {
    for (Index i = std::ssize(graph_.nodes) - 1; i >= 0; --i) {
      settle(i);
      kernel::Operation& operation = graph_.nodes[i].operation;
      const std::optional<DType> type = type_read_by(graph_.nodes[i]);
      if (!type) continue;
      for (Operand& input : operation.inputs) demands_[input.tensor].push_back({&input, *type});
    }
    insert_nodes(network_, std::move(conversions_));
    return needs_;
  }

 private:
  /// The factors of a product need its format, and so does whatever is only moved into one.
  std::optional<DType> type_read_by(const Node& node) const {
    const kernel::Operation& operation = node.operation;
    if (operation.kernel == kernel::Kernel::matmul)
      return activation_type(formats_.of(node).format);
    const std::optional<DType> result = needs_[node.output];
    if (only_selects(operation) && result && result != DType::f32) return result;
    // Among several formats, the inputs of a concatenation would not agree by themselves.
    const bool joins = operation.kernel == kernel::Kernel::copy && operation.inputs.size() > 1;
    return joins ? formats_.half : std::nullopt;
  }

  /// A tensor that is needed in several types is stored wide, and converted to each.
  void settle(Index maker) {
    const int tensor = graph_.nodes[maker].output;
    if (!free_[tensor]) return;
    std::set<DType> types;
    const bool is_given = graph_.tensors[tensor].quantisation.has_value();
    if (is_given) types.insert(DType::u8);
    for (const Demand& demand : demands_[tensor]) types.insert(demand.type);
    if (types.size() == 1) needs_[tensor] = *types.begin();
    if (types.size() <= 1) return;
    needs_[tensor] = is_given ? DType::u8 : DType::f32;
    for (const DType type : types) {
      if (type == needs_[tensor]) continue;
      const Node conversion = convert(tensor, type);
      for (const Demand& demand : demands_[tensor]) {
        if (demand.type == type) demand.read->tensor = conversion.output;
      }
      conversions_[std::max(maker + 1, network_.on_chip.first)].push_back(conversion);
    }
  }

  Node convert(int tensor, DType type) {
    const Shape shape = graph_.tensors[tensor].shape;
    Node node{fmt::format("{}.{}", graph_.tensors[tensor].name, name_of(type)), {}, 0};
    node.operation.loops = shape;
    node.operation.operands = {dense_view(tensor, shape)};
    node.output = add_tensor(graph_, {node.name, DType::f32, shape, nullptr, {}});
    needs_.emplace_back(type);
    return node;
  }

  QuantisedGraph& network_;
  graph::Graph& graph_;
  const Formats& formats_;
  std::vector<bool> free_;
  std::vector<std::vector<Demand>> demands_;
  Needs needs_;
  std::map<Index, std::vector<Node>> conversions_;
};

}  // namespace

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
