#include <gtest/gtest.h>

#include <algorithm>

#include "acim/base/npy.hpp"
#include "acim/graph/graph.hpp"
#include "close.hpp"
#include "graph/model.hpp"
#include "support/files.hpp"

namespace acim::graph {
namespace {

namespace fs = std::filesystem;
using test::shared_file;

/// The cases feed shapes, axes and scales as inputs, where a real model has constants.
bool must_be_constant(const Model& model, const std::string& input) {
  static const std::vector<std::string> operators{"Expand",  "Pad",      "ReduceMean", "ReduceSum",
                                                  "Reshape", "Resize",   "Slice",      "Split",
                                                  "Squeeze", "Unsqueeze"};
  const ModelNode& node = model.body.nodes.front();
  return std::ranges::count(operators, node.op) > 0 && input != node.inputs.front();
}

void expect_case_passes(const fs::path& folder, bool fix_every_input) {
  const Model model = read_model(folder / "model.onnx");
  ImportOptions options;
  std::vector<Tensor> inputs;
  for (std::size_t at = 0; at < model.inputs.size(); ++at) {
    const Tensor value = read_tensor_proto(folder / fmt::format("input_{}.pb", at));
    const std::string& name = model.inputs[at].name;
    if (fix_every_input || must_be_constant(model, name)) {
      options.fixed_inputs[name] = value;
    } else {
      inputs.push_back(value);
    }
  }
  const auto outputs = Reference(import_onnx(folder / "model.onnx", options)).run(inputs);
  ASSERT_EQ(outputs.size(), model.body.outputs.size());
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    const Tensor expected = read_tensor_proto(folder / fmt::format("output_{}.pb", at));
    EXPECT_TRUE(test::is_close(outputs[at], expected, 1e-6, 1e-3)) << "output " << at;
  }
}

void expect_all_cases_pass(bool fix_every_input) {
  int cases = 0;
  for (const auto& entry : fs::directory_iterator(shared_file("reference/onnx-node"))) {
    if (!entry.is_directory()) continue;
    SCOPED_TRACE(entry.path().filename().string());
    EXPECT_NO_THROW(expect_case_passes(entry.path(), fix_every_input));
    ++cases;
  }
  EXPECT_GE(cases, 297);
}

TEST(OnnxNodeCases, PassWhenRun) {
  SKIP_WITHOUT_SHARED();
  expect_all_cases_pass(false);
}

TEST(OnnxNodeCases, PassWhenFoldedAtImport) {
  SKIP_WITHOUT_SHARED();
  expect_all_cases_pass(true);
}

struct Workload {
  std::string name;
  Index macs = 0;
  /// A QDQ model's roundings can fall either way, so onnxruntime's own results move by this much
  /// with its optimisation level.
  double tolerance = 2e-4;
};

std::ostream& operator<<(std::ostream& stream, const Workload& workload) {
  return stream << workload.name;
}

class Workloads : public testing::TestWithParam<Workload> {};

TEST_P(Workloads, HaveThePublishedMacsAndOnnxruntimesOutputs) {
  SKIP_WITHOUT_SHARED();
  const fs::path folder = shared_file("workloads") / GetParam().name;
  const Graph graph = import_onnx(folder / "model.onnx");
  EXPECT_EQ(count_macs(graph), GetParam().macs);
  if (GetParam().name.starts_with("light_")) return;

  const Reference reference(graph);
  const NpyReader inputs(folder / "inputs.npy");
  const NpyReader expected(folder / "expected.npy");
  for (Index sample = 0; sample < 4; ++sample) {
    const Range row{sample, sample + 1};
    EXPECT_TRUE(test::is_close(reference.run({inputs.read(row)}).front(), expected.read(row),
                               GetParam().tolerance));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shared, Workloads,
    testing::Values(
        Workload{"mnist_cnn", 786'560}, Workload{"resnet8", 12'501'632},
        Workload{"resnet20", 40'813'184}, Workload{"resnet20_qdq", 40'813'184, 0.28},
        Workload{"resnet32", 68'862'592}, Workload{"dscnn", 2'656'768},
        Workload{"dscnn_qdq", 2'656'768, 4}, Workload{"stories260k", 19'218'432},
        Workload{"light_resnet50", 4'089'184'256}, Workload{"light_vgg19", 19'632'062'464},
        Workload{"light_squeezenet", 349'151'936}, Workload{"light_inception_v1", 1'431'556'352},
        Workload{"light_densenet121", 2'834'161'664}, Workload{"light_shufflenet", 124'664'528}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace acim::graph
