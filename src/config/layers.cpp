#include "acim/config/layers.hpp"

#include <algorithm>
#include <array>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/config/chip.hpp"

namespace acim::config {
namespace {

/// The longest of the parameters' keys that ends `key`.
std::string find_ending(const std::string& key, const std::vector<Parameter>& known) {
  std::string longest;
  for (const Parameter& parameter : known) {
    if (key.ends_with("." + parameter.key) && parameter.key.size() > longest.size()) {
      longest = parameter.key;
    }
  }
  return longest;
}

[[noreturn]] void refuse_ending(const Setting& setting) {
  const std::string chip_wide = find_ending(setting.key, parameters(Chip{}));
  require(chip_wide.empty(), "{}: {}: {} is the same for all layers; set it for the whole chip",
          setting.place, setting.key, chip_wide);
  std::vector<std::string> keys;
  for (const Parameter& parameter : parameters(LayerConfig{})) {
    if (can_differ_by_layer(parameter.key)) keys.push_back(parameter.key);
  }
  const std::size_t section = setting.key.rfind('.', setting.key.rfind('.') - 1);
  fail<InputError>("{}: '{}' does not end in a parameter; {}", setting.place, setting.key,
                   suggest(setting.key.substr(section + 1), keys));
}

}  // namespace

void LayerConfig::describe(Fields& fields) {
  analog.describe(fields);
  fields.section("digital", digital);
  fields.section("mapping", mapping);
}

bool is_analog_key(std::string_view key) {
  static const std::vector<Parameter> kKnown = parameters(AnalogConfig{});
  return std::ranges::find(kKnown, key, &Parameter::key) != kKnown.end();
}

bool can_differ_by_layer(std::string_view key) {
  static const std::vector<Parameter> kKnown = parameters(LayerConfig{});
  return std::ranges::find(kKnown, key, &Parameter::key) != kKnown.end() &&
         AnalogConfig::can_differ_by_layer(key);
}

LayerSetting parse_layer_setting(const Setting& setting) {
  LayerConfig layer;
  const std::string key = find_ending(setting.key, parameters(layer));
  if (!can_differ_by_layer(key)) refuse_ending(setting);
  const std::size_t first = kLayersPrefix.size();
  const std::size_t end = setting.key.size() - key.size() - 1;
  require(first < end, "{}: '{}' names no layer; write layers.NAME.{}", setting.place, setting.key,
          key);
  const std::string place = fmt::format("{}: {}", setting.place, setting.key.substr(0, end));
  assign([&](Fields& fields) { layer.describe(fields); },
         std::array{Setting{key, setting.value, place, setting.folder}});
  const std::vector<Parameter> assigned = parameters(layer);
  return {setting.key.substr(first, end - first),
          *std::ranges::find(assigned, key, &Parameter::key)};
}

}  // namespace acim::config
