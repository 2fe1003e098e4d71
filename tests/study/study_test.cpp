#include "acim/study/study.hpp"

#include <cmath>

#include "acim/base/log.hpp"
#include "acim/study/scoring.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

using test::random_tensor;

Tensor tensor_of(DType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, values.at(i));
  return tensor;
}

class Data : public testing::Test {
 protected:
  std::string file(const Tensor& tensor) {
    const std::filesystem::path name = folder_ / fmt::format("{}.npy", files_++);
    write_npy(name, tensor);
    return name;
  }

  static kernel::Declaration port(const Shape& shape, const char* name = "x",
                                  DType type = DType::f32) {
    return {name, type, shape, nullptr, std::nullopt};
  }

  Dataset dataset(const Shape& stored, const Shape& input) {
    return {{file(random_tensor(stored, 1))}, {port(input)}, "--inputs"};
  }

  test::ScratchFolder folder_;
  int files_ = 0;
};

TEST_F(Data, SamplesAreRowsOrBatchesOfRows) {
  EXPECT_EQ(dataset({5, 28, 28}, {1, 1, 28, 28}).samples(), 5);
  EXPECT_EQ(dataset({3, 8, 8}, {1, 3, 8, 8}).samples(), 1);
  EXPECT_EQ(dataset({6, 7}, {2, 7}).samples(), 3);
  EXPECT_EQ(dataset({6, 2, 7}, {2, 7}).samples(), 6);
  EXPECT_EQ(dataset({6, 7}, {2, 7}).load(1).front().at(0), random_tensor({6, 7}, 1).at(14));
}

TEST_F(Data, MismatchesNameTheirCause) {
  EXPECT_REFUSAL(dataset({5, 8, 8, 3}, {1, 3, 8, 8}), "data are channels-last");
  EXPECT_REFUSAL(dataset({5, 3, 8, 8}, {1, 8, 8, 3}), "data are channels-first");
  EXPECT_REFUSAL(dataset({5, 7}, {2, 7}), "fixed batch of 2");
  EXPECT_REFUSAL(dataset({0, 7}, {1, 7}), "no samples");
  const std::string odd = file(tensor_of(DType::f32, {2, 2}, {1, 0.5, 3, std::nan("")}));
  EXPECT_REFUSAL(Dataset({odd}, {port({1, 2})}, "").check_values(2), "sample 1 has NaN");
  EXPECT_REFUSAL(Dataset({odd}, {port({1, 2}, "x", DType::u8)}, "").load(0), "takes uint8");
}

TEST_F(Data, SeveralInputsGoByNameOrOrder) {
  const Ports ports{port({1, 2}, "a"), port({1, 3}, "b")};
  const std::string a = file(random_tensor({4, 2}, 1));
  const std::string b = file(random_tensor({4, 3}, 2));
  EXPECT_EQ(Dataset({"b=" + b, a}, ports, "").load(3), Dataset({a, b}, ports, "").load(3));
  EXPECT_REFUSAL(Dataset({a}, ports, ""), "has 2 input(s)");
  EXPECT_REFUSAL(Dataset({a, "c=" + b}, ports, ""), "no input 'c'");
  EXPECT_REFUSAL(Dataset({a, file(random_tensor({5, 3}, 2))}, ports, ""), "has 5 samples but");
}

TEST_F(Data, LabelsAreIntegersOrOneHotForEachPosition) {
  const Dataset inputs = dataset({1, 4}, {1, 4});
  const Tensor scores = tensor_of(DType::f32, {1, 2, 3}, {0, 5, 1, 9, 2, 3});
  const auto right = [&](const Shape& shape, const std::vector<double>& labels) {
    return Labels(file(tensor_of(DType::i64, shape, labels)), port(scores.shape()), inputs, 1)
        .count_right(0, scores);
  };
  EXPECT_EQ(right({1, 2}, {1, 2}), 1);
  EXPECT_EQ(right({1, 2, 3}, {0, 1, 0, 1, 0, 0}), 2);
  EXPECT_EQ(right({1, 3}, {1, 0, 1}), 3);  // classes on axis 1
  EXPECT_REFUSAL(right({1, 2}, {1, 3}), "from 0 to 2");
  EXPECT_REFUSAL(right({1, 2, 3}, {0, 1, 1, 1, 0, 0}), "not one-hot");
  EXPECT_REFUSAL(right({3, 2}, {0, 0, 0, 0, 0, 0}), "has 3 labels");
}

