#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "acim/artifact/file.hpp"
#include "acim/base/files.hpp"
#include "acim/report/summary.hpp"
#include "study/exact_chip.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

using Settings = std::vector<std::string>;

class Precision : public ExactChip {
 protected:
  std::string rounded(const std::string& x, double scale, int least, int most) {
    const std::string step = model_.scalar(scale);
    const std::string zero = model_.scalar(0, DType::i8);
    const std::string codes =
        model_.node("Clip", {model_.node("QuantizeLinear", {x, step, zero}),
                             model_.scalar(least, DType::i8), model_.scalar(most, DType::i8)});
    return model_.node("DequantizeLinear", {codes, step, zero});
  }

  /// With weights on a grid, whose lowest level each channel uses.
  std::string product(const std::string& x, Index outputs, int least, int most) {
    const auto weight = [&](Index i) {
      return (i < outputs ? least : draw(i, least, most)) / (-8. * least);
    };
    return model_.node("MatMul", {x, model_.constant(filled({32, outputs}, weight))});
  }

  std::string qonnx(const std::string& op, const test::OnnxBuilder::Names& inputs,
                    const test::OnnxBuilder::Attributes& attributes = {}) {
    std::string y = model_.node(op, inputs, attributes);
    model_.proto().mutable_graph()->mutable_node()->rbegin()->set_domain("qonnx.custom_op.general");
    return y;
  }

  /// The levels of all weights in arrays.
  std::set<int> levels() const {
    const artifact::Program program = compile(calibrated());
    std::set<int> found;
    for (const artifact::Task& task : program.tasks) {
      for (const artifact::Region& region : task.regions) {
        const auto weights = program.tensors[region.weights].constant->values<std::int8_t>();
        found.insert(weights.begin(), weights.end());
      }
    }
    return found;
  }

  CompileRequest calibrated() const {
    CompileRequest request = request_;
    request.calib = std::exchange(request.inputs, {});
    return request;
  }

  void make_float_layers(const Settings& settings) {
    const std::string hidden = model_.node("Relu", {model_.dense(input({8, 32}), 32, 32)});
    error_of(model_.dense(hidden, 32, 8), settings);
    request_.settings = config::parse_settings(settings);
  }
};

// The scales are powers of two, so that halves occur and the float model is exact.
TEST_F(Precision, AModelsOwnGridsAreKeptExactly) {
  struct Grid {
    int least;
    int most;
    Settings settings;
  };
  const std::vector<Grid> inputs{{0, 15, {"input.bits=4"}},
                                 {-7, 7, {"input.bits=3"}},
                                 {-8, 7, {"input.bits=4", "input.sign=offset"}},
                                 {-1, 1, {"input.bits=1", "input.sign=two_pass"}},
                                 {-8, 7, {}}};
  const std::vector<Grid> weights{
      {-8, 7, {"weights.bits=4"}},
      {-8, 7, {"weights.bits=4", "weights.cell_bits=1", "weights.scale=layer"}},
      {-2, 1, {"weights.bits=2", "weights.encoding=offset", "weights.subtraction=digital"}},
      {-1, 1, {"weights.bits=2", "weights.encoding=two_sided"}},
      {-4, 3, {}},
      {-128, 127, {}}};
  for (const Grid& x : inputs) {
    for (const Grid& w : weights) {
      start_again();
      std::string y = input({4, 32});
      for (const Index outputs : {32, 8}) {
        y = product(rounded(y, 0.125, x.least, x.most), outputs, w.least, w.most);
      }
      Settings settings = x.settings;
      settings.insert(settings.end(), w.settings.begin(), w.settings.end());
      EXPECT_LT(error_of(y, settings), 1e-5) << testing::PrintToString(settings);
    }
  }
}

