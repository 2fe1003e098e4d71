#pragma once

#include "acim/artifact/job.hpp"
#include "acim/result/measurement.hpp"

namespace acim::soc {

/// The `cycle` engine or, for a job without values, `timing`. Builds the chip and a host in the
/// current SystemC kernel, so a process can call it once. Throws ChipFailure.
result::Measurement simulate(const artifact::Job& job);

}  // namespace acim::soc
