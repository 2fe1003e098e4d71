#pragma once

#include <optional>
#include <span>
#include <vector>

#include "acim/result/result.hpp"

namespace acim::result {

inline constexpr Index kLeastSamplesForInterval = 4;

/// The mean gap between finishing times, without the first and the last quarter of the samples,
/// which fill and drain the pipeline. No chip can keep up gaps shorter than `busiest_cycles`, its
/// busiest engine's work for one sample: they show a pipeline that never filled, and give nothing.
std::optional<double> steady_interval(std::span<const Cycle> finished, double busiest_cycles);

/// With Student's confidence interval, if there are several trials.
Statistic summarise(std::vector<double> trials);

/// Signal-to-noise for an RMS error relative to the signal; absent where there is no error.
std::optional<double> snr_db(double relative_error);

}  // namespace acim::result
