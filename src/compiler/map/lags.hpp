#pragma once

#include <map>
#include <memory>
#include <vector>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {

/// How a reader trails a stream when both run at a uniform rate, in tokens.
struct Lag {
  double lead = 0;   ///< the most that a round needs beyond its own place in the sample
  double trail = 0;  ///< the most that it still holds from before that place
  Index least = 1;   ///< the most that one round spans
  Index unit = 1;    ///< rounds need and give up only multiples of this
};

/// A stage's lag behind one stream, for rounds of any number of positions.
class Lags {
 public:
  /// `demand` is of a task that takes one position a step.
  Lags(artifact::Demand demand, Index tokens) : demand_(std::move(demand)), tokens_(tokens) {}

  const Lag& in_rounds_of(Index positions) const;

 private:
  Lag measure(Index positions) const;

  artifact::Demand demand_;
  Index tokens_;
  mutable std::map<Index, Lag> known_;
};

/// A deep model repeats a few walks in each of its layers, so those are followed once.
class KnownLags {
 public:
  /// `task` takes all the steps of its nest.
  std::shared_ptr<const Lags> of(const artifact::Program& program, const artifact::Task& task,
                                 int tensor);

 private:
  /// All that a lag depends on.
  struct Walk {
    kernel::Operation operation;  ///< its reads name tensor 1 for the stream, and 0 for any other
    int step_loops = 0;
    artifact::Home home = artifact::Home::stream;
    Index token_elements = 0;

    bool operator==(const Walk&) const = default;
  };

  /// By steps and tokens.
  std::multimap<std::pair<Index, Index>, std::pair<Walk, std::shared_ptr<const Lags>>> known_;
};

}  // namespace acim::compiler
