#include "compiler/map/shaping.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "acim/artifact/product.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using artifact::Program;
using kernel::Operand;
using kernel::Operation;

/// A longer token is a flattened image rather than a pixel.
constexpr Index kMostTokenBytes = 4096;

bool moves(const Operand& operand, int axis) {
  return std::ranges::any_of(movement(operand, axis), [](Index stride) { return stride != 0; });
}

bool has_constant_weights(const Program& program, const Operation& operation) {
  if (operation.kernel != kernel::Kernel::matmul || operation.inputs.size() != 2) return false;
  const Operand& input = operation.inputs[0];
  const Operand& weights = operation.inputs[1];
  return program.flows[input.tensor].home == Home::stream &&
         program.tensors[input.tensor].type == DType::u8 &&
         program.flows[weights.tensor].home == Home::constant &&
         program.tensors[weights.tensor].type == DType::i8 && weights.guards.empty() &&
         weights.zero_point == 0;
}

/// How many of a product's first loops use the same weights.
int count_positions(const Program& program, Stage& stage) {
  Operation& operation = stage.operation;
  int positions = 0;
  while (positions < std::ssize(operation.loops) && !moves(operation.inputs[1], positions))
    ++positions;
  if (positions == std::ssize(operation.loops)) {
    // One value stands for all the weights, so only the output's shape tells its channels.
    positions =
        separate(operation, last_extent(program.tensors[stage.output].shape)).value_or(positions);
  }
  return positions;
}

/// Gives a product the form of an `ace` stage, if its loops are positions, groups and channels.
bool shape_for_arrays(const Program& program, Stage& stage) {
  Operation& operation = stage.operation;
  if (!has_constant_weights(program, operation)) return false;
  const int positions = count_positions(program, stage);
  const auto loops = static_cast<int>(operation.loops.size());
  const bool has_channels = positions < loops && !moves(operation.inputs[0], loops - 1);
  const int groups = loops - positions - (has_channels ? 1 : 0);
  if (groups > 1) return false;
  if (!has_channels) insert_loop(operation, loops);
  if (groups == 0) insert_loop(operation, positions);
  stage.position_loops = positions;

  const auto taps = static_cast<int>(operation.reduction.size());
  const Index token = program.flows[operation.inputs[0].tensor].token_elements;
  if (taps == 0 || operation.inputs[0].address.strides.back() != 1) {
    insert_reduction(operation, taps, 1);
    operation.inputs[1].address.strides.back() = 0;
  } else if (token > 1 && operation.reduction.back() > token &&
             operation.reduction.back() % token == 0) {
    split_axis(operation, positions + 1 + taps, token);
  }
  return true;
}

/// Makes a position of a `simd` stage one pixel of its output.
void shape_for_simd(const Program& program, Stage& stage) {
  const kernel::Declaration& output = program.tensors[stage.output];
  Index token = last_extent(output.shape);
  const auto follow = [&](const Operand& read) {
    const artifact::Flow& flow = program.flows[read.tensor];
    if (flow.home == Home::stream && token * size_of(output.type) > kMostTokenBytes &&
        token % flow.token_elements == 0) {
      token = flow.token_elements;
    }
  };
  std::ranges::for_each(stage.operation.inputs, follow);
  for (const Operand& operand : stage.operation.operands) {
    // What is broadcast along a row, as its statistic is, says nothing of where pixels end.
    if (!operand.address.strides.empty() && operand.address.strides.back() != 0) follow(operand);
  }
  // All heads of one query stay together, so that a task can keep its own heads of its own queries.
  for_each_read(stage.operation, [&](const Operand& read) {
    const bool has_heads = output.shape.size() > 2 && output.shape[0] > 1;
    if (has_heads && program.flows[read.tensor].home == Home::stream &&
        artifact::tokens_per_sample(program, read.tensor) == output.shape[0] &&
        program.tensors[read.tensor].shape.front() == output.shape[0]) {
      token = elements_from(output.shape, 1);
    }
  });
  stage.position_loops =
      separate(stage.operation, token).value_or(std::ssize(stage.operation.loops) - 1);
}

/// The reduction stays as the model has it, which shows the array a convolution's filter.
void shape_for_systolic(const Program& program, const Operation& whole, Stage& stage) {
  stage.operation = whole;
  simplify_loops(stage.operation);
  stage.position_loops = count_positions(program, stage);
  if (stage.position_loops == 0 && program.flows[whole.inputs[1].tensor].home != Home::constant)
    shape_for_simd(program, stage);
}

/// Such a product would keep one column of a systolic array busy, and the vector unit does better.
bool is_depthwise(const Program& program, const Operation& operation) {
  artifact::Task task;
  task.operation = operation;
  const artifact::Product product(program, task);
  return product.has_constant_weights() && product.extents().columns == 1 &&
         product.extents().batches > 1;
}

