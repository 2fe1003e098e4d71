#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "acim/base/json.hpp"
#include "acim/config/chip.hpp"
#include "acim/config/parameters.hpp"

/// Chip descriptions as presets, files and settings.
namespace acim::config {

inline constexpr std::string_view kDefaultChip = "m1076";

/// Where a value comes from.
struct Provenance {
  std::string kind = "assumed";  ///< or "published", "derived", "fitted", or "set" by the user
  std::string source;
};

/// A chip with what its description says about it.
struct DataSheet {
  Chip chip;
  std::string description;
  std::map<std::string, Provenance> provenance;  ///< by key; a value not listed is assumed
};

std::vector<std::string> preset_names();

/// A preset or a file, changed by `settings` and then checked.
DataSheet load_data_sheet(std::string_view name_or_file, std::span<const Setting> settings = {});
Chip load_chip(std::string_view name_or_file, std::span<const Setting> settings = {});

/// Changes a chip and checks it. Keys may be `layers.<name or glob>.<key>`.
void apply_settings(Chip& chip, std::span<const Setting> settings);
/// Checks each value, but not whether they suit each other, for a chip that will get more settings.
void apply_unchecked(Chip& chip, std::span<const Setting> settings);
/// As apply_settings, from "KEY=VALUE" texts, as in `with_settings({}, {"noc.width=2"})`.
Chip with_settings(Chip chip, const std::vector<std::string>& settings);

/// Reads a description that is part of another file, which lies in `folder`.
Chip chip_from_json(const JsonReader& json, const std::filesystem::path& folder = {});

enum class FileNames { whole, without_folder };
/// Every parameter under its dotted key.
Json chip_to_json(const Chip& chip, FileNames file_names = FileNames::whole);

/// Refuses a chip that differs in a `compile` parameter, naming it and both values.
void require_runnable_on(const Chip& compiled_for, const Chip& chip,
                         std::span<const std::string> layer_names);

}  // namespace acim::config
