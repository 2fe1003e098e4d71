#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// The output files of a result. Only a result.json has any: under another name, a result is a
/// copy that was made without them.
namespace acim::report {

/// What the result's "digests.outputs" would be. Absent unless all of the files are there.
std::optional<std::string> digest_of_outputs(const std::filesystem::path& result);

/// Makes `to` a copy of `from`. The outputs that lay beside the old result make way for those of
/// the new one, and its report is removed.
void replace_result(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace acim::report
