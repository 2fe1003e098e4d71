#pragma once

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// Wherever more than `bytes` of a stream would wait for a reader that cannot spread it, leads it
/// there through a relay, whose tasks hold it in any tiles' SRAM, or else through the DRAM.
void add_relays(Dataflow& dataflow, Index bytes, bool in_dram);

}  // namespace acim::compiler
