#include <cmath>

#include "acim/base/log.hpp"
#include "acim/graph/graph.hpp"
#include "acim/perf/cost.hpp"
#include "acim/study/study.hpp"
#include "study/data_fixture.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

/// Each test builds its own model, which runs on an ideal chip.
class OwnModel : public Data {
 protected:
  OwnModel() {
    set_quiet(true);
    request_.chip = "tiny";
    request_.engine = Engine::functional;
    request_.ideal = true;
    request_.out = folder_ / "out";
  }

  void finish(const std::string& output, DType type = DType::f32) {
    model_.output(output, type);
    request_.model = model_.save(folder_ / "model.onnx");
  }

  double float_error() { return run(request_).summary.float_error.value_or(HUGE_VAL); }
  std::string notes() { return testing::PrintToString(run(request_).notes); }

  /// Each task's place and SIMD work, and the number of arrays.
  std::vector<Index> timing_outline() {
    const artifact::Program program = compile(request_);
    std::vector<Index> outline{std::ssize(program.arrays), std::ssize(program.tensors)};
    for (const artifact::Task& task : program.tasks) {
      outline.insert(outline.end(), {task.node, perf::simd_operations(program, task)});
    }
    return outline;
  }

  test::OnnxBuilder model_;
  RunRequest request_;
};

TEST_F(OwnModel, AnInputIsNormalisedBeforeItIsRounded) {
  const Tensor deviations = tensor_of(DType::f32, {1, 3, 1, 1}, {100, 1, 0.01});
  const std::string centred = model_.node("Sub", {model_.input({1, 3, 4, 4}), model_.scalar(1000)});
  finish(model_.conv(model_.node("Div", {centred, model_.constant(deviations)}), 3, 4, 3));
  Tensor raw = random_tensor({8, 3, 4, 4}, 1);
  for (Index i = 0; i < raw.size(); ++i) raw.set(i, 1000 + raw.at(i) * deviations.at(i / 16 % 3));
  request_.inputs = {file(raw)};
  EXPECT_LT(float_error(), 0.02);
  EXPECT_THAT(notes(), testing::Not(testing::HasSubstr("far outside")));
}

TEST_F(OwnModel, ElementwiseWorkThatFeedsNothingElseStaysOnTheChip) {
  const std::string x = model_.node("Tanh", {model_.input({1, 4, 6})});
  finish(model_.node("Transpose", {x}, {{"perm", Shape{0, 2, 1}}}));
  for (const kernel::Node& node : compile(request_).before) {
    EXPECT_EQ(node.operation.kernel, kernel::Kernel::copy);
  }
}

TEST_F(OwnModel, TheFloatErrorIsRmsOverTheDeviation) {
  finish(model_.dense(model_.input({1, 16}), 16, 1));
  request_.inputs = {file(random_tensor({70, 16}, 1))};
  request_.ideal = false;
  const result::Summary summary = run(request_).summary;
  const Tensor got = read_npy(request_.out / "outputs.npy");
  const graph::Reference reference(graph::import_onnx(request_.model));
  const NpyReader inputs(request_.inputs[0]);
  double error = 0;
  double sum = 0;
  double squares = 0;
  for (Index i = 0; i < 64; ++i) {
    const double wanted = reference.run({inputs.read({i, i + 1})})[0].at(0);
    error += std::pow(got.at(i) - wanted, 2);
    sum += wanted;
    squares += wanted * wanted;
  }
  EXPECT_NEAR(summary.float_error.value_or(0), std::sqrt(error / (squares - sum * sum / 64)), 1e-9);
  EXPECT_EQ(summary.float_error_samples, 64);
}

TEST_F(OwnModel, JoinedActivationsTakeAsLongWithoutCalibration) {
  const std::string x = model_.input({1, 2, 4, 4});
  const auto branch = [&] { return model_.node("Relu", {model_.conv(x, 2, 4, 3)}); };
  const std::string joined = model_.node("Concat", {branch(), branch()}, {{"axis", 1}});
  const std::string mixed = model_.node(
      "Concat", {model_.node("Relu", {model_.conv(joined, 8, 4, 1)}), model_.conv(joined, 8, 4, 1)},
      {{"axis", 1}});
  finish(model_.conv(mixed, 8, 2, 1));
  const std::vector<Index> uncalibrated = timing_outline();
  request_.inputs = request_.calib = {file(random_tensor({8, 2, 4, 4}, 1))};
  EXPECT_EQ(timing_outline(), uncalibrated);
  EXPECT_LT(float_error(), 0.04);
}

TEST_F(OwnModel, RecurrentStepsShareCellsWithOrWithoutCalibration) {
  finish(model_.node(
      "GRU",
      {model_.input({6, 1, 10}), model_.random({1, 48, 10}, 0.3), model_.random({1, 48, 16}, 0.3)},
      {{"hidden_size", 16}}));
  request_.settings =
      config::parse_settings({"mapper.share_arrays=true", "mapper.replicate=false"});
  const std::vector<Index> uncalibrated = timing_outline();
  request_.inputs = request_.calib = {file(random_tensor({8, 6, 1, 10}, 1))};
  EXPECT_EQ(timing_outline(), uncalibrated);
  EXPECT_LE(uncalibrated.front(), 3);
  EXPECT_LT(float_error(), 0.04);
}

