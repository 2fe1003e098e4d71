#pragma once

#include "study/result_folder.hpp"

namespace acim::study::generation {

/// A run's folder, with the logits as its outputs and the tokens beside them.
class Folder {
 public:
  /// `logits` is the shape of one step's; a run without values has none.
  Folder(const std::filesystem::path& folder, const std::optional<Shape>& logits);

  void append(const Tensor& logits) { results_.append({logits}); }
  void commit(result::Result& result);

 private:
  ResultFolder results_;
  std::filesystem::path tokens_;
};

}  // namespace acim::study::generation
