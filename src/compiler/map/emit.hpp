#pragma once

#include "compiler/map/mapping.hpp"
#include "compiler/map/weights.hpp"

namespace acim::compiler {

/// Where a task comes from.
struct Origin {
  int stage = 0;
  std::vector<int> reads;  ///< the stage's, for its first buffers; the others hold partial sums
};

/// A mapping's tasks, stage by stage. Their buffers have no sizes yet, and their weights only
/// shapes.
struct Emitted {
  artifact::Program program;
  std::vector<Origin> origins;  ///< for each task
  std::vector<Matrix> matrices;
};
Emitted emit_tasks(const Mapping& mapping);

void drop_unused_tensors(artifact::Program& program);

}  // namespace acim::compiler
