// Runs that are very short, very long, or begin before their inputs arrive.
#include "acim/base/log.hpp"
#include "acim/base/npy.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/onnx_builder.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

class RunLength : public testing::Test {
 protected:
  RunLength() {
    set_quiet(true);
    test::OnnxBuilder model;
    std::string x = model.input({1, 4, 64});
    for (int layer = 0; layer < 3; ++layer) x = model.node("MatMul", {x, model.random({64, 64})});
    model.output(x);
    request_.model = model.save(folder_ / "model.onnx");
    request_.chip = "tiny";
    request_.engine = Engine::timing;
  }

  result::Result simulate(Index samples, const std::vector<std::string>& settings = {}) {
    request_.samples = samples;
    request_.settings = config::parse_settings(settings);
    test::fresh_kernel();
    return run(request_, soc::simulate);
  }

  double energy_j(Index samples, const std::vector<std::string>& settings = {}) {
    return simulate(samples, settings).summary.energy_per_inference_j.value();
  }

  test::ScratchFolder folder_;
  RunRequest request_;
};

TEST_F(RunLength, DoesNotChangeAnInferencesEnergy) {
  for (const std::string setting : {"power.always_on_w=10", "power.always_on_w=0",
                                    "power.analog_cap_w=0.04", "iommu.mode=on_demand"}) {
    const double steady_j = energy_j(64, {setting});
    for (const Index samples : {1, 2, 3})
      EXPECT_NEAR(energy_j(samples, {setting}), steady_j, 0.03 * steady_j) << setting;
  }
  request_.engine = Engine::estimate;
  EXPECT_NEAR(energy_j(1) / energy_j(64), 1, 0.01);
}

TEST_F(RunLength, MnistOnIsaacTakesTheSameEnergyAtAnyLength) {
  SKIP_WITHOUT_SHARED();
  request_.model = test::shared_file("workloads/mnist_cnn/model.onnx");
  request_.chip = "isaac";
  const double steady_j = energy_j(16);
  for (const Index samples : {1, 2, 4}) EXPECT_NEAR(energy_j(samples), steady_j, 0.02 * steady_j);
}

TEST_F(RunLength, IsCountedRightOrRefusedWithTheLimit) {
  const std::vector<std::string> slow{"adc.model=ramp", "adc.bits=14", "adc.step_cycles=1e6",
                                      "adc.count=64"};
  for (const Engine engine : {Engine::timing, Engine::estimate}) {
    request_.engine = engine;
    const result::Summary summary = simulate(8, slow).summary;
    EXPECT_GT(summary.interval_cycles, 8 * 16384e6);
    EXPECT_NEAR(summary.energy_per_inference_j.value() * summary.inferences_per_s.value(),
                summary.power_w.value(), 1e-9);
    EXPECT_GE(summary.power_w, summary.static_power_w);
    EXPECT_REFUSAL(simulate(10000, slow), "ends at cycle 1000000000000000");
  }
  request_.engine = Engine::timing;
  EXPECT_REFUSAL(simulate(400, {"clock_hz=1000", "adc.step_cycles=1e6"}), "cycle 4611686018");
}

TEST_F(RunLength, ALayerThatBeginsOnPaddingStartsAtTheLaunch) {
  test::OnnxBuilder model;
  model.output(model.node("Conv", {model.input({1, 8, 4, 4}), model.random({8, 8, 1, 1})},
                          {{"pads", Shape{2, 2, 2, 2}}}));
  request_.model = model.save(folder_ / "padded.onnx");
  request_.chip = "m1076";
  for (const result::Layer& layer : simulate(1, {"mapper.pack_pixels=false"}).layers)
    EXPECT_GE(layer.start_cycle.value_or(0), 0);
}

TEST_F(RunLength, EveryEngineChargesEveryDrive) {
  write_npy(folder_ / "x.npy", test::random_tensor({2, 4, 64}, 1));
  request_.inputs = {folder_ / "x.npy"};
  for (const Engine engine :
       {Engine::cycle, Engine::timing, Engine::functional, Engine::estimate}) {
    request_.engine = engine;
    const auto blocks = [&](const std::string& hold) {
      return simulate(2, {"adc.count=8", "mapper.objective=plain", hold}).blocks;
    };
    const std::vector<result::BlockCost> held = blocks("adc.hold=true");
    const std::vector<result::BlockCost> redriven = blocks("adc.hold=false");
    for (const std::size_t block : {0, 1}) {
      EXPECT_NEAR(redriven[block].dynamic_j.value() / held[block].dynamic_j.value(), 8, 1e-6)
          << name_of(engine) << ", " << held[block].name;
    }
  }
}

TEST_F(RunLength, WithNoDataAndNoEngineARunIsTimed) {
  request_.engine = Engine::cycle;
  EXPECT_REFUSAL(simulate(1), "needs --inputs");
  request_.engine_is_default = true;
  const result::Result timed = simulate(1);
  EXPECT_EQ(timed.engine, "timing");
  EXPECT_THAT(timed.notes, testing::Contains(testing::HasSubstr("no outputs or accuracy")));
  request_.experiments.budget = true;
  EXPECT_REFUSAL(simulate(1), "needs --inputs");
}

}  // namespace
}  // namespace acim::study
