#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "acim/base/files.hpp"

/// What the functions of files.hpp tell the JobFiles that are alive.
namespace acim::ledger {

FileVersion version_of(int descriptor);
/// Fails if the file has been written or replaced between the two.
void require_same(const std::filesystem::path& file, const FileVersion& then,
                  const FileVersion& now);

/// Fails if a job has opened another version of the file.
void note_opened(const std::filesystem::path& file, const FileVersion& version);
/// What the jobs have read from the file, or else what `read` gives.
std::string read_once(const std::filesystem::path& file, const std::function<std::string()>& read);

}  // namespace acim::ledger
