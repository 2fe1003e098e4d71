#pragma once

#include "acim/result/measurement.hpp"
#include "estimate/resources.hpp"

namespace acim::estimate {

/// The counters and tallies that follow from the program, whatever the order of its steps.
result::Measurement count_work(const Work& work, Index samples);

}  // namespace acim::estimate
