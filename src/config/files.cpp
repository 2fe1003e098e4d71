#include "acim/config/files.hpp"

namespace acim::config {

std::vector<Setting> named_files(const Chip& chip) {
  std::vector<Setting> files;
  const auto add = [&](const std::string& key, const Parameter& parameter) {
    std::erase_if(files, [&](const Setting& earlier) { return earlier.key == key; });
    if (parameter.names_file) files.push_back({key, spell(parameter.value)});
  };
  for (const Parameter& parameter : parameters(chip.analog.device))
    add("device." + parameter.key, parameter);
  // Even a bare name is a file's.
  if (chip.controller.firmware != ControllerConfig::kBuiltinFirmware)
    files.push_back({"controller.firmware", chip.controller.firmware});
  for (const LayerSetting& setting : chip.layers) add(setting.key(), setting.parameter);
  return files;
}

}  // namespace acim::config
