#pragma once

#include <functional>
#include <string>
#include <vector>

#include "acim/study/study.hpp"

namespace acim::study {

/// Does all jobs at once, each in a forked process, since a process can run SystemC only once.
/// `work` answers with one line that is not blank. What it throws is thrown here. If it uses
/// oneTBB, call `end_threads` first.
std::vector<std::string> run_apart(Index jobs, const std::function<std::string(Index job)>& work);

/// When each sample of a job finishes, from such a process. With values, call it outside
/// `with_threads`.
std::vector<Cycle> finish_times_apart(const TimedEngine& engine, const artifact::Job& job,
                                      std::optional<int> threads);

}  // namespace acim::study
