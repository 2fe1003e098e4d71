#pragma once

#include "compiler/map/nodes.hpp"

namespace acim::compiler {

/// Moves pieces from the busiest tile of each phase to others, or exchanges them, for as long as
/// that helps. A compact filling is relieved only until it keeps to the target.
void balance(const Mapping& mapping, Nodes& nodes, Filling filling);

}  // namespace acim::compiler