void choose_engine(const Program& program, const Operation& whole, config::Unit unit,
                   Stage& stage) {
  const config::Chip& chip = program.chip;
  if (stage.pins.on_host) unit = config::Unit::simd;
  const bool may_be_analog = unit == config::Unit::analog || unit == config::Unit::automatic;
  if (may_be_analog && chip.analog_tiles() > 0 && shape_for_arrays(program, stage)) {
    stage.engine = Engine::ace;
  } else if (unit != config::Unit::simd && chip.digital_tiles() > 0 &&
             artifact::format_of(whole, program.tensors) &&
             (stage.pins.unit == config::Unit::digital || !is_depthwise(program, whole))) {
    stage.engine = Engine::systolic;
    shape_for_systolic(program, whole, stage);
  } else {
    shape_for_simd(program, stage);
  }
}

/// A token is one position's results, or one row of them if a sole position has many rows.
Index token_of(const Program& program, const Stage& stage) {
  const kernel::Declaration& output = program.tensors[stage.output];
  const Index row = last_extent(output.shape);
  const bool bulky = stage.engine == Engine::systolic && stage.positions() == 1 &&
                     stage.width() * size_of(output.type) > kMostTokenBytes;
  return bulky && stage.width() % row == 0 ? row : stage.width();
}

/// Without the terms that pad a sum to whole blocks of one scale, which the last guard cuts off.
Index model_macs(const Operation& operation) {
  if (operation.kernel != kernel::Kernel::matmul) return 0;
  const Index macs = element_count(all_loops(operation));
  const std::vector<kernel::Guard>& guards = operation.inputs[0].guards;
  if (operation.inputs.size() < 3 || guards.empty() || guards.back().index.strides.back() == 0)
    return macs;
  return macs / round_up(guards.back().extent, operation.reduction.back()) * guards.back().extent;
}

std::string_view kind_of(const Stage& stage) {
  constexpr std::array kKinds{"digital matmul", "map", "reduce", "gather", "copy"};
  if (stage.engine == Engine::ace) return "matmul";
  if (stage.engine == Engine::systolic) return "systolic matmul";
  return kKinds.at(static_cast<std::size_t>(stage.operation.kernel));
}

/// Narrows the tiles that a stage may use to those that have its engine.
void fit_tiles(const config::Chip& chip, Stage& stage) {
  if (stage.engine == Engine::simd) return;
  const bool wants_digital = stage.engine == Engine::systolic;
  const std::vector<int> digital = chip.digital_nodes();
  for (const int tile : stage.nodes) {
    require(std::ranges::binary_search(digital, tile) == wants_digital,
            "layers.{}.mapping.tiles: the layer needs {} tiles, and {} is not one", stage.name,
            wants_digital ? "digital" : "analog", chip.noc.terminal_name(tile));
  }
  if (wants_digital && stage.nodes.empty()) stage.nodes = digital;
}

std::vector<int> parse_tiles(const config::NocConfig& noc, const std::string& names) {
  std::vector<int> tiles;
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    int tile = 0;
    while (tile < noc.host_terminal() && noc.terminal_name(tile) != name) ++tile;
    require(tile < noc.host_terminal(), "'{}' is not a tile: they run from {} to {}", name,
            noc.terminal_name(0), noc.terminal_name(noc.host_terminal() - 1));
    tiles.push_back(tile);
  }
  return tiles;
}

void apply_pins(const ProductPins& pins, Stage& stage) {
  if (pins.rows) stage.pins.rows = pins.rows;
  if (pins.columns) stage.pins.columns = pins.columns;
  if (pins.pixels) stage.pins.pixels = pins.pixels;
  if (pins.replicas) stage.pins.replicas = pins.replicas;
  stage.block = pins.block;
  stage.product.weights = pins.weights.value_or(stage.product.weights);
}

}  // namespace

Stage make_stage(Program& program, const kernel::Node& node, const QuantisedGraph& network) {
  const Operation& whole = node.operation;
  require(element_count(all_loops(whole)) > 0, "node '{}' has no elements to compute", node.name);
  Stage stage{node.name, 0, Engine::simd, whole, 0, node.output};
  simplify(stage.operation);
  const config::LayerConfig settings = program.chip.for_layer(node.name);
  stage.pins = settings.mapping;
  stage.product = settings.digital;
  if (const auto pins = network.pins.find(node.name); pins != network.pins.end())
    apply_pins(pins->second, stage);
  const auto unit = network.units.find(node.name);
  choose_engine(program, whole,
                unit == network.units.end() ? config::Unit::automatic : unit->second, stage);
  program.flows[node.output].token_elements = token_of(program, stage);

  stage.layer = add_layer(program, node.name, kind_of(stage), model_macs(whole));
  require(!stage.pins.rows || stage.engine == Engine::ace,
          "layer '{}' has no weights in an array, so mapping.rows does not apply to it", node.name);
  stage.nodes = within(fmt::format("layers.{}.mapping.tiles", node.name),
                       [&] { return parse_tiles(program.chip.noc, stage.pins.tiles); });
  fit_tiles(program.chip, stage);
  if (stage.pins.on_host) {
    require(stage.nodes.empty() && stage.pins.replicas.value_or(1) == 1,
            "layer '{}' has mapping.on_host, so mapping.tiles and mapping.replicas do not apply to "
            "it; remove one of the settings",
            node.name);
    stage.move_to_host(program.chip.noc);
  }
  return stage;
}

}  // namespace acim::compiler
