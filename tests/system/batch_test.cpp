// A batch is several inferences, and a sequence or the channels of an image are one.
#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include "acim/base/log.hpp"
#include "acim/report/summary.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/onnx_builder.hpp"

namespace acim::study {
namespace {

class Batches : public testing::Test {
 protected:
  Batches() {
    set_quiet(true);
    request_.engine = Engine::estimate;
    request_.samples = 16;
  }

  void finish(const std::string& output) {
    model_.output(output);
    request_.model = model_.save(folder_ / "model.onnx");
    model_ = test::OnnxBuilder();
  }

  Index batch_of(const std::string& output) {
    finish(output);
    return compile(request_).batch;
  }

  result::Result simulate() {
    test::fresh_kernel();
    return run(request_, soc::simulate);
  }

  std::string reshape(const std::string& x, const Shape& shape) {
    return model_.node("Reshape", {x, model_.integers(shape)});
  }

  std::string transpose(const std::string& x, const Shape& order) {
    return model_.node("Transpose", {x}, {{"perm", order}});
  }

  std::string project(const std::string& x) {
    return model_.node("MatMul", {x, model_.random({16, 16})});
  }

  /// Over the last two axes, which `swap` exchanges.
  std::string attend(const std::string& x, const Shape& swap) {
    const std::string scores = model_.node("MatMul", {project(x), transpose(project(x), swap)});
    return model_.node("MatMul", {model_.node("Softmax", {scores}), project(x)});
  }

  std::string recur(const Shape& shape) {
    return model_.node("LSTM",
                       {model_.input(shape), model_.random({1, 32, 16}), model_.random({1, 32, 8})},
                       {{"hidden_size", 8}});
  }

  std::string classify(Index batch) {
    std::string x = model_.conv(model_.input({batch, 3, 8, 8}), 3, 8, 3);
    x = model_.node("GlobalAveragePool", {model_.node("Relu", {x})});
    return model_.dense(model_.node("Flatten", {x}), 8, 10);
  }

  test::ScratchFolder folder_;
  test::OnnxBuilder model_;
  RunRequest request_;
};

TEST_F(Batches, ItemsThatStayApartAreABatch) {
  EXPECT_EQ(batch_of(classify(1)), 1);
  EXPECT_EQ(batch_of(classify(3)), 3);
  EXPECT_EQ(batch_of(project(reshape(model_.input({4, 6, 16}), {24, 16}))), 4);
  EXPECT_EQ(batch_of(attend(model_.input({2, 6, 16}), {0, 2, 1})), 2);
  EXPECT_EQ(batch_of(attend(transpose(model_.input({6, 2, 16}), {1, 0, 2}), {0, 2, 1})), 2);
  EXPECT_EQ(batch_of(recur({5, 3, 16})), 3);
  EXPECT_EQ(batch_of(project(model_.node(
                "Gather", {model_.random({50, 16}), model_.input({4, 6}, DType::i64)}))),
            4);
  const std::string tokens =
      model_.node("Expand", {model_.random({1, 1, 16}), model_.integers({2, 1, 16})});
  EXPECT_EQ(
      batch_of(project(model_.node("Concat", {tokens, model_.input({2, 6, 16})}, {{"axis", 1}}))),
      2);
}

TEST_F(Batches, ASequenceOrChannelsFirstAreOneInference) {
  EXPECT_EQ(batch_of(attend(model_.input({6, 16}), {1, 0})), 1);
  EXPECT_EQ(batch_of(recur({5, 1, 16})), 1);
  EXPECT_EQ(batch_of(project(model_.input({1, 6, 16}))), 1);
  EXPECT_EQ(batch_of(project(model_.node("Add", {model_.input({6, 16}), model_.random({6, 16})}))),
            1);
  for (const Index kernel : {1, 3}) {
    EXPECT_EQ(batch_of(model_.conv(reshape(model_.input({3, 8, 8}), {1, 3, 8, 8}), 3, 8, kernel)),
              1);
    EXPECT_EQ(
        batch_of(model_.conv(reshape(model_.input({4, 8, 8}), {1, 4, 8, 8}), 4, 4, kernel, 1, 4)),
        1);
  }
}

TEST_F(Batches, TheModelsNameForAnAxisDecides) {
  const auto batch_if_named = [&](const std::string& name, bool mixed) {
    std::string x = project(model_.input({-1, 16}));
    if (mixed) x = model_.node("Softmax", {x}, {{"axis", 0}});
    auto* type = model_.proto().mutable_graph()->mutable_input(0)->mutable_type();
    type->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param(name);
    request_.dimensions = {{name, 6}};
    return batch_of(x);
  };
  EXPECT_EQ(batch_if_named("N", false), 6);
  EXPECT_EQ(batch_if_named("N", true), 1);
  EXPECT_EQ(batch_if_named("batch_size", true), 6);
  EXPECT_EQ(batch_if_named("sequence", false), 1);
  EXPECT_EQ(batch_if_named("tokens", false), 1);
}

TEST_F(Batches, RatesAndEnergiesAreForEachItem) {
  // On one array, a batch is so many firings in a row.
  request_.chip = "tiny";
  request_.settings = config::parse_settings(
      {"mapper.replicate=false", "mapper.pack_pixels=false", "input.settle_cycles=1000"});
  finish(model_.dense(model_.input({-1, 64}), 64, 64));
  for (const Engine engine : {Engine::timing, Engine::estimate}) {
    request_.engine = engine;
    request_.dimensions.clear();
    const result::Summary one = simulate().summary;
    request_.dimensions = {{"size0", 32}};
    const result::Result result = simulate();
    const result::Summary& many = result.summary;
    EXPECT_EQ(many.batch, 32);
    for (const auto figure :
         {&result::Summary::inferences_per_s, &result::Summary::energy_per_inference_j,
          &result::Summary::analog_energy_per_inference_j, &result::Summary::tops,
          &result::Summary::tops_per_w, &result::Summary::power_w}) {
      EXPECT_NEAR((many.*figure).value() / (one.*figure).value(), 1, 0.02);
    }
    double joules = many.unassigned_energy_j.value();
    for (const result::Layer& layer : result.layers) joules += layer.energy_j.value();
    EXPECT_DOUBLE_EQ(joules, many.energy_per_inference_j.value());
    EXPECT_THAT(report::summary_text(result), testing::HasSubstr("a batch of 32 every"));
  }
}

TEST_F(Batches, AnArtifactAndAScenarioKeepTheBatch) {
  finish(classify(4));
  const double rate = simulate().summary.inferences_per_s.value();
  EXPECT_EQ(compile_to(request_, folder_ / "a.json").summary.batch, 4);
  request_.model = folder_ / "a.json";
  EXPECT_EQ(simulate().summary.inferences_per_s, rate);
  request_.engine = Engine::timing;
  request_.scenario = {ScenarioRequest::Kind::single_stream};
  const result::Result served = simulate();
  EXPECT_DOUBLE_EQ(served.summary.inferences_per_s.value(), 4 * served.scenario->achieved_qps);
}

}  // namespace
}  // namespace acim::study
