#pragma once

#include "acim/artifact/job.hpp"
#include "acim/result/measurement.hpp"

/// Time and traffic from the cost functions, with no values and no simulated chip.
namespace acim::estimate {

/// Throws ChipFailure if the program deadlocks, and InputError if it needs what only the simulated
/// chip models. Time starts at the launch.
result::Measurement run(const artifact::Job& job);

}  // namespace acim::estimate
