#pragma once

#include "compiler/map/plan.hpp"

namespace acim::compiler {

/// A finished program, and how its dataflow's stages run in it.
struct Mapped {
  artifact::Program program;
  std::vector<Pace> paces;
  artifact::Load bound;  ///< the tightest, whose cycles are the interval
  Index flits = 0;       ///< that are sent in a sample
};

/// Cuts, packs and places the stages, and sizes their buffers. Throws Shortfall if they do not fit.
Mapped map_dataflow(Dataflow dataflow, Memory memory);

}  // namespace acim::compiler
