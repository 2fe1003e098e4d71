#pragma once

#include <array>
#include <vector>

#include "acim/artifact/bounds.hpp"
#include "compiler/map/dataflow.hpp"

/// How a stage is cut into tasks, and what each task would ask of its tile.
namespace acim::compiler {

struct Cut {
  Index pixels = 1;   ///< positions in one step
  Index columns = 1;  ///< the most of a position's results in one task
  // For an `ace` stage:
  Index depth = 1;            ///< the most input channels in one K shard
  std::optional<Index> rows;  ///< the most rows in one K shard
  Index block_columns = 1;    ///< the widest region
};

/// Cycles in each sample, on the parts of a node that are not arrays.
struct Usage {
  enum Part { simd, fetch, store, send, receive, systolic, dram };  ///< all nodes share the last
  std::array<double, 7> cycles{};

  Usage& operator+=(const Usage& other);
  /// Of a replica that takes this share of the steps. It still receives every token.
  Usage part(double share) const;
  double busiest() const;
};

/// A rectangle of a task's weight matrix, which becomes a region.
struct Block {
  Range rows;
  Range columns;
  analog::FiringTime time;

  Index cells() const { return rows.size() * columns.size(); }
};

/// All of a task's blocks together.
struct Bulk {
  Index cells = 0;
  Cycle cycles = 0;  ///< of the arrays, for one firing of each block
};

/// Where a task's weight matrix comes from. Its columns count pixels, groups and then channels.
struct WeightLayout {
  kernel::Operand weights;  ///< strides for the group, the channel and then the taps
  Index pixels = 1;
  Index groups = 1;
  Index channels = 1;
  Shape taps;      ///< the reduction of one result
  Shape tap_rows;  ///< the rows from each tap to the next, along each axis
  Index pixel_rows = 0;
  Index group_rows = 0;
};

/// The bytes that a task keeps of each token of a stream.
struct Kept {
  int tensor = 0;
  Index bytes = 0;
};

/// One task of a cut, as if it had no replicas.
struct Share {
  artifact::Task task;  ///< still without a name, a node, buffers and regions
  Range columns;        ///< of each position's results
  Index slice = 0;
  int shard = 0;
  std::vector<Block> blocks;
  Bulk bulk;
  WeightLayout layout;
  Usage usage;
  Cycle step_cycles = 0;  ///< from fetching a step's inputs to storing its results
  std::vector<Kept> kept;
  Index constant_bytes = 0;
  Index result_bytes = 0;  ///< of one step, in SRAM
};

Index count_slices(const Stage& stage, const Cut& cut);
Index count_shards(const Stage& stage, const Cut& cut);

/// `analog` is the stage's layer's.
Share make_share(const artifact::Program& program, const config::AnalogConfig& analog,
                 const Stage& stage, const Cut& cut, Index slice, int shard);

}  // namespace acim::compiler
