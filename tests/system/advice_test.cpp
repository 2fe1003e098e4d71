#include <gmock/gmock.h>

#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/onnx_builder.hpp"

namespace acim::test::advice {
namespace {

using Settings = std::vector<std::string>;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Advice : public testing::Test {
 protected:
  Advice() {
    set_quiet(true);
    OnnxBuilder model;
    const std::string x = model.node("Relu", {model.conv(model.input({1, 4, 8, 8}), 4, 32, 3)});
    model.output(model.conv(x, 32, 32, 1));
    request_.model = model.save(folder_ / "model.onnx");
    request_.engine = study::Engine::timing;
    request_.samples = 24;
  }

  result::Result run(Settings settings) {
    settings.insert(settings.begin(), {"noc.width=4", "noc.height=2"});
    request_.settings = config::parse_settings(settings);
    fresh_kernel();
    return study::run(request_, soc::simulate);
  }

  /// Follows each piece of advice on the simulated chip, and gives the sentence.
  std::string expect_true_gains(const Settings& settings) {
    const result::Result before = run(settings);
    std::string sentence = before.summary.bottleneck.value();
    EXPECT_FALSE(before.advice.empty()) << sentence;
    for (const result::Advice& advice : before.advice) {
      Settings changed = settings;
      changed.insert(changed.end(), advice.settings.begin(), advice.settings.end());
      const double speedup =
          before.summary.interval_cycles.value() / run(changed).summary.interval_cycles.value();
      EXPECT_GT(speedup, std::max(1.02, 0.85 * advice.speedup)) << join(advice.settings);
      EXPECT_THAT(sentence, HasSubstr(advice.settings.front()));
    }
    return sentence;
  }

  ScratchFolder folder_;
  study::RunRequest request_;
};

TEST_F(Advice, NamesTheLargestTermOfAFiring) {
  EXPECT_THAT(expect_true_gains({"adc.count=4"}),
              AllOf(HasSubstr("The array of tile_"), HasSubstr("heaviest layer is 'Conv"),
                    HasSubstr("adc.count=8")));
  EXPECT_THAT(expect_true_gains({"adc.sample_cycles=20000", "mapper.pack_pixels=false"}),
              AllOf(HasSubstr("adc.sample_cycles=10000"), Not(HasSubstr("adc.step_cycles"))));
}

TEST_F(Advice, FollowsTheResourceThatIsStarved) {
  EXPECT_THAT(expect_true_gains({"host.link_bytes_per_s=1e7"}),
              AllOf(HasSubstr("The link to the host"), HasSubstr("host.link_bytes_per_s"),
                    HasSubstr("quantiser.output_format=uint8")));
  EXPECT_THAT(expect_true_gains({"noc.flit_bytes=1", "adc.step_cycles=1"}),
              AllOf(HasSubstr("network"), HasSubstr("noc.flit_bytes=2")));
  EXPECT_THAT(expect_true_gains({"simd.lanes=1", "adc.step_cycles=1"}), HasSubstr("simd.lanes=2"));
}

TEST_F(Advice, TriesAnotherMappingOnlyBesideASimulation) {
  const Settings alone{"mapper.replicate=false", "mapper.pack_pixels=false"};
  EXPECT_THAT(expect_true_gains(alone), HasSubstr("mapper.replicate=true"));
  request_.engine = study::Engine::estimate;
  const result::Result estimated = run(alone);
  ASSERT_EQ(estimated.advice.size(), 1);
  EXPECT_FALSE(estimated.advice[0].remapped);
}

TEST_F(Advice, KnowsADigitalTile) {
  const Settings digital{"digital.everywhere=true", "digital.rows=2", "digital.columns=2",
                         "host.link_bytes_per_s=1e10"};
  EXPECT_THAT(expect_true_gains(digital),
              AllOf(HasSubstr("systolic array"), HasSubstr("digital.columns=4"),
                    Not(HasSubstr("digital.output_lanes"))));
}

TEST_F(Advice, BlamesWhatTheEstimatorLeavesOut) {
  const double watts = run({}).power.value().analog_w.at(20);
  EXPECT_THAT(expect_true_gains({fmt::format("power.analog_cap_w={}", watts / 2)}),
              HasSubstr("power.analog_cap_w=none"));
}

TEST_F(Advice, IsNotGivenWhereItGainsNothing) {
  // One step on one array: nothing can share it, and no buffer is short.
  OnnxBuilder model;
  model.output(model.dense(model.input({1, 16}), 16, 1));
  request_.model = model.save(folder_ / "dense.onnx");
  const result::Result result = run({"mapper.replicate=false", "mapper.objective=plain"});
  EXPECT_THAT(result.summary.bottleneck.value(),
              AllOf(HasSubstr("adc.step_cycles"), Not(HasSubstr("mapper.replicate")),
                    Not(HasSubstr("adc.count"))));
}

}  // namespace
}  // namespace acim::test::advice
