#pragma once

#include <span>

#include "acim/analog/health_map.hpp"
#include "analog/cells.hpp"

namespace acim::analog {

/// Moves the columns that faults harm most onto the array's spare columns.
void remap_columns(std::span<Site> sites);

/// Sticks and disconnects cells, and records that in their health.
void apply_faults(const Site& site, Cells& cells);

/// Adds where those faults are to `map`.
void list_faults(const Site& site, HealthMap& map);

}  // namespace acim::analog
