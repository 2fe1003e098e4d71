#pragma once

#include <vector>

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// The stages that add up the int32 `partials` of an `ace` stage, as a tree. The last one applies
/// that stage's expression and writes its output.
std::vector<Stage> make_sums(Dataflow& dataflow, const Stage& stage, std::vector<int> partials);

}  // namespace acim::compiler
