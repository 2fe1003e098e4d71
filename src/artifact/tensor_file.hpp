#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "acim/artifact/file.hpp"
#include "acim/base/json.hpp"

namespace acim::artifact {

/// The tensors that have a `file_offset`, by their place in the program, each with its entry.
using StoredTensors = std::vector<std::pair<int, JsonReader>>;

/// What stands for the weights that `Weights::blank` leaves in the file. It is told by its address,
/// so no other tensor without values can pass for it.
const std::shared_ptr<const Tensor>& blank_weights();
inline bool is_blank(const Tensor& values) { return &values == blank_weights().get(); }

/// Gives those tensors their values, from the file in `folder` that the artifact's `root` names.
void read_tensor_file(const JsonReader& root, const std::filesystem::path& folder,
                      const StoredTensors& stored, Weights weights, Program& program);

}  // namespace acim::artifact
