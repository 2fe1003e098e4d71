#include <algorithm>
#include <tuple>

#include "acim/base/text.hpp"
#include "compiler/quantise/passes.hpp"
#include "compiler/quantise/spread.hpp"

namespace acim::compiler::quantiser {
namespace {

using config::Unit;

/// The share of the arrays that the rule fills, since blocks never pack perfectly.
constexpr double kUsableArrays = 0.9;

/// A product's weights, as one matrix for each group.
struct Matrices {
  Index groups = 1;
  Index rows = 1;
  Index columns = 1;
  Index uses = 1;  ///< of each weight, in a sample
  /// The tensor and offset of weights that other products may read too.
  std::optional<std::pair<int, Index>> identity{};
};

/// Absent unless the loops are positions, then groups, then channels, as an array needs them.
std::optional<Matrices> matrices_of(const graph::Graph& graph, const kernel::Node& node) {
  if (!has_weights(graph, node.operation)) return {};
  kernel::Operation product = node.operation;
  const Index channels = product.loops.empty() ? 1 : product.loops.back();
  simplify(product);
  const Shape& loops = product.loops;
  const kernel::Operand& weights = product.inputs[1];
  Matrices matrices{.rows = element_count(product.reduction)};
  int positions = 0;
  while (positions < std::ssize(loops) && !kernel::varies(weights, loops, positions)) ++positions;
  Index width = elements_from(loops, positions);
  if (element_count(varying_extents(weights, all_loops(product))) < width * matrices.rows) {
    width = std::max(width, channels);  // one value stands for many
    matrices.columns = channels;
  } else {
    const Index last = std::ssize(loops) - 1;
    const bool has_channels = positions <= last && !kernel::varies(product.inputs[0], loops, last);
    if (std::ssize(loops) - positions > (has_channels ? 2 : 1)) return {};
    matrices.columns = has_channels ? loops.back() : 1;
    matrices.identity = {weights.tensor, weights.address.offset};
  }
  matrices.groups = width / std::max<Index>(matrices.columns, 1);
  matrices.uses = element_count(loops) / std::max<Index>(width, 1);
  return matrices;
}

/// The matrices are cut into equal blocks, and each takes the part of an array in which no other
/// of its size would fit. Small groups lie along a block's diagonal.
double arrays_taken(const Matrices& matrices, const config::Chip& chip) {
  const config::ArrayConfig& array = chip.analog.array;
  const Index down = ceil_div(matrices.rows, array.rows);
  const Index across = ceil_div(matrices.columns, array.columns);
  if (down * across * matrices.groups == 0) return 0;
  const Index rows = ceil_div(matrices.rows, down);
  const Index columns = ceil_div(matrices.columns, across);
  const Index diagonal = std::min({array.rows / rows, array.columns / columns, matrices.groups});
  const Index sharing = (array.rows / (rows * diagonal)) * (array.columns / (columns * diagonal));
  return static_cast<double>(down * across * ceil_div(matrices.groups, diagonal)) /
         static_cast<double>(chip.mapper.share_arrays ? sharing : 1);
}

/// Weights that would lie in arrays, and the products that read them.
struct Tenant {
  std::vector<std::string> layers;
  double arrays = 0;
  Index uses = 0;
  bool is_chosen = false;  ///< by the user
};

class Assigner {
 public:
  Assigner(QuantisedGraph& network, const config::Chip& chip) : network_(network), chip_(chip) {}

  void run() {
    require_tiles(chip_.mapper.weights_on, "mapper.weights_on");
    for (const kernel::Node& node : chip_nodes(network_)) {
      if (node.operation.kernel == kernel::Kernel::matmul) assign(node);
    }
    if (chip_.digital_tiles() > 0) move_overflow();
    for (const kernel::Node& node : chip_nodes(network_)) check_format(node);
    for (const config::LayerSetting& setting : chip_.layers) check_reach(setting);
  }

 private:
  void require_tiles(Unit unit, std::string_view setting) const {
    require(unit != Unit::digital || chip_.digital_tiles() > 0,
            "{} is digital, but the chip has no digital tile: set digital.tiles, or use --chip "
            "hybrid",
            setting);
    require(unit != Unit::analog || chip_.analog_tiles() > 0,
            "{} is analog, but every tile is digital: lower digital.tiles, or set "
            "digital.everywhere=false",
            setting);
  }

  /// What the user's settings say of a product.
  Unit choice_for(const kernel::Node& node, bool suits_arrays) const {
    const config::LayerMapping pins = chip_.for_layer(node.name).mapping;
    const std::string setting = fmt::format("mapping.unit of layer '{}'", node.name);
    if (pins.on_host) {
      require(pins.unit == Unit::automatic || pins.unit == Unit::simd,
              "{} contradicts its mapping.on_host; remove one of the settings", setting);
      return Unit::simd;
    }
    const bool weighted = has_weights(network_.graph, node.operation);
    require_tiles(pins.unit, setting);
    require(pins.unit != Unit::analog || suits_arrays,
            "{} is analog, but {}: choose digital or simd, or a pattern that leaves the layer out",
            setting,
            weighted ? "its weights change along too many axes for an array"
                     : "it multiplies two activations, and an array holds only constant weights");
    if (pins.unit != Unit::automatic || !weighted) return pins.unit;
    const Unit general = chip_.mapper.weights_on;
    return general == Unit::analog && !suits_arrays ? Unit::automatic : general;
  }

