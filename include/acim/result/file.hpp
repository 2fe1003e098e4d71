#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "acim/base/json.hpp"
#include "acim/result/result.hpp"

namespace acim::result {

/// The text of result.json, which holds no host time, path or date.
std::string format_result(const Result& result);
Result read_result(const std::filesystem::path& file);

/// The summary as result.json holds it, and every key that it can have, in that order.
Json summary_to_json(const Summary& summary);
std::vector<std::string> summary_keys();

}  // namespace acim::result
