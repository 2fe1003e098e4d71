#include <gtest/gtest.h>

#include "acim/analog/timing.hpp"
#include "support/runs.hpp"

namespace acim::test {
namespace {

const std::vector<std::string> kOneTile{"noc.width=1", "noc.height=1"};

std::vector<std::string> operator+(std::vector<std::string> settings,
                                   const std::vector<std::string>& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

Tensor weights(Index rows, Index columns) {
  return random_tensor(DType::i8, {rows, columns}, 7, -127, 127);
}

ChipRun run_product(const std::vector<std::string>& settings, Index vectors, Index rows,
                    Index columns) {
  Pipeline pipeline(kOneTile + settings, vectors, rows);
  pipeline.store(pipeline.product("product", 0, pipeline.input(), weights(rows, columns)));
  return simulate(pipeline.checked(), {.values = false});
}

/// From the first step's start to the last one's end, of the task after the load.
Cycle span(const ChipRun& run) { return run.measurement.tasks[1].first_sample->size(); }

TEST(Ace, FiresBackToBackAtItsInterval) {
  // 128 columns on 16 ADCs, 8 phases, 2 cycles to settle and 4 to convert.
  const auto settings =
      std::vector<std::string>{"adc.count=16", "input.settle_cycles=2", "adc.bits=4",
                               "adc.step_cycles=1", "adc.sample_cycles=0"};
  constexpr Cycle kFiring = 8 * (2 + 8 * 4);
  const ChipRun one = run_product(settings, 1, 32, 128);
  const ChipRun five = run_product(settings, 5, 32, 128);
  EXPECT_EQ(span(five) - span(one), 4 * kFiring);
  EXPECT_EQ(five.counters.at("tile_0_0.array.busy_cycles"), 5 * kFiring);
  EXPECT_EQ(five.counters.at("tile_0_0.array.row_drive_time"), 5 * 8 * 2);
  EXPECT_EQ(five.counters.at("tile_0_0.adc.busy_cycles"), 5 * 8 * 8 * 4);
  EXPECT_EQ(five.counters.at("tile_0_0.sequencer.steps"), 5);
}

TEST(Ace, LatencyIsPaidOnceAndTheIntervalForEachFiring) {
  const auto quick = std::vector<std::string>{"input.bits_per_phase=8", "input.settle_cycles=32",
                                              "adc.step_cycles=1", "adc.sample_cycles=0"};
  const auto deep = quick + std::vector<std::string>{"adc.latency_cycles=60"};
  EXPECT_EQ(span(run_product(deep, 1, 4, 4)) - span(run_product(quick, 1, 4, 4)), 60);
  EXPECT_EQ(span(run_product(deep, 5, 4, 4)) - span(run_product(deep, 1, 4, 4)), 4 * 40);
}

TEST(AdcBank, SharingChangesRoundsButNotConversions) {
  for (const int count : {256, 33, 32}) {
    const ChipRun run = run_product({"adc.count=" + std::to_string(count)}, 1, 8, 256);
    EXPECT_EQ(run.counters.at("tile_0_0.adc.conversions"), 2048);
    EXPECT_EQ(run.counters.at("tile_0_0.adc.rounds"), 8 * ceil_div(256, count));
  }
}

TEST(AdcBank, RetriesLengthenTheFiringsThatSaturate) {
  Pipeline pipeline(kOneTile + std::vector<std::string>{"adc.retries=2"}, 4, 64);
  const int product = pipeline.product("product", 0, pipeline.input(), weights(64, 16));
  pipeline.last_task().regions[0].adc_range = 500;
  pipeline.store(product);
  const ChipRun run = simulate(pipeline.checked());
  const analog::FiringTime time = analog::firing_time(pipeline.program.chip.analog, 16);
  const Index retries = run.counters.at("tile_0_0.adc.retry_rounds");
  EXPECT_GT(retries, 0);
  EXPECT_EQ(run.counters.at("tile_0_0.array.busy_cycles"),
            4 * time.interval + retries * time.round_cycles);
}

TEST(AdcBank, ASlowSimdUnitBlocksIt) {
  const ChipRun run = run_product({"simd.lanes=1", "adc.step_cycles=1"}, 8, 8, 256);
  EXPECT_GT(run.counters.at("tile_0_0.adc.output_blocked_cycles"), 4 * 2048);
  EXPECT_EQ(run.counters.at("tile_0_0.simd.combine_time"), 8 * 2048);
}

TEST(Ace, ArraysOfATileFireSideBySide) {
  const auto latency = [](bool shared) {
    Pipeline pipeline(kOneTile + std::vector<std::string>{"array.count=2"}, 4, 8);
    pipeline.store(pipeline.product("left", 0, pipeline.input(), weights(8, 8)));
    const int right = pipeline.product("right", 0, pipeline.input(), weights(8, 8));
    if (shared) {
      pipeline.last_task().regions[0].array = 0;
      pipeline.last_task().regions[0].row = 8;
    }
    pipeline.store(right);
    return simulate(pipeline.checked(), {.values = false}).measurement.finished[0];
  };
  const Cycle firing = analog::firing_time({}, 8).interval;
  EXPECT_NEAR(latency(true) - latency(false), 4 * firing, 40);
}

TEST(Simd, TakesItsOperationsOverItsLanes) {
  const auto run_map = [](Index vectors) {
    Pipeline pipeline(kOneTile + std::vector<std::string>{"simd.lanes=3"}, vectors, 100);
    pipeline.store(pipeline.map("map", 0, {pipeline.input()},
                                {"mul($0, 3)", "add(%0, 1)", "min(%1, 200)"}, DType::u8));
    return simulate(pipeline.checked(), {.values = false});
  };
  const ChipRun one = run_map(1);
  const ChipRun six = run_map(6);
  const Index operations = one.counters.at("tile_0_0.simd.operations");
  EXPECT_GE(operations, 3 * 100);
  const Cycle step = ceil_div(operations, 3);
  EXPECT_EQ(six.counters.at("tile_0_0.simd.busy_cycles"), 6 * step);
  // A link and 4 words in, the lanes and their pipeline, and 4 words out.
  const config::Chip chip;
  EXPECT_EQ(span(one), 1 + 4 + chip.sram.latency_cycles + step + chip.simd.pipeline_cycles + 4 +
                           chip.sram.latency_cycles);
  EXPECT_NEAR(span(six) - span(one), 5 * step, 1) << "a vector may straddle another word";
}

TEST(Simd, WaitsForANarrowSramPortAndSaysSo) {
  Pipeline pipeline(kOneTile + std::vector<std::string>{"sram.word_bytes=1"}, 8, 256);
  pipeline.store(pipeline.copy("copy", 0, pipeline.input()));
  const ChipRun run = simulate(pipeline.checked(), {.values = false});
  EXPECT_GE(run.counters.at("tile_0_0.sram.busiest_port_time"), 8 * 256);
  EXPECT_GE(run.counters.at("tile_0_0.simd.sram_wait_cycles"), 8 * 256);
}

TEST(Dma, CutsAStepIntoPacketsThatCrossOneFlitACycle) {
  const auto send = [](Index bytes) {
    Pipeline pipeline({"noc.width=2", "noc.height=1", "noc.flit_bytes=8", "noc.packet_bytes=120"},
                      1, bytes);
    pipeline.buffer_tokens = 1;
    pipeline.store(pipeline.copy("receiver", 0, pipeline.copy("sender", 1, pipeline.input())));
    const ChipRun run = simulate(pipeline.checked(), {.values = false});
    EXPECT_EQ(run.counters.at("tile_1_0.dma.data_packets"), bytes / 120);
    EXPECT_EQ(run.counters.at("tile_0_0.dma.bytes_received"), bytes);
    return run.measurement.tasks[2].first_sample->first -
           run.measurement.tasks[1].first_sample->end;
  };
  // 16 flits a packet; a head that follows a tail waits one cycle for its virtual channel at most.
  const Cycle extra = send(120 * 24) - send(120 * 8);
  EXPECT_GE(extra, 16 * 16);
  EXPECT_LE(extra, 16 * 17);
}

TEST(Dma, OnlyTheRemoteShardsPartialSumsCrossTheNetwork) {
  Pipeline pipeline({"noc.width=2", "noc.height=1"}, 3, 64);
  const int top = pipeline.product("top", 0, pipeline.input(), weights(32, 256));
  const int bottom = pipeline.product("bottom", 1, pipeline.input(), weights(32, 256), 32);
  pipeline.store(pipeline.map("sum", 1, {top, bottom}, {"add($0, $1)"}, DType::u8));
  const ChipRun run = simulate(pipeline.checked(), {.values = false});
  EXPECT_EQ(run.counters.at("tile_0_0.dma.bytes_sent"), 3 * 1024);
  EXPECT_EQ(run.counters.at("tile_0_0.dma.bytes_received"), 3 * 32) << "its window of each vector";
}

TEST(Tile, ParallelBranchesTakeTheLongerOfTheirTimes) {
  const auto latency = [](int short_lines) {
    Pipeline pipeline({"noc.width=3", "noc.height=1", "simd.lanes=1"}, 1, 64);
    const auto branch = [&](const std::string& name, int tile, int lines) {
      std::vector<std::string> expression{"add($0, 1)"};
      for (int line = 1; line < lines; ++line)
        expression.push_back(fmt::format("add(%{}, 1)", line - 1));
      return pipeline.map(name, tile, {pipeline.input()}, expression, DType::u8);
    };
    const int quick = branch("short", 0, short_lines);
    pipeline.store(
        pipeline.map("join", 1, {quick, branch("long", 2, 6)}, {"max($0, $1)"}, DType::u8));
    return simulate(pipeline.checked(), {.values = false}).measurement.finished[0];
  };
  EXPECT_EQ(latency(1), latency(3));
}

}  // namespace
}  // namespace acim::test
