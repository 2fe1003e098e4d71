#pragma once

#include <vector>

#include "acim/artifact/scatter.hpp"
#include "acim/kernel/walk.hpp"

/// What each step of a task reads and writes. The mapper, the loader's checks and the chip's
/// address generators all ask here.
namespace acim::artifact {

Index tokens_per_sample(const Program& program, int tensor);
/// Those of them that a buffer keeps.
Index tokens_per_sample(const Program& program, const Buffer& buffer);
/// The steps of the whole loop nest, which replicas share among them.
Index nest_steps(const Task& task);
/// The steps that this task takes in one sample.
Index step_count(const Task& task);
Index results_per_step(const Task& task);
/// The positions of the reduction that an `ace` task's regions cover.
Range driven_inputs(const Program& program, const Task& task);

/// The nest's number for the task's own `step`, counted within a sample.
inline Index nest_step(const Task& task, Index step) { return task.turns().nth(step); }
/// A task's steps, as few series of evenly spaced ones.
std::vector<kernel::Steps> step_series(const Task& task);

/// One address generator for each of the operation's inputs, and then each of its operands.
std::vector<kernel::Walk> make_walks(const Program& program, const Task& task);
/// The operation's input or operand with that position among the walks.
const kernel::Operand& walked_operand(const Task& task, int walk);

/// A loop, as it moves one address.
struct Stride {
  Index elements = 0;
  Index turns = 1;
};
/// How the elements that some loops visit lie in memory.
struct Spread {
  Index runs = 1;
  Index run_elements = 1;
};
Spread spread_of(std::vector<Stride> strides);

/// The tensor of each input, and then of each operand.
std::vector<int> tensors_read(const kernel::Operation& operation);
/// The distinct constants that must be residents of a task's node. A `systolic` task has none: its
/// constants lie in an image of its own.
std::vector<int> constants_read(const Program& program, const Task& task);

/// The tokens that a task holds in one buffer as it steps through a sample, counted among those
/// that the buffer keeps.
struct Demand {
  /// For each step, how many of the sample's tokens must have arrived before it starts.
  std::vector<Index> needed;
  /// For each step, how many no later step reads; after the last step, all of them. Tokens can be
  /// given up before they arrive: their room is free at once, and they are dropped on arrival.
  std::vector<Index> done_with;
  /// How many of a sample's first tokens no step reads. They are given up before its first step.
  /// Below zero, it is how many of the earlier samples' tokens are still held.
  Index skipped = 0;

  Index history() const { return skipped < 0 ? -skipped : 0; }
};
Demand demand(const Program& program, const Task& task, const Buffer& buffer);

/// A run of elements that the task reads and its buffer does not keep, if there is one.
std::optional<Range> unkept_read(const Program& program, const Task& task, const Buffer& buffer);

/// A buffer, named by its task and its position there.
struct BufferRef {
  int task = 0;
  int buffer = 0;
};

/// Who writes and who reads each tensor.
class Wiring {
 public:
  explicit Wiring(const Program& program);

  const std::vector<int>& writers(int tensor) const { return writers_[tensor]; }
  /// The buffers that some step of the task writes into.
  const std::vector<BufferRef>& fed_by(int task) const { return fed_[task]; }
  const Scatter& scatter(int task) const { return scatters_[task]; }
  /// The tasks, each after all that write what it reads. Those on or behind a cycle are left out.
  const std::vector<int>& order() const { return order_; }

 private:
  std::vector<std::vector<int>> writers_;
  std::vector<std::vector<BufferRef>> fed_;
  std::vector<Scatter> scatters_;
  std::vector<int> order_;
};

/// What the names of an array's counters start with: "tile_3_1", or "tile_3_1.ace_5" on a chip with
/// several arrays in a tile.
std::string array_path(const Program& program, ArraySite site);

/// The capacity of a node's SRAM.
Index sram_bytes(const config::Chip& chip, int node);
Index buffer_bytes(const Program& program, const Buffer& buffer);
/// None for results that go to DRAM: their outbox only orders the notices to their readers.
Index outbox_bytes(const Program& program, const Task& task);

}  // namespace acim::artifact
