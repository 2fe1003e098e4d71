#pragma once

#include <set>

#include "acim/analog/precision.hpp"
#include "acim/compiler/quantise.hpp"
#include "compiler/nest.hpp"

/// The steps from a float graph to a quantised one, in the order in which they run.
namespace acim::compiler::quantiser {

/// Makes int64 arithmetic stop the run where it leaves the lanes' 32 bits.
void check_wide_integers(graph::Graph& graph);

/// Replaces each constant matrix that is a band of one value in another, as a causal mask is, by
/// one number with a guard.
void guard_masks(graph::Graph& graph);

/// Reorders the nodes so that the host's come first and last, and adds those that are missing.
QuantisedGraph split_host_and_chip(graph::Graph model, config::OutputFormat outputs);

/// Marks what the host's first nodes compute with, which is never rounded unless the model does so.
std::vector<bool> unrounded_on_host(const graph::Graph& graph, std::span<const kernel::Node> nodes);

/// Makes the products of two activations read through copies and constant gains.
void fold_into_attention(QuantisedGraph& network);

/// Moves each `map` into the expression of a node that only it reads.
void fuse_maps(QuantisedGraph& network);

/// Computes a mask, or the difference from a mean, in the nodes that read it.
void repeat_cheap_maps(QuantisedGraph& network);
/// Makes one `map` of each rotary embedding.
void fuse_rotations(QuantisedGraph& network);
/// Gives the queries, keys and values of a joint projection a product and a tensor each.
void split_projections(QuantisedGraph& network);
/// Where a product reads a softmax, moves the division behind the product. Returns the tensors of
/// powers, which lie in [0, 1].
std::vector<int> stream_softmaxes(QuantisedGraph& network);
/// Takes the reciprocal of a statistic once, where each element was divided by it.
void hoist_divisions(QuantisedGraph& network);

/// Gives a tensor the model's scale, where its elements are only moved and then rounded to that.
void share_given_scales(QuantisedGraph& network);

/// Declares the shapes whose last axis is one token's values, which is what a stream carries.
void shape_by_token(QuantisedGraph& network);

/// Fills `network.units`, and refuses the settings of units and formats that cannot hold.
void assign_units(QuantisedGraph& network, const config::Chip& chip);
bool is_digital(const QuantisedGraph& network, const kernel::Node& node);
/// How a node multiplies: in int8, unless it is a product on a digital tile.
config::ProductConfig product_of(const QuantisedGraph& network, const config::Chip& chip,
                                 const kernel::Node& node);

/// The levels of a product in integers: all of 8 bits, unless it is on arrays.
struct Precision {
  analog::InputPrecision input{};
  analog::WeightPrecision weights{};
  /// The most output channels whose weights share a scale.
  Index channels_in_scale = 1;

  bool operator==(const Precision&) const = default;
};

/// The formats of a network's products.
class Formats {
 public:
  Formats(const QuantisedGraph& network, const config::Chip& chip);

  const config::ProductConfig& of(const kernel::Node& product) const {
    return products_.at(product.name);
  }

  const Precision& precision_of(const kernel::Node& product) const {
    return precisions_.at(product.name);
  }

  bool has_integers = false;
  /// The 16-bit type for tensors between the products in float formats, if there are any.
  std::optional<DType> half;
  /// What the largest value of a tensor or channel becomes in an 8-bit float. It is half of E4M3's
  /// range, or less if sums of products must fit float16.
  double fp8_peak = 224;

 private:
  std::map<std::string, config::ProductConfig> products_;
  std::map<std::string, Precision> precisions_;
};
DType activation_type(config::Format format);

/// Whether an expression multiplies one activation by another of the same size.
bool is_gated(const graph::Graph& graph, const kernel::Operation& operation);
/// Gives each token its own scale, where a layer in integers reads the result of a gate.
void scale_gates_by_token(QuantisedGraph& network, const Formats& formats);

/// Lets rows that are only on or off stand for the two signs.
void shift_binary_inputs(QuantisedGraph& network, const Formats& formats,
                         const CalibrationSet& calibration);

/// Marks the tensors whose type is ours to choose: floats that are neither constants, nor the
/// model's inputs or outputs, nor what the host computes with.
std::vector<bool> free_tensors(const QuantisedGraph& network);

/// A constant of this size may be there to hide an element from a maximum or a softmax.
inline constexpr double kLeastHidingValue = 1e3;
/// So may padding of this size, or values that lie far from all others.
inline constexpr double kLeastFarValue = 64;

/// Ends of a tensor's range.
struct Ends {
  bool low = false;
  bool high = false;

