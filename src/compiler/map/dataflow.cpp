#include "compiler/map/dataflow.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "acim/base/lists.hpp"
#include "compiler/map/pooling.hpp"
#include "compiler/map/shaping.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using artifact::Program;
using kernel::Operand;
using kernel::Operation;

/// A DMA step is long enough to repay its descriptor, and short enough to start the pipeline soon.
constexpr Range kTransferBytes{256, 4096};
/// It also leaves room for this many in the SRAM.
constexpr Index kStepsInSram = 16;
/// A step that divides a token is given up for the whole token if it is this much too short.
constexpr Index kMostStepShortfall = 8;

/// Beyond this share of the cells, the blocks' shapes decide whether the weights fit.
constexpr double kCrowdedCells = 0.6;

/// For each tensor, whether the host needs it from the chip.
std::vector<bool> read_by_host(const QuantisedGraph& network) {
  const graph::Graph& graph = network.graph;
  std::vector<bool> read(graph.tensors.size());
  for (const int output : graph.outputs) read[output] = true;
  for (const kernel::Node& node : std::span(graph.nodes).subspan(network.on_chip.end)) {
    for_each_read(node.operation, [&](const Operand& operand) { read[operand.tensor] = true; });
  }
  return read;
}

/// The elements that a transfer moves in one step.
Index transfer_step(const Program& program, int node, int from, int to) {
  const Index elements = element_count(program.tensors[to].shape);
  const Index token =
      program.flows[program.flows[to].home == Home::host ? from : to].token_elements;
  const Index size = size_of(program.tensors[from].type);
  const Index in_a_tile = program.chip.sram.bytes / kStepsInSram / size;
  const Index in_the_node = artifact::sram_bytes(program.chip, node) / kStepsInSram / size;
  const Index most = std::min(kTransferBytes.end / size, in_a_tile);
  Index step = program.flows[from].home == Home::stream ? token : largest_divisor(token, most);
  // A token of prime length would otherwise go one element at a time.
  if (step * kMostStepShortfall < most && token <= std::min(in_a_tile, in_the_node)) step = token;
  for (Index tokens = 2; step * size < kTransferBytes.first && tokens * token <= most; ++tokens) {
    if (elements % (tokens * token) == 0) step = tokens * token;
  }
  return step;
}

Program make_host_program(const QuantisedGraph& network, const config::Chip& chip) {
  const graph::Graph& graph = network.graph;
  Program program;
  program.chip = chip;
  program.calibrated = network.calibrated;
  program.tensors = graph.tensors;
  for (const kernel::Declaration& tensor : graph.tensors) {
    artifact::Flow& flow = program.flows.emplace_back();
    flow.home = tensor.constant ? Home::constant : Home::host;
    flow.token_elements = last_extent(tensor.shape);
  }
  program.inputs = graph.inputs;
  program.outputs = graph.outputs;
  program.before.assign(graph.nodes.begin(), graph.nodes.begin() + network.on_chip.first);
  program.after.assign(graph.nodes.begin() + network.on_chip.end, graph.nodes.end());
  return program;
}

}  // namespace

Index Stage::positions() const { return element_count(operation.loops) / width(); }
Index Stage::width() const { return elements_from(operation.loops, position_loops); }

void Stage::move_to_host(const config::NocConfig& noc) {
  nodes = {noc.host_terminal()};
  pins.on_host = true;
}

Index Stage::weights() const { return width() * element_count(operation.reduction); }

bool Stage::has_uniform_weights() const {
  return element_count(visited_shape(operation, operation.inputs[1])) < weights();
}

int Dataflow::add_stream(std::string name, DType type, Shape shape, Index token_elements) {
  program.tensors.push_back({std::move(name), type, std::move(shape), nullptr, std::nullopt});
  program.flows.emplace_back().token_elements = token_elements;
  return static_cast<int>(program.tensors.size()) - 1;
}

int Dataflow::add_twin(int tensor, std::string_view suffix) {
  const kernel::Declaration like = program.tensors[tensor];
  const int twin = add_stream(like.name + std::string(suffix), like.type, like.shape,
                              program.flows[tensor].token_elements);
  program.tensors[twin].quantisation = like.quantisation;
  return twin;
}

std::vector<int> streams_read(const Program& program, const Operation& operation) {
  std::vector<int> streams;
  for_each_read(operation, [&](const Operand& operand) {
    const Home home = program.flows[operand.tensor].home;
    if (home == Home::stream || home == Home::dram) add_once(streams, operand.tensor);
  });
  return streams;
}

Index count_array_weights(const Dataflow& dataflow) {
  std::set<std::pair<int, Index>> counted;  // by tensor and offset
  Index weights = 0;
  for (const Stage& stage : dataflow.stages) {
    if (stage.engine != Engine::ace) continue;
    const Operand& matrix = stage.operation.inputs[1];
    if (stage.has_uniform_weights() || counted.emplace(matrix.tensor, matrix.address.offset).second)
      weights += stage.weights();
  }
  return weights;
}

