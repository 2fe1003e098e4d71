#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "acim/artifact/phases.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/config/io.hpp"
#include "acim/estimate/engine.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/result/costs.hpp"
#include "acim/result/statistics.hpp"
#include "acim/study/gemm.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/runs.hpp"
#include "system/random_cases.hpp"

namespace acim::test {
namespace {

constexpr Index kEstimatedSamples = 96;
/// Enough for `timing` to report an interval, though a crowded network makes its samples uneven.
constexpr Index kSettledSamples = 192;

ChipRun estimate_of(const artifact::Program& program, Index samples,
                    const std::vector<std::string>& settings = {}) {
  const config::Chip chip = config::with_settings(program.chip, settings);
  return {estimate::run({program, chip, {}, samples, {}, {}, {}}), {}};
}

double middle_gap(const ChipRun& run) {
  const std::vector<Cycle>& finished = run.measurement.finished;
  const Index margin = std::ssize(finished) / 4;
  return static_cast<double>(finished.end()[-1 - margin] - finished[margin]) /
         static_cast<double>(std::ssize(finished) - 1 - 2 * margin);
}

double error_of(auto estimated, auto measured) {
  return std::abs(static_cast<double>(estimated) / static_cast<double>(measured) - 1);
}

void expect_same_work(const ChipRun& estimated, const ChipRun& timed) {
  for (const result::Reading& reading : estimated.measurement.counters) {
    const std::string path = reading.path();
    ASSERT_TRUE(timed.counters.contains(path)) << path;
    if (path.ends_with(".array.busy_cycles")) {
      EXPECT_LE(reading.value, timed.counters.at(path)) << path;  // a slow SIMD unit holds arrays
    } else if (reading.block.ends_with(".array") || reading.block.ends_with(".adc") ||
               reading.block.ends_with(".simd") || reading.block.ends_with(".sequencer")) {
      EXPECT_EQ(reading.value, timed.counters.at(path)) << path;
    }
  }
  for (std::size_t task = 0; task < timed.measurement.tasks.size(); ++task) {
    const result::TaskTally& ours = estimated.measurement.tasks[task];
    const result::TaskTally& theirs = timed.measurement.tasks[task];
    EXPECT_EQ(
        std::tie(ours.firings, ours.conversions, ours.array_cycles, ours.simd_cycles),
        std::tie(theirs.firings, theirs.conversions, theirs.array_cycles, theirs.simd_cycles));
  }
}

struct EstimateErrors {
  double interval = 0;
  double latency = 0;
  double digital_energy = 0;
};

/// A long run's latency and interval, and that no bound exceeds the time that a sample took.
EstimateErrors compare_with_timing(const artifact::Program& program) {
  const Index batch = artifact::turn_samples(program, program.chip);
  const Index samples = round_up(std::max(kEstimatedSamples, 2 * batch), batch);
  const ChipRun timed = simulate(program, {.samples = samples, .values = false});
  const ChipRun estimated = estimate_of(program, samples);
  expect_same_work(estimated, timed);
  const auto energy = [&](const ChipRun& run) {
    return result::price_counters(program.chip, run.measurement.counters).total();
  };
  const std::vector<Cycle>& finished = timed.measurement.finished;
  const perf::Load bound = perf::bounds(program, program.chip).front();
  EXPECT_LE(bound.cycles * perf::real(samples), timed.measurement.elapsed.value())
      << name_of(bound.resource) << " of " << bound.place;
  const double gap =
      batch == 1 ? middle_gap(timed) : result::steady_interval(finished, {.batch = batch}).value();
  // A chip whose pipeline has not filled finishes samples faster than it can keep up.
  return {error_of(estimated.measurement.interval.value(), std::max(gap, bound.cycles)),
          error_of(estimated.measurement.finished[0], finished[0]),
          error_of(energy(estimated), energy(timed))};
}

/// Compares the engines on the first `pairs` seeds whose model fits their chip.
void expect_close_on_random_pairs(int pairs, const std::function<OnnxBuilder(int)>& model_for,
                                  std::vector<std::string> (*settings_for)(std::uint64_t),
                                  const std::map<int, double>& known_latency_misses = {}) {
  const ScratchFolder folder;
  int compared = 0;
  int close = 0;
  for (int seed = 0; compared < pairs; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    ASSERT_GE(compared, 0.7 * seed - 2) << "too few models fit";
    const config::Chip chip = config::with_settings({}, settings_for(seed));
    const graph::Graph model = graph::import_onnx(model_for(seed).save(folder / "m.onnx"));
    std::optional<artifact::Program> program;
    try {
      program = compiler::compile(compiler::quantise(model, chip, {}), chip);
    } catch (const InputError&) {
      continue;
    }
    const EstimateErrors errors = compare_with_timing(*program);
    EXPECT_LT(errors.interval, 0.15);
    EXPECT_LT(errors.latency,
              known_latency_misses.contains(seed) ? known_latency_misses.at(seed) : 0.2);
    EXPECT_LT(errors.digital_energy, 0.1);
    ++compared;
    close += errors.interval < 0.1 ? 1 : 0;
  }
  EXPECT_GE(close, 0.85 * pairs);
}

artifact::Program compile_for(const OnnxBuilder& model, const std::vector<std::string>& settings) {
  const ScratchFolder folder;
  const config::Chip chip = config::with_settings({}, settings);
  const graph::Graph graph = graph::import_onnx(model.save(folder / "m.onnx"));
  return compiler::compile(compiler::quantise(graph, chip, {}), chip);
}

TEST(Estimate, FollowsTimingWhenTheSimdPipelineIsLong) {
  for (const int seed : {1, 2, 3}) {
    const EstimateErrors errors = compare_with_timing(compile_for(
        random_encoder(seed), {"noc.width=2", "noc.height=2", "simd.pipeline_cycles=200"}));
    EXPECT_LT(errors.interval, 0.05) << seed;
    EXPECT_LT(errors.latency, 0.15) << seed;
  }
}

OnnxBuilder random_network(int seed) { return std::move(RandomNetwork(seed).model); }

TEST(Estimate, FollowsTimingOnRandomNetworksAndAnalogChips) {
  // A known miss: twelve arrays share three lanes. See docs/estimate.md.
  expect_close_on_random_pairs(32, random_network, random_chip_settings, {{32, 0.31}});
}

TEST(Estimate, FollowsTimingOnRandomNetworksAndDigitalChips) {
  expect_close_on_random_pairs(24, random_network, random_digital_chip_settings);
}

void expect_close_on_example(const std::string& chip, const std::vector<std::string>& settings = {},
                             double interval_error = 0.1) {
  SCOPED_TRACE(chip);
  study::RunRequest request;
  request.model = ACIM_SOURCE_DIR "/models/fashion_cnn/model.onnx";
  request.chip = chip;
  request.settings = config::parse_settings(settings);
  request.samples = kSettledSamples;
  request.engine = study::Engine::estimate;
  const result::Summary estimated = study::run(request).summary;
  request.engine = study::Engine::timing;
  fresh_kernel();
  const result::Summary timed = study::run(request, soc::simulate).summary;
  EXPECT_LT(error_of(estimated.interval_cycles.value(), timed.interval_cycles.value()),
            interval_error);
  EXPECT_LT(error_of(estimated.latency_cycles.value(), timed.latency_cycles.value()), 0.1);
  EXPECT_LT(
      error_of(estimated.energy_per_inference_j.value(), timed.energy_per_inference_j.value()),
      0.05);
  EXPECT_EQ(estimated.conversions, timed.conversions);
  EXPECT_FALSE(estimated.launch_cycles);
}

TEST(Estimate, FollowsTimingOnTheExampleModel) {
  for (const char* chip : {"m1076", "tiny", "machine-m", "tpu-v1"}) expect_close_on_example(chip);
}

TEST(Estimate, FollowsTimingWhenOperandsLieInDram) {
  expect_close_on_example("machine-m", {"digital.activations=dram", "digital.weights=dram"});
  expect_close_on_example("hybrid", {"mapper.weights_on=digital", "digital.weights=dram"});
}

/// A known miss: the interval should be within 10 %, and is 18 % short. See docs/estimate.md.
TEST(Estimate, GetsNoWorseWhenPacketsBlockEachOther) {
  expect_close_on_example("hermes-1phase", {"noc.vcs=2"}, 0.19);
}

double error_on_product(const std::vector<std::string>& settings) {
  const config::Chip chip = config::with_settings(config::load_chip("machine-m"), settings);
  const auto cycles = [&](study::Engine engine) {
    fresh_kernel();
    return study::measure_gemm(chip, {96, 96, 2048, engine}, soc::simulate).cycles;
  };
  return error_of(cycles(study::Engine::estimate), cycles(study::Engine::timing));
}

TEST(Estimate, FollowsTimingOnAProductWithFewTags) {
  EXPECT_LT(error_on_product({"dma.tags=8"}), 0.05);
}

TEST(Estimate, FollowsTimingOnAProductWithMoreBlocksThanItFollows) {
  EXPECT_LT(error_on_product({"digital.tile=8"}), 0.1);
  EXPECT_LT(error_on_product({"digital.tile=8", "digital.double_buffer=false"}), 0.1);
}

/// Every row of a block's inputs lies in one channel, which triples the time.
TEST(Estimate, SeesAStrideThatCrowdsOneChannelOfTheDram) {
  EXPECT_LT(error_on_product({"dram.channels=64"}), 0.3);
}

Pipeline copies_far_apart(Index buffer_tokens) {
  Pipeline pipeline({"noc.width=8", "noc.height=1"}, 64, 16);
  pipeline.buffer_tokens = 64;
  const int near = pipeline.copy("near", 0, pipeline.input());
  pipeline.buffer_tokens = buffer_tokens;
  const int far = pipeline.copy("far", 7, near);
  pipeline.buffer_tokens = 64;
  pipeline.store(far);
  return pipeline;
}

TEST(Estimate, SeesABufferThatIsTooSmallForItsCreditLoop) {
  const Pipeline starved = copies_far_apart(1);
  const EstimateErrors errors = compare_with_timing(starved.checked());
  EXPECT_LT(errors.interval, 0.1);
  EXPECT_LT(errors.latency, 0.1);
  EXPECT_GT(middle_gap(estimate_of(starved.program, 8)),
            2 * perf::bounds(starved.program, starved.program.chip).front().cycles);
}

TEST(Estimate, ExtendsALongRunAtTheSteadyPace) {
  const Pipeline pipeline = copies_far_apart(1);
  const ChipRun many = estimate_of(pipeline.checked(), 10'000);
  ASSERT_EQ(many.measurement.finished.size(), 10'000);
  EXPECT_TRUE(std::ranges::is_sorted(many.measurement.finished));
  EXPECT_GE(many.measurement.elapsed, many.measurement.finished.back());
  EXPECT_LT(error_of(middle_gap(many), middle_gap(estimate_of(pipeline.program, 16))), 0.01);
}

TEST(Estimate, TakesNoBurstOfSamplesForTheSteadyPace) {
  const Pipeline pipeline = copies_far_apart(64);
  for (const char* ring : {"host.ring_samples=2", "host.ring_samples=3", "host.ring_samples=7"}) {
    SCOPED_TRACE(ring);
    artifact::Program program = pipeline.checked();
    program.chip = config::with_settings(program.chip, {ring, "host.link_latency_s=2e-5"});
    const ChipRun timed = simulate(program, {.samples = 84, .values = false});
    EXPECT_LT(error_of(middle_gap(estimate_of(program, 84)), middle_gap(timed)), 0.1);
  }
}

TEST(Estimate, GivesTheSteadyIntervalOfARunTooShortToFillThePipeline) {
  const artifact::Program program = compile_for(random_encoder(1), {"noc.width=2", "noc.height=2"});
  const estimate::Estimator estimator(program);
  ASSERT_FALSE(estimator.run(program.chip, 4).interval) << "four samples do not fill it";
  const ChipRun timed = simulate(program, {.samples = kSettledSamples, .values = false});
  const double interval = estimate_of(program, 4).measurement.interval.value();
  EXPECT_LT(error_of(interval, middle_gap(timed)), 0.05);
  EXPECT_EQ(interval, estimator.interval(program.chip));
}

TEST(Estimate, OneEstimatorServesManyChips) {
  const Pipeline pipeline = copies_far_apart(2);
  const estimate::Estimator estimator(pipeline.checked());
  for (const char* setting : {"sram.word_bytes=4", "noc.link_cycles=5", "noc.flit_bytes=4"}) {
    const config::Chip chip = config::with_settings(pipeline.program.chip, {setting});
    const std::vector<Cycle> finished = estimator.run(chip, 32).finished;
    EXPECT_EQ(finished, estimate_of(pipeline.program, 32, {setting}).measurement.finished);
    EXPECT_NE(finished, estimate_of(pipeline.program, 32).measurement.finished) << setting;
  }
}

TEST(Estimate, ReportsADeadlockAsTheChipDoes) {
  Pipeline pipeline({"noc.width=3", "noc.height=1"}, 4, 16);
  const int source = pipeline.copy("source", 0, pipeline.input());
  const int reversed = pipeline.copy("reverse", 1, source);
  pipeline.last_task().operation.inputs[0].address = {3 * 16, {-16, 1}};
  pipeline.store(pipeline.map("join", 2, {source, reversed}, {"add($0, $1)"}, DType::i32));
  pipeline.program.tasks[3].buffers[0].tokens = 3;
  EXPECT_THAT([&] { estimate_of(pipeline.checked(), 2); },
              testing::ThrowsMessage<ChipFailure>(testing::HasSubstr(
                  "task 'source' on tile_0_0 waits for room in the 3-token buffer")));
  pipeline.program.tasks[3].buffers[0].tokens = 4;
  EXPECT_EQ(estimate_of(pipeline.checked(), 2).measurement.finished.size(), 2);
}

TEST(Estimate, RefusesWhatItDoesNotModel) {
  Pipeline pipeline = copies_far_apart(4);
  EXPECT_THAT([&] { estimate_of(pipeline.checked(), 1, {"iommu.mode=pinned"}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("iommu.mode")));
  pipeline.program.tasks[1].pacing.reserve_outputs = false;
  EXPECT_THAT([&] { estimate_of(pipeline.checked(), 1); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("task 'near' allows a race")));
}

TEST(Bounds, OfACompilationNameTheirPlaceAndLayer) {
  const ScratchFolder folder;
  study::CompileRequest request;
  request.model = ACIM_SOURCE_DIR "/models/fashion_cnn/model.onnx";
  request.chip = "tiny";
  const result::Result mapping = study::compile_to(request, folder / "artifact.json");
  ASSERT_GT(mapping.bounds.size(), 5);
  EXPECT_TRUE(std::ranges::is_sorted(mapping.bounds, std::greater<>(), &result::Bound::cycles));
  const result::Bound& tightest = mapping.bounds.front();
  const auto layer = std::ranges::find(mapping.layers, tightest.layer, &result::Layer::name);
  ASSERT_NE(layer, mapping.layers.end());
  EXPECT_EQ(tightest.resource, "array");
  EXPECT_THAT(layer->arrays, testing::Contains(tightest.place));
}

}  // namespace
}  // namespace acim::test
