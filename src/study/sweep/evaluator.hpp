#pragma once

#include <functional>
#include <optional>
#include <string>

#include "acim/base/job_files.hpp"
#include "study/shared_work.hpp"
#include "study/sweep/row.hpp"
#include "study/sweep/space.hpp"

namespace acim::study::sweep {

/// What a worker says of a point.
struct Answer {
  Row row;
  std::string result{};  ///< the text of result.json, if there is one
};

/// From what `Evaluator::evaluate` returns. Throws InputError if a file changed or could not be
/// read or written, which is no finding about the point, and ends the sweep.
Answer decode_answer(std::string_view line);

/// Runs points in a worker, each through the same steps as a run alone.
class Evaluator {
 public:
  Evaluator(const Request& request, const Space& space, const JobFiles& files, Pass pass,
            const TimedEngine& timed)
      : request_(request), space_(space), files_(files), pass_(pass), timed_(timed) {}

  /// One line.
  std::string evaluate(Index point);

 private:
  std::string run_point(Index point);
  RunRequest run_request(Index point, Engine engine) const;
  /// Turns any failure into a row.
  std::string guarded(const std::function<std::string()>& work) const;
  std::string in_own_process(const std::function<std::string()>& work) const;

  const Request& request_;
  const Space& space_;
  const JobFiles& files_;
  Pass pass_;
  const TimedEngine& timed_;
  std::string data_;  ///< the identity of the model and data that `shared_` is for
  SharedWork shared_;
};

}  // namespace acim::study::sweep
