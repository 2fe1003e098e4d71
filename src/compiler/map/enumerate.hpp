#pragma once

#include "compiler/map/option.hpp"

namespace acim::compiler {

/// Gives each stage that has none the tilings worth choosing among, within the user's settings.
/// SIMD work moves to the host if no tiling of it keeps within `most_bytes` of a tile's SRAM.
void enumerate_options(Dataflow& dataflow, Index most_bytes);

/// The SRAM that an option's largest task needs to take any one step.
Index least_bytes(const Stage& stage, const Option& option);

}  // namespace acim::compiler
