#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include "importing.hpp"

/// What quantisers, optimisers and the exporters of other libraries write.
namespace acim::graph {
namespace {

using kernel::Kernel;
using test::filled;
using test::is_close;
using test::kernels_of;
using test::random_tensor;
using testing::ElementsAre;

class Dialect : public test::Importing {
 protected:
  std::string reals(const Shape& shape, const std::vector<double>& values) {
    return model.constant(filled(DType::f32, shape, values));
  }
  std::string byte(double value) { return model.scalar(value, DType::u8); }

  onnx::AttributeProto& add_to_last_node(const std::string& name,
                                         onnx::AttributeProto::AttributeType type) {
    auto& attribute = *model.proto().mutable_graph()->mutable_node()->rbegin()->add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }
  void add_floats(const std::string& name, const std::vector<float>& values) {
    add_to_last_node(name, onnx::AttributeProto::FLOATS)
        .mutable_floats()
        ->Add(values.begin(), values.end());
  }

  void expect_alike(const std::string& a, const std::string& b, const Shape& input) {
    model.output(a);
    const auto outputs = Reference(load(b)).run({random_tensor(input, 1)});
    EXPECT_TRUE(is_close(outputs[0], outputs[1]));
  }
};

TEST_F(Dialect, AQuantisedConvolutionHasScalesByChannelAndStoresNoIntegers) {
  const auto half = model.scalar(0.5);
  const auto x = model.node("QuantizeLinear", {model.input({1, 1, 2}), half, byte(10)});
  const auto layer = model.node(
      "QLinearConv", {x, half, byte(10), model.constant(filled(DType::i8, {2, 1, 1}, {3, -2})),
                      reals({2}, {1, 2}), model.constant(Tensor(DType::i8, {2})), model.scalar(1),
                      byte(5), model.constant(filled(DType::i32, {2}, {4, 1}))});
  const auto pooled = model.node("MaxPool", {layer}, {{"kernel_shape", Shape{2}}});
  const Graph graph = load(model.node("DequantizeLinear", {pooled, model.scalar(1), byte(5)}));
  // 3x + 2, and -4x + 1, which stops at -5.
  EXPECT_EQ(run(graph, filled(DType::f32, {1, 1, 2}, {2, 4})),
            filled(DType::f32, {1, 2, 1}, {14, -5}));
  for (const kernel::Node& node : graph.nodes) {
    EXPECT_EQ(graph.tensors[node.output].type, DType::f32);
    EXPECT_EQ(node.name == layer, node.operation.kernel == Kernel::matmul);
  }
}

TEST_F(Dialect, QuantisedProductsSumsAndJoinsFollowTheirScales) {
  const auto x = model.input({1, 2}, DType::u8);
  const auto one = model.scalar(1);
  const auto two = model.scalar(2);
  const auto weights = model.constant(filled(DType::u8, {2, 2}, {2, 3, 4, 5}));
  const auto product =
      model.node("QLinearMatMul", {x, two, byte(1), weights, one, byte(1), two, byte(0)});
  const auto turned = model.node("com.microsoft.QGemm",
                                 {x, two, byte(1), weights, one, byte(1),
                                  model.constant(filled(DType::i32, {2}, {1, 2})), one, byte(0)},
                                 {{"transB", 1}});
  const auto sum =
      model.node("com.microsoft.QLinearAdd", {product, two, "", turned, one, "", one, byte(3)});
  const Graph graph =
      load(model.node("com.microsoft.QLinearConcat",
                      {one, byte(0), product, two, byte(0), sum, one, byte(3)}, {{"axis", 1}}));
  // With x = (2, 4), the products are (14, 20) and (10 + 2, 22 + 4).
  EXPECT_EQ(run(graph, filled(DType::u8, {1, 2}, {2, 3})),
            filled(DType::u8, {1, 4}, {14, 20, 26, 46}));
}

TEST_F(Dialect, AnIntegerProductSubtractsItsZeroPoints) {
  const Graph graph =
      load(model.node("MatMulInteger", {model.input({1, 2}, DType::u8),
                                        model.constant(filled(DType::i8, {2, 2}, {1, 2, 3, 4})),
                                        byte(12), model.constant(filled(DType::i8, {2}, {0, 1}))}));
  EXPECT_EQ(run(graph, filled(DType::u8, {1, 2}, {11, 7})), filled(DType::i32, {1, 2}, {-16, -16}));
}

TEST_F(Dialect, DynamicQuantisationIsLeftToCalibration) {
  const auto x = model.node("DynamicQuantizeLinear", {model.input({1, 2})}, {}, 3);
  const auto sums =
      model.node("MatMulInteger", {x[0], model.constant(filled(DType::i8, {2, 1}, {3, -4})), x[2]});
  const Graph graph = load(model.node("Mul", {model.node("Cast", {sums}, {{"to", 1}}),
                                              model.node("Mul", {x[1], model.scalar(0.5)})}));
  EXPECT_THAT(kernels_of(graph), ElementsAre(Kernel::matmul, Kernel::map));
  EXPECT_EQ(run(graph, filled(DType::f32, {1, 2}, {0.5, 1})), filled(DType::f32, {1, 1}, {-1.25}));
  EXPECT_THROW(load(x[0]), InputError);
}

TEST_F(Dialect, ADynamicallyQuantisedLstmIsTheFloatOneOfItsWeights) {
  const auto x = model.input({3, 1, 1});
  const auto levels = model.constant(filled(DType::u8, {1, 1, 4}, {1, 2, 4, 7}));
  const auto zero = model.constant(filled(DType::u8, {1}, {3}));
  expect_alike(
      model.node(
          "com.microsoft.DynamicQuantizeLSTM",
          {x, levels, levels, "", "", "", "", "", reals({1}, {0.5}), zero, reals({1}, {1}), zero},
          {{"hidden_size", 1}}),
      model.node("LSTM",
                 {x, reals({1, 4, 1}, {-1, -0.5, 0.5, 2}), reals({1, 4, 1}, {-2, -1, 1, 4})},
                 {{"hidden_size", 1}}),
      {3, 1, 1});
}

TEST_F(Dialect, AFusedConvolutionAddsBeforeItsActivation) {
  const auto x = model.input({1, 1, 3});
  const auto y = model.node("com.microsoft.FusedConv", {x, reals({1, 1, 1}, {2}), "", x},
                            {{"activation", "Clip"}});
  add_floats("activation_params", {0, 6});
  EXPECT_EQ(run(load(y), filled(DType::f32, {1, 1, 3}, {-1, 1, 3})),
            filled(DType::f32, {1, 1, 3}, {0, 3, 6}));
}

TEST_F(Dialect, AFusedBlockEqualsItsParts) {
  const auto x = model.input({3, 4});
  const auto weights = model.random({4, 4});
  const auto bias = model.random({4});
  const auto gain = model.random({4});
  auto fused =
      model.node("com.microsoft.FusedMatMul", {x, weights}, {{"transB", 1}, {"alpha", 2.F}});
  fused = model.node("com.microsoft.BiasGelu", {fused, bias});
  fused = model.node("com.microsoft.SkipLayerNormalization", {fused, x, gain, "", bias},
                     {{"epsilon", 1e-5F}});
  auto plain = model.node("Gemm", {x, weights, bias}, {{"transB", 1}, {"alpha", 2.F}});
  plain = model.node("Sum", {model.node("Gelu", {plain}), x, bias});
  expect_alike(fused, model.node("LayerNormalization", {plain, gain}), {3, 4});
}

TEST_F(Dialect, ALinearClassifierGivesItsLabelAndScores) {
  const auto x = model.node("ai.onnx.ml.Scaler", {model.input({1, 2})});
  add_floats("offset", {1, 2});
  add_floats("scale", {2, 1});
  const auto y =
      model.node("ai.onnx.ml.LinearClassifier", {x}, {{"classlabels_ints", Shape{7, 9}}}, 2);
  add_floats("coefficients", {1, 0, 1, 2});
  add_floats("intercepts", {0, 2});
  model.output(y[0]);
  const auto shares = model.node("ai.onnx.ml.Normalizer", {y[1]}, {{"norm", "L1"}});
  EXPECT_THAT(Reference(load(model.node("ai.onnx.ml.ZipMap", {shares})))
                  .run({filled(DType::f32, {1, 2}, {2, 3})}),
              ElementsAre(filled(DType::i64, {1}, {9}), filled(DType::f32, {1, 2}, {0.25, 0.75})));
}

TEST_F(Dialect, ALoopCarriesAndStacksItsValues) {
  test::OnnxBuilder body;
  const auto turn = body.input({}, DType::i64);
  body.output(body.input({}, DType::u8));
  const auto carried = body.input({1});
  const auto next = body.node("Add", {carried, body.node("Cast", {turn}, {{"to", 1}})});
  body.output(next);
  body.output(carried);
  const auto x = model.input({1});
  ASSERT_EQ(x, turn);
  const auto y = model.node("Loop", {model.scalar(3, DType::i64), byte(1), x}, {}, 2);
  *add_to_last_node("body", onnx::AttributeProto::GRAPH).mutable_g() = body.proto().graph();
  model.output(model.node("Mul", {y[0], x}));
  EXPECT_THAT(Reference(load(y[1])).run({filled(DType::f32, {1}, {5})}),
              ElementsAre(filled(DType::f32, {1}, {40}), filled(DType::f32, {3, 1}, {5, 5, 6})));
}

TEST_F(Dialect, ASequenceIsViewsOfItsParts) {
  const auto parts = model.node("SplitToSequence", {model.input({5}), model.scalar(2, DType::i64)});
  const auto at = [&](int position) {
    return model.node("SequenceAt", {parts, model.scalar(position, DType::i64)});
  };
  const auto chosen = model.node("SequenceConstruct", {at(-1), at(0)});
  EXPECT_EQ(run(load(model.node("ConcatFromSequence", {chosen}, {{"axis", 0}})),
                filled(DType::f32, {5}, {1, 2, 3, 4, 5})),
            filled(DType::f32, {3}, {5, 1, 2}));
}

TEST_F(Dialect, TopKTakesEqualValuesInOrder) {
  const auto y = model.node("TopK", {model.input({4}), model.integers({3})}, {}, 2);
  model.output(y[0]);
  const auto chosen = model.node("OneHot", {y[1], model.integers({4}), reals({2}, {0, 1})});
  EXPECT_THAT(Reference(load(chosen)).run({filled(DType::f32, {4}, {2, 7, -1, 7})}),
              ElementsAre(filled(DType::f32, {3}, {7, 7, 2}),
                          filled(DType::f32, {3, 4}, {0, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0})));
}

TEST_F(Dialect, TopKRepeatsNoIndexAmongMaskedScores) {
  constexpr double kMasked = -std::numeric_limits<double>::infinity();
  const auto y = model.node("TopK", {model.input({4}), model.integers({4})}, {}, 2);
  const Graph graph = load(model.node("Cast", {y[1]}, {{"to", 1}}));
  EXPECT_EQ(run(graph, filled(DType::f32, {4}, {kMasked, 5, kMasked, kMasked})),
            filled(DType::f32, {4}, {1, 0, 2, 3}));
}

TEST_F(Dialect, OnlyConstantsAreNormalisedInTrainingMode) {
  const auto one = reals({1}, {1});
  const auto standardised = [&](const std::string& x) {
    return model.node("BatchNormalization", {x, one, one, one, one}, {{"training_mode", 1}});
  };
  const auto x = model.input({1, 1, 2});
  const Graph graph = load(model.node("Mul", {x, standardised(reals({1, 1, 2}, {3, 7}))}));
  EXPECT_TRUE(is_close(run(graph, filled(DType::f32, {1, 1, 2}, {1, 1})),
                       filled(DType::f32, {1, 1, 2}, {0, 2})));
  EXPECT_THROW(load(standardised(x)), InputError);
}

}  // namespace
}  // namespace acim::graph
