#pragma once

#include <vector>

#include "acim/analog/timing.hpp"
#include "compiler/map/dataflow.hpp"

/// How a stage's loop nest is cut into tasks and steps.
namespace acim::compiler {

struct Tiling {
  Index pixels = 1;   ///< neighbouring positions in one step
  Index columns = 1;  ///< the most of a position's results in one slice
  // For an `ace` stage:
  Index lines = 1;              ///< of `pixels` positions each, in one step
  Index depth = 1;              ///< the most input channels in one K shard
  std::optional<Index> rows{};  ///< or else the most rows
  Index block_rows = 1;         ///< of the largest region
  Index block_columns = 1;
  // For a `systolic` stage:
  std::optional<artifact::Blocking> blocking{};

  bool operator==(const Tiling&) const = default;

  Index positions() const { return lines * pixels; }
};

/// A rectangle of a task's weight matrix, which becomes a region.
struct Block {
  Range rows;
  Range columns;
  analog::FiringTime time;

  Index cells() const { return rows.size() * columns.size(); }
};

/// Where a task's weight matrix comes from. Its columns count lines, pixels, groups and channels.
struct WeightLayout {
  kernel::Operand weights;  ///< strides for the group, the channel and then the taps
  Index pixels = 1;
  Index groups = 1;
  Index channels = 1;
  Shape taps;      ///< the reduction of one result
  Shape tap_rows;  ///< the rows from each tap to the next, along each axis
  Index line_rows = 0;
  Index pixel_rows = 0;
  Index group_rows = 0;
};

/// One slice of a stage's results, over one part of its reduction, as if it had no replicas.
struct Shard {
  artifact::Task task;  ///< still without a name, a node, buffers and regions
  std::vector<Block> blocks;
  WeightLayout layout;

  /// The positions of the reduction that it takes.
  Range terms() const;
};

/// Whether cells that hold no weight would disturb the sums, so that no block may have any: where
/// they are programmed, where they can be stuck on, or where they lengthen resistive wires.
bool empty_cells_add_error(const config::AnalogConfig& analog);

Index count_slices(const Stage& stage, const Tiling& tiling);
/// One slice of each kind, and how many are like it.
std::vector<std::pair<Index, Index>> typical_slices(const Stage& stage, const Tiling& tiling);
/// Whether its slices read different streams, as those of a concatenation do.
bool has_parts(const Stage& stage);
Index count_shards(const Stage& stage, const Tiling& tiling);
/// The turns of the innermost step loop.
Index count_line_steps(const Stage& stage, const Tiling& tiling);

/// `analog` is the stage's layer's. A K shard's results are int32 sums, with no expression.
Shard make_shard(const config::AnalogConfig& analog, const Stage& stage, const Tiling& tiling,
                 Index slice, Index shard);

/// A task that adds up the sums of a slice's K shards, from `partials`, whose tokens are its steps.
/// The `last` of a tree also applies the stage's expression, and writes the stage's output.
artifact::Task make_sum(const Stage& stage, const Tiling& tiling, Index slice,
                        const std::vector<int>& partials, bool last);

}  // namespace acim::compiler
