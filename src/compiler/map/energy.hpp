#pragma once

#include "acim/artifact/program.hpp"

namespace acim::compiler {

/// The joules of one sample in the steady state, from the program's bounds and the declared
/// activity: its firings, lane operations, SRAM words and flits, and the whole chip's static power
/// over the interval. It leaves out the controllers' instructions and the host's loads and stores.
double estimate_energy_j(const artifact::Program& program);

}  // namespace acim::compiler
