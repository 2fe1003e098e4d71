#pragma once

#include <span>
#include <string_view>

namespace acim {

/// A file built into the program by cmake/Embed.cmake.
struct EmbeddedFile {
  std::string_view name;  ///< without folder and extension
  std::string_view bytes;
};

std::span<const EmbeddedFile> chip_files();
std::span<const EmbeddedFile> device_files();
std::span<const EmbeddedFile> firmware_files();

}  // namespace acim
