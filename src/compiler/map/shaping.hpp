#pragma once

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// Gives a node its engine, the loops that this engine wants, its tokens and its row in the
/// reports.
Stage make_stage(artifact::Program& program, const kernel::Node& node,
                 const QuantisedGraph& network);

}  // namespace acim::compiler
