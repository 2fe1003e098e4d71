#pragma once

#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "compiler/map/arrays.hpp"
#include "compiler/map/option.hpp"

/// The value that the mapper's passes fill in, one after another.
namespace acim::compiler {

/// Why a model does not fit.
struct Shortfall {
  enum class Kind {
    time,        ///< only the interval that was asked for is out of reach
    cells,       ///< `amount` counts weights
    node_sram,   ///< one task does not fit its node
    total_sram,  ///< all of them together do not fit
    dram,
  };

  Kind kind = Kind::time;
  std::string layer{};  ///< that found no room, or else takes the most
  int node = 0;         ///< one with the memory that is short
  Index amount = 0;
  double excess = 1;  ///< the factor by which the interval is too short
};

/// How deep the buffers are.
struct Buffering {
  double slack =
      1;  ///< the share of each step's delay that they cover; at zero, they only let it run
  bool one_sample = false;  ///< none holds more
};

/// What a pass is asked to aim for.
struct Target {
  std::vector<double> intervals;  ///< of each phase, in cycles
  Buffering buffering;
  double grain = 1;        ///< the share of the interval that a task should keep within
  double shape_price = 1;  ///< how much the gaps that blocks leave are feared
  double latency_weight = 0;
  double energy_weight = 0;
  bool by_chip = false;       ///< earlier layers go on earlier chips
  std::uint64_t shuffle = 0;  ///< unless zero, disturbs the order in which pieces are dealt
};

/// How one stage runs. Its replicas take a *round* of steps between them, each a run of it.
struct Choice {
  const Option* option = nullptr;
  Index replicas = 1;
  Index round_steps = 1;
  // Its place in the periodic schedule, in its phase's intervals:
  double start = 0;
  double span = 0;            ///< from a round's start until its results have arrived
  std::vector<Index> holds;   ///< of each read, the most tokens between the oldest and the newest
  Index steps_in_flight = 1;  ///< of one replica

  Index round_positions() const { return round_steps * option->tiling.positions(); }
  artifact::Turns turns(Index replica) const {
    if (replicas == 1) return {};
    const Index first = ceil_div(replica * round_steps, replicas);
    return {first, ceil_div((replica + 1) * round_steps, replicas) - first, round_steps};
  }
};

/// A *piece* goes on one node: a task, or those of a family that fire the same cells. A stage's
/// pieces are its parts' replicas, part after part.
struct Packing {
  std::vector<int> first_piece;  ///< of each stage
  /// For each piece. Tiles that no piece insists on are only numbered so far, not placed.
  std::vector<int> nodes;
  std::vector<std::vector<Site>> sites;  ///< for each piece's blocks
  std::vector<int> fixed_nodes;
  std::vector<double> intervals;  ///< of each phase: the busiest resource's cycles for a sample
  /// Cycles like the sum of `intervals`, which also fall if one of several busiest tiles is
  /// relieved.
  double strain = 0;
  std::vector<int> busiest_stages;  ///< those with much work on the busiest tile of their phase
  Index tiles = 0;                  ///< in use

  /// Of all phases together.
  double interval() const { return std::accumulate(intervals.begin(), intervals.end(), 0.0); }
};

struct Mapping {
  std::shared_ptr<const Dataflow> dataflow;
  Target target;
  std::vector<Choice> choices{};  ///< for each stage
  double sram_use = 0;            ///< as a share of all tiles', in the fullest phase
  Packing packing{};
};

}  // namespace acim::compiler
