#pragma once

#include <string>

#include "acim/config/analog.hpp"
#include "acim/config/compiler.hpp"
#include "acim/config/digital.hpp"
#include "acim/config/parameters.hpp"

namespace acim::config {

inline constexpr std::string_view kLayersPrefix = "layers.";

/// The sections in which a layer can differ from the rest of the chip.
struct LayerConfig {
  AnalogConfig analog;
  ProductConfig digital = {};
  LayerMapping mapping = {};

  void describe(Fields& fields);
};

/// `layers.<pattern>.<key> = value`.
struct LayerSetting {
  std::string pattern;  ///< a layer's name, or a glob with * and ?
  Parameter parameter;

  std::string key() const { return std::string(kLayersPrefix) + pattern + "." + parameter.key; }
};

/// Splits the key at the parameter's name, since layer names have dots too, and checks the value.
LayerSetting parse_layer_setting(const Setting& setting);

/// Whether `key` is a parameter of AnalogConfig.
bool is_analog_key(std::string_view key);
/// False for what all layers in an array must share.
bool can_differ_by_layer(std::string_view key);

}  // namespace acim::config
