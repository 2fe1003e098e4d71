#include "acim/base/narrow_float.hpp"
#include "compiler/quantise/epilogue.hpp"
#include "compiler/quantise/weights.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Kernel;
using kernel::Operand;
using kernel::Operation;
using kernel::Quantisation;

constexpr double kLargestByte = 255;

/// The number that stands for a real one in a tensor of this scale.
double level_of(double real, const Scale& scale) {
  const Quantisation& grid = scale.quantisation;
  if (scale.type == DType::u8) {
    return std::clamp(std::nearbyint(real / grid.scale) + grid.zero_point, 0.,
                      static_cast<double>(grid.top));
  }
  const double largest = largest_float(scale.type);
  return std::clamp(real / grid.scale, -largest, largest);
}

/// What loading a tensor of this scale gives.
Scaled lanes_of(const Scale& scale) {
  Scaled lanes;
  if (is_scaled(scale.type)) lanes.scale = Spread::of(scale.quantisation.scale);
  if (scale.type == DType::u8) lanes.largest = kLargestByte;
  return lanes;
}

Scaled product_lanes(const Scaled& a, const Scaled& b, double terms) {
  Scaled lanes;
  if (a.scale && b.scale) lanes.scale = *a.scale * *b.scale;
  if (a.largest && b.largest) lanes.largest = *a.largest * *b.largest * terms;
  return lanes;
}

DType sum_type(const config::ProductConfig& product) {
  using enum config::ProductConfig::FloatSum;
  if (product.format == config::Format::int8 || product.float_sum == fp32) return DType::f32;
  return product.float_sum == bf16 ? DType::bf16 : DType::f16;
}

/// Cuts the last axis of a product's reduction into blocks. A guard hides the terms that fill up
/// the last one.
void cut_into_blocks(Operation& product, Index block) {
  const Index terms = product.reduction.back();
  const auto axis = static_cast<int>(all_loops(product).size()) - 1;
  if (terms % block != 0) {
    kernel::Guard real_terms{{0, Shape(axis + 1)}, terms};
    real_terms.index.strides.back() = 1;
    product.inputs[0].guards.push_back(real_terms);
    product.reduction.back() = round_up(terms, block);
  }
  split_axis(product, axis, block);
}

/// A constant factor as it was quantised. Later products that read it alike get the same tensor,
/// which lets the mapper give them the same cells.
struct StoredWeights {
  Operand real;
  Shape loops;
  Shape reduction;
  config::ProductConfig product;
  Precision precision;
  std::vector<Operand> inputs;  ///< the levels, then any block scales
  Scaled lanes;
};

using WeightStore = std::map<int, std::vector<StoredWeights>>;  ///< by the real weights' tensor

