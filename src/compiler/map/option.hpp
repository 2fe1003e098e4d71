#pragma once

#include <optional>
#include <vector>

#include "acim/perf/bounds.hpp"
#include "compiler/map/tiling.hpp"
#include "compiler/map/windows.hpp"

/// What a tiling asks of the chip, in numbers alone.
namespace acim::compiler {

/// Which of a tiling's tasks. A slice's K shards come first, and then the tasks that add them up.
struct Role {
  Index slice = 0;
  Index number = 0;  ///< among the slice's
  Range terms{};     ///< of a sum: the numbers of the tasks that it adds up

  bool is_sum() const { return !terms.empty(); }
};

/// What a task keeps of one of its stage's reads.
struct Input {
  int read = 0;
  Footprint footprint;
};

/// The cells that some blocks take, in arrays. Area alone would miss that tall or large blocks
/// leave gaps which only small ones can fill.
struct Cells {
  double area = 0;
  double tall = 0;   ///< the columns of blocks that are over half an array high
  double tiled = 0;  ///< if each block shared its array only with others of its size
  double crowding =
      0;  ///< the arrays in which they leave too little room for others to use the time
};

/// One of a tiling's tasks, before it is replicated.
struct Part {
  Role role;
  Index alike = 1;  ///< the tasks that it stands for
  perf::Cycles step;
  std::vector<Block> blocks;
  Cells cells;
  Cycle array_cycles = 0;  ///< of a step on the busiest array, in a tile of its own
  Cycle latency = 0;       ///< of a step that waits for nothing
  Index constant_bytes = 0;
  Index result_bytes = 0;  ///< of one step, in SRAM
  Index sum_bytes = 0;     ///< of one step of each of the partial sums that it adds
  bool writes_output = true;
  std::vector<Input> inputs;
};

struct Option {
  Tiling tiling;
  Index slices = 1;
  Index shards = 1;
  Index steps = 1;          ///< in a sample, over all replicas
  Index line_steps = 1;     ///< of the innermost step loop
  std::vector<Part> parts;  ///< one of each kind
  Index tasks = 0;
  Cycle latency = 0;        ///< through a shard and its sums
  double step_cycles = 0;   ///< of the busiest resource in any of its tasks
  double array_cycles = 0;  ///< of all its arrays in a sample
  double area = 0;          ///< of all its blocks
  double joules = 0;        ///< of a sample's firings and products, if the objective asks
  mutable std::vector<Part> all_parts;  ///< see `parts_of`
};

/// The tasks of each slice, in dependency order.
std::vector<Role> roles_of(const config::Chip& chip, const Stage& stage, const Tiling& tiling,
                           Index slice);

/// Costs a tiling, unless one of its tasks would not fit a tile's arrays.
std::optional<Option> make_option(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                  const Stage& stage, const Tiling& tiling);

/// A part for each of an option's tasks, slice after slice.
const std::vector<Part>& parts_of(const Dataflow& dataflow, const Stage& stage,
                                  const Option& option);

}  // namespace acim::compiler
