#pragma once

#include "acim/artifact/program.hpp"
#include "acim/compiler/quantise.hpp"

namespace acim::compiler {

/// Maps, places and schedules a network. Its ADC ranges are still to be calibrated. Throws
/// InputError with the resource and the shortfall if the chip is too small.
artifact::Program compile(const QuantisedGraph& network, const config::Chip& chip);

/// Has each of a network's products keep its weights where `program` has those of the layer of the
/// same name: on the same kind of unit, in the same memory, and in as many copies of the same
/// blocks.
void keep_weights_of(const artifact::Program& program, QuantisedGraph& network);
/// The same, and with steps of the same size, in the layers that also have as many results.
void keep_tilings_of(const artifact::Program& program, QuantisedGraph& network);

}  // namespace acim::compiler
