#pragma once

#include <filesystem>

#include "acim/artifact/program.hpp"

namespace acim::artifact {

/// Writes the JSON file, and the larger constants to a tensor file beside it.
void save(const Program& program, const std::filesystem::path& file);

/// The tensor file that `save` writes beside `file`.
std::filesystem::path tensor_file_of(std::filesystem::path file);

enum class Weights {
  read,
  blank,  ///< those that only arrays hold stay in the tensor file, and are empty: for time alone
};

/// Reads and checks an artifact, compiled or written by hand.
Program load(const std::filesystem::path& file, Weights weights = Weights::read);

}  // namespace acim::artifact
