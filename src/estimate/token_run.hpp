#pragma once

#include <vector>

#include "estimate/loads.hpp"

namespace acim::estimate {

/// Times are in cycles from the launch.
struct Course {
  std::vector<double> finished;     ///< for each sample
  double quiet = 0;                 ///< when the last task completed
  std::vector<Range> first_sample;  ///< for each task

  /// Puts `count` samples that were not followed in front of `sample`, `gap` apart.
  void insert(Index sample, Index count, double gap);
  /// Puts `count` more batches like the second one behind it.
  void repeat_batch(Index batch, Index count);
};

/// Takes each step through its engine and the network. Once all tasks keep one pace, the samples
/// not yet begun are taken to keep it too; a long run that does not settle is cut short.
/// Throws ChipFailure if some step never can start.
Course run_tokens(const Loads& loads, Index samples);

}  // namespace acim::estimate
