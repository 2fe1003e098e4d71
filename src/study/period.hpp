#pragma once

#include <span>

#include "acim/result/statistics.hpp"
#include "acim/study/study.hpp"

/// The interval of a run that is too short to show it, which its static energy needs all the same.
namespace acim::study {

/// Where samples finish unevenly, their mean gap, without the quarters that fill and drain the
/// pipeline.
double interval_of(const artifact::Program& program, std::span<const Cycle> finished);

/// Whether the chip has settings that slow it and that the estimator leaves out.
bool needs_longer_run(const config::Chip& chip);

/// When the samples of a run with no values and no injected faults finish. It forks.
std::vector<Cycle> time_longer_run(const TimedEngine& engine, const artifact::Job& job,
                                   Index samples);

/// From the finishing times of a longer run or, if there are none, from the estimator.
double expected_interval(const result::Pace& pace, const artifact::Program& program,
                         std::span<const Cycle> longer_run);

}  // namespace acim::study
