#include "study/caveats.hpp"

#include "acim/analog/effects.hpp"
#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim::study {

void note_settings_left_out(std::string_view option, const config::Chip& chip, Notes& notes) {
  std::vector<std::string> settings;
  const auto add = [&](const std::string& key, const config::Parameter& parameter) {
    std::string value = config::spell(parameter.value);
    // A result must not depend on where its files lie.
    if (parameter.names_file) value = std::filesystem::path(value).filename().string();
    settings.push_back(fmt::format("{}={}", key, value));
  };
  for (const config::Parameter& changed : analog::value_changes(chip.analog, {}))
    add(changed.key, changed);
  for (const config::LayerSetting& setting : chip.layers) {
    for (const config::Parameter& changed :
         analog::value_changes(chip.analog_for(setting.pattern), chip.analog)) {
      if (changed.key == setting.parameter.key) add(setting.key(), changed);
    }
  }
  if (settings.empty()) return;
  notes.add(fmt::format("{} computes exact 8-bit products, so its values leave out {}", option,
                        join(settings)));
}

void note_unvalidated(const artifact::Program& program, const config::Chip& chip, Notes& notes) {
  for (const std::string& layer : analog_layers(program)) {
    for (const analog::Effect& effect : analog::active_effects(chip.analog_for(layer))) {
      if (effect.validated) continue;
      notes.add(fmt::format("the model of {} is not validated against measurements or another tool",
                            effect.name));
    }
  }
}

}  // namespace acim::study
