#pragma once

#include <span>
#include <string>
#include <vector>

#include "acim/base/npy.hpp"
#include "acim/kernel/operation.hpp"

namespace acim::study {

/// A model's inputs or outputs.
using Ports = std::vector<kernel::Declaration>;
Ports ports_of(std::span<const kernel::Declaration> tensors, std::span<const int> positions);

/// One of `files`, which are "FILE" or "NAME=FILE", for each input's name.
std::vector<std::string> match_files(const std::vector<std::string>& files,
                                     const std::vector<std::string>& names,
                                     std::string_view option);

/// Samples for a model's inputs, streamed from one NumPy file each. A sample is one call of the
/// model, so with a fixed batch it takes several rows. Safe to share among threads.
class Dataset {
 public:
  /// `files` are "FILE" in the order of `inputs`, or "NAME=FILE". Messages name `option`.
  Dataset(const std::vector<std::string>& files, const Ports& inputs, std::string_view option);

  Index samples() const { return samples_; }
  /// How many samples --samples asks for: by default all, and never more.
  Index first_samples(std::optional<Index> asked) const;
  /// How many rows of the first file make a sample.
  Index batch() const { return feeds_.front().batch; }

  /// In the model's types and shapes. Refuses a value that the model's type cannot hold, and NaN.
  std::vector<Tensor> load(Index sample) const;
  /// Finds such a value before any long work starts.
  void check_values(Index samples) const;
  bool is_all_zero(std::size_t input, Index samples) const;

 private:
  struct Feed {
    NpyReader file;
    kernel::Declaration input;
    Index batch = 1;
    Index samples = 0;
  };

  static Feed open(const std::string& file, const kernel::Declaration& input);

  std::vector<Feed> feeds_;
  Index samples_ = 0;
};

/// A shape without its extents of 1, which change no element's place.
Shape squeezed(Shape shape);
/// A shape without its first axis.
Shape row_shape(const Shape& shape);

}  // namespace acim::study
