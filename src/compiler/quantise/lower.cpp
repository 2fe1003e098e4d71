#include "compiler/quantise/epilogue.hpp"
#include "compiler/quantise/weights.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Kernel;
using kernel::Operand;
using kernel::Operation;
using kernel::Quantisation;

constexpr double kLargestByte = 255;

double level_of(double real, const Quantisation& grid) {
  return std::clamp(std::nearbyint(real / grid.scale) + grid.zero_point, 0., kLargestByte);
}

void load_as_bytes(Operand& operand, const Quantisation& grid) {
  operand.fill = operand.guards.empty() ? grid.zero_point : level_of(operand.fill, grid);
  operand.zero_point = grid.zero_point;
}

/// A constant factor as it was quantised. Later products that read it alike get the same tensor,
/// which lets the mapper give them the same cells.
struct StoredWeights {
  Operand real;
  Shape loops;
  Shape reduction;
  Operand levels;
  Spread scales;
};

/// Rewrites one node. Declarations keep their float types until every node is done.
class Lowering {
 public:
  Lowering(graph::Graph& graph, const Scales& scales, std::vector<StoredWeights>& stored,
           kernel::Node& node)
      : graph_(graph),
        scales_(scales),
        stored_(stored),
        node_(node),
        operation_(node.operation),
        epilogue_{node.operation, {}, {}, scales[node.output]} {}

  void run() {
    if (keeps_levels()) return;
    if (epilogue_.output) epilogue_.form = linear_form(operation_, graph_.tensors);
    for (int i = 0; i < std::ssize(operation_.operands); ++i) {
      Operand& operand = operation_.operands[i];
      if (scales_[operand.tensor])
        epilogue_.sources[i] = {Spread::of(as_bytes(operand)), kLargestByte};
    }
    if (has_integer_kernel()) epilogue_.sources[kAccumulator] = lower_kernel();
    write_epilogue(graph_, node_, epilogue_);
  }

 private:
  /// Moving or picking elements among tensors of one scale needs no arithmetic.
  bool keeps_levels() {
    if (!only_selects(operation_) || !epilogue_.output) return false;
    const Quantisation& grid = epilogue_.output->quantisation;
    for (const Operand& input : operation_.inputs) {
      const std::optional<Scale>& scale = scales_[input.tensor];
      if (!is_constant(input) && !(scale && scale->always_equals(*epilogue_.output))) return false;
    }
    for (Operand& input : operation_.inputs) {
      if (is_constant(input)) quantise_constant(input, grid);
      input.fill = level_of(input.fill, grid);
    }
    return true;
  }

  bool is_constant(const Operand& operand) const {
    return graph_.tensors[operand.tensor].constant != nullptr;
  }

  std::optional<int> measured_group(const Operand& operand) const {
    const std::optional<Scale>& scale = scales_[operand.tensor];
    return scale ? scale->measured_group : std::nullopt;
  }

  bool has_integer_kernel() const {
    const auto& inputs = operation_.inputs;
    if (inputs.empty() || graph_.tensors[inputs[0].tensor].type != DType::f32) return false;
    if (operation_.kernel == Kernel::matmul) return true;
    if (operation_.kernel == Kernel::gather && is_constant(inputs[0])) {
      return epilogue_.output.has_value();
    }
    return std::ranges::any_of(inputs,
                               [&](const Operand& in) { return scales_[in.tensor].has_value(); });
  }

  Scaled lower_kernel() {
    if (operation_.kernel == Kernel::copy) return {scales_of_copy(), kLargestByte};
    const auto terms = static_cast<double>(element_count(operation_.reduction));
    const Spread scale = Spread::of(as_bytes(operation_.inputs[0]));
    if (operation_.kernel != Kernel::matmul) {
      return {scale, kLargestByte * (operation_.reducer == kernel::Reducer::sum ? terms : 1)};
    }
    Operand& right = operation_.inputs[1];
    if (!is_constant(right)) {
      return {scale * Spread::of(as_bytes(right)), terms * kLargestByte * kLargestByte};
    }
    const StoredWeights& weights = stored_weights(right);
    right = weights.levels;
    return {scale * weights.scales, terms * kLargestByte * INT8_MAX};
  }

