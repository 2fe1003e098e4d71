#pragma once

#include <optional>

#include "acim/analog/region.hpp"
#include "acim/analog/timing.hpp"

namespace acim::analog {

/// Random products on one array, each trial with its own weights, inputs and device errors.
struct MvmExperiment {
  int rows = 256;
  int columns = 256;
  int vectors = 64;
  int trials = 4;
  double weight_std = 0.25;    ///< of normal weights, clipped to a full scale of 1
  bool signed_inputs = false;  ///< uniform from -1 to 1, not from 0
  /// Compare with the product of the values as drawn, so that rounding them to 8 bits counts.
  bool real_weights = false;
  bool real_inputs = false;
  Instance instance;
};

/// Means over the trials, except that counts and costs are totals.
struct MvmFindings {
  double nrmse = 0;                            ///< RMS error over the RMS of the exact outputs
  std::optional<double> nrmse_standard_error;  ///< absent for one trial
  double gain = 0;                             ///< the least-squares slope of outputs on exact ones
  double adc_range = 0;
  FiringTime firing;  ///< with the mean of its retries, rounded up
  Activity activity;
  ProgrammingCost cost;
  Health health;
};

/// Each trial's ADC range is calibrated on inputs other than those that it is judged on.
MvmFindings characterise(const config::AnalogConfig& config, const MvmExperiment& experiment);

/// The first phase of the first trial's first vector.
Netlist first_netlist(const config::AnalogConfig& config, const MvmExperiment& experiment);

}  // namespace acim::analog
