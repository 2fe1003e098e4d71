#pragma once

#include <gtest/gtest.h>

#include "acim/study/dataset.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"

namespace acim::study {

using test::random_tensor;

inline Tensor tensor_of(DType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, values.at(i));
  return tensor;
}

/// Writes arrays into a scratch folder.
class Data : public testing::Test {
 protected:
  std::string file(const Tensor& tensor) {
    const std::filesystem::path name = folder_ / fmt::format("{}.npy", files_++);
    write_npy(name, tensor);
    return name;
  }

  static kernel::Declaration port(const Shape& shape, const char* name = "x",
                                  DType type = DType::f32) {
    return {name, type, shape, nullptr, std::nullopt};
  }

  Dataset dataset(const Shape& stored, const Shape& input) {
    return {{file(random_tensor(stored, 1))}, {port(input)}, "--inputs"};
  }

  test::ScratchFolder folder_;
  int files_ = 0;
};

}  // namespace acim::study
