#pragma once

#include <vector>

#include "analog/digitiser.hpp"

namespace acim::analog {

/// The settings just after programming.
config::AnalogConfig when_fresh(config::AnalogConfig config);
/// The settings when drift was last measured.
config::AnalogConfig when_last_measured(config::AnalogConfig config);

/// How far the sum of each column's weights was from its target, which is the error that an input
/// zero point multiplies: just after programming or, with `drift_gains`, when those were measured
/// and with them applied. `now` saves writing cells that have not changed since.
std::vector<double> measure_weight_errors(const Site& site, const Cells& now,
                                          std::span<const double> drift_gains);

/// For each column, the gain that restores the response to one-hot inputs that it had when fresh.
std::vector<double> measure_drift(const Site& site);

/// Measures each column's gain and offset with random inputs, and sets the inverse in `trim`. Real
/// inputs have another mean than these, so neither estimate may depend on it.
void fit_columns(const Site& site, const ProgrammedRegion& fresh, const ProgrammedRegion& exact,
                 Trim& trim);

}  // namespace acim::analog
