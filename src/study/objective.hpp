#pragma once

#include "acim/compiler/compile.hpp"

namespace acim::study {

/// compiler::compile. The mapper's own measure of latency knows no contention, so for that
/// objective the model is also mapped for throughput, and the `estimate` engine picks.
artifact::Program map_for_objective(const compiler::QuantisedGraph& network,
                                    const config::Chip& chip);

}  // namespace acim::study
