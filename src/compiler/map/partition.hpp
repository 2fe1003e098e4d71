#pragma once

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// Cuts the stages, in their order, into the phases that take the least time for a batch, if each
/// may fill `share` of the SRAM that constants leave. A tensor that crosses a cut counts in every
/// phase that it waits through, unless it waits `in_dram`. Returns false if there is no such cut.
bool partition(Dataflow& dataflow, Index batch, double share, bool in_dram, int most_phases);

}  // namespace acim::compiler
