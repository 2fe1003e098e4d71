#pragma once

#include <optional>

#include "compiler/map/mapping.hpp"

namespace acim::compiler {

/// Deals the chosen tasks to nodes and their blocks to arrays, within the cells and the SRAM, so
/// that the busiest resource in each phase is busy for as short a time as can be found.
std::optional<Shortfall> pack(Mapping& mapping, Filling filling);

}  // namespace acim::compiler
