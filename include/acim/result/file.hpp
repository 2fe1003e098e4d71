#pragma once

#include <filesystem>
#include <string>

#include "acim/result/result.hpp"

namespace acim::result {

/// The text of result.json, which holds no host time, path or date.
std::string format_result(const Result& result);
Result read_result(const std::filesystem::path& file);

}  // namespace acim::result