Index array_capacity(const config::Chip& chip) {
  const config::ArrayConfig& array = chip.analog.array;
  return Index{array.rows} * array.columns * array.count * chip.analog_tiles();
}

config::AnalogConfig analog_of(const Program& program, const Stage& stage) {
  return program.chip.analog_for(program.layers[stage.layer].name);
}

int add_layer(Program& program, std::string name, std::string_view kind, Index macs) {
  program.layers.push_back({std::move(name), std::string(kind), macs});
  return static_cast<int>(program.layers.size()) - 1;
}

int add_constant(Program& program, std::string name, DType type, Shape shape) {
  program.tensors.push_back({std::move(name), type, std::move(shape), nullptr, std::nullopt});
  program.flows.emplace_back().home = Home::constant;
  return static_cast<int>(program.tensors.size()) - 1;
}

Stage make_transfer(const Program& program, int layer, int node, int from, int to) {
  const Index elements = element_count(program.tensors[to].shape);
  const Index step = transfer_step(program, node, from, to);
  Operation copy = plain_copy(from, {elements / step, step});
  copy.inputs[0].address.offset = element_count(program.tensors[from].shape) - elements;
  return {program.tensors[to].name, layer, Engine::dma, std::move(copy), 1, to, {node}};
}

artifact::Task whole_task(const Stage& stage) {
  artifact::Task task;
  task.operation = stage.operation;
  task.step_loops = stage.position_loops;
  task.output = stage.output;
  task.output_pitch = stage.width();
  return task;
}

void find_reads(Dataflow& dataflow) {
  const Program& program = dataflow.program;
  std::vector<int> writers(program.tensors.size());
  for (int position = 0; Stage & stage : dataflow.stages) {
    const artifact::Task task = whole_task(stage);
    std::vector<Read> reads;
    for (const int tensor : streams_read(program, stage.operation)) {
      const artifact::Flow& flow = program.flows[tensor];
      const kernel::Declaration& declared = program.tensors[tensor];
      const auto known = std::ranges::find(stage.reads, tensor, &Read::tensor);
      reads.push_back(
          {tensor, writers[tensor], artifact::tokens_per_sample(program, tensor),
           declared.history / flow.token_elements, flow.token_elements, size_of(declared.type),
           flow.home == Home::dram,
           known != stage.reads.end() ? known->lags : dataflow.lags->of(program, task, tensor)});
    }
    stage.reads = std::move(reads);
    stage.readers = 0;
    stage.feeds_edge = false;
    for (const Read& read : stage.reads) {
      Stage& writer = dataflow.stages[read.writer];
      ++writer.readers;
      writer.feeds_edge = writer.feeds_edge || stage.is_at_edge(program.chip);
    }
    writers[stage.output] = position++;
  }
}

Dataflow make_dataflow(const QuantisedGraph& network, const config::Chip& chip) {
  Dataflow dataflow{make_host_program(network, chip), {}};
  Program& program = dataflow.program;
  const int host = chip.noc.host_terminal();
  std::map<int, int> stream_of;  // for the tensors that are on the host as well
  const auto load = [&](Operand& operand) {
    const int tensor = operand.tensor;
    if (program.flows[tensor].home != Home::host) return;
    if (!stream_of.contains(tensor)) {
      stream_of[tensor] = dataflow.add_twin(tensor, "/load");
      std::swap(program.tensors.back().history, program.tensors[tensor].history);
      const int layer = add_layer(program, program.tensors.back().name, "load");
      dataflow.stages.push_back(make_transfer(program, layer, host, tensor, stream_of[tensor]));
    }
    operand.tensor = stream_of[tensor];
  };

  const std::vector<bool> for_host = read_by_host(network);
  const auto nodes =
      std::span(network.graph.nodes).subspan(network.on_chip.first, network.on_chip.size());
  const std::vector<bool> needed = graph::needed_for(for_host, nodes);
  for (kernel::Node node : nodes) {
    if (!needed[node.output]) continue;
    for_each_read(node.operation, load);
    const int output = node.output;
    if (for_host[output]) {
      node.output = stream_of[output] = dataflow.add_twin(output, "/chip");
      std::swap(program.tensors[node.output].history, program.tensors[output].history);
    }
    program.flows[node.output].home = Home::stream;
    Stage stage = make_stage(program, node, network);
    add_partial_reductions(dataflow, stage);
    dataflow.stages.push_back(std::move(stage));
    if (!for_host[output]) continue;
    const int layer = add_layer(program, program.tensors[output].name + "/store", "store");
    dataflow.stages.push_back(make_transfer(program, layer, host, node.output, output));
    dataflow.stages.back().name = program.layers[layer].name;
  }
  dataflow.partial_sums = dataflow.add_stream("partial sums", DType::i32, {1}, 1);
  dataflow.has_history = std::ranges::any_of(program.tensors, &kernel::Declaration::history);
  dataflow.is_short_of_cells =
      real(count_array_weights(dataflow)) > kCrowdedCells * real(array_capacity(chip));
  return dataflow;
}

}  // namespace acim::compiler
