#pragma once

#include <vector>

#include "acim/result/result.hpp"

/// An array or a SIMD unit takes the same time for every sample. Where such an engine sets the
/// pace, a few samples show the interval; where contention does, only many can.
namespace acim::study::sweep {

/// The numbers of samples to try in turn, in place of those of `estimated`. None if no engine
/// sets its pace, or if too little would be saved.
std::vector<Index> short_run_samples(const result::Summary& estimated);

/// Whether the short run kept the pace that was estimated, and so that of an engine.
bool short_run_suffices(const result::Summary& timed, const result::Summary& estimated);

}  // namespace acim::study::sweep
