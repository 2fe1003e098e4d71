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
  bool is_measured = true;            ///< only then can a tolerance excuse a change
};

using ResultValues = std::map<std::string, ResultValue>;

inline constexpr std::string_view kOutputsDigest = "digests.outputs";

/// Every value of a result.json under its dotted name, without the prose. One that has no digest of
/// its outputs gets that of the files beside it.
ResultValues read_values(const std::filesystem::path& file);

}  // namespace acim::report
