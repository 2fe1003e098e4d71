#pragma once

#include "acim/study/study.hpp"
#include "study/shared_work.hpp"

/// Runs that are part of a larger job, which has the JobFiles.
namespace acim::study {

/// Gives what `run` gives, and skips the stages that `shared` holds.
result::Result run_sharing(SharedWork& shared, const RunRequest& request, const TimedEngine& timed);
/// Only the stages that can be shared, for a run that will take place in a copy of this process.
void compile_into(SharedWork& shared, const RunRequest& request);

/// What a result says if its engine had no use for the inputs.
std::string no_accuracy_note(Engine engine);

}  // namespace acim::study
