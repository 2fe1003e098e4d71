#pragma once

#include <vector>

#include "acim/perf/program.hpp"

namespace acim::perf {

/// Some accesses to the host's memory or the DRAM.
struct MemoryTraffic {
  Index accesses = 0;
  Index outward_bytes = 0;  ///< on the wire, as are the inward ones
  Index inward_bytes = 0;
};

/// What a `dma` task does beyond the chip's edge.
struct MemoryWork {
  MemoryWork(const Program& program, const config::Chip& chip, const Task& task);

  bool on_host = false;
  bool loads = false;
  Index step_bytes = 0;
  bool gathers = false;               ///< a step is less than a burst, and the next one adjoins it
  std::vector<MemoryTraffic> joined;  ///< of one step, of two, and so on up to a whole burst
  MemoryTraffic least;                ///< of a sample, if its steps fill every burst that they can
  MemoryTraffic descriptor;           ///< once a sample, as is the status
  MemoryTraffic status;
  double cycles_per_byte = 0;
  double latency = 0;  ///< of an access, without the time of its bytes
};

}  // namespace acim::perf
