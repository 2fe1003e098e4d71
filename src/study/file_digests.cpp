#include "study/file_digests.hpp"

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"

namespace acim::study {
namespace {

std::string fnv1a_64(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

}  // namespace

void record_chip(result::Result& result, const config::Chip& chip) {
  std::map<std::string, std::string> digests;
  const auto add = [&](const std::string& key, const std::filesystem::path& file) {
    // A pipe can be read only once, and a missing file is for its reader to report.
    std::error_code absent;
    if (std::filesystem::is_regular_file(file, absent))
      digests[key] = within(key, [&] { return fnv1a_64(read_file(file)); });
  };
  if (const std::filesystem::path device = chip.analog.device.model; device.has_extension())
    add("device.model", device);
  if (chip.controller.firmware != config::ControllerConfig::kBuiltinFirmware)
    add("controller.firmware", chip.controller.firmware);
  for (const config::LayerSetting& setting : chip.layers) {
    if (setting.parameter.names_file) add(setting.key(), config::spell(setting.parameter.value));
  }
  result.chip = chip;
  result.files = digests.empty() ? std::nullopt : std::optional(std::move(digests));
}

}  // namespace acim::study
