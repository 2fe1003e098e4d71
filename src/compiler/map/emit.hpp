#pragma once

#include "compiler/map/plan.hpp"

namespace acim::compiler {

/// The plan's tasks, in its order. Their buffers have no sizes yet, and their weights only shapes.
artifact::Program emit_tasks(const Dataflow& dataflow, const Plan& plan);

/// Gives the regions of the plan's program their weights.
void write_weights(artifact::Program& program, const Plan& plan);

void drop_unused_tensors(artifact::Program& program);

}  // namespace acim::compiler
