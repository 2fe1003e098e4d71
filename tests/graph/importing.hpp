#pragma once

#include "acim/graph/graph.hpp"
#include "close.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"

namespace acim::test {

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
