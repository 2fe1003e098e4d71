#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "acim/config/fields.hpp"

/// Listing and changing the parameters of any section, by their dotted keys.
namespace acim::config {

/// std::monostate is an optional parameter that is unset.
using Value = std::variant<std::monostate, bool, Index, double, std::string>;

/// The text that sets a parameter to `value`.
std::string spell(const Value& value);

struct Parameter {
  std::string key;
  Field field;
  Value value;
  std::string allowed;  ///< "1 to 16", "xy, yx"
  bool names_file = false;
};

/// A request to change one parameter.
struct Setting {
  std::string key;
  std::string value;
  std::string place{};             ///< who asked, for messages: a file or an option
  std::filesystem::path folder{};  ///< where a relative file name in `value` starts from
};

/// A key in lower case, unless it holds a layer's name, where letter case counts.
std::string usual_key(std::string_view key);
/// Reads "KEY=VALUE".
Setting parse_setting(std::string_view text, std::string place = "--set");
std::vector<Setting> parse_settings(const std::vector<std::string>& texts);

using Describe = std::function<void(Fields&)>;

/// In the order of their declarations.
std::vector<Parameter> list_parameters(const Describe& describe);
/// The last setting of a key wins. An unknown key or a bad value is an InputError.
void assign(const Describe& describe, std::span<const Setting> settings);

/// Of a chip or any section of one.
template <class Section>
std::vector<Parameter> parameters(Section section) {
  return list_parameters([&](Fields& fields) { section.describe(fields); });
}

}  // namespace acim::config
