#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "acim/config/analog.hpp"
#include "acim/config/parameters.hpp"

namespace acim::analog {

/// Refuses settings that contradict each other, would have no effect, or lie outside the data of
/// the device, whose file it reads.
void check(const config::AnalogConfig& config);

/// Refuses to keep ADC ranges that were calibrated under other settings, if the sums have moved.
void check_ranges(const config::AnalogConfig& calibrated, const config::AnalogConfig& config);

/// g_min in cell levels, if calibrated ADC ranges depend on it.
std::optional<double> floor_in_ranges(const config::AnalogConfig& config);
/// Refuses ranges that were calibrated with another such floor, as before an edit of the device.
void check_floor(double calibrated, const config::AnalogConfig& config);

/// The parameters of `config` that differ from `other`'s and can change a region's totals, not
/// just its time, its energy or where it fits.
std::vector<config::Parameter> value_changes(const config::AnalogConfig& config,
                                             const config::AnalogConfig& other);

/// Whether each phase needs its own solution of the cells' currents, which is far slower.
bool solves_each_phase(const config::AnalogConfig& config);

/// One cause of error that can be switched off alone.
struct Effect {
  std::string_view name;
  std::string_view meaning;
  bool validated = false;  ///< against a circuit simulator, a published fit or a closed formula
};

/// The effects that are at work under `config`.
std::vector<Effect> active_effects(const config::AnalogConfig& config);

/// `config` with one effect off, along with the settings that would then have no effect. The
/// others' random draws stay as they were.
config::AnalogConfig without(config::AnalogConfig config, std::string_view effect);
/// `config` with all other effects off.
config::AnalogConfig with_only(config::AnalogConfig config, std::string_view effect);

}  // namespace acim::analog
