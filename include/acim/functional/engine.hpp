#pragma once

#include "acim/artifact/job.hpp"
#include "acim/result/measurement.hpp"

namespace acim::functional {

/// The `functional` engine: the chip's arithmetic in dependency order, with no time. Samples run
/// on all of the calling TBB arena's threads.
result::Measurement run(const artifact::Job& job);

}  // namespace acim::functional
