#include "acim/config/io.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "acim/base/embedded.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"

namespace acim::config {
namespace {

namespace fs = std::filesystem;

constexpr int kMostAncestors = 16;

/// Reads one description, after those that it extends.
class SheetReader {
 public:
  SheetReader(DataSheet& sheet, fs::path folder, int ancestors)
      : sheet_(sheet), folder_(std::move(folder)), ancestors_(ancestors) {}

  void open(const std::string& name) const {
    const auto presets = chip_files();
    const auto preset = std::ranges::find(presets, lower_case(name), &EmbeddedFile::name);
    const fs::path file = folder_ / name;
    require(preset != presets.end() || file_exists(file),
            "'{}' is neither a file nor a preset chip; {}", name, suggest(name, preset_names()));
    const JsonReader json =
        preset == presets.end() ? JsonReader::open(file) : JsonReader::parse(preset->bytes, name);
    SheetReader(sheet_, file.parent_path(), ancestors_).read(json);
    if (!json.find("name")) {
      sheet_.chip.name = preset == presets.end() ? file.stem().string() : lower_case(name);
    }
  }

  void read(const JsonReader& json) {
    require(ancestors_ < kMostAncestors, "the chips extend each other in a circle, or {} deep",
            kMostAncestors);
    const std::optional<JsonReader> parent = json.find("extends");
    if (parent) {
      const std::string name = parent->text();
      within(parent->where(), [&] { SheetReader(sheet_, folder_, ancestors_ + 1).open(name); });
    }
    sheet_.description.clear();
    place_ = json.where();
    for (const JsonReader& member : json.members()) {
      if (member.key() == "name") {
        sheet_.chip.name = member.text();
      } else if (member.key() == "description") {
        sheet_.description = member.text();
      } else if (member.key() != "extends" && member.key() != "$schema") {
        collect(member, member.key());
      }
    }
    apply_unchecked(sheet_.chip, settings_);
  }

 private:
  void collect(const JsonReader& json, const std::string& key) {
    if (!json.is_object()) {
      add(json, key, {"set", place_});
    } else if (json.json().contains("value")) {
      add(json["value"], key, read_provenance(json));
    } else {
      for (const JsonReader& member : json.members()) collect(member, key + "." + member.key());
    }
  }

  static Provenance read_provenance(const JsonReader& json) {
    json.allow_keys({"value", "published", "derived", "fitted", "assumed"});
    const std::vector<JsonReader> members = json.members();
    if (members.size() != 2) {
      json.refuse("give 'value' and one of 'published', 'derived', 'fitted' and 'assumed'");
    }
    const JsonReader& source = members[members.front().key() == "value" ? 1 : 0];
    return {source.key(), source.text()};
  }

  void add(const JsonReader& value, const std::string& typed, Provenance provenance) {
    const std::string key = usual_key(typed);
    if (!keys_.insert(key).second) {
      value.refuse("it is given twice, nested and dotted or in two letter cases; keep one");
    }
    settings_.push_back({key, value.spelling(), place_, folder_});
    sheet_.provenance[key] = std::move(provenance);
  }

  DataSheet& sheet_;
  fs::path folder_;
  int ancestors_;
  std::string place_;
  std::vector<Setting> settings_;
  std::set<std::string> keys_;
};

Json to_json(const Parameter& parameter, FileNames file_names) {
  if (parameter.names_file && file_names == FileNames::without_folder) {
    return fs::path(spell(parameter.value)).filename().string();
  }
  return std::visit(
      []<class T>(const T& held) -> Json {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nullptr;
        } else {
          return held;
        }
      },
      parameter.value);
}

void require_same_compile_stage(const std::vector<Parameter>& compiled,
                                const std::vector<Parameter>& wanted, std::string_view prefix) {
  for (std::size_t i = 0; i < compiled.size(); ++i) {
    if (compiled[i].field.stage != Stage::compile || compiled[i].value == wanted[i].value) continue;
    fail<InputError>(
        "the program was compiled for {}{} = {} and cannot run with {}; compile the model again "
        "with that setting",
        prefix, compiled[i].key, spell(compiled[i].value), spell(wanted[i].value));
  }
}

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : chip_files()) names.emplace_back(file.name);
  return names;
}

DataSheet load_data_sheet(std::string_view name_or_file, std::span<const Setting> settings) {
  DataSheet sheet;
  SheetReader(sheet, {}, 0).open(std::string(name_or_file));
  apply_settings(sheet.chip, settings);
  for (const Setting& setting : settings) sheet.provenance[setting.key] = {"set", setting.place};
  return sheet;
}

Chip load_chip(std::string_view name_or_file, std::span<const Setting> settings) {
  return load_data_sheet(name_or_file, settings).chip;
}

void apply_unchecked(Chip& chip, std::span<const Setting> settings) {
  std::vector<Setting> chip_wide;
  for (const Setting& setting : settings) {
    if (setting.key.starts_with(kLayersPrefix)) {
      chip.layers.push_back(parse_layer_setting(setting));
    } else {
      chip_wide.push_back(setting);
    }
  }
  assign([&](Fields& fields) { chip.describe(fields); }, chip_wide);
}

void apply_settings(Chip& chip, std::span<const Setting> settings) {
  apply_unchecked(chip, settings);
  chip.check();
}

Chip with_settings(Chip chip, const std::vector<std::string>& settings) {
  apply_settings(chip, parse_settings(settings));
  return chip;
}

Chip chip_from_json(const JsonReader& json, const fs::path& folder) {
  DataSheet sheet;
  SheetReader reader(sheet, folder, 0);
  if (json.is_text()) {
    within(json.where(), [&] { reader.open(json.text()); });
  } else {
    reader.read(json);
  }
  within(json.where(), [&] { sheet.chip.check(); });
  return sheet.chip;
}

Json chip_to_json(const Chip& chip, FileNames file_names) {
  Json json{{"name", chip.name}};
  for (const Parameter& parameter : parameters(chip)) {
    append_member(json, parameter.key, to_json(parameter, file_names));
  }
  for (const LayerSetting& setting : chip.layers) {
    json.erase(setting.key());  // later settings win, so a repeated one moves to the end
    append_member(json, setting.key(), to_json(setting.parameter, file_names));
  }
  return json;
}

void require_runnable_on(const Chip& compiled_for, const Chip& chip,
                         std::span<const std::string> layer_names) {
  require_same_compile_stage(parameters(compiled_for), parameters(chip), "");
  if (compiled_for.layers.empty() && chip.layers.empty()) return;
  for (const std::string& name : layer_names) {
    require_same_compile_stage(parameters(compiled_for.for_layer(name)),
                               parameters(chip.for_layer(name)),
                               fmt::format("{}{}.", kLayersPrefix, name));
  }
}

}  // namespace acim::config