  void assign(const kernel::Node& node) {
    const std::optional<Matrices> matrices = matrices_of(network_.graph, node);
    const Unit chosen = choice_for(node, matrices.has_value());
    Unit& unit = network_.units[node.name] = chosen;
    if (unit == Unit::automatic) unit = chip_.digital_tiles() > 0 ? Unit::digital : Unit::simd;
    if (chosen == Unit::automatic && matrices && chip_.analog_tiles() > 0) unit = Unit::analog;
    if (unit != Unit::analog || !matrices) return;

    std::size_t place = tenants_.size();
    if (matrices->identity) place = shared_.emplace(*matrices->identity, place).first->second;
    if (place == tenants_.size()) tenants_.push_back({{}, arrays_taken(*matrices, chip_)});
    Tenant& tenant = tenants_[place];
    tenant.layers.push_back(node.name);
    tenant.uses += matrices->uses;
    tenant.is_chosen = tenant.is_chosen || chosen == Unit::analog;
  }

  /// The arrays go to the user's choices, then to the weights that are used most, and among equals
  /// to the smallest, so that few layers move.
  void move_overflow() {
    std::ranges::stable_sort(tenants_, {}, [](const Tenant& tenant) {
      return std::tuple(!tenant.is_chosen, -tenant.uses, tenant.arrays);
    });
    const double arrays = static_cast<double>(chip_.analog_tiles()) * chip_.analog.array.count;
    double room = std::max(arrays * kUsableArrays, std::min(arrays, 1.));
    for (const Tenant& tenant : tenants_) {
      if (tenant.is_chosen || tenant.arrays <= room) {
        room -= tenant.arrays;
        continue;
      }
      for (const std::string& layer : tenant.layers) network_.units[layer] = Unit::digital;
    }
  }

  void check_format(const kernel::Node& node) const {
    const config::Format format = product_of(network_, chip_, node).format;
    const auto name = [](config::Format of) {
      return config::kFormatNames.at(static_cast<std::size_t>(of));
    };
    require(
        !is_digital(network_, node) || config::can_multiply(chip_.digital.widest_format, format),
        "layer '{}' has digital.format {}, which cells that are built for {} cannot multiply: "
        "set digital.widest_format={}, or choose a narrower format",
        node.name, name(format), name(chip_.digital.widest_format), name(format));
  }

  /// What a layer must be for a setting to change it; nothing if this one is.
  std::string_view lack(const config::Parameter& parameter, const kernel::Node& node) const {
    const std::string& key = parameter.key;
    if (key == "mapping.unit") return network_.units.contains(node.name) ? "" : "a product";
    if (!is_digital(network_, node)) {
      return "on a digital tile; set its mapping.unit=digital, on a chip with digital.tiles";
    }
    const config::Format format = product_of(network_, chip_, node).format;
    if (key == "digital.scale_block" && format != config::Format::int4) {
      return "in int4; set its digital.format";
    }
    if (key == "digital.float_sum" && format == config::Format::int8) {
      return "in a format that sums floats; set its digital.format";
    }
    if (key == "digital.format" && format != chip_.for_layer(node.name).digital.format) {
      return "a product with constant weights, which int4 is for";
    }
    return "";
  }

  /// A pattern that matches nothing at all is left to Chip::check_layers, which knows every layer.
  void check_reach(const config::LayerSetting& setting) const {
    const std::string& key = setting.parameter.key;
    if (key != "mapping.unit" && !key.starts_with("digital.")) return;
    std::string_view lacking;
    for (const kernel::Node& node : chip_nodes(network_)) {
      if (!matches_glob(setting.pattern, node.name)) continue;
      const std::string_view own = lack(setting.parameter, node);
      if (own.empty()) return;
      if (lacking.empty() || is_digital(network_, node)) lacking = own;
    }
    require(lacking.empty(), "{} would have no effect: no layer of that name is {}", setting.key(),
            lacking);
  }

  QuantisedGraph& network_;
  const config::Chip& chip_;
  std::vector<Tenant> tenants_;
  std::map<std::pair<int, Index>, std::size_t> shared_;
};

}  // namespace

bool is_digital(const QuantisedGraph& network, const kernel::Node& node) {
  const auto found = network.units.find(node.name);
  return found != network.units.end() && found->second == Unit::digital;
}

config::ProductConfig product_of(const QuantisedGraph& network, const config::Chip& chip,
                                 const kernel::Node& node) {
  if (!is_digital(network, node)) return {};
  config::ProductConfig product = chip.for_layer(node.name).digital;
  if (product.format == config::Format::int4 && !has_weights(network.graph, node.operation)) {
    product.format = config::Format::int8;
  }
  return product;
}

void assign_units(QuantisedGraph& network, const config::Chip& chip) {
  Assigner(network, chip).run();
}

}  // namespace acim::compiler::quantiser
