#pragma once

#include <optional>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim::estimate {

/// How far a run has got at the moment when all tasks are through another batch.
struct Milestone {
  double time = 0;
  double mean = 0;     ///< the batches that a task has begun, with their fractions
  double leading = 0;  ///< the most of any task
  Index events = 0;    ///< that the simulation has cost so far
};

/// Finds the pace of a pipeline that is full, and still being fed.
class SteadyState {
 public:
  /// The host lets no more than `ring` batches be in flight.
  explicit SteadyState(double ring) : ring_(ring) {}

  /// Returns the time that a batch takes, once the run has shown it.
  std::optional<double> add(const Milestone& milestone);

 private:
  double period(Index first, Index last) const;
  bool repeats(Index first, Index last) const;

  double ring_;
  std::vector<Milestone> milestones_;
};

}  // namespace acim::estimate
