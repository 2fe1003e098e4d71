#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "acim/base/tensor.hpp"

namespace onnx {
class ModelProto;
}

namespace acim::test {

/// Floats spread evenly over [-bound, bound), the same on every machine.
Tensor random_tensor(const Shape& shape, std::uint64_t seed, double bound = 1);

/// Writes ONNX models. Each function gives the name of the value that it adds:
///
///     OnnxBuilder model;
///     auto x = model.conv(model.input({1, 3, 8, 8}), 3, 16, 3);
///     model.output(model.node("Relu", {x}));
///     model.save(folder / "model.onnx");
class OnnxBuilder {
 public:
  using Attribute = std::variant<int, float, std::string, Shape, Tensor>;
  using Attributes = std::map<std::string, Attribute>;
  using Names = std::vector<std::string>;

  explicit OnnxBuilder(int opset = 17, std::uint64_t seed = 1);

  /// An extent of -1 is dynamic, and is called "size" and its axis: "size0".
  std::string input(const Shape& shape, DType type = DType::f32);
  void output(const std::string& value, DType type = DType::f32);

  std::string constant(const Tensor& tensor);
  std::string integers(const Shape& values);
  std::string scalar(double value, DType type = DType::f32);
  std::string random(const Shape& shape, double bound = 1);

  /// The node has the name of its first output.
  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {});
  Names node(const std::string& op, const Names& inputs, const Attributes& attributes, int outputs);

  /// Layers with a random bias, and random weights that keep the size of activations. The
  /// convolution is square and pads by half its kernel.
  std::string conv(const std::string& x, Index inputs, Index outputs, Index kernel,
                   Index stride = 1, int groups = 1);
  std::string dense(const std::string& x, Index inputs, Index outputs);

  /// For what the functions above cannot say.
  onnx::ModelProto& proto() { return *model_; }
  std::filesystem::path save(const std::filesystem::path& file) const;

 private:
  std::string fresh_name(const std::string& stem);

  std::shared_ptr<onnx::ModelProto> model_;
  std::uint64_t seed_;
  std::map<std::string, int> names_;
};

}  // namespace acim::test
