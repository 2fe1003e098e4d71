#include "compiler/quantised.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"

namespace acim::compiler {
namespace {

class Storing : public testing::Test {
 protected:
  /// Of the quantised model's output against the float one's.
  double error_at(const std::string& output, const Shape& input, Index samples = 4) {
    model.output(output);
    const graph::Graph real = graph::import_onnx(model.save(folder / "model.onnx"));
    const auto sample = [&](Index seed) { return std::vector{test::random_tensor(input, seed)}; };
    const QuantisedGraph network = quantise(real, {}, {samples, sample});
    EXPECT_TRUE(network.calibrated);
    return relative_error(graph::Reference(network.graph).run(sample(0))[0],
                          graph::Reference(real).run(sample(0))[0]);
  }

  std::string columns(const std::string& x, Index first, Index end) {
    return model.node("Slice",
                      {x, model.integers({first}), model.integers({end}), model.integers({1})});
  }

  test::OnnxBuilder model;
  test::ScratchFolder folder;
};

TEST_F(Storing, ScoresThatAreGatheredIntoAnOutputShareNoScaleWithBoxes) {
  const auto scores = model.node("Sigmoid", {model.dense(model.input({16, 8}), 8, 4)});
  const auto boxes = model.node("Mul", {columns(scores, 0, 2), model.scalar(640)});
  const auto both = model.node("Concat", {scores, boxes}, {{"axis", 1}});
  EXPECT_LT(
      error_at(model.node("Gather", {both, model.integers({3, 0, 2})}, {{"axis", 1}}), {16, 8}),
      0.01);
}

TEST_F(Storing, ADivisorKeepsItsSmallValues) {
  Tensor weights = test::random_tensor({8, 4}, 1);
  for (Index row = 0; row < 8; ++row) weights.set(4 * row + 3, 1e-3);
  const auto x = model.node("Abs", {model.input({16, 8})});
  const auto sums = model.node("MatMul", {x, model.constant(weights)});
  const auto divisor = model.node("Add", {columns(sums, 3, 4), model.scalar(1e-5)});
  EXPECT_LT(error_at(model.node("Div", {columns(sums, 0, 3), divisor}), {16, 8}), 0.02);
}

TEST_F(Storing, ATransposedConvolutionIsRoundedOnceToTheModelsScale) {
  const auto rounded = [&](const std::string& x, double step) {
    const auto scale = model.scalar(step);
    const auto zero = model.scalar(100, DType::u8);
    const auto levels = model.node("QuantizeLinear", {x, scale, zero});
    return model.node("DequantizeLinear", {levels, scale, zero});
  };
  Tensor weights = test::random_tensor({2, 2, 2, 2}, 1, 9);
  for (float& weight : weights.values<float>()) weight = std::round(weight);
  const auto y = model.node("ConvTranspose",
                            {rounded(model.input({1, 2, 4, 4}), 0.01), model.constant(weights)},
                            {{"strides", Shape{2, 2}}});
  EXPECT_LT(error_at(rounded(y, 0.17), {1, 2, 4, 4}, 0), 1e-6);
}

}  // namespace
}  // namespace acim::compiler
