#include "acim/config/chip.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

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
  fields.section("digital", digital);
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
  require(digital.tiles <= noc.width * noc.height,
          "digital.tiles is {}, but a chip has only {} tiles: lower it, or enlarge the mesh",
          digital.tiles, noc.width * noc.height);
  require(!digital.everywhere || digital.tiles == 0,
          "digital.tiles is {}, but digital.everywhere makes every tile digital: set that to false",
          digital.tiles);
}

int Chip::digital_tiles() const {
  return digital.everywhere ? tiles() : digital.tiles * noc.system.chips;
}

std::vector<int> Chip::digital_nodes() const {
  const int each_chip = noc.width * noc.height;
  std::vector<int> nearest(digital_tiles() == 0 ? 0 : each_chip);
  std::iota(nearest.begin(), nearest.end(), 0);
  std::ranges::stable_sort(nearest, {}, [&](int tile) {
    return std::abs(tile % noc.width - noc.width / 2) + noc.height - 1 - tile / noc.width;
  });
  nearest.resize(digital_tiles() / noc.system.chips);
  std::ranges::sort(nearest);
  std::vector<int> nodes;
  for (int chip = 0; chip < noc.system.chips; ++chip) {
    for (const int tile : nearest) nodes.push_back(chip * each_chip + tile);
  }
  return nodes;
}

void Chip::check_layers(std::span<const std::string> all,
                        std::span<const std::string> on_arrays) const {
  for (const LayerSetting& setting : layers) {
    const auto matches = [&](const std::string& layer) {
      return matches_glob(setting.pattern, layer);
    };
    if (std::ranges::any_of(on_arrays, matches)) continue;
    require(std::ranges::any_of(all, matches), "{} matches no layer; {} (--all-layers lists them)",
            setting.key(), suggest(setting.pattern, all));
    require(!is_analog_key(setting.parameter.key),
            "{} would have no effect: no layer of that name uses an array", setting.key());
  }
}

LayerConfig Chip::for_layer(std::string_view layer) const {
  std::vector<Setting> settings;
  for (const LayerSetting& setting : layers) {
    if (!matches_glob(setting.pattern, layer)) continue;
    settings.push_back({setting.parameter.key, spell(setting.parameter.value)});
  }
  LayerConfig config{.analog = analog, .digital = digital.product};
  assign([&](Fields& fields) { config.describe(fields); }, settings);
  return config;
}

AnalogConfig Chip::analog_for(std::string_view layer) const { return for_layer(layer).analog; }

}  // namespace acim::config
