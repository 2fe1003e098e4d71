#pragma once

#include <vector>

#include "estimate/resources.hpp"

namespace acim::estimate {

/// A step's bursts in one direction.
struct BurstRoute {
  Index count = 0;
  Index blocks = 1;               ///< that share them
  std::vector<Passage> passages;  ///< of each
  double round_trip = 0;
  double spacing = 0;  ///< on the DRAM's channel that a block uses most

  /// The bursts of one of a step's `parts`, among which those blocks are evenly spaced.
  Index share(Index position, Index parts) const {
    const auto before = [&](Index part) {
      return ceil_div(count * ceil_div(part * blocks, parts), blocks);
    };
    return count == 0 ? 0 : before(position + 1) - before(position);
  }
};

/// A step of a `systolic` task as `results` x `depth` blocks, each of the mean cost. Where it has
/// more than can be followed, one stands for several in a row.
struct Blocks {
  Blocks(const Loads& loaded, int task, Index most);

  Index results = 1;
  Index depth = 1;
  double array_cycles = 0;
  double tail_cycles = 0;    ///< for which sums are still leaving the array once it is free
  double output_cycles = 0;  ///< for a block of results
  Access fetch;
  artifact::Room room;
  Index sum_reserve = 0;  ///< the room that the loader leaves for sums
  BurstRoute loads;
  BurstRoute stores;
  /// A block that stands for several holds its room for the waits of them all.
  double operands_linger = 0;
  double sums_linger = 0;
};

}  // namespace acim::estimate
