#include "acim/config/chip.hpp"

#include <algorithm>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim::config {

using enum Stage;

void Chip::describe(Fields& fields) {
  fields.number({"clock_hz", run, "Hz", "The clock of every block"}, &clock_hz, {1e3, 1e11});
  fields.section("noc", noc);
  fields.section("system", noc.system);
  fields.section("controller", controller);
  fields.section("sequencer", sequencer);
  analog.describe(fields);
  fields.section("simd", simd);
  fields.section("sram", sram);
  memory.describe(fields);
  costs.describe(fields);
  fields.section("quantiser", quantiser);
  fields.section("mapper", mapper);
  fields.section("stress", stress);
}

void Chip::check() const {
  noc.check();
  analog.check();
  memory.check();
}

void Chip::check_layers(std::span<const std::string> all,
                        std::span<const std::string> on_arrays) const {
  if (layers.empty()) return;
  const std::vector<Parameter> of_arrays = parameters(analog);
  for (const LayerSetting& setting : layers) {
    const auto matches = [&](const std::string& layer) {
      return matches_glob(setting.pattern, layer);
    };
    if (std::ranges::any_of(on_arrays, matches)) continue;
    require(std::ranges::any_of(all, matches), "{} matches no layer; {} (--all-layers lists them)",
            setting.key(), suggest(setting.pattern, all));
    require(std::ranges::count(of_arrays, setting.parameter.key, &Parameter::key) == 0,
            "{} would have no effect: no layer of that name uses an array", setting.key());
  }
}

LayerConfig Chip::for_layer(std::string_view layer) const {
  std::vector<Setting> settings;
  for (const LayerSetting& setting : layers) {
    if (!matches_glob(setting.pattern, layer)) continue;
    settings.push_back({setting.parameter.key, spell(setting.parameter.value)});
  }
  LayerConfig config{.analog = analog};
  assign([&](Fields& fields) { config.describe(fields); }, settings);
  return config;
}

AnalogConfig Chip::analog_for(std::string_view layer) const { return for_layer(layer).analog; }

}  // namespace acim::config
