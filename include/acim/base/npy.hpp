#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "acim/base/files.hpp"
#include "acim/base/tensor.hpp"

/// NumPy's array files. Any real numeric type, byte order and memory order is read, into the
/// narrowest DType that holds it; float16 and float64 become float32. An .npz file serves if it
/// holds one array, and "data.npz:x" picks one of several.
namespace acim {

Tensor read_npy(const std::filesystem::path& file);
void write_npy(const std::filesystem::path& file, const Tensor& tensor);

/// Reads rows of axis 0 as they are asked for, so the file may be larger than memory. Cheap to
/// copy, and safe to share among threads.
class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& file);

  const std::string& name() const;
  DType type() const;
  const Shape& shape() const;
  /// A scalar counts as one row.
  Index rows() const { return shape().empty() ? 1 : shape().front(); }

  Tensor read(Range wanted) const;

 private:
  struct Source;
  std::shared_ptr<const Source> source_;
};

/// Appends rows to a file that appears only at `commit`.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& file, DType type, Shape row_shape);

  /// Takes a whole number of rows, in any shape.
  void append(const Tensor& rows);
  void commit();

 private:
  std::string header(Index rows) const;

  OutputFile file_;
  DType type_;
  Shape row_shape_;
  Index elements_ = 0;
};

}  // namespace acim
