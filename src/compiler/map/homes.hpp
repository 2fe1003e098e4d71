#pragma once

#include <vector>

#include "compiler/map/dataflow.hpp"

/// Which streams stay in the tiles' SRAM, and which live in DRAM.
namespace acim::compiler {

/// What the settings that say `auto` come to.
struct Homes {
  bool caches_in_dram = false;
  bool activations_in_dram = false;  ///< of the digital layers, which then run one after another
};

/// Whether a setting puts something in DRAM, which the chip must then have.
bool wants_dram(const config::Chip& chip, config::Store store, bool by_default,
                std::string_view setting);

/// The ways that differ for this dataflow, from the one that keeps the most on the chip.
std::vector<Homes> list_homes(const Dataflow& dataflow);

/// Moves tensors to their homes. A digital tile reaches DRAM by itself; for any other engine, a
/// stage on the DRAM node stores or loads the stream.
void settle_homes(Dataflow& dataflow, const Homes& homes);

}  // namespace acim::compiler
