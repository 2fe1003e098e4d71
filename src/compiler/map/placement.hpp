#pragma once

#include "compiler/map/plan.hpp"

namespace acim::compiler {

/// Moves whole tiles' worth of tasks and arrays around the mesh, to shorten the routes and then to
/// relieve the busiest links. Tiles that the plan's layers are pinned to stay where they are.
/// `traffic` is the program's, and its ends move too.
void place(artifact::Program& program, std::span<artifact::Transfer> traffic, const Plan& plan);

}  // namespace acim::compiler
