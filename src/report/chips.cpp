#include "acim/report/chips.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "acim/report/table.hpp"

namespace acim::report {
namespace {

using config::DataSheet;
using config::Parameter;
using enum Table::Align;

std::string section_of(const Parameter& parameter) {
  const std::size_t dot = parameter.key.find('.');
  return dot == std::string::npos ? "chip" : parameter.key.substr(0, dot);
}

config::Provenance provenance_of(const DataSheet& sheet, const Parameter& parameter) {
  const auto found = sheet.provenance.find(parameter.key);
  return found == sheet.provenance.end() ? config::Provenance{} : found->second;
}

std::string value_with_unit(const Parameter& parameter) {
  const bool bare =
      parameter.field.unit.empty() || std::holds_alternative<std::monostate>(parameter.value);
  return fmt::format("{}{}{}", config::spell(parameter.value), bare ? "" : " ",
                     bare ? "" : parameter.field.unit);
}

std::vector<Parameter> parameters_with_layers(const config::Chip& chip) {
  std::vector<Parameter> listed = config::parameters(chip);
  for (const config::LayerSetting& setting : chip.layers) {
    listed.push_back(setting.parameter);
    listed.back().key = setting.key();
  }
  return listed;
}

std::string markdown_rows(const DataSheet& sheet, const std::vector<Parameter>& listed) {
  std::string text;
  std::string section;
  for (const Parameter& parameter : listed) {
    if (section != section_of(parameter)) {
      section = section_of(parameter);
      text += fmt::format(
          "\n## {}\n\n| Parameter | Value | Allowed | Stage | Meaning | Provenance |\n"
          "|---|---|---|---|---|---|\n",
          section);
    }
    const config::Provenance provenance = provenance_of(sheet, parameter);
    text += fmt::format("| `{}`{} | {} | {} | {} | {} | {}{}{} |\n", parameter.key,
                        config::can_differ_by_layer(parameter.key) ? " †" : "",
                        value_with_unit(parameter), parameter.allowed,
                        stage_name(parameter.field.stage), parameter.field.meaning, provenance.kind,
                        provenance.source.empty() ? "" : ": ", provenance.source);
  }
  return text;
}

}  // namespace

std::string list_presets() {
  Table table(
      {{"chip", left}, {"tiles"}, {"digital"}, {"arrays"}, {"weights"}, {"description", left}});
  for (const std::string& name : config::preset_names()) {
    const DataSheet sheet = config::load_data_sheet(name);
    const config::ArrayConfig& array = sheet.chip.analog.array;
    const Index arrays = Index{sheet.chip.analog_tiles()} * array.count;
    table.add({name, grouped(sheet.chip.tiles()), grouped(sheet.chip.digital_tiles()),
               grouped(arrays), grouped(arrays * array.rows * array.columns), sheet.description});
  }
  return table.text() + "\n`acimsim chips NAME` shows every parameter of one.\n";
}

std::string chip_as_text(const DataSheet& sheet) {
  const std::string indent(4, ' ');
  std::string text = wrap(sheet.chip.name + "  ", sheet.description);
  std::string section;
  for (const Parameter& parameter : parameters_with_layers(sheet.chip)) {
    if (std::exchange(section, section_of(parameter)) != section_of(parameter)) text += '\n';
    const config::Provenance provenance = provenance_of(sheet, parameter);
    text += fmt::format("{:<62} {:<8} {}\n", parameter.key + " = " + value_with_unit(parameter),
                        stage_name(parameter.field.stage), provenance.kind);
    text += wrap(indent, fmt::format("{} ({})", parameter.field.meaning, parameter.allowed));
    if (!provenance.source.empty()) text += wrap(indent + "Source: ", provenance.source);
  }
  return text;
}

std::string chip_as_markdown(const DataSheet& sheet) {
  std::vector<Parameter> listed = parameters_with_layers(sheet.chip);
  for (Parameter& parameter : config::parameters(config::LayerConfig{})) {
    if (std::ranges::find(listed, parameter.key, &Parameter::key) != listed.end()) continue;
    listed.push_back(std::move(parameter));
  }
  return fmt::format(
      "# Parameters\n\n`acimsim chips {0} --markdown` writes this page from the declarations. The "
      "values are those of `{0}`.\nA parameter marked † can be set for single layers, as "
      "`layers.NAME.KEY`. [Chips](chips.md) explains stages and provenance.\n{1}",
      sheet.chip.name, markdown_rows(sheet, listed));
}

std::string chip_as_json(const DataSheet& sheet) {
  return format_json(config::chip_to_json(sheet.chip));
}

}  // namespace acim::report
