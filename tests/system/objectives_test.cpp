#include <gtest/gtest.h>

#include "acim/config/io.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/onnx_builder.hpp"

namespace acim::objectives_test {
namespace {

result::Result timed(const std::filesystem::path& model, const std::string& chip, Index samples,
                     const std::vector<std::string>& settings = {}) {
  test::fresh_kernel();
  study::RunRequest request;
  request.model = model;
  request.chip = chip;
  request.settings = config::parse_settings(settings);
  request.engine = study::Engine::timing;
  request.samples = samples;
  return study::run(request, soc::simulate);
}

TEST(Objectives, EachDoesBestAtItsOwnMeasureOnSmallArrays) {
  SKIP_WITHOUT_SHARED();
  const auto dscnn = test::shared_file("workloads/dscnn/model.onnx");
  const std::string latency = "mapper.objective=latency";
  const std::string unestimated = "controller.timeout_cycles=1000000000";
  EXPECT_LE(timed(dscnn, "neurram", 1, {latency, unestimated}).summary.latency_cycles.value(),
            timed(dscnn, "neurram", 1).summary.latency_cycles.value());
  // The quickest cuts of this one need partial sums that no tile could add in time.
  const auto resnet8 = test::shared_file("workloads/resnet8/model.onnx");
  EXPECT_LE(timed(resnet8, "hermes", 16).summary.interval_cycles.value(),
            1.01 * timed(resnet8, "hermes", 16, {latency}).summary.interval_cycles.value());
}

TEST(Interval, IsNeverBelowTheTimeOfAnArrayThatTwoLayersShare) {
  test::OnnxBuilder model;
  const std::string weights = model.random({16, 16});
  const std::string hidden =
      model.node("Relu", {model.node("MatMul", {model.input({1, 16}), weights})});
  model.output(model.node("MatMul", {hidden, weights}));
  const test::ScratchFolder folder;
  model.save(folder / "twice.onnx");

  int known = 0;
  for (const Index samples : {8, 12, 16, 24, 64}) {
    const result::Result result = timed(folder / "twice.onnx", "tiny", samples);
    if (!result.summary.interval_cycles) continue;
    ++known;
    for (const auto& [path, cycles] : result.counters) {
      if (!path.ends_with(".array.busy_cycles")) continue;
      EXPECT_GE(*result.summary.interval_cycles,
                static_cast<double>(cycles) / static_cast<double>(samples));
    }
  }
  EXPECT_GT(known, 0);
}

}  // namespace
}  // namespace acim::objectives_test
