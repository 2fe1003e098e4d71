#include "study/effects.hpp"

#include <algorithm>

#include "acim/analog/effects.hpp"
#include "study/layer_patterns.hpp"

namespace acim::study {
namespace {

using config::AnalogConfig;
using config::Chip;

/// The chip with `shared` for what its layers share, and `own(layer)` for the rest.
Chip rebuilt(const Chip& chip, const AnalogConfig& shared, std::span<const std::string> layers,
             const std::function<AnalogConfig(const std::string& layer)>& own) {
  Chip changed = chip;
  changed.analog = shared;
  std::erase_if(changed.layers, [](const config::LayerSetting& setting) {
    return config::is_analog_key(setting.parameter.key);
  });
  for (const std::string& layer : widest_pattern_first({layers.begin(), layers.end()})) {
    const AnalogConfig target = own(layer);
    const AnalogConfig current = changed.analog_for(layer);
    if (target == current) continue;
    const std::vector<config::Parameter> wanted = config::parameters(target);
    const std::vector<config::Parameter> given = config::parameters(current);
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (wanted[i].value == given[i].value || !config::can_differ_by_layer(given[i].key)) continue;
      changed.layers.push_back({pattern_for(layer), wanted[i]});
    }
  }
  return changed;
}

AnalogConfig quietened(AnalogConfig config) {
  for (const analog::Effect& effect : analog::active_effects(config)) {
    config = analog::without(config, effect.name);
  }
  return config;
}

std::vector<std::string> effects_in(const Chip& chip, std::span<const std::string> layers) {
  std::vector<std::string> names;
  for (const std::string& layer : layers) {
    for (const analog::Effect& effect : analog::active_effects(chip.analog_for(layer))) {
      if (std::ranges::count(names, effect.name) == 0) names.emplace_back(effect.name);
    }
  }
  return names;
}

AnalogConfig widened(AnalogConfig config, Narrowing kept) {
  if (!kept.inputs) config.input.bits = std::max(config.input.bits, 8);
  if (kept.weights) return config;
  config.weights.bits = std::max(config.weights.bits, 8);
  config.weights.scale = config::WeightsConfig::Scale::channel;
  return config;
}

}  // namespace

Narrowing narrowing_in(const Chip& chip, std::span<const std::string> layers) {
  Narrowing found;
  for (const std::string& layer : layers) {
    const AnalogConfig own = chip.analog_for(layer);
    const AnalogConfig wide = widened(own, {});
    found.weights |= own.weights != wide.weights;
    found.inputs |= own.input != wide.input;
  }
  return found;
}

Chip narrowed_only(const Chip& chip, std::span<const std::string> layers, Narrowing kept,
                   const std::function<bool(const std::string& layer)>& keeps) {
  return rebuilt(chip, widened(chip.analog, {}), layers, [&](const std::string& layer) {
    return widened(chip.analog_for(layer), keeps(layer) ? kept : Narrowing{});
  });
}

std::vector<Variant> each_effect_alone(const Chip& chip, std::span<const std::string> layers) {
  std::vector<Variant> variants;
  const auto add = [&](const std::string& name, const auto& change) {
    const auto own = [&](const std::string& layer) { return change(chip.analog_for(layer)); };
    variants.push_back({name, rebuilt(chip, change(chip.analog), layers, own)});
  };
  for (const std::string& effect : effects_in(chip, layers)) {
    add(effect, [&](const AnalogConfig& config) { return analog::with_only(config, effect); });
  }
  return variants;
}

std::vector<Variant> each_layer_alone(const Chip& chip, std::span<const std::string> layers) {
  std::vector<Variant> variants;
  for (const std::string& noisy : layers) {
    const auto own = [&](const std::string& layer) {
      return layer == noisy ? chip.analog_for(layer) : quietened(chip.analog_for(layer));
    };
    variants.push_back({noisy, rebuilt(chip, quietened(chip.analog), layers, own)});
  }
  return variants;
}

}  // namespace acim::study
