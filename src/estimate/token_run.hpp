#pragma once

#include <optional>
#include <vector>

#include "estimate/outline.hpp"
#include "estimate/resources.hpp"

namespace acim::estimate {

constexpr Index kEndless = INT64_MAX;  ///< samples

/// Times are in cycles from the launch.
struct Course {
  std::vector<double> finished;     ///< for each sample that was followed to its end
  double quiet = 0;                 ///< when all tasks had completed the last of them
  std::optional<double> interval;   ///< of the steady state, if the run was long enough to reach it
  Index steady_from = 0;            ///< the sample in front of which the others were left out
  std::vector<Range> first_sample;  ///< for each task
};

/// Takes each step through its engine and the network. Once the steady state's pace is known, no
/// more samples are begun, and an endless run stops. Throws ChipFailure if some step never can
/// start.
Course run_tokens(const Outline& outline, const Loads& loads, Index samples);

}  // namespace acim::estimate
