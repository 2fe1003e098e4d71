#pragma once

#include <vector>

#include "compiler/map/tiling.hpp"

namespace acim::compiler {

/// The tilings of a stage that keep to the user's settings, less those that others plainly beat.
std::vector<Tiling> list_tilings(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                 const Stage& stage);
/// The same for an `ace` stage.
std::vector<Tiling> list_array_tilings(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                       const Stage& stage);

/// 1, 2, 3, 4, 6, 8, 12 and so on, up to `most`.
std::vector<Index> ladder(Index most);
/// Whether a product's steps may take so many positions that the last one is filled up.
bool may_pad(const Dataflow& dataflow, const Stage& stage, Index pixels);

}  // namespace acim::compiler