/// Three dense layers of 64 x 64.
class Study : public Data {
 protected:
  Study() {
    set_quiet(true);
    test::OnnxBuilder model;
    std::string x = model.input({-1, 64});
    for (int layer = 0; layer < 3; ++layer) x = model.dense(x, 64, 64);
    model.output(x);
    request_.model = model.save(folder_ / "model.onnx");
    request_.chip = "tiny";
    request_.engine = Engine::functional;
    request_.inputs = {file(random_tensor({40, 64}, 2))};
    request_.calib = {file(random_tensor({64, 64}, 3))};
    request_.out = folder_ / "out";
  }

  void set(const std::vector<std::string>& settings) {
    request_.settings = config::parse_settings(settings);
  }

  std::string written(const char* name) {
    run(request_);
    return read_file(request_.out / name);
  }

  std::vector<result::Layer> analog_layers() {
    std::vector<result::Layer> layers = run(request_).layers;
    std::erase_if(layers, [](const result::Layer& layer) { return layer.arrays.empty(); });
    return layers;
  }

  RunRequest request_;
};

TEST_F(Study, IdealEqualsTheReferenceAndNoiseDoesNot) {
  const std::string noisy = written("outputs.npy");
  request_.ideal = true;
  const std::string ideal = written("outputs.npy");
  request_.engine = Engine::reference;
  EXPECT_TRUE(written("outputs.npy") == ideal);
  EXPECT_TRUE(noisy != ideal);
  EXPECT_EQ(read_npy(request_.out / "outputs.npy").shape(), Shape({40, 64}));
}

TEST_F(Study, ResultsRepeatOnAnyThreadsAndFromAnArtifact) {
  request_.threads = 1;
  const std::string direct = written("result.json");
  request_.threads = 3;
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  request_.calib.clear();
  EXPECT_EQ(written("result.json"), direct);
  set({"adc.bits=4"});
  EXPECT_REFUSAL(run(request_), "adc.bits = 8 and cannot run with 4");
}

TEST_F(Study, MissingCalibrationIsSaidOrRefused) {
  request_.calib.clear();
  EXPECT_THAT(written("result.json"), testing::HasSubstr("calibrated on the first 40"));
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  EXPECT_REFUSAL(run(request_), "compile it again with --calib");
  request_.inputs.clear();
  EXPECT_REFUSAL(run(request_), "use --engine timing");
}

TEST_F(Study, RangesThatHoldGMinAreNotKeptForAnotherDevice) {
  set({"weights.encoding=offset", "weights.subtraction=digital"});
  request_.experiments.over = config::parse_setting("device.g_min_us=0,8");
  EXPECT_REFUSAL(run(request_), "calibrated for cells of 0 to 16 uS");
  request_.experiments = {};
  request_.settings.push_back(config::parse_setting("device.g_min_us=8"));
  const std::string direct = written("outputs.npy");
  request_.settings.pop_back();
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  request_.chip.clear();
  set({"device.g_min_us=8"});
  EXPECT_TRUE(written("outputs.npy") == direct);
  request_.calib.clear();
  EXPECT_REFUSAL(run(request_), "with --set and --calib");
  set({"device.model=pcm_nandakumar2019"});  // g_min is zero in both
  EXPECT_NO_THROW(run(request_));
}

