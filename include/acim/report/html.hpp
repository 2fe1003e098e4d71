#pragma once

#include <filesystem>

namespace acim::report {

/// Writes report.html, a page that needs no other file, in the folder of a run or a sweep, and
/// returns its path. Replaces only a report.html that it wrote.
std::filesystem::path write_html_report(const std::filesystem::path& folder);

/// Removes such a page, when what it shows is about to change.
void remove_html_report(const std::filesystem::path& folder);

}  // namespace acim::report
