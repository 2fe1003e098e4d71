#pragma once

#include "acim/graph/graph.hpp"

namespace acim::graph {

/// Whether an axis of the first input counts items that the graph keeps apart and treats alike. A
/// sequence's or a channel's does not: nodes mix its positions, or have constants for each.
bool is_batch_axis(const Graph& graph, std::size_t axis);

}  // namespace acim::graph
