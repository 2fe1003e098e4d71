#pragma once

#include <memory>

#include "acim/artifact/job.hpp"
#include "acim/result/measurement.hpp"

/// Time and traffic from the cost functions, with no values and no simulated chip.
namespace acim::estimate {

/// Throws ChipFailure if the program deadlocks, and InputError if it needs what only the simulated
/// chip models. Time starts at the launch. A job of a few samples or more gets the steady state's
/// interval, even if it is too short to fill the pipeline.
result::Measurement run(const artifact::Job& job);

/// The chip less the settings that `run` refuses.
config::Chip as_modelled(config::Chip chip);

struct Outline;

/// `run` for one program on many chips. What depends only on the program is worked out once.
class Estimator {
 public:
  /// The program must outlive the estimator.
  explicit Estimator(const artifact::Program& program);

  /// `chip` is the program's, with any `program` and `run` parameters changed. There is an
  /// interval only if these samples reach the steady state.
  result::Measurement run(const config::Chip& chip, Index samples) const;
  /// The cycles for each sample of an endless run.
  double interval(const config::Chip& chip) const;

 private:
  std::shared_ptr<const Outline> outline_;
};

}  // namespace acim::estimate
