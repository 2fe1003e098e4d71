#pragma once

#include <deque>
#include <filesystem>
#include <vector>

#include "acim/base/json.hpp"
#include "acim/base/replace.hpp"
#include "acim/result/result.hpp"
#include "acim/study/dataset.hpp"

namespace acim::study {

/// The files of one run. Outputs stream to disk, and nothing appears before `commit`. Only the
/// files of an earlier run are ever replaced, and its report goes with them.
class ResultFolder {
 public:
  /// `batch` rows of the inputs make a sample; outputs with as many rows are joined the same way.
  ResultFolder(const std::filesystem::path& folder, const Ports& outputs, Index batch);

  /// Refuses a file of that name, unless it is the earlier run's, which `commit` removes.
  void require_free(std::string_view name) const;

  void append(const std::vector<Tensor>& outputs);
  /// Lists the outputs in `result`, and writes it.
  void commit(result::Result& result);

 private:
  std::filesystem::path folder_;
  std::vector<std::string> earlier_;  ///< the files beside the last result here
  OutputFile result_file_;
  std::vector<result::OutputFileName> names_;
  std::deque<NpyWriter> writers_;
};

/// The content of a JSON file of ours, which is known by a key that it has. Refuses any other.
JsonReader open_ours(const std::filesystem::path& file, std::string_view key);

/// Refuses to replace a file that `compile` did not write.
void require_replaceable_artifact(const std::filesystem::path& file);

}  // namespace acim::study
