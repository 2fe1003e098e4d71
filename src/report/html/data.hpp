#pragma once

#include <filesystem>
#include <string>

/// The JSON that the page's scripts draw.
namespace acim::report {

/// The result, and the roofs of one of its tiles.
std::string run_page_data(const std::filesystem::path& result_file);

/// What was varied, the objectives, and the table of points as text.
std::string sweep_page_data(const std::filesystem::path& sweep_file,
                            const std::filesystem::path& points_file);

}  // namespace acim::report
