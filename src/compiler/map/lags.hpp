#pragma once

#include <vector>

#include "acim/artifact/schedule.hpp"

namespace acim::compiler {

/// artifact::lag_behind, which visits every step. A deep model repeats a few long walks in each of
/// its layers and in each way that it is mapped, so those are remembered.
class KnownLags {
 public:
  /// `task` takes all the steps of its nest.
  artifact::Lag of(const artifact::Program& program, const artifact::Task& task, int tensor,
                   Index writer_steps);

 private:
  /// All that a lag depends on.
  struct Walk {
    kernel::Operation operation;  ///< its reads name tensor 1 for the stream, and 0 for any other
    int step_loops = 0;
    artifact::Home home = artifact::Home::stream;
    Index token_elements = 0;
    Index tokens = 0;
    Index writer_steps = 0;

    bool operator==(const Walk&) const = default;
  };

  std::vector<std::pair<Walk, artifact::Lag>> known_;
};

}  // namespace acim::compiler
