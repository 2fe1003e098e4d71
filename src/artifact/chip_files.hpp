#pragma once

#include <filesystem>

#include "acim/base/json.hpp"
#include "acim/config/chip.hpp"

/// An artifact holds the device and firmware files that its chip names.
namespace acim::artifact {

/// Adds "chip", and "files" if it names any.
void write_chip(const config::Chip& chip, Json& root);

/// A file that the artifact does not hold is sought on the disk, from the artifact's folder.
config::Chip read_chip(const JsonReader& root, const std::filesystem::path& artifact);

}  // namespace acim::artifact
