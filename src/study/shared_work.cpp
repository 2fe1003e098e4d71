#include "study/shared_work.hpp"

namespace acim::study {
namespace {

using config::Affects;

std::string values_read_by(Affects stage, const config::Chip& chip) {
  std::string text;
  for (const config::Parameter& parameter : config::parameters(chip)) {
    if (affected_by(parameter.field) <= stage) text.append(config::spell(parameter.value)) += '\0';
  }
  for (const config::LayerSetting& setting : chip.layers) {
    // Each stage checks that the settings of layers reach one, whatever their values.
    text.append(setting.key()) += '\0';
    if (affected_by(setting.parameter.field) <= stage)
      text.append(config::spell(setting.parameter.value)) += '\0';
  }
  return text;
}

}  // namespace

Affects affected_by(const config::Field& field) {
  const bool shapes_artifact = field.stage == config::Stage::compile;
  return field.affects.value_or(shapes_artifact ? Affects::network : Affects::mapping);
}

std::string network_inputs(const config::Chip& chip) {
  return values_read_by(Affects::network, chip);
}

std::string mapping_inputs(const config::Chip& chip) {
  const bool reads_prices = chip.mapper.objective == config::MapperConfig::Objective::energy ||
                            chip.costs.power.analog_cap_w.has_value();
  return values_read_by(reads_prices ? Affects::prices : Affects::mapping, chip);
}

}  // namespace acim::study
