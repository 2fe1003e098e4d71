#pragma once

#include "acim/result/statistics.hpp"

/// Both need a timed result with its counters, layers, samples and run time.
namespace acim::report {

result::Pace pace_of(const result::Result& result);

/// Fills in the summary's bottleneck: the busiest block, and a sentence that names the layer that
/// loads it and the parameter to turn.
void name_bottleneck(result::Result& result);

}  // namespace acim::report