TEST_F(Precision, SignsAndTheirThresholdsAreExactAtEveryWidth) {
  const auto sign = [](Index i) { return 2 * draw(i, 0, 1) - 1; };
  for (const Settings& settings :
       std::vector<Settings>{{},
                             {"input.bits=2", "weights.bits=2"},
                             {"input.bits=1", "weights.bits=1"},
                             {"input.bits=1", "weights.bits=1", "weights.encoding=offset",
                              "weights.subtraction=digital"}}) {
    start_again();
    const std::string sums =
        model_.node("MatMul", {input({4, 32}, sign), model_.constant(filled({32, 32}, sign))});
    const std::string signs = model_.node("Sign", {model_.node("Add", {sums, model_.scalar(2)})});
    const std::string y = model_.node("MatMul", {signs, model_.constant(filled({32, 8}, sign))});
    EXPECT_LT(error_of(y, settings), 1e-5) << testing::PrintToString(settings);
  }
}

TEST_F(Precision, RowsThatAreOnlyOnOrOffStandForBothSigns) {
  const auto sign = [](Index i) { return 2 * draw(i, 0, 1) - 1; };
  const std::string sums = product(input({4, 32}, sign), 32, -7, 7);
  const std::string signs =
      qonnx("BipolarQuant", {model_.node("Add", {sums, model_.scalar(1e-3)}), model_.scalar(0.3)});
  EXPECT_LT(error_of(product(signs, 8, -7, 7), {"input.bits=1", "input.sign=offset"}), 1e-5);
}

TEST_F(Precision, QonnxOperatorsFollowTheirFormulas) {
  const std::map<std::string, std::vector<double>> expected{
      {"ROUND", {-3, -2, -2, 0, 0, 2, 3}},     {"CEIL", {-3, -2, -1, 0, 1, 2, 3}},
      {"FLOOR", {-3, -3, -2, -1, 0, 1, 3}},    {"UP", {-3, -3, -2, -1, 1, 2, 3}},
      {"DOWN", {-3, -2, -1, 0, 0, 1, 3}},      {"HALF_UP", {-3, -3, -2, 0, 1, 2, 3}},
      {"HALF_DOWN", {-3, -2, -2, 0, 0, 1, 3}}, {"bipolar", {-1, -1, -1, -1, 1, 1, 1}}};
  const std::vector<double> steps{-9, -2.5, -1.6, -0.2, 0.5, 1.5, 9};
  for (const auto& [mode, wanted] : expected) {
    start_again();
    const std::string x = input({1, 7}, [&](Index i) { return steps[i % 7] / 4; });
    const std::string scale = model_.scalar(0.25);
    const std::string y = mode == "bipolar"
                              ? qonnx("BipolarQuant", {x, scale})
                              : qonnx("Quant", {x, scale, model_.scalar(0), model_.scalar(3)},
                                      {{"signed", 1}, {"narrow", 1}, {"rounding_mode", mode}});
    const Tensor fourfold = filled({7, 7}, [](Index i) { return i % 8 == 0 ? 4 : 0; });
    error_of(model_.node("MatMul", {y, model_.constant(fourfold)}), {"input.bits=2"});
    const Tensor got = read_npy(request_.out / "outputs.npy");
    for (Index i = 0; i < 7; ++i) EXPECT_NEAR(got.at(i), wanted[i], 1e-5) << mode << " " << i;
  }
}

TEST_F(Precision, TheArtifactHoldsTheNarrowLevelsAndEachTensorsWidth) {
  make_float_layers({"weights.bits=3", "input.bits=4", "mapper.pack_pixels=false"});
  EXPECT_THAT(levels(), testing::ElementsAre(-3, -2, -1, 0, 1, 2, 3));
  compile_to(calibrated(), folder_ / "narrow.json");
  const artifact::Program program = artifact::load(folder_ / "narrow.json");
  std::set<int> tops;
  for (const artifact::Task& task : program.tasks) {
    if (task.regions.empty()) continue;
    tops.insert(program.tensors[task.operation.inputs[0].tensor].quantisation.value().top);
  }
  EXPECT_THAT(tops, testing::ElementsAre(15, 30));  // after the ReLU, and with a sign

  request_.settings = config::parse_settings({"weights.bits=1", "mapper.pack_pixels=false"});
  EXPECT_THAT(levels(), testing::ElementsAre(-1, 1));

  request_.model = folder_ / "narrow.json";
  request_.chip.clear();
  request_.settings = config::parse_settings({"input.bits=5"});
  EXPECT_REFUSAL(run(request_), "input.bits");
}

