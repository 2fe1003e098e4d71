#include "study/result_folder.hpp"

#include <algorithm>

#include "acim/artifact/file.hpp"
#include "acim/base/json.hpp"
#include "acim/base/signals.hpp"
#include "acim/report/html.hpp"
#include "acim/result/file.hpp"
#include "acim/result/folder.hpp"

namespace acim::study {
namespace {

namespace fs = std::filesystem;

using result::kResultName;
using result::output_name;

std::vector<std::string> earlier_files(const fs::path& file) {
  if (!is_taken(file)) return {};
  return result::files_beside(open_ours(file, "outputs"));
}

}  // namespace

JsonReader open_ours(const fs::path& file, std::string_view key) {
  try {
    JsonReader json = JsonReader::parse(read_document(file, Reading::output), file.string());
    if (json.find("format_version") && json.find(key)) return json;
  } catch (const InputError&) {
    refuse_to_replace(file);
  }
  refuse_to_replace(file);
}

ResultFolder::ResultFolder(const fs::path& folder, const Ports& outputs, Index batch)
    : folder_(folder),
      earlier_(earlier_files(folder / kResultName)),
      result_file_(folder / kResultName) {
  for (const kernel::Declaration& output : outputs) {
    const std::string name = output_name(names_.size());
    require_free(name);
    const bool has_rows =
        !output.shape.empty() && (output.shape.front() == 1 || output.shape.front() == batch);
    writers_.emplace_back(folder / name, output.type,
                          has_rows ? row_shape(output.shape) : output.shape);
    names_.push_back({output.name, name});
  }
}

void ResultFolder::require_free(std::string_view name) const {
  if (std::ranges::count(earlier_, name) == 0 && is_taken(folder_ / name))
    refuse_to_replace(folder_ / name);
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
  for (const std::string& name : earlier_) remove_file(folder_ / name);
  if (!is_taken(folder_ / "points.csv")) report::remove_html_report(folder_);  // else, a sweep's
  result_file_.commit();
  for (NpyWriter& writer : writers_) writer.commit();
}

void require_replaceable_artifact(const fs::path& file) {
  if (is_taken(file)) open_ours(file, "firmware_abi");
  require_replaceable(artifact::tensor_file_of(file), "acimsim tensors");
}

}  // namespace acim::study