/// Rewrites one node. Declarations keep their float types until every node is done.
class Lowering {
 public:
  Lowering(graph::Graph& graph, const Formats& formats, const Scales& scales, WeightStore& stored,
           kernel::Node& node)
      : graph_(graph),
        formats_(formats),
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
      if (const std::optional<Scale>& scale = scales_[operand.tensor]) {
        epilogue_.sources[i] = lanes_of(load_as(operand, scale->type));
      }
    }
    if (const std::optional<DType> type = kernel_type()) {
      epilogue_.sources[kAccumulator] = lower_kernel(*type);
    }
    write_epilogue(graph_, node_, epilogue_);
  }

 private:
  /// Moving or picking elements among tensors of one scale needs no arithmetic.
  bool keeps_levels() {
    if (!only_selects(operation_) || !epilogue_.output) return false;
    const Scale& output = *epilogue_.output;
    for (const Operand& input : operation_.inputs) {
      const std::optional<Scale>& scale = scales_[input.tensor];
      if (!is_constant(input) && !(scale && scale->always_equals(output))) return false;
    }
    for (Operand& input : operation_.inputs) {
      if (is_constant(input)) quantise_constant(input, output);
      input.fill = level_of(input.fill, output);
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

  /// The narrow type in which the kernel reads what were floats.
  std::optional<DType> kernel_type() const {
    const auto& inputs = operation_.inputs;
    if (inputs.empty() || graph_.tensors[inputs[0].tensor].type != DType::f32) return {};
    if (operation_.kernel == Kernel::matmul) return activation_type(formats_.of(node_).format);
    if (operation_.kernel == Kernel::gather && is_constant(inputs[0]) && epilogue_.output) {
      // A table for few levels stays in floats, so that its values are rounded once.
      return epilogue_.output->is_narrow ? std::nullopt : std::optional(epilogue_.output->type);
    }
    for (const Operand& input : inputs) {
      if (const std::optional<Scale>& scale = scales_[input.tensor]) return scale->type;
    }
    return {};
  }

  Scaled lower_kernel(DType type) {
    if (operation_.kernel == Kernel::copy) {
      Scaled lanes = lanes_of({.quantisation = {}, .type = type});
      const Spread scales = scales_of_copy(type);
      if (lanes.scale) lanes.scale = scales;
      return lanes;
    }
    const auto terms = static_cast<double>(element_count(operation_.reduction));
    Scaled left = lanes_of(load_as(operation_.inputs[0], type));
    if (operation_.kernel != Kernel::matmul) {
      if (left.largest && operation_.reducer == kernel::Reducer::sum) *left.largest *= terms;
      return left;
    }
    const config::ProductConfig& product = formats_.of(node_);
    operation_.float_sum = sum_type(product);
    if (!is_constant(operation_.inputs[1])) {
      return product_lanes(left, lanes_of(load_as(operation_.inputs[1], type)), terms);
    }
    const StoredWeights& weights = stored_weights(product);
    operation_.inputs.pop_back();
    if (product.format == config::Format::int4) {
      cut_into_blocks(operation_, block_length(operation_, product));
    }
    operation_.inputs.insert(operation_.inputs.end(), weights.inputs.begin(), weights.inputs.end());
    return product_lanes(left, weights.lanes, terms);
  }

  const StoredWeights& stored_weights(const config::ProductConfig& product) {
    const Operand& real = operation_.inputs[1];
    const Precision& precision = formats_.precision_of(node_);
    std::vector<StoredWeights>& alike = stored_[real.tensor];
    const auto found = std::ranges::find_if(alike, [&](const StoredWeights& earlier) {
      return earlier.real == real && earlier.loops == operation_.loops &&
             earlier.reduction == operation_.reduction && earlier.product == product &&
             earlier.precision == precision;
    });
    if (found != alike.end()) return *found;
    Weights weights = quantise_weights(operation_, *graph_.tensors[real.tensor].constant, product,
                                       precision, formats_.fp8_peak);
    StoredWeights& kept = alike.emplace_back(StoredWeights{real,
                                                           operation_.loops,
                                                           operation_.reduction,
                                                           product,
                                                           precision,
                                                           {},
                                                           {weights.scales, {}}});
    if (product.format == config::Format::int8) kept.lanes.largest = INT8_MAX;
    const auto add = [&](Stored& part, const std::string& role) {
      const int tensor = add_constant(graph_, node_.name + role, std::move(part.values));
      kept.inputs.push_back({tensor, part.address, {}});
    };
    add(weights.levels, ".weights");
    if (weights.block_scales) add(*weights.block_scales, ".block_scales");
    return kept;
  }

  /// The scale of whichever input each result comes from.
  Spread scales_of_copy(DType type) {
    const std::optional<int> last_group = measured_group(operation_.inputs.back());
    const double last_scale = load_as(operation_.inputs.back(), type).quantisation.scale;
    Spread chosen = Spread::of(last_scale);
    bool mixed = false;
    Tensor one(DType::u8, {1});
    one.set(0, 1);
    for (auto input = operation_.inputs.rbegin() + 1; input != operation_.inputs.rend(); ++input) {
      const std::optional<int> group = measured_group(*input);
      const double scale = load_as(*input, type).quantisation.scale;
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

  /// Makes an operand load as a narrow type, and returns its scale.
  Scale load_as(Operand& operand, DType type) {
    Scale scale{.quantisation = {}, .type = type};
    if (const std::optional<Scale>& own = scales_[operand.tensor]) {
      scale = *own;
    } else {
      ensure(is_constant(operand), "a wide tensor feeds a narrow kernel");
      if (is_scaled(type)) scale.quantisation = covering_constant(operand, type);
      quantise_constant(operand, scale);
    }
    ensure(scale.type == type, "a kernel's inputs are stored in different types");
    operand.fill = level_of(operand.guards.empty() ? 0 : operand.fill, scale);
    operand.zero_point = scale.quantisation.zero_point;
    return scale;
  }

  Quantisation covering_constant(const Operand& operand, DType type) const {
    const kernel::Declaration& tensor = graph_.tensors[operand.tensor];
    double least = std::isfinite(operand.fill) ? operand.fill : 0;
    double most = least;
    for (const double value : tensor.constant->values<float>()) {
      require(std::isfinite(value), "'{}' holds {}, which 8 bits cannot", tensor.name, value);
      least = std::min(least, value);
      most = std::max(most, value);
    }
    return covering(least, most, type, formats_.fp8_peak);
  }

  void quantise_constant(Operand& operand, const Scale& scale) {
    const kernel::Declaration real = graph_.tensors[operand.tensor];
    Tensor levels = *real.constant;
    for (float& value : levels.values<float>()) value = static_cast<float>(level_of(value, scale));
    operand.tensor = add_constant(graph_, real.name + ".levels", levels.converted_to(scale.type));
    if (is_scaled(scale.type)) graph_.tensors[operand.tensor].quantisation = scale.quantisation;
  }

  graph::Graph& graph_;
  const Formats& formats_;
  const Scales& scales_;
  WeightStore& stored_;
  kernel::Node& node_;
  Operation& operation_;
  Epilogue epilogue_;
};

}  // namespace

void lower_nodes(QuantisedGraph& network, const Formats& formats, const Scales& scales) {
  graph::Graph& graph = network.graph;
  WeightStore stored;
  for (kernel::Node& node : graph.nodes) {
    within(fmt::format("node '{}'", node.name),
           [&] { Lowering(graph, formats, scales, stored, node).run(); });
  }
  for (Index i = 0; i < network.on_chip.end; ++i) {
    const int output = graph.nodes[i].output;
    kernel::Declaration& tensor = graph.tensors[output];
    if (tensor.type == DType::i64) tensor.type = DType::i32;
    if (const std::optional<Scale>& scale = scales[output]) {
      tensor.type = scale->type;
      if (is_scaled(scale->type)) tensor.quantisation = scale->quantisation;
    }
  }
}

}  // namespace acim::compiler::quantiser
