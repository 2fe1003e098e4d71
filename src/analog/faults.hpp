#pragma once

#include <span>

#include "analog/cells.hpp"

namespace acim::analog {

/// Moves the columns that faults harm most onto the array's spare columns.
void remap_columns(std::span<Site> sites);

/// Sticks and disconnects cells, and records that in their health.
void apply_faults(const Site& site, Cells& cells);

}  // namespace acim::analog
