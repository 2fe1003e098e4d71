#include "study/apart.hpp"

#include <cmath>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "study/threads.hpp"
#include "study/workers.hpp"

namespace acim::study {

std::vector<std::string> run_apart(Index jobs, const std::function<std::string(Index job)>& work) {
  const auto answer_or_blank = [&](Index job) {
    try {
      return work(job);
    } catch (const std::exception&) {
      return std::string();
    }
  };
  std::vector<std::string> answers(jobs);
  const auto take = [&](Index job, const Reply& reply) {
    answers[job] = trimmed(reply.text);
    if (reply.kind == Reply::Kind::answered && !answers[job].empty()) return;
    work(job);  // which fails here in the same way, with its own error
    fail<std::logic_error>("a simulation failed only in its own process: {}", reply.text);
  };
  run_in_workers(jobs, jobs, HUGE_VAL, answer_or_blank, take);
  return answers;
}

std::vector<Cycle> finish_times_apart(const TimedEngine& engine, const artifact::Job& job,
                                      std::optional<int> threads) {
  const auto work = [&](Index /*job*/) {
    std::string line;
    with_threads(job.load ? threads : std::nullopt, [&] {
      for (const Cycle cycle : engine(job).finished) line += fmt::format("{} ", cycle);
    });
    return line;
  };
  if (job.load) end_threads();  // only a job with values programs its arrays, on threads
  std::vector<Cycle> finished;
  for (const std::string& word : split(run_apart(1, work).front(), ' '))
    finished.push_back(std::stoll(word));
  return finished;
}

}  // namespace acim::study