TEST_F(OwnModel, TimingCalibratesOnTheInputsToo) {
  finish(model_.dense(model_.input({1, 8}), 8, 4));
  request_.inputs = {file(random_tensor({4, 8}, 1))};
  request_.engine = Engine::timing;
  run(request_, [](const artifact::Job& job) {
    EXPECT_TRUE(job.program.calibrated);
    result::Measurement nothing;
    nothing.tasks.resize(job.program.tasks.size());
    return nothing;
  });
}

TEST_F(OwnModel, DynamicDimensionsComeFromTheDataOrTheRequest) {
  finish(model_.conv(model_.input({-1, 1, -1, -1}), 1, 2, 3));
  const auto input_shape = [&] {
    const artifact::Program program = compile(request_);
    return program.tensors[program.inputs[0]].shape;
  };
  EXPECT_REFUSAL(input_shape(), "--dim size2=N");
  for (const Shape& stored : {Shape{3, 1, 4, 6}, Shape{3, 1, 1, 4, 6}, Shape{3, 4, 6}}) {
    request_.calib = {file(random_tensor(stored, 1))};
    EXPECT_EQ(input_shape(), Shape({1, 1, 4, 6}));
  }
  request_.calib.clear();
  request_.inputs = {file(random_tensor({3, 2, 4, 6}, 1))};
  EXPECT_REFUSAL(run(request_), "takes [size0, 1, size2, size3]");
  request_.inputs = {file(random_tensor({3, 1, 5, 7}, 1))};
  EXPECT_THAT(notes(), testing::HasSubstr("'size3' is 7"));
  request_.dimensions = {{"size2", 2}, {"size3", 3}};
  EXPECT_EQ(input_shape(), Shape({1, 1, 2, 3}));
  EXPECT_REFUSAL(run(request_), "has the shape");
}

TEST_F(OwnModel, ClassNumbersAreScored) {
  finish(model_.node("ArgMax", {model_.input({1, 3})}, {{"axis", 1}}), DType::i64);
  request_.inputs = {file(tensor_of(DType::f32, {4, 3}, {9, 1, 2, 1, 9, 2, 1, 2, 9, 1, 2, 9}))};
  for (const Tensor& labels :
       {tensor_of(DType::i64, {4}, {0, 1, 2, 0}),
        tensor_of(DType::u8, {4, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0})}) {
    request_.labels = file(labels);
    const result::Summary summary = run(request_).summary;
    EXPECT_EQ(summary.top1, 0.75);
    EXPECT_EQ(summary.top1_float, 0.75);
  }
}

TEST_F(OwnModel, AMissingModelIsNamedBeforeMissingInputs) {
  request_.model = folder_ / "nope.onnx";
  EXPECT_REFUSAL(run(request_), "nope.onnx");
}

TEST_F(OwnModel, CalibrationThatMissesTheInputsIsRefusedOrSaid) {
  finish(model_.dense(model_.input({1, 8}), 8, 4));
  request_.inputs = {file(random_tensor({8, 8}, 1, 255))};
  request_.calib = {file(Tensor(DType::f32, {8, 8}))};
  EXPECT_REFUSAL(run(request_), "gives it no range");
  request_.calib = {file(random_tensor({8, 8}, 2))};
  EXPECT_THAT(notes(), testing::HasSubstr("'input0' lie far outside"));
  EXPECT_GT(float_error(), 0.5);
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  request_.calib.clear();
  EXPECT_THAT(notes(), testing::HasSubstr("'input0' lie far outside"));
}

TEST_F(OwnModel, SeveralInputsAndOutputsRunWhole) {
  const std::string a = model_.dense(model_.input({1, 6}), 6, 8);
  const std::string sum = model_.node("Add", {a, model_.dense(model_.input({1, 7}), 7, 8)});
  model_.output(model_.dense(sum, 8, 5));
  finish(model_.node("Sigmoid", {model_.dense(sum, 8, 2)}));
  request_.inputs = {file(random_tensor({9, 6}, 1)), file(random_tensor({9, 7}, 2))};
  EXPECT_LT(float_error(), 0.03);
  const std::vector<Tensor> written{read_npy(request_.out / "outputs.npy"),
                                    read_npy(request_.out / "outputs_1.npy")};
  ASSERT_EQ(written[0].shape(), Shape({9, 5}));
  ASSERT_EQ(written[1].shape(), Shape({9, 2}));
  const std::vector<Tensor> wanted = graph::Reference(graph::import_onnx(request_.model))
                                         .run({NpyReader(request_.inputs[0]).read({8, 9}),
                                               NpyReader(request_.inputs[1]).read({8, 9})});
  for (std::size_t output = 0; output < written.size(); ++output) {
    const Index size = wanted[output].size();
    for (Index i = 0; i < size; ++i) {
      EXPECT_NEAR(written[output].at(8 * size + i), wanted[output].at(i), 0.05);
    }
  }
  request_.calib = {request_.inputs[0], file(Tensor(DType::f32, {9, 7}))};
  EXPECT_REFUSAL(run(request_), "'input1' is 0 throughout");
  request_.inputs = request_.calib;  // a state that starts at zero
  EXPECT_THAT(notes(), testing::HasSubstr("'input1' is 0 throughout"));
}

}  // namespace
}  // namespace acim::study
