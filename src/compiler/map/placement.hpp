#pragma once

#include <span>
#include <vector>

#include "acim/perf/traffic.hpp"

namespace acim::compiler {

/// Moves the contents of each tile, but for the `fixed` ones, to where routes are short and no link
/// is busy for much of the interval. The transfers move with them.
void place(artifact::Program& program, std::span<perf::Transfer> traffic,
           const std::vector<int>& fixed, double interval, Index seed);

}  // namespace acim::compiler
