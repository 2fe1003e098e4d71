#include "acim/study/effects.hpp"

#include <algorithm>
#include <array>

#include "acim/base/text.hpp"

namespace acim::study {
namespace {

using config::Chip;
using config::Parameter;

struct Effect {
  std::string_view name;
  std::string_view keys;  ///< globs: what causes it, and the cures that make sense only with it

  bool owns(std::string_view key) const {
    return std::ranges::any_of(split(keys, ' '),
                               [&](const std::string& glob) { return matches_glob(glob, key); });
  }
};

constexpr std::array<Effect, 15> kEffects{{
    {"programming error", "device.programming_* write.tolerance write.max_attempts"},
    {"read noise", "device.read_noise* device.read_alpha"},
    {"drift", "device.age_s compensation.drift compensation.interval_s"},
    {"temperature", "device.temperature_k"},
    {"nonlinear cells", "device.nonlinear"},
    {"defects", "faults.stuck_* faults.dead_* array.spare_columns"},
    {"read disturb", "faults.disturb_per_read faults.reads"},
    {"wires", "wires.*"},
    {"DAC error", "input.gain_sigma input.inl_lsb input.noise_lsb"},
    {"incomplete settling", "input.time_constant_cycles"},
    {"row coupling", "input.coupling"},
    {"ADC rounding", "adc.rounding adc.dnl_lsb"},
    {"ADC clipping", "adc.clipping adc.retries"},
    {"ADC mismatch", "adc.offset_lsb adc.*_sigma adc.inl_lsb adc.amplifier_gain_db"},
    {"ADC noise", "adc.noise_lsb"},
}};

/// The values that switch off the effects for which `chosen` holds.
std::vector<Parameter> switches(const std::function<bool(const Effect&)>& chosen) {
  config::AnalogConfig off;
  off.device.programming_error = off.device.read_noise = false;
  off.adc.rounding = off.adc.clipping = false;
  std::vector<Parameter> values = config::parameters(off);
  std::erase_if(values, [&](const Parameter& value) {
    return std::ranges::none_of(
        kEffects, [&](const Effect& effect) { return chosen(effect) && effect.owns(value.key); });
  });
  return values;
}

Chip switched_off(Chip chip, const std::vector<Parameter>& values) {
  std::vector<config::Setting> settings;
  for (const Parameter& value : values) {
    settings.push_back({value.key, config::spell(value.value)});
    std::erase_if(chip.layers, [&](const config::LayerSetting& setting) {
      return setting.parameter.key == value.key;
    });
  }
  config::assign([&](config::Fields& fields) { chip.describe(fields); }, settings);
  return chip;
}

}  // namespace

std::vector<Variant> each_effect_alone(const Chip& chip, std::span<const std::string> layers) {
  std::vector<Variant> variants;
  for (const Effect& effect : kEffects) {
    const Chip without =
        switched_off(chip, switches([&](const Effect& other) { return &other == &effect; }));
    const auto differs = [&](const std::string& layer) {
      return without.analog_for(layer) != chip.analog_for(layer);
    };
    if (std::ranges::none_of(layers, differs)) continue;
    const auto others = switches([&](const Effect& other) { return &other != &effect; });
    variants.push_back({std::string(effect.name), switched_off(chip, others)});
  }
  return variants;
}

std::vector<Variant> each_layer_alone(const Chip& chip, std::span<const std::string> layers) {
  const std::vector<Parameter> off = switches([](const Effect& /*effect*/) { return true; });
  const Chip quiet = switched_off(chip, off);
  std::vector<Variant> variants;
  for (const std::string& layer : layers) {
    variants.push_back({layer, quiet});
    for (const Parameter& own : config::parameters(chip.analog_for(layer))) {
      const auto other = std::ranges::find(off, own.key, &Parameter::key);
      if (other != off.end() && other->value != own.value && config::can_differ_by_layer(own.key)) {
        variants.back().chip.layers.push_back({layer, own});
      }
    }
  }
  return variants;
}

}  // namespace acim::study
