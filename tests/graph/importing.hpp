#pragma once

#include "acim/graph/graph.hpp"
#include "close.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"

namespace acim::test {

inline std::vector<kernel::Kernel> kernels_of(const graph::Graph& graph) {
  std::vector<kernel::Kernel> kernels;
  for (const kernel::Node& node : graph.nodes) kernels.push_back(node.operation.kernel);
  return kernels;
}

inline Tensor filled(DType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  for (Index at = 0; at < tensor.size(); ++at) tensor.set(at, values.at(at));
  return tensor;
}

class Importing : public testing::Test {
 protected:
  /// Makes `output` the model's last output, then saves and imports the model.
  graph::Graph load(const std::string& output, const graph::ImportOptions& options = {}) {
    model.output(output);
    return graph::import_onnx(model.save(file), options);
  }

  static Tensor run(const graph::Graph& graph, const Tensor& input) {
    return graph::Reference(graph).run({input}).front();
  }

  OnnxBuilder model{23};
  ScratchFolder folder;
  std::filesystem::path file = folder / "model.onnx";
};

}  // namespace acim::test
