#pragma once

#include <optional>
#include <string>
#include <vector>

#include "acim/artifact/turns.hpp"
#include "acim/config/chip.hpp"
#include "acim/kernel/operation.hpp"

/// The compiled program: tasks on nodes, joined by bounded streams.
namespace acim::artifact {

/// Where a tensor lives while the chip runs.
enum class Home {
  stream,    ///< flows from tasks to tasks, a token at a time, through buffers in SRAM
  dram,      ///< a stream among the DRAM node's and `systolic` tasks, whose buffer is in DRAM
  host,      ///< whole, in the host's memory
  constant,  ///< in the SRAM of each node that reads it, or in conductances
};

enum class Engine {
  ace,       ///< a `matmul` on the tile's arrays; SIMD runs its expression
  simd,      ///< any kernel
  dma,       ///< on the host or DRAM node: a plain `copy` between a stream and that node's memory
  systolic,  ///< a `matmul` on a digital tile's array, whose output unit runs its expression
};

/// How a receiver learns that a token is whole.
enum class Notice {
  counted,  ///< it counts the bytes that land, so their order and path do not matter
  ordered,  ///< a ready flag follows them on the same path and virtual channel
  barrier,  ///< the sender waits until they are acknowledged, then sends a ready flag
  flag,     ///< a ready flag follows them at once as a control packet, and may overtake them
};

/// How a tensor travels. A token is `token_elements` consecutive elements: a pixel, as a rule.
struct Flow {
  Home home = Home::stream;
  Index token_elements = 1;
  bool multicast = true;  ///< one packet for all nodes whose buffers have the same window
  Notice notice = Notice::counted;
  std::optional<config::Routing> routing;  ///< by default the chip's
};

/// A ring of tokens that holds one stream for one task.
struct Buffer {
  int tensor = 0;
  Range window;  ///< the elements of each token that are kept, and sent here
  Index tokens = 0;
  Index address = 0;
  Turns turns{};  ///< the tokens of each sample that are kept, and sent here
};

/// A ring in which a task's results wait for the DMA, if any of their readers is on another node.
struct Outbox {
  Index steps = 0;
  Index address = 0;
};

/// A block of weights in an array. Its rows take the reduction's positions from `first_input` on,
/// and its columns add to the step's results from `first_output` on.
struct Region {
  int array = 0;  ///< in Program::arrays
  int row = 0;
  int column = 0;
  int weights = 0;          ///< an int8 constant, [rows, columns]
  std::optional<int> used;  ///< a uint8 constant of that shape, zero for cells left empty
  Index first_input = 0;
  Index first_output = 0;
  std::optional<double> adc_range;  ///< absent until calibrated
};

/// How a `systolic` task takes a step's product through its scratchpad: for each block of results,
/// the blocks of both operands along the sum.
struct Blocking {
  config::Dataflow dataflow = config::Dataflow::output;
  config::Format format = config::Format::int8;
  Index rows = 1;
  Index columns = 1;
  Index depth = 1;
  /// Where the image of the task's constants lies: in DRAM, or in its tile's SRAM.
  std::optional<Index> dram_address;
  std::optional<Index> sram_address;

  bool operator==(const Blocking&) const = default;
};

/// The rules that pace a task. The compiler keeps the safe defaults; a hand-written program can
/// break them, to see what the checkers and counters say.
struct Pacing {
  bool wait_for_inputs = true;
  bool reserve_outputs = true;
  bool barrier = false;    ///< start no step until the one before has left the tile
  Cycle delay_cycles = 0;  ///< hold the first step back
};

/// One engine's share of a layer. The first `step_loops` loops of the operation count steps, of
/// which the task takes `step_run` from `first_step` on, and again every `step_stride`, in every
/// sample. Step s writes the results of the other loops densely, from output_offset + s *
/// output_pitch, unless `output_strides` scatter them.
///
/// An `ace` task has one input, uint8, which has no stride in the loops that are not step loops.
struct Task {
  std::string name;
  int layer = 0;
  int node = 0;  ///< a terminal of the network: a tile, the host or the DRAM
  Engine engine = Engine::simd;
  kernel::Operation operation;
  int step_loops = 0;
  Index first_step = 0;
  Index step_run = 1;
  Index step_stride = 1;
  int output = 0;
  Index output_offset = 0;
  Index output_pitch = 0;
  /// If given, one for each loop, in place of the pitch. Results beyond the tensor are dropped.
  Shape output_strides;
  std::vector<Buffer> buffers;  ///< one for each stream that the operation reads
  std::optional<Outbox> outbox;
  std::vector<Region> regions;
  std::optional<Blocking> blocking;  ///< of a `systolic` task
  Pacing pacing;
  int phase = 0;

  Turns turns() const { return {first_step, step_run, step_stride}; }
};

/// A physical array. Its position in Program::arrays keys its random errors, so where it is placed
/// cannot change accuracy.
struct ArraySite {
  int tile = 0;
  int slot = 0;  ///< among the tile's arrays
};

/// A constant that a node's SIMD reads from its SRAM.
struct Resident {
  int node = 0;
  int tensor = 0;
  Index address = 0;
};

/// A row of the reports: a node of the quantised graph.
struct Layer {
  std::string name;
  std::string kind;
  Index macs = 0;  ///< of the model, for one sample: none for padding, packing or empty cells
  /// analog::floor_in_ranges at calibration. The chip cannot tell it: a device's file may change.
  std::optional<double> adc_floor{};
};

struct Program {
  config::Chip chip;  ///< what it was compiled for
  /// False if compiled without data: scales are then placeholders, good for timing alone.
  bool calibrated = true;
  bool levels_fit = true;    ///< as in analog::RegionLayout
  Index batch = 1;           ///< the inferences in a sample
  std::string model_digest;  ///< of the ONNX files that it was compiled from, if that is known
  std::vector<kernel::Declaration> tensors;
  std::vector<Flow> flows;  ///< one for each tensor
  /// Host tensors with the model's own names, types, shapes and layouts.
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Conversions among host tensors before and after the chip, which take no simulated time.
  std::vector<kernel::Node> before;
  std::vector<kernel::Node> after;
  std::vector<Layer> layers;
  std::vector<Task> tasks;
  std::vector<ArraySite> arrays;
  std::vector<Resident> residents;
  Index phase_samples = 1;  ///< the most that a node takes through one phase before the next
};

}  // namespace acim::artifact
