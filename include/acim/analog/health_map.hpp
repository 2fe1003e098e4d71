#pragma once

#include <compare>
#include <map>
#include <set>

#include "acim/analog/region.hpp"

namespace acim::analog {

/// Where the faults that `Health` counts lie in an array. Spare columns follow the array's own,
/// and reference columns follow those.
struct HealthMap {
  struct Cell {
    int crossbar = 0;  ///< by slice, the lowest first, and then by the side of the pair
    int row = 0;
    int column = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison's 0 for a pointer
    auto operator<=>(const Cell&) const = default;
  };

  std::set<Cell> stuck_off_cells;
  std::set<Cell> stuck_on_cells;
  std::set<int> dead_rows;
  std::set<int> dead_columns;
  std::map<int, int> remapped_columns;  ///< from the mapper's column to its spare
};

/// Of the array that program_array makes from the same regions and seed.
HealthMap map_health(int array, std::span<const RegionLayout> regions, std::uint64_t seed);

}  // namespace acim::analog
