#pragma once

#include "acim/study/study.hpp"
#include "study/fidelity.hpp"

namespace acim::study {

/// `run`, for a compiled program whose float model has run already. `float_outputs` may be null.
result::Result run_against(const FloatOutputs* float_outputs, const RunRequest& request,
                           const TimedEngine& timed);

}  // namespace acim::study
