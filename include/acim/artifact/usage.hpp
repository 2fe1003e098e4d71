#pragma once

#include <vector>

#include "acim/artifact/program.hpp"

/// What a program takes of its chip.
namespace acim::artifact {

/// For each layer, the copies that share its steps.
std::vector<Index> count_replicas(const Program& program);

/// The output pixels in one firing of an `ace` task, each of which has a copy of the weights.
Index packed_pixels(const Task& task);

/// For each terminal, the bytes of its SRAM up to the last one in use.
std::vector<Index> sram_in_use(const Program& program);

}  // namespace acim::artifact
