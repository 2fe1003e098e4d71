#include "study/schema/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "acim/base/text.hpp"
#include "acim/config/chip.hpp"

namespace acim::study::schema {
namespace {

class Declarer final : public config::Fields {
 public:
  std::vector<Declared> declared;

  void number(const config::Field& field, Number value, config::Limits limits) override {
    std::visit([&](auto* member) { add(field, number_shape(*member, limits), true); }, value);
  }
  void flag(const config::Field& field, bool& /*value*/) override { add(field, schema::flag()); }
  void text(const config::Field& field, std::string& /*value*/) override {
    add(field, schema::text());
  }

 private:
  template <class T>
  static Json number_shape(const T& /*member*/, config::Limits limits) {
    if constexpr (std::is_floating_point_v<T>) return schema::number(limits.least, limits.most);
    return integer(static_cast<Index>(limits.least), static_cast<Index>(limits.most));
  }
  template <class T>
  static Json number_shape(const std::optional<T>& /*member*/, config::Limits limits) {
    return either({number_shape(T{}, limits), Json::object({{"enum", {nullptr, "none"}}})});
  }

  void choose(const config::Field& field, int& /*position*/,
              std::span<const std::string_view> names) override {
    add(field, schema::choice(names));
  }

  void add(const config::Field& field, Json shape, bool is_number = false) {
    declared.push_back({path(field),
                        fmt::format("{} ({}{}a {} parameter)", field.meaning, field.unit,
                                    field.unit.empty() ? "" : "; ", stage_name(field.stage)),
                        std::move(shape), is_number});
  }
};

template <class Section>
std::vector<Declared> declared_in(Section section) {
  Declarer declarer;
  section.describe(declarer);
  return std::move(declarer.declared);
}

std::string escaped(const std::string& key) { return join(split(key, '.'), "\\."); }

std::set<std::string> sections_of(const std::vector<std::string>& keys) {
  std::set<std::string> sections;
  for (const std::string& key : keys) {
    for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
      sections.insert(key.substr(0, dot));
  }
  return sections;
}

/// The keys that start with `prefix`, whole or as objects of their own.
std::vector<Member> members_under(const std::string& prefix, const std::vector<std::string>& keys) {
  std::vector<Member> members;
  for (const std::string& key : keys) {
    if (key.starts_with(prefix)) members.push_back({key.substr(prefix.size()), defined(key)});
  }
  for (const std::string& section : sections_of(keys)) {
    if (section.starts_with(prefix))
      members.push_back(
          {section.substr(prefix.size()), record(members_under(section + ".", keys))});
  }
  return members;
}

/// A layer's name may have dots, and may be cut into nested objects at any of them.
Json layers_shape(const std::vector<std::string>& keys) {
  Json shape = object_of(defined("layers"));
  Json& patterns = shape["patternProperties"];
  for (const std::string& key : keys)
    patterns[fmt::format("(^|\\.){}$", escaped(key))] = defined(key);
  for (const std::string& section : sections_of(keys)) {
    patterns[fmt::format("(^|\\.){}$", escaped(section))] =
        either({record(members_under(section + ".", keys)), defined("layers")});
  }
  return shape;
}

/// `{"value": ..., "published": "..."}`, whatever the value.
Json source_shape() {
  Json shape = record({{"value", Json::object(), "", Member::kRequired},
                       {"published", text(), "Where the value is published"},
                       {"derived", text(), "What it is derived from"},
                       {"fitted", text(), "What it is fitted to"},
                       {"assumed", text(), "Why it is assumed"}});
  shape["minProperties"] = 2;
  shape["maxProperties"] = 2;
  return shape;
}

Json definition_of(const Declared& parameter, bool sourced) {
  Json shape = parameter.shape;
  if (sourced) {
    Json with_source;
    with_source["allOf"].push_back(defined("source"));
    with_source["properties"]["value"] = parameter.shape;
    shape = either({parameter.shape, with_source});
  }
  shape["description"] = parameter.meaning;
  return shape;
}

}  // namespace

std::vector<Declared> declared_parameters() {
  std::vector<Declared> all = declared_in(config::Chip());
  for (Declared& parameter : all) parameter.of_chip = true;
  for (Declared& parameter : declared_in(config::LayerConfig())) {
    if (!config::can_differ_by_layer(parameter.key)) continue;
    auto known = std::ranges::find(all, parameter.key, &Declared::key);
    if (known == all.end()) known = all.insert(all.end(), std::move(parameter));
    known->of_layers = true;
  }
  return all;
}

std::string layer_key_pattern(const Declared& parameter) {
  return fmt::format("^layers\\..+\\.{}$", escaped(parameter.key));
}

Json settings_shape(std::vector<Member> others, bool sourced, Json& definitions) {
  std::vector<std::string> of_chip;
  std::vector<std::string> of_layers;
  Json patterns;
  for (const Declared& parameter : declared_parameters()) {
    definitions[parameter.key] = definition_of(parameter, sourced);
    if (parameter.of_chip) of_chip.push_back(parameter.key);
    if (!parameter.of_layers) continue;
    of_layers.push_back(parameter.key);
    patterns[layer_key_pattern(parameter)] = defined(parameter.key);
  }
  if (sourced) definitions["source"] = source_shape();
  definitions["layers"] = layers_shape(of_layers);
  for (Member& member : members_under("", of_chip)) others.push_back(std::move(member));
  others.push_back({"layers", defined("layers"), "Settings for single layers, by name or glob"});

  // What starts like a layer's setting but does not end in a parameter is an object of more.
  std::vector<std::string> endings;
  for (const std::string& section : sections_of(of_layers)) {
    patterns[fmt::format("^layers\\..+\\.{}$", escaped(section))] =
        either({record(members_under(section + ".", of_layers)), defined("layers")});
    endings.push_back(escaped(section));
  }
  for (const std::string& key : of_layers) endings.push_back(escaped(key));
  patterns[fmt::format("^layers\\.(?!.+\\.({})$)", join(endings, "|"))] = defined("layers");
  Json shape = record(others);
  shape["patternProperties"] = std::move(patterns);
  return shape;
}

Json chip_shape(Json& definitions) {
  return settings_shape({{"$schema", text()},
                         {"name", text(), "By default, the file's"},
                         {"description", text()},
                         {"extends", text(), "A preset or a file whose values these change"}},
                        true, definitions);
}

}  // namespace acim::study::schema
