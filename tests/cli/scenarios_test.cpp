// Cases that users of similar simulators trip over, run as a user would.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "acim/base/files.hpp"
#include "acim/base/npy.hpp"
#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"
#include "support/process.hpp"

namespace acim::scenarios {
namespace {

using test::OnnxBuilder;
using testing::EndsWith;
using testing::HasSubstr;

class Scenario : public testing::Test {
 protected:
  /// Both streams, then the exit code.
  std::string command(const std::string& arguments) const {
    return test::output_of(fmt::format("cd '{}' && '{}' {} 2>&1; printf 'exit %d' $?",
                                       (folder_ / "").string(), ACIM_PROGRAM, arguments))
        .value_or("");
  }

  result::Result run(const std::string& arguments) {
    printed_ = command("run --out out " + arguments);
    EXPECT_THAT(printed_, EndsWith("exit 0"));
    return result::read_result(folder_ / "out/result.json");
  }

  /// As model.onnx, with samples for it in x.npy.
  void save(OnnxBuilder& model, const std::string& output, const Shape& samples) const {
    model.output(output);
    model.save(folder_ / "model.onnx");
    write_npy(folder_ / "x.npy", test::random_tensor(samples, 5));
  }

  void save_three_dense_layers() const {
    OnnxBuilder model;
    std::string x = model.input({1, 64});
    for (int layer = 0; layer < 3; ++layer) x = model.dense(x, 64, 64);
    save(model, x, {16, 64});
  }

  Tensor outputs(const std::string& name = "outputs.npy") const {
    return read_npy(folder_ / "out" / name);
  }

  static std::vector<result::Layer> on_arrays(result::Result result) {
    std::erase_if(result.layers, [](const result::Layer& layer) { return layer.arrays.empty(); });
    return result.layers;
  }

  static Index total(const result::Result& result, const char* pattern) {
    Index sum = 0;
    for (const auto& [path, value] : result.counters)
      sum += matches_glob(pattern, path) ? value : 0;
    return sum;
  }