TEST_F(Study, ASweepOfTimeOrEnergyAloneIsRefused) {
  for (const char* sweep : {"device.read_voltage_v=0.05,1", "adc.step_cycles=1,2"}) {
    request_.experiments.over = config::parse_setting(sweep);
    EXPECT_REFUSAL(run(request_), "cannot change accuracy");
  }
}

TEST_F(Study, NotesNameWhatIsLeftOutOrUnvalidated) {
  using testing::ElementsAre;
  using testing::EndsWith;
  using testing::HasSubstr;
  set({"weights.bits=4", "adc.step_cycles=2", "layers.*.device.temperature_k=350"});
  EXPECT_THAT(run(request_).notes, ElementsAre(HasSubstr("temperature is not validated")));
  const auto left_out =
      ElementsAre(EndsWith("out weights.bits=4, layers.*.device.temperature_k=350"));
  request_.ideal = true;
  EXPECT_THAT(run(request_).notes, left_out);
  request_.ideal = false;
  request_.engine = Engine::reference;
  EXPECT_THAT(run(request_).notes, left_out);
  set({});
  EXPECT_THAT(run(request_).notes, ElementsAre());
}

TEST_F(Study, NeverReplacesAStrangersFile) {
  write_file(request_.out / "outputs.npy", "mine");
  EXPECT_REFUSAL(run(request_), "did not write it");
  write_file(folder_ / "chip.json", "{}");
  EXPECT_REFUSAL(compile_to(request_, folder_ / "chip.json"), "did not write it");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(request_.out), {}), 1);
}

TEST_F(Study, OccupancyIsWeightsOverArrays) {
  set({"mapper.replicate=false"});
  EXPECT_EQ(analog_layers().at(1).occupancy, 0.0625);
}

TEST_F(Study, ClippingInOneLayerIsFoundThere) {
  const std::string middle = analog_layers().at(1).name;
  set({"device.programming_error=false", "device.read_noise=false", "adc.rounding=false",
       "adc.clipping=false", fmt::format("layers.{}.adc.clipping=true", middle),
       fmt::format("layers.{}.adc.range=100", middle)});
  request_.layer_errors = request_.experiments.budget = true;
  const std::vector<result::Layer> layers = analog_layers();
  EXPECT_EQ(layers[0].error, 0);
  EXPECT_EQ(layers[0].saturations, 0);
  EXPECT_GT(layers[1].saturations, 0);
  EXPECT_GT(layers[1].own_error, 0.1);
  EXPECT_EQ(layers[2].own_error, 0);
  EXPECT_GT(layers[2].error, 0.1);
  const auto budget = run(request_).experiments.value_or(result::Experiments{});
  ASSERT_EQ(budget.effects.size(), 1);
  EXPECT_EQ(budget.effects[0].name, "adc_clipping");
  EXPECT_EQ(budget.layers.at(0).name, middle);
  EXPECT_EQ(budget.layers.at(0).output_error.mean, budget.chip.output_error.mean);
  EXPECT_EQ(budget.layers.at(1).output_error.mean, 0);
}

TEST_F(Study, ATrialOrAPointEqualsItsOwnRun) {
  request_.experiments = {2, config::parse_setting("device.age_s=0,432000"), false};
  const auto all = run(request_).experiments.value_or(result::Experiments{});
  request_.experiments = {1, std::nullopt, false};
  request_.seed = 1;
  set({"device.age_s=432000"});
  const auto one = run(request_).experiments.value_or(result::Experiments{});
  EXPECT_EQ(all.over.at(1).output_error.trials.at(1), one.chip.output_error.mean);
  EXPECT_GT(all.over.at(1).output_error.mean, all.over.at(0).output_error.mean);
  request_.experiments.over = config::parse_setting("noc.vcs=2,4");
  EXPECT_REFUSAL(run(request_), "cannot change accuracy");
}

}  // namespace
}  // namespace acim::study
