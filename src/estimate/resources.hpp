#pragma once

#include "acim/perf/loads.hpp"

/// The estimate has no costs of its own. It puts those of the resource model in order.
namespace acim::estimate {

using perf::Access;
using perf::channels_for;
using perf::completion_cycles;
using perf::credit_waits;
using perf::dma_port_cycles;
using perf::flight_cycles;
using perf::Loads;
using perf::MemoryTraffic;
using perf::MemoryWork;
using perf::Message;
using perf::Passage;
using perf::real;
using perf::Resource;
using perf::Stations;
using perf::TaskWork;
using perf::Work;

}  // namespace acim::estimate
