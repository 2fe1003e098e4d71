#pragma once

#include "acim/artifact/program.hpp"
#include "acim/compiler/quantise.hpp"

namespace acim::compiler {

/// Maps, places and schedules a network. Its ADC ranges are still to be calibrated. Throws
/// InputError with the resource and the shortfall if the chip is too small.
artifact::Program compile(const QuantisedGraph& network, const config::Chip& chip);

}  // namespace acim::compiler
