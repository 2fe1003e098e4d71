#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace acim::report {

enum class ResultPart { settings, summary, counters, details };

struct ResultValue {
  ResultPart part = ResultPart::details;
  std::string text;
  std::optional<long double> number;  ///< wide enough for every 64-bit counter
};

using ResultValues = std::map<std::string, ResultValue>;

/// Every value of a result.json under its dotted name, without the prose.
ResultValues read_values(const std::filesystem::path& file);

}  // namespace acim::report
