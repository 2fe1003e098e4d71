#pragma once

#include <functional>
#include <string>

#include "acim/base/integers.hpp"

namespace acim::study {

struct Reply {
  enum class Kind { answered, died, timed_out };

  Kind kind = Kind::answered;
  std::string text;  ///< the answer, or what became of the worker
};

/// Does jobs 0 to `jobs` - 1 in forked processes, which die with this one. Each takes consecutive
/// jobs for as long as it can, so it may keep what they share. `work` runs in a worker and answers
/// with one line; `take` runs here. A worker that dies or overruns is replaced.
void run_in_workers(Index jobs, Index workers, double timeout_s,
                    const std::function<std::string(Index job)>& work,
                    const std::function<void(Index job, const Reply&)>& take);

}  // namespace acim::study