TEST_F(Precision, AnArtifactOfEightBitLevelsKeepsItsIdealBitsOnNarrowArrays) {
  make_float_layers({"adc.rounding=false", "device.programming_error=false"});
  const std::filesystem::path file = folder_ / "wide.json";
  compile_to(calibrated(), file);
  request_.model = file;
  request_.chip.clear();
  request_.settings.clear();
  request_.ideal = true;
  run(request_);
  const Tensor wide = read_npy(request_.out / "outputs.npy");

  std::string text = read_file(file);
  const auto replace = [&](const std::string& from, const std::string& to) {
    text.replace(text.find(from), from.size(), to);
  };
  replace(R"("levels_fit": true,)", "");
  replace(R"("input.bits": 8)", R"("input.bits": 5)");
  write_file(file, text);
  EXPECT_THAT(run(request_).notes, testing::Contains(testing::HasSubstr("holds 8-bit levels")));
  EXPECT_EQ(read_npy(request_.out / "outputs.npy"), wide);
  request_.ideal = false;
  EXPECT_THAT(run(request_).summary.analog_error.value(),
              testing::AllOf(testing::Gt(0.01), testing::Lt(0.2)));
}

TEST_F(Precision, ATargetMovesTheLayerThatLosesMostToItsBits) {
  const std::string first = model_.dense(input({8, 32}), 32, 32);
  const std::string second = model_.dense(first, 32, 32);
  request_.target = {AccuracyTarget::Measure::float_error, 0.05};
  error_of(model_.dense(second, 32, 8),
           {"digital.tiles=1", "layers." + second + ".weights.bits=2"});
  EXPECT_THAT(result_.assignment.value().settings,
              testing::ElementsAre("layers." + second + ".mapping.unit=digital"));
}

