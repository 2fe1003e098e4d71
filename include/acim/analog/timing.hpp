#pragma once

#include "acim/base/integers.hpp"
#include "acim/config/analog.hpp"

namespace acim::analog {

/// The course of one firing. Only retries, which depend on values, add to it.
struct FiringTime {
  int phases = 0;          ///< that are driven, repeats included
  int drives = 1;          ///< of each phase: one for each round, unless its sums are held
  int rounds = 0;          ///< times that the ADC bank converts, over all phases
  Index conversions = 0;   ///< over all phases and columns
  Cycle drive_cycles = 0;  ///< rows being driven and settling, over all phases; at least 1
  Cycle round_cycles = 0;  ///< sample, convert and capture, for one round
  Cycle retry_cycles = 0;  ///< a repeated round, with its drive unless the sums are held
  Cycle interval = 0;      ///< until the array can start another firing; at least 2
  Cycle latency = 0;       ///< until the last code is captured; at least `interval`
};

/// Throws InputError for a firing so long that a sample's cycles could not be counted.
FiringTime firing_time(const config::AnalogConfig& config, int columns);

/// The setting that makes a firing's time depend on its values, or empty if there is none.
std::string_view value_dependent_timing(const config::AnalogConfig& config);

}  // namespace acim::analog
