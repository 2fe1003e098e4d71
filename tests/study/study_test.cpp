#include "acim/study/study.hpp"

#include <pthread.h>

#include <thread>

#include "acim/base/log.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/file.hpp"
#include "study/data_fixture.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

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
  result::Result direct = run(request_);
  direct.summary.float_error.reset();  // an artifact has no float model
  direct.summary.float_error_samples.reset();
  direct.summary.quantisation_error.reset();
  request_.threads = 3;
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  request_.calib.clear();
  EXPECT_EQ(written("result.json"), result::format_result(direct));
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

TEST_F(Study, RangesThatHoldGMinAreNotKeptForAnEditedDeviceFile) {
  const auto edit = [&](double g_min_us, double sigma_us) {
    write_file(
        folder_ / "cell.json",
        fmt::format(R"({{"g_min_us": {}, "g_max_us": 16, "sigma_us": {}}})", g_min_us, sigma_us));
  };
  edit(0, 0.01);
  set({"weights.encoding=offset", "weights.subtraction=digital",
       "device.model=" + (folder_ / "cell.json").string()});
  compile_to(request_, folder_ / "a.json");
  request_.model = folder_ / "a.json";
  const std::vector<std::string> calib = std::exchange(request_.calib, {});
  edit(0, 0.02);
  EXPECT_NO_THROW(run(request_));
  edit(8, 0.02);
  EXPECT_REFUSAL(run(request_), "do not fit 8 to 16 uS");
  const std::string held = read_file(request_.model);
  RunRequest as_compiled = request_;
  as_compiled.chip.clear();
  as_compiled.settings.clear();
  EXPECT_NO_THROW(run(as_compiled));
  // An artifact of the first release only names its device's file.
  const std::size_t files = held.find("  \"files\":");
  write_file(request_.model,
             held.substr(0, files) + held.substr(held.find("  \"inputs\":", files)));
  EXPECT_REFUSAL(run(as_compiled), "another ratio of g_min to g_max");
  request_.calib = calib;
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
  const auto left_out = ElementsAre(EndsWith("out layers.*.device.temperature_k=350"));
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

/// A thread that has been joined may be listed for a moment longer.
bool is_only_thread() {
  for (int look = 0; look < 500; ++look) {
    if (std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 1) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

TEST_F(Study, AServerTrialWithValuesIsForkedWithNoOtherThread) {
  static std::vector<bool> alone_at_fork;
  pthread_atfork([] { alone_at_fork.push_back(is_only_thread()); }, nullptr, nullptr);
  const auto steady_chip = [](const artifact::Job& job) {
    result::Measurement measurement = functional::run(job);
    for (Index sample = 1; sample <= job.samples; ++sample)
      measurement.finished.push_back(100 * sample);
    return measurement;
  };
  set({"adc.retries=1"});
  request_.engine = Engine::cycle;
  request_.scenario = {.kind = ScenarioRequest::Kind::server, .queries = 4, .qps = 1e9};
  for (const std::optional<int> threads : {std::optional<int>(), std::optional(3)}) {
    request_.threads = threads;
    alone_at_fork.clear();
    EXPECT_EQ(run(request_, steady_chip).scenario.value_or(result::Scenario{}).saturation_qps, 1e7);
    EXPECT_THAT(alone_at_fork, testing::ElementsAre(true));
  }
}

}  // namespace
}  // namespace acim::study
