#pragma once

#include <vector>

#include "acim/analog/region.hpp"
#include "acim/artifact/program.hpp"

namespace acim::artifact {

/// The analog settings of each of the program's layers on a chip.
std::vector<config::AnalogConfig> layer_settings(const Program& program, const config::Chip& chip);

/// A region as the analog model takes it. It points into `program` and at `settings`.
analog::RegionLayout layout_of(const Program& program, const Task& task, const Region& region,
                               const config::AnalogConfig& settings);

/// For each task, its regions.
using Conductances = std::vector<std::vector<analog::ProgrammedRegion>>;

/// Programs every array, the same way for every engine. Throws InputError for a region that has no
/// ADC range, unless the instance is ideal.
Conductances program_weights(const Program& program, const config::Chip& chip,
                             const analog::Instance& instance);

/// Over all regions, with cells that tasks share counted once.
analog::Health health(const Program& program, const Conductances& conductances);
/// Of writing all weights: the arrays side by side, and cells that tasks share once.
analog::ProgrammingCost programming_cost(const Program& program, const Conductances& conductances);

}  // namespace acim::artifact
