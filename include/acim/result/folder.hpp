#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "acim/base/json.hpp"

/// The names of the files in a run's folder.
namespace acim::result {

inline constexpr std::string_view kResultName = "result.json";
inline constexpr std::string_view kTokensName = "tokens.npy";

/// Of the model's output at that position.
std::string output_name(std::size_t position);

/// The files that were written with a result: its outputs, and the tokens of a generation.
std::vector<std::string> files_beside(const JsonReader& result);

}  // namespace acim::result
