#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acim/config/analog.hpp"

namespace acim::analog {

/// What a device's curves may depend on besides a conductance.
struct Conditions {
  double g_min_us = 0;
  double g_max_us = 0;
  double age_s = 0;
  double temperature_k = 0;
  double programming_alpha = 0;
  double read_alpha = 0;
};

/// A function of a conductance in uS. It is tabulated, so it may be slow.
using Curve = std::function<double(double g_us, const Conditions&)>;

/// A closed interval.
struct Interval {
  double least = 0;
  double most = 0;

  bool contains(double value) const { return least <= value && value <= most; }
};

/// A kind of memory cell, as curves; an empty curve is an effect that it does not have. The
/// equations that join them are in docs/analog.md.
struct Device {
  std::string name;
  std::string source;
  double g_min_us = 0;
  double g_max_us = 0;
  double read_voltage_v = 0.1;
  bool uniform_errors = false;  ///< programming error and read noise are uniform, not normal
  bool bounded = false;         ///< aged cells stay between g_min and g_max
  std::optional<double> programming_alpha;
  std::optional<double> read_alpha;

  // Where there are data.
  Interval valid_us;
  std::optional<Interval> valid_aged_us;
  std::vector<Interval> valid_ages_s = {{0, 0}};  ///< ascending
  double temperature_k = 300;                     ///< while programming
  Interval valid_k = {300, 300};
  Interval valid_nonlinear_us;
  double most_voltage_v = 10;

  // Curves of the target conductance.
  Curve sigma_us;  ///< the whole spread at an age; at the earliest it is the programming error
  Curve shift_us;  ///< the mean's distance from the target
  Curve drift_mean;
  Curve drift_sigma;
  double drift_start_s = 1;

  // Curves of the cell's own conductance.
  Curve flicker_share;  ///< noise of an epoch, relative, from the conductance before drift
  Curve flicker_us;     ///< noise of an epoch, from the conductance after drift
  Curve at_temperature_us;
  Curve read_sigma_us;  ///< noise of each read
  Curve quadratic_us_per_v;
  Curve cubic_us_per_v2;
};

/// Makes a model available as `device.model`, in place of any other of its name.
void register_device(Device device);

/// A registered or built-in device, or one from a .json or .csv file.
std::shared_ptr<const Device> find_device(const std::string& model);
std::vector<std::string> device_names();

/// The device's own values wherever `config` sets none. Refuses any outside the device's data.
Conditions conditions_of(const Device& device, const config::DeviceConfig& config);
double read_voltage_v(const config::DeviceConfig& config);

/// The conductances in uS of `count` cells programmed to one target: as they are at the configured
/// age and temperature, and as one read sees them.
struct CellSamples {
  std::vector<float> stored_us;
  std::vector<float> read_us;
};
CellSamples sample_cells(const config::AnalogConfig& config, double target_us, int count,
                         std::uint64_t seed);

}  // namespace acim::analog
