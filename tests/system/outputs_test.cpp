#include "system/agreement.hpp"

namespace acim::test::outputs {
namespace {

/// Coordinates in the hundreds beside scores below 1, as a detector gives them.
OnnxBuilder detector() {
  OnnxBuilder model;
  const std::string x = model.node("Relu", {model.conv(model.input({1, 4, 8, 8}), 4, 16, 3)});
  const std::string boxes = model.node("Mul", {model.conv(x, 16, 4, 1), model.scalar(8)});
  const std::string scores =
      model.node("Sigmoid", {model.node("Mul", {model.conv(x, 16, 12, 1), model.scalar(0.02)})});
  const std::string both = model.node("Concat", {boxes, scores}, {{"axis", 1}});
  model.output(model.node("Reshape", {both, model.integers({1, 16, 64})}));
  model.output(model.conv(x, 16, 4, 1));
  return model;
}

double range_error(const Tensor& found, const Tensor& wanted, Range elements) {
  double error = 0;
  double largest = 0;
  for (Index i = elements.first; i < elements.end; ++i) {
    error += std::abs(found.at(i) - wanted.at(i));
    largest = std::max(largest, std::abs(wanted.at(i)));
  }
  return error / static_cast<double>(elements.size()) / largest;
}

Index bytes_to_host(const artifact::Program& program) {
  Index bytes = 0;
  for (const artifact::Task& task : program.tasks) {
    const kernel::Declaration& output = program.tensors[task.output];
    if (program.flows[task.output].home == artifact::Home::host)
      bytes += element_count(output.shape) * size_of(output.type);
  }
  return bytes;
}

TEST(OutputsAsBytes, AreAQuarterOfTheTrafficAndEachPartKeepsItsScale) {
  const agreement::Compiled wide = agreement::compile(detector(), {});
  const agreement::Compiled narrow =
      agreement::compile(detector(), {"quantiser.output_format=uint8"});
  EXPECT_EQ(bytes_to_host(wide.program), 4 * 20 * 64);
  EXPECT_EQ(bytes_to_host(narrow.program), 20 * 64);
  agreement::expect_engines_agree(narrow, 1);

  const std::vector<Tensor> wanted = agreement::integer_reference(wide)[0];
  const std::vector<Tensor> found = agreement::integer_reference(narrow)[0];
  ASSERT_EQ(found[0].type(), DType::f32);
  ASSERT_EQ(found[0].shape(), wanted[0].shape());
  EXPECT_LT(range_error(found[0], wanted[0], {0, 256}), 0.005) << "coordinates";
  EXPECT_LT(range_error(found[0], wanted[0], {256, 1024}), 0.005) << "scores";
  EXPECT_LT(range_error(found[1], wanted[1], {0, 256}), 0.005);
}

TEST(DepthToSpace, InTheMiddleOfANetworkHoldsAFewLines) {
  constexpr Index kSide = 48;
  for (const std::string mode : {"DCR", "CRD"}) {
    OnnxBuilder model;
    const std::string deep = model.conv(model.input({1, 4, kSide, kSide}), 4, 36, 3);
    const std::string wide = model.node("DepthToSpace", {deep}, {{"blocksize", 3}, {"mode", mode}});
    model.output(model.conv(model.node("Relu", {wide}), 4, 2, 3));
    const artifact::Program program = agreement::compile(model, {"mapper.replicate=false"}).program;
    for (const artifact::Task& task : program.tasks) {
      // The first layer's buffer is as deep as the host link's pace asks.
      if (task.engine == artifact::Engine::dma || program.layers[task.layer].name == "Conv0")
        continue;
      EXPECT_LT(task.node, program.chip.tiles()) << mode << ", " << task.name;
      for (const artifact::Buffer& buffer : task.buffers) {
        EXPECT_LT(4 * buffer.tokens, artifact::tokens_per_sample(program, buffer.tensor))
            << mode << ", " << task.name;
      }
    }
  }
}

TEST(DepthToSpace, AtAnOutputIsPartOfTheHostsChangeOfLayout) {
  for (const std::string mode : {"DCR", "CRD"}) {
    OnnxBuilder model;
    const std::string deep = model.conv(model.input({1, 4, 6, 6}), 4, 12, 3);
    model.output(model.node("DepthToSpace", {deep}, {{"blocksize", 2}, {"mode", mode}}));
    const agreement::Compiled compiled = agreement::compile(model, {});
    for (const artifact::Task& task : compiled.program.tasks)
      EXPECT_NE(task.engine, artifact::Engine::simd) << mode << ", " << task.name;
    EXPECT_TRUE(agreement::run_functional(compiled.program, true).outputs ==
                agreement::integer_reference(compiled));
  }
}

}  // namespace
}  // namespace acim::test::outputs