  test::ScratchFolder folder_;
  std::string printed_;
};

std::string residual_block(OnnxBuilder& model, const std::string& x, Index in, Index out) {
  const Index stride = out / in;
  const std::string inner = model.node("Relu", {model.conv(x, in, out, 3, stride)});
  const std::string skip = stride == 1 ? x : model.conv(x, in, out, 1, stride);
  return model.node("Relu", {model.node("Add", {model.conv(inner, out, out, 3), skip})});
}

TEST_F(Scenario, ResNet18NeedsNoLayerTableAndReloadsWithinAGibibyte) {
  {
    OnnxBuilder model;
    std::string x = model.node("Relu", {model.conv(model.input({1, 3, 224, 224}), 3, 64, 7, 2)});
    x = model.node(
        "MaxPool", {x},
        {{"kernel_shape", Shape{3, 3}}, {"strides", Shape{2, 2}}, {"pads", Shape{1, 1, 1, 1}}});
    Index channels = 64;
    for (const Index next : {64, 64, 128, 128, 256, 256, 512, 512}) {
      x = residual_block(model, x, std::exchange(channels, next), next);
    }
    x = model.node("Flatten", {model.node("GlobalAveragePool", {x})});
    save(model, model.dense(x, 512, 1000), {1, 3, 224, 224});
  }
  // The stem, 13 full convolutions, 3 that halve the image with their projections, and the head.
  constexpr Index kFull = Index{56} * 56 * 64 * 64 * 9;
  constexpr Index kMacs =
      Index{112} * 112 * 64 * 147 + 13 * kFull + 3 * (kFull / 2 + kFull / 18) + Index{512} * 1000;
  const std::string settings = " --calib x.npy --set mapper.replicate=false";
  const std::string data = " --engine functional --inputs x.npy --seed 7";
  EXPECT_EQ(run("model.onnx" + settings + data).summary.macs, kMacs);
  const Tensor direct = outputs();
  ASSERT_THAT(command("compile model.onnx -o a.json" + settings), EndsWith("exit 0"));
  run("a.json" + data);
  EXPECT_TRUE(outputs() == direct);
#ifndef __SANITIZE_ADDRESS__
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  EXPECT_LT(children.ru_maxrss, 1 << 20) << "KiB";
#endif
}

TEST_F(Scenario, ASkipPathsBufferAndTrafficAreCounted) {
  const auto timed = [&](bool skip) {
    OnnxBuilder model;
    const std::string x = model.input({1, 16, 6, 6});
    const std::string y = model.conv(model.node("Relu", {model.conv(x, 16, 16, 1)}), 16, 16, 1);
    save(model, skip ? model.node("Add", {y, x}) : y, {1, 16, 6, 6});
    return run("model.onnx --engine timing --samples 1 --set mapper.replicate=false");
  };
  const result::Result with = timed(true);
  const result::Result without = timed(false);
  const auto added = [&](const char* counter) {
    return total(with, counter) - total(without, counter);
  };
  EXPECT_EQ(added("tile_*.dma.bytes_received"), 16 * 6 * 6);
  EXPECT_GE(added("tile_*.sram.allocated_bytes"), 16);
}

TEST_F(Scenario, BatchNormFoldedOrNotAgreesWithinOneStep) {
  constexpr Index kChannels = 8;
  const Tensor weights = test::random_tensor({kChannels, 4, 3, 3}, 1);
  const Tensor shift = test::random_tensor({kChannels}, 2);
  const Tensor mean = test::random_tensor({kChannels}, 3);
  Tensor positive = test::random_tensor({kChannels}, 4);  // both the scale and the variance
  Tensor folded_weights = weights;
  Tensor folded_bias = shift;
  for (Index channel = 0; channel < kChannels; ++channel) {
    positive.set(channel, positive.at(channel) + 1.5);
    const double gain = positive.at(channel) / std::sqrt(positive.at(channel) + 1e-5);
    for (Index i = channel * 36; i < (channel + 1) * 36; ++i)
      folded_weights.set(i, weights.at(i) * gain);
    folded_bias.set(channel, shift.at(channel) - mean.at(channel) * gain);
  }
  const auto ideal = [&](bool folded) {
    OnnxBuilder m;
    const std::string x = m.input({1, 4, 6, 6});
    const std::string y =
        folded ? m.node("Conv", {x, m.constant(folded_weights), m.constant(folded_bias)})
               : m.node("BatchNormalization",
                        {m.node("Conv", {x, m.constant(weights)}), m.constant(positive),
                         m.constant(shift), m.constant(mean), m.constant(positive)});
    save(m, y, {8, 4, 6, 6});
    run("model.onnx --chip tiny --inputs x.npy --ideal");
    return outputs();
  };
  const Tensor folded = ideal(true);
  const Tensor unfolded = ideal(false);
  const auto range = std::ranges::minmax(folded.values<float>());
  ASSERT_GT(range.max - range.min, 1);
  for (Index i = 0; i < folded.size(); ++i) {
    ASSERT_NEAR(unfolded.at(i), folded.at(i), 1.01 * (range.max - range.min) / 255) << i;
  }
}

TEST_F(Scenario, AnArtifactFor256RowsIsRefusedOn128) {
  save_three_dense_layers();
  ASSERT_THAT(command("compile model.onnx --set array.rows=256 -o a.json"), EndsWith("exit 0"));
  const std::string refusal = command("run a.json --engine timing --set array.rows=128");
  EXPECT_THAT(refusal, HasSubstr("array.rows = 256 and cannot run with 128"));
  EXPECT_THAT(refusal, EndsWith("exit 2"));
}

TEST_F(Scenario, AnIdealResidualNetworkEqualsTheReferenceAtEveryLayer) {
  OnnxBuilder model;
  std::string x = model.input({1, 4, 8, 8});
  for (int block = 0; block < 2; ++block) {
    const std::string inner = model.node("Relu", {model.conv(x, 4, 4, 3)});
    x = model.node("Relu", {model.node("Add", {model.conv(inner, 4, 4, 3), x})});
    model.output(inner);
    model.output(x);
  }
  save(model, model.conv(x, 4, 2, 1), {3, 4, 8, 8});
  const auto every_layer = [&](const std::string& engine) {
    std::vector<Tensor> tensors;
    for (const auto& output : run("model.onnx --chip tiny --inputs x.npy " + engine).outputs) {
      tensors.push_back(outputs(output.file));
    }
    return tensors;
  };
  const std::vector<Tensor> reference = every_layer("--engine reference");
  EXPECT_EQ(reference.size(), 5);
  EXPECT_TRUE(every_layer("--ideal") == reference);
}

TEST_F(Scenario, ACalibratedAdcRangeBeatsFullScaleAndIsPrinted) {
  save_three_dense_layers();
  const std::string four_bits = "model.onnx --engine functional --inputs x.npy --set adc.bits=4";
  const result::Result full = run(four_bits + " --set adc.range_method=full_scale");
  const result::Result calibrated = run(four_bits);
  EXPECT_LT(2 * calibrated.summary.float_error.value_or(HUGE_VAL), full.summary.float_error);
  const auto range = std::llround(on_arrays(calibrated).at(0).adc_range_most.value_or(0));
  std::erase(printed_, ',');
  EXPECT_THAT(printed_, HasSubstr(fmt::format(" {} ", range)));
}

TEST_F(Scenario, NoiseOnTheSecondLayerLeavesTheFirstExact) {
  save_three_dense_layers();
  const std::string quiet =
      "model.onnx --engine functional --inputs x.npy --layer-errors --set adc.rounding=false "
      "--set adc.clipping=false --set device.programming_error=false --set device.read_noise=false";
  const std::string second = on_arrays(run(quiet)).at(1).name;
  const auto layers = on_arrays(run(quiet + " --set layers." + second + ".device.read_noise=true"));
  EXPECT_EQ(layers.at(0).error, 0);
  EXPECT_GT(layers.at(1).own_error, 0);
  EXPECT_EQ(layers.at(2).own_error, 0);
  EXPECT_THAT(command("run " + quiet + " --set layers.lost.device.read_noise=true"),
              HasSubstr("matches no layer"));
}

TEST_F(Scenario, OneRunGivesErrorTimeEnergyAndAreaAndRepeats) {
  save_three_dense_layers();
  const result::Result result = run("model.onnx --chip tiny --inputs x.npy");
  EXPECT_GT(result.summary.float_error, 0);
  EXPECT_GT(result.summary.latency_cycles, 0);
  double energy_j = 0;
  double area_mm2 = 0;
  for (const result::BlockCost& block : result.blocks) {
    energy_j += block.energy_j.value_or(0);
    area_mm2 += block.area_mm2;
  }
  EXPECT_NEAR(energy_j / result.summary.energy_per_inference_j.value_or(0), 1, 1e-9);
  EXPECT_NEAR(area_mm2 / result.summary.area_mm2.value_or(0), 1, 1e-9);

  const std::string first = read_file(folder_ / "out/result.json");
  EXPECT_THAT(first, HasSubstr("\"seed\": 0"));
  run("model.onnx --chip tiny --inputs x.npy");
  EXPECT_TRUE(read_file(folder_ / "out/result.json") == first);
}

TEST_F(Scenario, MoreTilesRaiseThroughputOrStandIdleBesideANamedBottleneck) {
  OnnxBuilder model;
  save(model, model.conv(model.input({1, 4, 8, 8}), 4, 32, 3), {1, 4, 8, 8});
  const auto on = [&](const std::string& settings) {
    return run("model.onnx --engine timing --set adc.count=8 --set noc.height=1 " + settings)
        .summary;
  };
  const result::Summary one = on("--set noc.width=1");
  EXPECT_GT(on("--set noc.width=4").inferences_per_s,
            3.5 * one.inferences_per_s.value_or(HUGE_VAL));
  const result::Summary idle = on("--set noc.width=4 --set mapper.objective=plain");
  EXPECT_THAT(printed_, HasSubstr("1 of 4 tiles"));
  EXPECT_THAT(idle.bottleneck.value_or(""), HasSubstr("adc.count"));
}

TEST_F(Scenario, OneCommandGivesHermesPeakAndItsFittedInputsAreMarked) {
  const std::string printed = command("probe peak --chip hermes-1phase");
  const auto peak = JsonReader::parse(printed.substr(0, printed.rfind("exit")), "");
  EXPECT_NEAR(peak["tops"].number(), 63.1, 0.02 * 63.1);
  EXPECT_NEAR(peak["analog_tops_per_w"].number(), 9.76, 0.02 * 9.76);
  EXPECT_THAT(command("chips hermes-1phase"), HasSubstr("fitted"));
}

}  // namespace
}  // namespace acim::scenarios
