#include "study/result_folder.hpp"

#include <algorithm>

#include "acim/artifact/file.hpp"
#include "acim/base/json.hpp"
#include "acim/base/signals.hpp"
#include "acim/result/file.hpp"

namespace acim::study {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kResultName = "result.json";

std::string output_name(std::size_t position) {
  return position == 0 ? "outputs.npy" : fmt::format("outputs_{}.npy", position);
}

std::vector<std::string> earlier_outputs(const fs::path& result) {
  std::vector<std::string> files;
  if (!is_taken(result)) return files;
  files.resize(open_ours(result, "outputs")["outputs"].items().size());
  for (std::size_t i = 0; i < files.size(); ++i) files[i] = output_name(i);
  return files;
}

}  // namespace

JsonReader open_ours(const fs::path& file, std::string_view key) {
  try {
    JsonReader json = JsonReader::open(file);
    if (json.find("format_version") && json.find(key)) return json;
  } catch (const InputError&) {
    refuse_to_replace(file);
  }
  refuse_to_replace(file);
}

ResultFolder::ResultFolder(const fs::path& folder, const Ports& outputs, Index batch)
    : folder_(folder),
      earlier_(earlier_outputs(folder / kResultName)),
      result_file_(folder / kResultName) {
  for (const kernel::Declaration& output : outputs) {
    const std::string name = output_name(names_.size());
    if (names_.size() >= earlier_.size() && is_taken(folder / name))
      refuse_to_replace(folder / name);
    const bool has_rows =
        !output.shape.empty() && (output.shape.front() == 1 || output.shape.front() == batch);
    writers_.emplace_back(folder / name, output.type,
                          has_rows ? row_shape(output.shape) : output.shape);
    names_.push_back({output.name, name});
  }
}

void ResultFolder::append(const std::vector<Tensor>& outputs) {
  for (std::size_t i = 0; i < writers_.size(); ++i) writers_[i].append(outputs.at(i));
}

void ResultFolder::commit(result::Result& result) {
  result.outputs = names_;
  result_file_.append(result::format_result(result));
  // All bytes are on the disk by now, so a full one cannot cost the earlier run. Its outputs go
  // first, so that they are never found beside the new result.
  const HeldSignals until_whole;
  for (const std::string& name : earlier_) {
    std::error_code error;
    fs::remove(folder_ / name, error);
    require(!error, "cannot replace '{}': {}", (folder_ / name).string(), error.message());
  }
  result_file_.commit();
  for (NpyWriter& writer : writers_) writer.commit();
}

void require_replaceable_artifact(const fs::path& file) {
  if (is_taken(file)) open_ours(file, "firmware_abi");
  require_replaceable(artifact::tensor_file_of(file), "acimsim tensors");
}

}  // namespace acim::study
