#pragma once

#include <functional>
#include <vector>

#include "acim/study/scoring.hpp"
#include "study/effects.hpp"
#include "study/fidelity.hpp"
#include "study/workload.hpp"

namespace acim::study {

/// Runs one compiled and calibrated job again on other chips and instances, and measures each
/// against the ideal chip. Where a chip would have another mapping, the model is mapped for it.
class Experimenter {
 public:
  /// Checks every chip that is asked for, and then runs the ideal one. `labels` may be null.
  Experimenter(const ExperimentRequest& request, const artifact::Job& job, Workload& workload,
               const Labels* labels, Notes& notes);

  const Baseline& ideal_outputs() const { return ideal_outputs_; }

  /// `first` is the score of the job itself, which is the first trial.
  result::Experiments run(const Score& first) const;

 private:
  using Watcher = std::function<void(Index sample, const Tensor& output)>;

  /// One that was mapped with the care that `chip` needs, or null.
  const artifact::Program* program_for(const config::Chip& chip) const;
  void run_on(const artifact::Program& program, const config::Chip& chip, analog::Instance instance,
              const Watcher& watch) const;

  const ExperimentRequest& request_;
  artifact::Job job_;
  const Labels* labels_;
  std::vector<Variant> over_;
  std::vector<Variant> effects_;
  std::vector<Variant> layers_;
  std::vector<artifact::Program> remapped_;  ///< for values of `over_`
  std::optional<artifact::Program> without_replicas_;
  Baseline ideal_outputs_;
  Score ideal_;
};

/// The budget's rows for quantisation. Each quantises the workload's model again, for the program's
/// chip or a wider one, and measures its integer reference against the float model.
std::vector<result::Outcome> quantisation_budget(Workload& workload,
                                                 const artifact::Program& program,
                                                 const Dataset& inputs, const Labels* labels,
                                                 const ReferenceOutputs& float_outputs);

}  // namespace acim::study
