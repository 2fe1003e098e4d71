#pragma once

#include "acim/base/integers.hpp"

namespace acim {

/// No run is longer. Up to here a double holds a time to an eighth of a cycle, and a sum over
/// thousands of blocks fits a Cycle.
constexpr Cycle kMostCycles = 1'000'000'000'000'000;

/// Throws the InputError of a run that would go on beyond cycle `limit`.
[[noreturn]] void refuse_long_run(Cycle limit);

}  // namespace acim
