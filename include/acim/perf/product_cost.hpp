#pragma once

#include "acim/perf/program.hpp"

namespace acim::perf {

/// A step's accesses to DRAM in one direction.
struct Bursts {
  Index count = 0;
  Index bytes = 0;
  Index granule_bytes = 0;
  Index flits = 0;  ///< of the packets that carry the bytes
};

/// What one step of a `systolic` task costs, with nothing else in the way.
struct ProductCost {
  digital::Work work;
  Index scratchpad_bytes = 0;
  Index operations = 0;  ///< of the output unit
  Index sram_words = 0;  ///< read
  Bursts loads;
  Bursts stores;
  double dram_cycles = 0;  ///< at its peak rate
  Cycle interval = 0;      ///< from one step to the next
  Cycle latency = 0;       ///< from its grant until its last results leave the tile's engine
};

/// `blocking` need not be the task's own, so that the mapper can try others.
ProductCost cost_of(const Product& product, const Blocking& blocking, const config::Chip& chip);

}  // namespace acim::perf