  const StoredWeights& stored_weights(const Operand& real) {
    const auto found = std::ranges::find_if(stored_, [&](const StoredWeights& earlier) {
      return earlier.real == real && earlier.loops == operation_.loops &&
             earlier.reduction == operation_.reduction;
    });
    if (found != stored_.end()) return *found;
    Weights weights = quantise_weights(operation_, *graph_.tensors[real.tensor].constant);
    const int levels = add_constant(graph_, node_.name + ".weights", std::move(weights.levels));
    stored_.push_back({real,
                       operation_.loops,
                       operation_.reduction,
                       {levels, weights.address, {}},
                       weights.scales});
    return stored_.back();
  }

  /// The scale of whichever input each result comes from.
  Spread scales_of_copy() {
    const std::optional<int> last_group = measured_group(operation_.inputs.back());
    const double last_scale = as_bytes(operation_.inputs.back());
    Spread chosen = Spread::of(last_scale);
    bool mixed = false;
    Tensor one(DType::u8, {1});
    one.set(0, 1);
    for (auto input = operation_.inputs.rbegin() + 1; input != operation_.inputs.rend(); ++input) {
      const std::optional<int> group = measured_group(*input);
      const double scale = as_bytes(*input);
      mixed = mixed || group != last_group || scale != last_scale;
      if (!mixed) continue;
      Operand mask;
      mask.address.strides.resize(operation_.loops.size());
      mask.guards = input->guards;
      const Spread holds = Spread::of(mask, one, operation_.loops);
      chosen = holds * Spread::of(scale) + holds.changed([](double h) { return 1 - h; }) * chosen;
    }
    return chosen;
  }

  /// Makes an operand load as integers, and returns their scale.
  double as_bytes(Operand& operand) {
    Quantisation grid;
    if (const std::optional<Scale>& scale = scales_[operand.tensor]) {
      grid = scale->quantisation;
    } else {
      ensure(is_constant(operand), "a wide tensor feeds an 8-bit kernel");
      grid = covering_constant(operand);
      quantise_constant(operand, grid);
    }
    load_as_bytes(operand, grid);
    return grid.scale;
  }

  Quantisation covering_constant(const Operand& operand) const {
    const kernel::Declaration& tensor = graph_.tensors[operand.tensor];
    double least = std::isfinite(operand.fill) ? operand.fill : 0;
    double most = least;
    for (const double value : tensor.constant->values<float>()) {
      require(std::isfinite(value), "'{}' holds {}, which 8 bits cannot", tensor.name, value);
      least = std::min(least, value);
      most = std::max(most, value);
    }
    return covering(least, most);
  }

  void quantise_constant(Operand& operand, const Quantisation& grid) {
    const kernel::Declaration real = graph_.tensors[operand.tensor];
    Tensor levels(DType::u8, real.shape);
    std::ranges::transform(real.constant->values<float>(), levels.values<std::uint8_t>().begin(),
                           [&](float x) { return static_cast<std::uint8_t>(level_of(x, grid)); });
    operand.tensor = add_constant(graph_, real.name + ".levels", std::move(levels));
    graph_.tensors[operand.tensor].quantisation = grid;
  }

  graph::Graph& graph_;
  const Scales& scales_;
  std::vector<StoredWeights>& stored_;
  kernel::Node& node_;
  Operation& operation_;
  Epilogue epilogue_;
};

}  // namespace

void lower_nodes(QuantisedGraph& network, const Scales& scales) {
  graph::Graph& graph = network.graph;
  std::vector<StoredWeights> stored;
  for (kernel::Node& node : graph.nodes) {
    within(fmt::format("node '{}'", node.name),
           [&] { Lowering(graph, scales, stored, node).run(); });
  }
  for (Index i = 0; i < network.on_chip.end; ++i) {
    const int output = graph.nodes[i].output;
    kernel::Declaration& tensor = graph.tensors[output];
    if (tensor.type == DType::i64) tensor.type = DType::i32;
    if (const std::optional<Scale>& scale = scales[output]) {
      tensor.type = DType::u8;
      tensor.quantisation = scale->quantisation;
    }
  }
}

}  // namespace acim::compiler::quantiser
