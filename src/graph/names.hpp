#pragma once

#include "graph/model.hpp"

namespace acim::graph {

/// The model's graph with its local functions inlined, and with a name of its own for every value,
/// so that a subgraph's name cannot hide one outside it. A function that has the name of an
/// operator is left to that operator's lowering.
Body with_names_resolved(const Model& model);

}  // namespace acim::graph
