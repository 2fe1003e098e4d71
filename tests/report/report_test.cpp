#include <gmock/gmock.h>

#include <cmath>

#include "acim/base/files.hpp"
#include "acim/config/io.hpp"
#include "acim/report/bottleneck.hpp"
#include "acim/report/summary.hpp"
#include "acim/report/table.hpp"
#include "acim/result/file.hpp"
#include "acim/result/latencies.hpp"
#include "acim/result/statistics.hpp"
#include "support/files.hpp"

namespace acim::report {
namespace {

using result::Result;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Ten samples in 1,000 cycles, on a tile that holds two layers.
Result timed_run(const result::Readings& readings, const std::vector<std::string>& settings = {}) {
  Result result;
  config::apply_settings(result.chip, config::parse_settings(settings));
  result.engine = "timing";
  result.summary.samples = 10;
  result.summary.launch_cycles = 5000;
  result.summary.run_cycles = 1000;
  result.summary.interval_cycles = 95;
  for (const char* name : {"light", "heavy"}) {
    result::Layer& layer = result.layers.emplace_back();
    layer.name = name;
    layer.nodes = {"tile_3_1"};
    layer.arrays = {"tile_3_1.ace_5"};
    layer.array_cycles = layer.simd_cycles = 300 * std::ssize(result.layers);
  }
  result.add_counters(readings);
  name_bottleneck(result);
  return result;
}

result::Reading reading(const char* block, const char* name, Index value) {
  return {block, {name, "cycles", "A test's"}, value};
}

std::string sentence(const result::Readings& readings,
                     const std::vector<std::string>& settings = {}) {
  return timed_run(readings, settings).summary.bottleneck.value_or("");
}

TEST(Bottleneck, NamesTheBlockTheLayerAndTheParameter) {
  EXPECT_THAT(sentence({reading("tile_3_1.ace_5.array", "busy_cycles", 900),
                        reading("tile_3_1.ace_5.array", "firings", 1),
                        reading("tile_3_1.ace_5.adc", "busy_cycles", 800),
                        reading("tile_3_1.ace_5.adc", "conversions", 8 * 1024),
                        reading("tile_0_0.controller", "busy_cycles", 5100)}),
              AllOf(HasSubstr("tile_3_1.ace_5"), HasSubstr("90%"), HasSubstr("'heavy'"),
                    HasSubstr("adc.count")));
  EXPECT_THAT(sentence({reading("tile_3_1.simd", "busy_cycles", 700),
                        reading("tile_2_0.router", "flits_east", 900)}),
              AllOf(HasSubstr("tile_2_0"), HasSubstr("noc.flit_bytes")));
  EXPECT_THAT(sentence({reading("tile_3_1.simd", "busy_cycles", 200)}),
              AllOf(HasSubstr("No block is saturated"), Not(HasSubstr("simd.lanes"))));
}

TEST(Bottleneck, NamesTheLargestTermsOfAFiringAndNoneAtItsLimit) {
  const auto advice = [](const std::vector<std::string>& settings) {
    return sentence({reading("tile_3_1.ace_5.array", "busy_cycles", 900)}, settings);
  };
  EXPECT_THAT(advice({"adc.sample_cycles=2000"}),
              AllOf(HasSubstr("lower adc.sample_cycles"), Not(HasSubstr("adc.step_cycles"))));
  EXPECT_THAT(advice({"adc.step_cycles=1", "adc.sample_cycles=0", "input.settle_cycles=1"}),
              AllOf(HasSubstr("adc.bits"), Not(HasSubstr("_cycles")), Not(HasSubstr("adc.count"))));
  EXPECT_THAT(advice({"adc.model=ideal", "input.bits_per_phase=8"}),
              AllOf(HasSubstr("adc.step_cycles"), Not(HasSubstr("bits"))));
  EXPECT_THAT(advice({"input.modulation=pulse_width", "input.bits_per_phase=8", "adc.bits=2"}),
              HasSubstr("lower input.bits_per_phase"));
}

TEST(Bottleneck, AnArrayWithoutCommandsNeedsADeeperQueue) {
  const result::Readings readings{reading("tile_3_1.ace_5.array", "busy_cycles", 300),
                                  reading("tile_3_1.ace_5.array", "firings", 10),
                                  reading("tile_3_1.sequencer", "idle_cycles", 5600)};
  EXPECT_THAT(sentence(readings), testing::EndsWith("so raise controller.queue_commands."));
  EXPECT_THAT(sentence(readings, {"controller.queue_commands=64", "adc.latency_cycles=500"}),
              testing::EndsWith("so lower adc.latency_cycles."));
}

TEST(Bottleneck, BlamesAFullSramForUnusedArrays) {
  const auto advice = [](Index allocated, Index arrays) {
    Result result = timed_run({reading("tile_3_1.ace_5.array", "busy_cycles", 900),
                               reading("tile_0_0.sram", "allocated_bytes", allocated)},
                              {"sram.bytes=4096"});
    result.summary.arrays = arrays;
    name_bottleneck(result);
    return result.summary.bottleneck.value_or("");
  };
  const config::Chip chip;
  EXPECT_THAT(advice(4000, 2), HasSubstr("raise sram.bytes"));
  EXPECT_THAT(advice(1000, 2), Not(HasSubstr("sram.bytes")));
  EXPECT_THAT(advice(4000, Index{chip.analog_tiles()} * chip.analog.array.count),
              Not(HasSubstr("sram.bytes")));
}

TEST(Bottleneck, KnowsTheStagesOfADigitalTile) {
  EXPECT_THAT(sentence({reading("tile_3_1.systolic", "feed_time", 900)}),
              AllOf(HasSubstr("systolic array of tile_3_1"), HasSubstr("digital.rows")));
  EXPECT_THAT(sentence({reading("tile_3_1.systolic", "feed_time", 300),
                        reading("tile_3_1.systolic", "output_operations", Index{64} * 900)}),
              AllOf(HasSubstr("output unit"), HasSubstr("90%"), HasSubstr("output_lanes")));
  EXPECT_THAT(sentence({reading("tile_3_1.systolic", "feed_time", 300),
                        reading("tile_3_1.systolic", "load_wait_cycles", 600)}),
              AllOf(HasSubstr("No block is saturated"), HasSubstr("dma.tags")));
}

TEST(ResultFile, ReadsBackAndOmitsWhatIsUnknown) {
  Result result = timed_run({reading("tile_3_1.simd", "busy_cycles", 900)});
  result.experiments.emplace().chip.output_error = result::summarise({0.1, 0.3});
  result.scenario.emplace().latency = result::describe_latencies({5, 9, 700}, 10, 1e9);
  result.scenario->search = {{{1e3, 0.5, 2, "met", 1000}}};
  result.assignment.emplace().layers = {{"heavy", 0.25, true, 0.9}};
  result.chip.analog.device.model = "/data/cell.csv";
  const std::string text = result::format_result(result);
  EXPECT_THAT(text, AllOf(HasSubstr(R"("tile_3_1.simd.busy_cycles": 900)"),
                          HasSubstr(R"("tile.simd.busy_cycles": {"unit": "cycles")"),
                          Not(HasSubstr("top1")), Not(HasSubstr("/data"))));
  const test::ScratchFolder folder;
  write_file(folder / "result.json", text);
  EXPECT_EQ(result::format_result(result::read_result(folder / "result.json")), text);
}

TEST(Summary, FoldsManyLayersAroundTheBusiest) {
  Result result = timed_run({});
  result.layers.resize(200);
  result.layers[150].name = "needle";
  result.layers[150].busy = 0.9;
  const std::string folded = summary_text(result);
  EXPECT_THAT(folded, HasSubstr("needle"));
  EXPECT_LT(std::ranges::count(folded, '\n'), 40);
  EXPECT_GT(std::ranges::count(summary_text(result, Layers::all), '\n'), 200);
}

TEST(Summary, SaysWhenTheFirstSampleWasNotAlone) {
  Result result = timed_run({});
  result.summary.latency_s = 2e-6;
  result.summary.latency_cycles = 2000;
  EXPECT_THAT(summary_text(result), HasSubstr("2 us (2,000 cycles) for the first sample, among"));
  result.summary.samples = 1;
  EXPECT_THAT(summary_text(result), HasSubstr("2 us (2,000 cycles)\n"));
}

TEST(Numbers, ReadWell) {
  EXPECT_EQ(grouped(-123456), "-123,456");
  EXPECT_EQ(with_prefix(1.25e-3, "s"), "1.25 ms");
  EXPECT_EQ(with_prefix(999.7e-6, "s"), "1 ms");
}

}  // namespace
}  // namespace acim::report
