#pragma once

#include <span>

#include "acim/result/floorplan.hpp"
#include "acim/result/measurement.hpp"
#include "acim/result/result.hpp"

/// From a run's counters to its energy, power, temperature and area.
namespace acim::result {

/// What one layer takes of the chip.
struct LayerUse {
  /// The tiles that it fills, counted by the cells that its regions cover.
  double tiles = 0;
  /// The digital tiles that it fills, counted by its share of their MACs.
  double digital_tiles = 0;
  /// Joules over the whole run, for the analog components.
  Breakdown analog_j;
  /// The same for the systolic components.
  Breakdown systolic_j;
  /// For each other component, a measure of its work that compares with the other layers'.
  Breakdown work;
};

/// Dynamic joules over a whole run, outside the analog and systolic components.
Breakdown price_counters(const config::Chip& chip, const Readings& counters);

/// `uses` has one entry for each of the result's layers.
void add_area(Result& result, const Floorplan& floorplan, std::span<const LayerUse> uses);

/// After add_area, and once the summary has its times. Without time only the analog part is known.
/// A sample bears the static power of `period_cycles`.
void add_energy(Result& result, const Floorplan& floorplan, std::span<const LayerUse> uses,
                const Measurement& measurement, double period_cycles);

}  // namespace acim::result
