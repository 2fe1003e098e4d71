#pragma once

#include <cstdint>

#include "acim/config/noc.hpp"

namespace acim::soc {

enum class TrafficPattern {
  uniform,    ///< to any node, the source included
  transpose,  ///< from (x, y) to (y, x)
  bitcomp,    ///< to the node opposite through the centre
  hotspot,    ///< one packet in ten to the node at the centre, and the rest uniformly
};

/// Synthetic traffic from a terminal on every node, with all virtual channels in one class.
struct TrafficExperiment {
  TrafficPattern pattern = TrafficPattern::uniform;
  double rate = 0.1;  ///< flits that each node offers in a cycle
  Index packet_flits = 4;
  Cycle warmup_cycles = 3000;
  Cycle cycles = 9000;  ///< the packets made in these are measured
  std::uint64_t seed = 0;
  int stress_cycles = 0;
  double clock_hz = 1e9;  ///< matters only to links between chips
};

enum class LoadStatus {
  ok,
  past_knee,  ///< the latency is over three times that at zero load
  unstable,   ///< the queues grow without bound, so the latency only reflects the run's length
};

struct TrafficFindings {
  LoadStatus status = LoadStatus::ok;
  Index packets = 0;
  double latency_cycles = 0;  ///< mean, from creation to the last flit's arrival
  Cycle worst_latency_cycles = 0;
  double zero_load_cycles = 0;  ///< mean that the same packets would take in an empty network
  double mean_hops = 0;
  double offered_rate = 0;   ///< as drawn, in flits for each node and cycle
  double accepted_rate = 0;  ///< flits delivered during the measured cycles, likewise
  Index flit_hops = 0;       ///< crossings of links between routers during the measured cycles
  Cycle total_cycles = 0;    ///< with warm-up and drain
  Index total_flit_hops = 0;
};

/// Builds a mesh in the current SystemC kernel, so a process can call it once. Throws InputError.
TrafficFindings probe_noc(const config::NocConfig& config, const TrafficExperiment& experiment);

}  // namespace acim::soc
