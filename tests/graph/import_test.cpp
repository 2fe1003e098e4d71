#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <limits>

#include "importing.hpp"

namespace acim::graph {
namespace {

using kernel::Kernel;
using test::filled;
using test::is_close;
using test::kernels_of;
using test::random_tensor;
using testing::ElementsAre;

using Import = test::Importing;

TEST_F(Import, ACnnHasOneLayoutCopyAndThenStaysChannelsLast) {
  const auto first = model.conv(model.input({-1, 3, 8, 6}), 3, 4, 3);
  const auto joined = model.node("Concat", {first, model.node("Relu", {first})}, {{"axis", 1}});
  const auto padded = model.node("Pad", {joined, model.integers({0, 0, 1, 1, 0, 0, 1, 1})});
  const auto pooled = model.node("AveragePool", {padded}, {{"kernel_shape", Shape{5, 4}}});
  const Graph graph = load(model.dense(model.node("Flatten", {pooled}), 240, 10));

  ASSERT_THAT(kernels_of(graph), ElementsAre(Kernel::copy, Kernel::matmul, Kernel::map,
                                             Kernel::copy, Kernel::reduce, Kernel::matmul));
  EXPECT_EQ(graph.nodes[1].name, first);
  EXPECT_THAT(graph.nodes[1].operation.reduction, ElementsAre(3, 3, 3));
  EXPECT_THAT(graph.nodes[2].operation.loops, ElementsAre(8, 6, 4));
  EXPECT_THAT(graph.nodes[3].operation.loops, ElementsAre(8, 6, 8));
  EXPECT_THAT(graph.nodes[5].operation.inputs[0].address.strides, ElementsAre(0, 40, 8, 1));
  EXPECT_THAT(graph.tensors[graph.inputs[0]].shape, ElementsAre(1, 3, 8, 6));
  EXPECT_THAT(graph.tensors[graph.outputs[0]].shape, ElementsAre(1, 10));
  EXPECT_EQ(count_macs(graph), 8 * 6 * 4 * 27 + 240 * 10);
}

TEST_F(Import, ASkipFromTheInputTakesItsChannelsLastCopy) {
  const auto input = model.input({1, 3, 4, 5});
  const auto sum = model.node("Add", {input, model.conv(input, 3, 3, 3)});
  const auto joined = model.node("Concat", {input, model.conv(sum, 3, 2, 3)}, {{"axis", 1}});
  const Graph graph = load(model.node("GlobalAveragePool", {model.conv(joined, 5, 2, 3)}));
  EXPECT_THAT(kernels_of(graph),
              ElementsAre(Kernel::copy, Kernel::matmul, Kernel::map, Kernel::matmul, Kernel::copy,
                          Kernel::matmul, Kernel::reduce));
  EXPECT_THAT(graph.nodes[2].operation.loops, ElementsAre(4, 5, 3));
}

TEST_F(Import, AChannelsLastModelNeedsNoCopy) {
  const auto x =
      model.node("Transpose", {model.input({1, 5, 5, 4})}, {{"perm", Shape{0, 3, 1, 2}}});
  const auto y = model.conv(x, 4, 6, 3, 1, 2);
  const Graph graph = load(model.node("Transpose", {y}, {{"perm", Shape{0, 2, 3, 1}}}));
  ASSERT_THAT(kernels_of(graph), ElementsAre(Kernel::matmul));
  EXPECT_THAT(graph.nodes[0].operation.loops, ElementsAre(5, 5, 2, 3));
}

TEST_F(Import, AChannelShuffleIsOneChannelsLastCopy) {
  auto x = model.conv(model.input({1, 1, 4, 5}), 1, 6, 1);
  x = model.node("Reshape", {x, model.integers({1, 2, 3, 4, 5})});
  x = model.node("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3, 4}}});
  x = model.node("Reshape", {x, model.integers({1, 6, 4, 5})});
  const Graph graph = load(model.node("GlobalMaxPool", {x}));
  ASSERT_THAT(kernels_of(graph), ElementsAre(Kernel::matmul, Kernel::copy, Kernel::reduce));
  EXPECT_THAT(graph.nodes[1].operation.loops, ElementsAre(4, 5, 3, 2));
}

TEST_F(Import, AConstantOnTheLeftBecomesTheWeights) {
  const auto weights = model.constant(filled(DType::f32, {3, 2}, {1, 2, 3, 4, 5, 6}));
  const Graph graph = load(model.node("MatMul", {weights, model.input({2, 2})}));
  const kernel::Operation& product = graph.nodes.at(0).operation;
  EXPECT_TRUE(graph.tensors[product.inputs[1].tensor].constant);
  EXPECT_EQ(product.loops.back(), 3);
  EXPECT_EQ(run(graph, filled(DType::f32, {2, 2}, {1, 0, 1, 1})),
            filled(DType::f32, {3, 2}, {3, 2, 7, 4, 11, 6}));
}

TEST_F(Import, RepeatedWeightsTakeNoMemoryAndDeadNodesGo) {
  const auto x = model.input({1, 30000});
  model.node("Mul", {x, model.random({30000})});
  const auto weights = model.node("ConstantOfShape", {model.integers({30000, 30000})});
  const Graph graph = load(model.node("MatMul", {x, weights}));
  ASSERT_EQ(graph.tensors.size(), 3);
  EXPECT_EQ(graph.tensors[graph.nodes.at(0).operation.inputs[1].tensor].constant->size(), 1);
}

TEST_F(Import, ShapeArithmeticKeepsAll64Bits) {
  constexpr Index kLargest = std::numeric_limits<Index>::max();
  const auto x = model.input({4});
  const auto huge = model.node("Add", {model.node("Shape", {x}), model.integers({kLargest - 4})});
  const auto start = model.node("Sub", {huge, model.integers({kLargest - 1})});
  const Graph graph = load(model.node("Slice", {x, start, huge}));
  EXPECT_EQ(run(graph, filled(DType::f32, {4}, {1, 2, 3, 4})), filled(DType::f32, {3}, {2, 3, 4}));
}

TEST_F(Import, AQuantisedActivationIsOneMapThatCarriesItsScale) {
  const auto scale = model.scalar(0.5);
  const auto zero = model.scalar(-125, DType::i8);
  auto x = model.node("QuantizeLinear", {model.input({2, 2}), scale, zero});
  x = model.node("Reshape", {x, model.integers({4})});
  const Graph graph = load(model.node("DequantizeLinear", {x, scale, zero}));
  ASSERT_THAT(kernels_of(graph), ElementsAre(Kernel::map));
  EXPECT_EQ(graph.tensors[graph.outputs[0]].quantisation, (kernel::Quantisation{0.5, 3}));
  EXPECT_EQ(run(graph, filled(DType::f32, {2, 2}, {-9, 0.75, 1.25, 1e12})),
            filled(DType::f32, {4}, {-1.5, 1, 1, 126}));
}

TEST_F(Import, AnIntegerInputKeepsItsScaleAndAnIntegerOutputItsType) {
  const auto x = model.node("DequantizeLinear", {model.input({2}, DType::u8), model.scalar(2),
                                                 model.scalar(10, DType::u8)});
  const Graph graph =
      load(model.node("QuantizeLinear", {x, model.scalar(1), model.scalar(0, DType::i8)}));
  EXPECT_EQ(graph.tensors[graph.nodes.at(0).output].quantisation, (kernel::Quantisation{2, 10}));
  EXPECT_EQ(run(graph, filled(DType::u8, {2}, {0, 200})), filled(DType::i8, {2}, {-20, 127}));
}

TEST_F(Import, OptionsSizeDimensionsAndFixInputs) {
  const auto x = model.input({-1, -1});
  const auto gain = model.input({});
  const Graph graph = load(model.node("Mul", {x, gain}),
                           {{{"size0", 2}, {"size1", 1}}, {{gain, filled(DType::f32, {}, {3})}}});
  EXPECT_EQ(run(graph, filled(DType::f32, {2, 1}, {1, 2})), filled(DType::f32, {2, 1}, {3, 6}));
}

TEST_F(Import, EveryOutputIsATensorOfItsOwn) {
  const auto x = model.input({2});
  const auto y = model.node("Neg", {x});
  for (const auto& output : {x, y, model.node("Identity", {y})}) model.output(output);
  const Graph graph = load(model.scalar(7));
  const Tensor input = filled(DType::f32, {2}, {1, -2});
  const Tensor negated = filled(DType::f32, {2}, {-1, 2});
  EXPECT_THAT(Reference(graph).run({input}),
              ElementsAre(input, negated, negated, filled(DType::f32, {}, {7})));
  EXPECT_EQ(graph.tensors[graph.outputs[2]].name, "Identity0");
}

TEST_F(Import, ARecurrentLayersStepsShareOneWeightConstant) {
  const auto recurrence = model.random({2, 12, 3});
  const Graph graph =
      load(model.node("LSTM", {model.input({5, 1, 2}), model.random({2, 12, 2}), recurrence},
                      {{"direction", "bidirectional"}, {"hidden_size", 3}}));
  const auto recurs = [&](const kernel::Node& node) {
    return node.operation.kernel == Kernel::matmul &&
           graph.tensors[node.operation.inputs[1].tensor].name == recurrence;
  };
  // Each direction's first step multiplies zeros, and folds.
  EXPECT_EQ(std::ranges::count_if(graph.nodes, recurs), 2 * 4);
  EXPECT_THAT(graph.tensors[graph.outputs[0]].shape, ElementsAre(5, 2, 1, 3));
}

TEST_F(Import, AttentionEqualsItsDefinitionInEinsum) {
  const auto x = model.input({1, 2, 3, 4});
  const auto keys = model.random({1, 2, 3, 4});
  model.output(model.node("Attention", {x, keys, x}, {{"is_causal", 1}}));
  auto scores = model.node("Einsum", {x, keys}, {{"equation", "...qd,...kd->...qk"}});
  scores = model.node("Exp", {model.node("Mul", {scores, model.scalar(0.5)})});
  scores = model.node("Trilu", {scores}, {{"upper", 0}});
  scores = model.node("LpNormalization", {scores}, {{"p", 1}});
  const auto outputs =
      Reference(load(model.node("MatMul", {scores, x}))).run({random_tensor({1, 2, 3, 4}, 1)});
  EXPECT_TRUE(is_close(outputs[0], outputs[1]));
}

TEST_F(Import, LinearResizingKeepsARamp) {
  const Graph graph =
      load(model.node("Resize", {model.input({3}), "", "", model.integers({5})},
                      {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}));
  EXPECT_TRUE(is_close(run(graph, filled(DType::f32, {3}, {0, 2, 4})),
                       filled(DType::f32, {5}, {0, 1, 2, 3, 4})));
}

// The same cases on every run, unless the environment asks for others.
[[maybe_unused]] const int kSeeded = setenv("RC_PARAMS", "seed=1", 0);

Index between(Index low, Index high) { return *rc::gen::inRange(low, high + 1); }

/// A convolution and its transpose, both straight from their shared definition.
struct Convolution {
  Index groups = between(1, 3);
  Index inputs = between(1, 3);
  Index outputs = between(1, 3);
  Shape taps{between(1, 3), between(1, 4)};
  Shape strides{between(1, 3), between(1, 3)};
  Shape dilations{between(1, 2), between(1, 2)};
  Shape pads{between(0, 2), between(0, 2), between(0, 2), between(0, 2)};
  Shape small{1, groups* outputs, between(5, 6), between(5, 6)};
  Shape large{1, groups* inputs, extent(0), extent(1)};
  Tensor weights = random_tensor({groups * outputs, inputs, taps[0], taps[1]}, 1);

  Index extent(int axis) const {
    return (small[2 + axis] - 1) * strides[axis] + (taps[axis] - 1) * dilations[axis] + 1 -
           pads[axis] - pads[2 + axis];
  }

  Tensor apply(const Tensor& x, bool transposed) const {
    Tensor y(DType::f32, transposed ? large : small);
    const Index filter = inputs * taps[0] * taps[1];
    for (Index at = 0; at < element_count(small); ++at) {
      const Index output = at / (small[2] * small[3]);
      for (Index tap = 0; tap < filter; ++tap) {
        const Index channel = output / outputs * inputs + tap / (taps[0] * taps[1]);
        const Index row = at / small[3] % small[2] * strides[0] +
                          tap / taps[1] % taps[0] * dilations[0] - pads[0];
        const Index column = at % small[3] * strides[1] + tap % taps[1] * dilations[1] - pads[1];
        if (row < 0 || row >= large[2] || column < 0 || column >= large[3]) continue;
        const Index other = (channel * large[2] + row) * large[3] + column;
        const Index to = transposed ? other : at;
        y.set(to, y.at(to) + weights.at(output * filter + tap) * x.at(transposed ? at : other));
      }
    }
    return y;
  }
};

RC_GTEST_FIXTURE_PROP(Import, ConvolutionsFollowTheirDefinition, (bool transposed)) {
  const Convolution layer =
      *rc::gen::resize(rc::kNominalSize, rc::gen::exec([] { return Convolution{}; }));
  const Tensor x = random_tensor(transposed ? layer.small : layer.large, 2);
  const Graph graph = load(model.node(transposed ? "ConvTranspose" : "Conv",
                                      {model.input(x.shape()), model.constant(layer.weights)},
                                      {{"group", static_cast<int>(layer.groups)},
                                       {"strides", layer.strides},
                                       {"dilations", layer.dilations},
                                       {"pads", layer.pads}}));
  RC_ASSERT(static_cast<bool>(is_close(run(graph, x), layer.apply(x, transposed))));
}

RC_GTEST_FIXTURE_PROP(Import, ReshapingATransposeFollowsItsDefinition, ()) {
  const auto small = rc::gen::element<Index>(1, 2, 3, 4);
  const Shape shape = *rc::gen::container<Shape>(4, small);
  Shape order{0, 1, 2, 3};
  for (Index& axis : order) std::swap(axis, order[*small - 1]);
  Shape regrouped;
  Index rest = element_count(shape);
  for (const Index factor : *rc::gen::container<Shape>(3, small)) {
    if (rest % factor != 0) continue;
    regrouped.push_back(factor);
    rest /= factor;
  }
  regrouped.push_back(rest);

  const Tensor x = random_tensor(shape, 3);
  Tensor expected(DType::f32, regrouped);
  for (Index at = 0; at < x.size(); ++at) {
    Index source = 0;
    Index left = at;
    for (auto axis = order.rbegin(); axis != order.rend(); left /= shape[*axis++]) {
      source += left % shape[*axis] * dense_strides(shape)[*axis];
    }
    expected.set(at, x.at(source));
  }
  const auto moved = model.node("Transpose", {model.input(shape)}, {{"perm", order}});
  RC_ASSERT(run(load(model.node("Reshape", {moved, model.integers(regrouped)})), x) == expected);
}

}  // namespace
}  // namespace acim::graph
