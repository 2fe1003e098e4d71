#include <algorithm>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/usage.hpp"
#include "acim/compiler/compile.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Task;
using config::Unit;

bool holds_weights(const artifact::Program& program, const Task& task) {
  if (task.operation.kernel != kernel::Kernel::matmul || task.node >= program.chip.tiles())
    return false;
  return task.engine == Engine::ace || program.tensors[task.operation.inputs[1].tensor].constant;
}

Unit unit_of(const Task& task) {
  if (task.engine == Engine::ace) return Unit::analog;
  return task.engine == Engine::systolic ? Unit::digital : Unit::simd;
}

/// The positions in a step.
Index pixels_in_step(const Task& task) {
  const kernel::Operation& operation = task.operation;
  const Shape& loops = operation.loops;
  if (task.engine == Engine::ace) return artifact::packed_pixels(task);
  Index pixels = 1;
  for (int loop = task.step_loops; loop < std::ssize(loops); ++loop) {
    if (varies(operation.inputs[0], loops, loop) && !varies(operation.inputs[1], loops, loop))
      pixels *= loops[loop];
  }
  return pixels;
}

/// A layer's last slice or shard may be smaller than the others.
void raise_pin(std::optional<int>& pin, Index value) {
  pin = std::max(pin.value_or(0), static_cast<int>(value));
}

void pin_blocks(const artifact::Program& program, const Task& task, ProductPins& pins) {
  raise_pin(pins.rows, artifact::driven_inputs(program, task).size() / pixels_in_step(task));
  BlockShape largest = pins.block.value_or(BlockShape{});
  for (const artifact::Region& region : task.regions) {
    const Shape& shape = program.tensors[region.weights].shape;
    largest = {std::max(largest.rows, shape[0]), std::max(largest.columns, shape[1])};
  }
  pins.block = largest;
}

/// The layers that have as many results in both.
std::set<std::string> layers_alike(const artifact::Program& program, const graph::Graph& graph) {
  std::set<std::pair<std::string, Index>> sizes;
  for (const Task& task : program.tasks)
    sizes.emplace(program.layers[task.layer].name,
                  element_count(program.tensors[task.output].shape));
  std::set<std::string> alike;
  for (const kernel::Node& node : graph.nodes) {
    if (sizes.contains({node.name, element_count(node.operation.loops)})) alike.insert(node.name);
  }
  return alike;
}

/// `same_steps` are the layers whose steps are pinned too.
void pin_products(const artifact::Program& program, const std::set<std::string>& same_steps,
                  QuantisedGraph& network) {
  const std::vector<Index> replicas = artifact::count_replicas(program);
  for (const Task& task : program.tasks) {
    if (!holds_weights(program, task)) continue;
    const std::string& layer = program.layers[task.layer].name;
    network.units[layer] = unit_of(task);
    ProductPins& pins = network.pins[layer];
    const bool with_steps = same_steps.contains(layer);
    const bool is_fetched = task.blocking && task.blocking->dram_address;
    if (task.blocking) pins.weights = is_fetched ? config::Store::dram : config::Store::sram;
    // Any tile can fetch any part of what lies in DRAM.
    if (is_fetched && !with_steps) continue;
    const Index pixels = pixels_in_step(task);
    raise_pin(pins.columns, artifact::results_per_step(task) / pixels);
    raise_pin(pins.replicas, replicas[task.layer]);
    if (with_steps || task.engine == Engine::ace) raise_pin(pins.pixels, pixels);
    if (task.engine == Engine::ace) pin_blocks(program, task, pins);
  }
}

}  // namespace

void keep_weights_of(const artifact::Program& program, QuantisedGraph& network) {
  pin_products(program, {}, network);
}

void keep_tilings_of(const artifact::Program& program, QuantisedGraph& network) {
  pin_products(program, layers_alike(program, network.graph), network);
}

}  // namespace acim::compiler
