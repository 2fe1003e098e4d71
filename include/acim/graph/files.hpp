#pragma once

#include <filesystem>
#include <vector>

namespace acim::graph {

/// An ONNX file, then those that hold its external data, in the order of their names. It reads no
/// weights, and leaves whatever is damaged or missing for the importer to report.
std::vector<std::filesystem::path> files_of_model(const std::filesystem::path& model);

}  // namespace acim::graph
