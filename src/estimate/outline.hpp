#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/deadlock.hpp"
#include "acim/perf/outline.hpp"

namespace acim::estimate {

/// How a buffer makes a task wait for another: its reader for a writer, or a writer for its reader.
struct Tie {
  int other = 0;
  artifact::Wait wait;
  std::optional<int> route;  ///< among the writer's, if the two are on different nodes
  Index period = 0;          ///< what is counted in a sample: the other's steps, or its messages
};

/// A step waits until the other task of a tie has taken `count` steps, or sent it as many messages,
/// from the start of the same sample. It is small, since a run streams through all of them in every
/// sample.
struct Need {
  static constexpr int kEndOfStep = -1;  ///< in place of a tie

  int tie = 0;
  int count = 0;
};

struct TaskWaits {
  std::vector<Tie> ties;
  std::vector<Need> needs;  ///< step after step
};

/// Adds which steps wait for which, which is also the same on every chip.
struct Outline : perf::Outline {
  explicit Outline(const artifact::Program& planned);

  std::vector<TaskWaits> waits;  ///< of each task
};

}  // namespace acim::estimate