  bool includes(double value) const { return value < 0 ? low : high && value > 0; }
};
/// For each tensor, the end at which values may saturate, because only maxima or minima read it.
std::vector<Ends> find_losing_ends(const graph::Graph& graph);
/// The same for what one node reads.
Ends ends_that_lose(const kernel::Node& node, const std::vector<Ends>& losing);

/// Whether an expression compares or rounds floats, so that their last bit may matter.
bool jumps(const graph::Graph& graph, const kernel::Operation& operation);

/// How much a tensor would suffer from a grid of ours.
enum class Sensitivity {
  none,
  wide,   ///< it is stored in float32, unless a product needs it in 8 bits
  exact,  ///< it is stored in float32, and converted for any product
};
std::vector<Sensitivity> find_sensitive(const QuantisedGraph& network);

/// A grid of the model's that has fewer than 8 bits.
constexpr bool is_coarse(const kernel::Quantisation& grid) { return grid.top < 127; }
/// The model's own grid for a tensor, if it has one that lies within a precision.
std::optional<kernel::Quantisation> given_grid(const kernel::Declaration& tensor,
                                               analog::InputPrecision precision);

/// How a tensor must be stored.
struct Need {
  DType type = DType::u8;
  analog::InputPrecision precision{};

  auto operator<=>(const Need&) const = default;  // NOLINT(modernize-use-nullptr)
};
using Needs = std::vector<std::optional<Need>>;
/// Adds conversions where a tensor's readers need different types or precisions.
Needs find_needs(QuantisedGraph& network, const Formats& formats);

/// For each float tensor that is stored narrower, the group whose scale it shares. A group is named
/// after one of its tensors.
using ScaleGroups = std::vector<std::optional<int>>;
struct StoragePlan {
  ScaleGroups groups;
  std::vector<DType> types;                          ///< float32 outside the groups
  std::vector<analog::InputPrecision> precisions{};  ///< one for all of a group
  /// Tensors whose rare extremes matter, as a transformer's do, and so are not clipped in 8 bits.
  std::set<int> balanced{};
};
StoragePlan choose_storage(const QuantisedGraph& network, const Formats& formats, Needs needs,
                           config::OutputFormat outputs);

/// Evens out the channels of 8-bit tensors, and undoes that in their readers.
void balance_outliers(QuantisedGraph& network, const Formats& formats, StoragePlan& storage,
                      const CalibrationSet& calibration);

/// Whether a type has too few exponents to hold a tensor's values as they are.
constexpr bool is_scaled(DType type) { return size_of(type) == 1; }

struct Scale {
  kernel::Quantisation quantisation;
  /// The group whose range calibration measures; absent for a scale of the model's own. A measured
  /// scale's value must not decide what a node computes, or time would depend on the samples.
  std::optional<int> measured_group{};
  /// The range comes from this tensor's values alone, so it lies within any clamp that made them.
  bool is_own = false;
  /// No sample can make a value of the group negative, so the zero point is 0.
  bool is_unsigned = false;
  DType type = DType::u8;
  /// It is measured for fewer than 8 bits, so storing a byte does not bound it.
  bool is_narrow = false;
  /// It stands in for a grid of the model's that the layer cannot take.
  bool replaces_grid = false;

  bool always_equals(const Scale& other) const {
    return type == other.type && measured_group == other.measured_group &&
           quantisation == other.quantisation;
  }
};
/// For each tensor, its scale if it is in a group.
using Scales = std::vector<std::optional<Scale>>;
/// Also sets `network.calibrated`.
Scales choose_scales(QuantisedGraph& network, const Formats& formats, const StoragePlan& storage,
                     const config::QuantiserConfig& config, const CalibrationSet& calibration);

/// Rewrites every node for the types that its tensors are stored in.
void lower_nodes(QuantisedGraph& network, const Formats& formats, const Scales& scales);

kernel::Quantisation quantisation_of(const analog::InputGrid& grid);
/// The smallest uint8 grid that holds zero exactly and covers [least, most].
kernel::Quantisation covering(double least, double most);
/// The same for any 8-bit type; a float's zero point is 0.
kernel::Quantisation covering(double least, double most, DType type, double fp8_peak);

/// Returns the new tensor's position. Names are made unique at the end.
int add_tensor(graph::Graph& graph, kernel::Declaration tensor);
int add_constant(graph::Graph& graph, const std::string& name, Tensor values);

template <class Network>
auto chip_nodes(Network& network) {
  return std::span(network.graph.nodes).subspan(network.on_chip.first, network.on_chip.size());
}

/// Whether an operation is a product with a constant factor.
bool has_weights(const graph::Graph& graph, const kernel::Operation& operation);

inline bool multiplies_activations(const graph::Graph& graph, const kernel::Operation& operation) {
  return operation.kernel == kernel::Kernel::matmul && !has_weights(graph, operation);
}

/// Whether a node's results are elements of its inputs, unchanged.
bool only_selects(const kernel::Operation& operation);

}  // namespace acim::compiler::quantiser
