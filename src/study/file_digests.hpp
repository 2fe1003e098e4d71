#pragma once

#include <map>
#include <string>

#include "acim/result/result.hpp"

/// A chip names a user's device and firmware files, so a result must also say what they held.
namespace acim::study {

/// By the key of the parameter that names the file. The same on every machine.
using FileDigests = std::map<std::string, std::string>;

FileDigests digest_files(const config::Chip& chip);

/// The text of result.json, with a member `files` if there are any.
std::string result_text(const result::Result& result, const FileDigests& files);

}  // namespace acim::study
