#pragma once

#include <optional>
#include <span>
#include <vector>

#include "acim/result/result.hpp"

namespace acim::result {

inline constexpr Index kLeastSamplesForInterval = 4;

/// What a run's counters say about its interval, in cycles for each sample.
struct Pace {
  double least = 0;    ///< the work of the busiest converter bank, SIMD unit or link
  double busiest = 0;  ///< the time of the busiest block of any kind
  Index most_in_flight = 1 << 30;
  Index batch = 1;  ///< the samples that finish together, as they take each phase in turn
};

/// The slope of the finishing times, without the first and the last quarter of the samples, which
/// fill and drain the pipeline. Absent unless the run shows that it would hold: a block is
/// saturated at that rate, or the samples finish evenly, or both halves of many samples agree.
/// Batches drain as they go, so theirs is the time from the end of the first whole one to the
/// last's.
std::optional<double> steady_interval(std::span<const Cycle> finished, const Pace& pace);

/// With Student's confidence interval, if there are several trials.
Statistic summarise(std::vector<double> trials);

/// Signal-to-noise for an RMS error relative to the signal; absent where there is no error.
std::optional<double> snr_db(double relative_error);

}  // namespace acim::result
