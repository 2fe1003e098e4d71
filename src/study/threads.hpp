#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "acim/graph/graph.hpp"
#include "acim/study/dataset.hpp"

namespace acim::study {

/// Does `work` in a TBB arena of that many threads, or by default one for each core.
void with_threads(std::optional<int> threads, const std::function<void()>& work);

/// Ends oneTBB's threads, which start again when they are next needed. A forked process that uses
/// oneTBB would otherwise inherit the locks that they hold, and wait for ever. Call it outside
/// `with_threads`.
void end_threads();

/// Runs a graph as written on the arena's threads. `store` gets the samples one by one, in order.
void run_reference(const graph::Graph& graph, const Dataset& inputs, Index samples,
                   const std::function<void(Index sample, std::vector<Tensor> outputs)>& store);

}  // namespace acim::study
