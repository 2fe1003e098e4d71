#pragma once

#include <functional>

#include "acim/base/digest.hpp"
#include "acim/result/result.hpp"
#include "acim/study/dataset.hpp"

namespace acim::study {

/// Gives a result its chip. That names a user's device and firmware files, so the result also
/// takes a digest of what they hold, which is the same on every machine.
void record_chip(result::Result& result, const config::Chip& chip);

/// Adds to the result's `digests`, unless `digest` is empty.
void record_digest(result::Result& result, const std::string& name, const std::string& digest);

/// Of the values of a model's inputs or outputs, over the samples in their order. It does not
/// depend on how a file stores them.
class TensorDigest {
 public:
  void add(std::span<const Tensor> tensors);
  /// Empty if there was no sample.
  std::string text() const;

 private:
  std::vector<Digest> parts_;
};

/// Of an ONNX file with its external data, as `read` finds them. It needs a JobFiles.
std::string digest_of_model(const std::filesystem::path& model, const std::function<void()>& read);

/// Reads the first samples, and so finds a value that the model cannot take.
std::string digest_of_samples(const Dataset& data, Index samples);

}  // namespace acim::study
