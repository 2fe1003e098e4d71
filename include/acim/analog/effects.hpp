#pragma once

#include <string_view>
#include <vector>

#include "acim/config/analog.hpp"

namespace acim::analog {

/// Refuses settings that contradict each other, would have no effect, or lie outside the data of
/// the device, whose file it reads.
void check(const config::AnalogConfig& config);

/// One cause of error that can be switched off alone.
struct Effect {
  std::string_view name;
  std::string_view meaning;
  bool validated = false;  ///< against a circuit simulator, a published fit or a closed formula
  /// Switching it off changes `compile` parameters, so ADC ranges have to be calibrated again.
  bool changes_ranges = false;
};

/// The effects that are at work under `config`.
std::vector<Effect> active_effects(const config::AnalogConfig& config);

/// `config` with one effect off, along with the settings that would then have no effect. The
/// others' random draws stay as they were.
config::AnalogConfig without(config::AnalogConfig config, std::string_view effect);
/// `config` with all other effects off, except those that change ranges.
config::AnalogConfig with_only(config::AnalogConfig config, std::string_view effect);

}  // namespace acim::analog
