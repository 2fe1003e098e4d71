#pragma once

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// Lets a pool over many pixels accumulate as they arrive: stages that reduce a few pixels at a
/// time go in front of it, and it reduces their results. A sum of floats keeps its order, and stays
/// whole.
void add_partial_reductions(Dataflow& dataflow, Stage& pool);

}  // namespace acim::compiler
