#pragma once

#include "compiler/map/option.hpp"

namespace acim::compiler {

/// The joules of one sample in the steady state, from the program's bounds and the declared
/// activity: its firings, lane operations, SRAM words and flits, and the whole chip's static power
/// over the interval, which is at least the one given. It leaves out the controllers' instructions
/// and the host's loads and stores.
double estimate_energy_j(const artifact::Program& program, double interval_cycles = 0);

/// The joules of a sample in an option's arrays and SRAM ports, and in its products' reloads.
double firing_joules(const config::Chip& chip, const config::AnalogConfig& analog,
                     const Option& option);

}  // namespace acim::compiler
