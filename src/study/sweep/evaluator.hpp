#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "study/sweep/folder.hpp"

namespace acim::study::sweep {

/// Runs points in a worker, and keeps the latest program and accuracy for the points that follow.
/// Nothing that it keeps depends on which point asked for it first.
class Evaluator {
 public:
  Evaluator(const Request& request, const Space& space, const Folder& folder, Pass pass,
            const TimedEngine& timed)
      : request_(request), space_(space), folder_(folder), pass_(pass), timed_(timed) {}

  /// The point's row, encoded. It is stored in the folder if the point succeeded.
  std::string evaluate(Index point);

 private:
  struct Compiled {
    std::shared_ptr<const artifact::Program> program;
    std::vector<std::string> notes;
    std::optional<double> top1_float;
    std::string refusal;  ///< if there is no program
  };

  template <class T>
  struct Kept {
    std::string identity;
    std::optional<T> value;

    template <class Make>
    const T& get(const std::string& wanted, Make make) {
      if (!value || identity != wanted) {
        value.reset();
        value.emplace(make());
        identity = wanted;
      }
      return *value;
    }
  };

  /// The functional engine gets the point's settings up to `accuracy_role`.
  std::string run_point(Index point, const Compiled& compiled, Role accuracy_role);
  /// For the point's settings up to `last`.
  Compiled compile_point(Index point, Role last);
  RunRequest run_request(Index point, const Compiled& compiled, Engine engine, Role last) const;
  std::string finish_point(Index point, const Compiled& compiled,
                           const result::Result* accuracy) const;

  const Request& request_;
  const Space& space_;
  const Folder& folder_;
  Pass pass_;
  const TimedEngine& timed_;
  Kept<Compiled> compiled_;
  Kept<result::Result> accuracy_;
  Kept<std::optional<double>> top1_float_;
};

}  // namespace acim::study::sweep
