#pragma once

#include <cstdio>
#include <optional>
#include <string>

namespace acim::test {

/// What a shell command prints, or nothing if it fails.
inline std::optional<std::string> output_of(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return std::nullopt;
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output.push_back(static_cast<char>(byte));
  if (pclose(pipe) != 0) return std::nullopt;
  return output;
}

}  // namespace acim::test