TEST_F(Precision, EachBitHalvesTheErrorAsRoundingOnceDoes) {
  for (const int bits : {3, 4, 5, 6, 7}) {
    start_again();
    const Tensor identity = filled({32, 32}, [](Index i) { return i % 33 == 0; });
    const std::string x = input({64, 32}, [](Index i) { return draw(i, 0, 99'999) / 99'999; });
    error_of(model_.node("MatMul", {x, model_.constant(identity)}),
             {fmt::format("input.bits={}", bits), "quantiser.activation_range=min_max"});
    // Both the signal and the error are uniform, so their deviations are as their widths.
    EXPECT_NEAR(result_.summary.float_error.value() * ((1 << bits) - 1), 1, 0.02) << bits;
  }
}

TEST_F(Precision, OneLayersBitsLeaveAnotherReaderOfItsInputAlone) {
  const std::string x = model_.dense(input({8, 32}), 32, 32);
  const std::string coarse = model_.node("MatMul", {x, model_.random({32, 8}, 1e-4)});
  const std::string y = model_.node("Add", {model_.dense(x, 32, 8), coarse});
  EXPECT_LT(error_of(y, {"layers." + coarse + ".input.bits=1"}), 0.02);
}

TEST_F(Precision, AScaleServesAChannelAnArrayOrALayer) {
  // The grids of the columns differ by the array, or from column to column.
  const auto is_exact = [&](const std::string& scale, Index alike) {
    start_again();
    const auto weight = [&](Index i) {
      const Index group = i % 32 / alike;
      return (i < 32 ? 7 : draw(i, -7, 7)) * (1 + 0.37 * static_cast<double>(group));
    };
    const std::string y = model_.node("MatMul", {rounded(input({4, 32}), 0.125, -7, 7),
                                                 model_.constant(filled({32, 32}, weight))});
    return error_of(y, {"weights.bits=4", "array.columns=16", "adc.count=16",
                        "weights.scale=" + scale}) < 1e-5;
  };
  EXPECT_TRUE(is_exact("channel", 1));
  EXPECT_FALSE(is_exact("array", 1));
  EXPECT_TRUE(is_exact("array", 16));
  EXPECT_FALSE(is_exact("layer", 16));
  EXPECT_TRUE(is_exact("layer", 32));
}

TEST_F(Precision, TheSummaryAndTheBudgetTellQuantisationFromAnalogError) {
  make_float_layers({"weights.bits=3", "input.bits=4"});
  request_.experiments.budget = true;
  const result::Result noisy = run(request_);
  request_.experiments.budget = false;
  request_.ideal = true;
  const double ideal = run(request_).summary.float_error.value();
  request_.settings.clear();
  const double wide = run(request_).summary.float_error.value();

  const result::Experiments& budget = noisy.experiments.value();
  EXPECT_EQ(noisy.summary.quantisation_error, ideal);
  EXPECT_NEAR(noisy.summary.analog_error.value(), budget.chip.output_error.mean, 1e-9);
  const std::vector<result::Outcome>& rows = budget.quantisation.value();
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0].output_error.mean, ideal);
  EXPECT_EQ(rows[3].output_error.mean, wide);
  for (const result::Outcome& part : {rows[1], rows[2]}) {
    EXPECT_THAT(part.output_error.mean, testing::AllOf(testing::Gt(wide), testing::Lt(ideal)));
  }
  for (const result::Outcome& effect : budget.effects)
    EXPECT_LT(effect.output_error.mean, ideal / 2);
  EXPECT_THAT(report::summary_text(noisy, report::Layers::all),
              testing::HasSubstr("weight_rounding"));
}

TEST_F(Precision, ReplicasAreNamedAndTheBudgetHasARowWithoutThem) {
  const std::string features =
      model_.conv(input({1, 8, 16, 16}, [](Index i) { return draw(i, 0, 999) / 999; }), 8, 16, 3);
  error_of(model_.node("GlobalAveragePool", {features}));
  Settings settings{"device.model=normal_independent", "device.programming_alpha=0.05",
                    "mapper.pack_pixels=false"};
  request_.settings = config::parse_settings(settings);
  request_.experiments = {.trials = 8, .over = {}, .budget = true};
  const result::Result replicated = run(request_);
  settings.emplace_back("mapper.replicate=false");
  request_.settings = config::parse_settings(settings);
  const result::Result single = run(request_);

  const double alone = single.experiments.value().chip.output_error.mean;
  const result::Experiments& budget = replicated.experiments.value();
  EXPECT_LT(budget.chip.output_error.mean, 0.8 * alone);
  EXPECT_NEAR(budget.without_replicas.value().output_error.mean, alone, 0.2 * alone);
  EXPECT_FALSE(single.experiments.value().without_replicas);
  const auto names_them = testing::HasSubstr("average");
  EXPECT_THAT(report::summary_text(replicated, report::Layers::all), names_them);
  EXPECT_THAT(report::summary_text(single, report::Layers::all), testing::Not(names_them));
}

TEST_F(Precision, AFourBitResNetKeepsItsAccuracyOnAFourBitChip) {
  SKIP_WITHOUT_SHARED();
  request_.model = test::shared_file("cases/resnet8_4bit.onnx");
  request_.chip.clear();
  request_.settings = config::parse_settings({"input.bits=4"});
  request_.inputs = {test::shared_file("workloads/resnet8/inputs.npy")};
  request_.calib = {test::shared_file("workloads/resnet8/calib.npy")};
  request_.labels = test::shared_file("workloads/resnet8/labels.npy");
  request_.ideal = true;
  EXPECT_NEAR(run(request_).summary.top1.value(), 0.805, 0.0151);  // onnxruntime's
}

}  // namespace
}  // namespace acim::study
