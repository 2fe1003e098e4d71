#include <gtest/gtest.h>

#include "acim/perf/bounds.hpp"
#include "acim/result/costs.hpp"
#include "support/runs.hpp"

namespace acim::test {
namespace {

using Settings = std::vector<std::string>;

const Settings kTwoTiles{"noc.width=1", "noc.height=1", "system.chips=2"};

/// Vectors go from the host to the second chip, and back.
Pipeline there_and_back(Index vectors, Index bytes) {
  Pipeline pipeline(kTwoTiles, vectors, bytes);
  pipeline.store(pipeline.copy("far", 1, pipeline.input()));
  return pipeline;
}

Cycle latency(const Pipeline& pipeline, const Settings& settings) {
  return simulate(pipeline.checked(), {.values = false, .settings = settings})
      .measurement.finished[0];
}

TEST(SeveralChips, LatencyGrowsByTheFlightOfEachCrossing) {
  const Pipeline pipeline = there_and_back(1, 64);
  EXPECT_EQ(latency(pipeline, {"system.link_latency_s=3e-6"}) -
                latency(pipeline, {"system.link_latency_s=2e-6"}),
            2 * 1000);
}

TEST(SeveralChips, ASlowLinkSetsTheInterval) {
  const Pipeline pipeline = there_and_back(8, 248);
  for (const double bytes_per_cycle : {0.5, 0.25}) {
    const Settings settings{fmt::format("system.link_bytes_per_s={}", bytes_per_cycle * 1e9)};
    const std::vector<Cycle> finished =
        simulate(pipeline.checked(), {.samples = 12, .values = false, .settings = settings})
            .measurement.finished;
    // Each way, a vector is eight flits, and the credit for one that went the other way is one.
    const double formula = 8 * (8 + 1) * 32 / bytes_per_cycle;
    EXPECT_NEAR(static_cast<double>(finished[8] - finished[4]) / 4, formula, 0.05 * formula);
    const perf::Load bound =
        perf::bounds(pipeline.program, config::with_settings(pipeline.program.chip, settings))[0];
    EXPECT_EQ(bound.resource, perf::Resource::chip_link);
    EXPECT_DOUBLE_EQ(bound.cycles, formula);
  }
}

TEST(SeveralChips, CostEveryChipAndEveryByteThatCrosses) {
  using result::Component;
  const result::Silicon one = result::plan_floor({}).chip;
  const result::Silicon three =
      result::plan_floor(config::with_settings({}, {"system.chips=3"})).chip;
  EXPECT_EQ(one.area_mm2[Component::chip_links], 0);
  EXPECT_NEAR(three.area_mm2.total(), 3 * one.area_mm2.total() + 4 * 16 * 0.25, 1e-9);
  EXPECT_GT(three.static_w.total(), 3 * one.static_w.total());

  const Pipeline pipeline = there_and_back(8, 248);
  const ChipRun run = simulate(pipeline.checked());
  const Index bytes = run.counters.at("chip_0.south_link.crossed_bytes") +
                      run.counters.at("chip_1.north_link.crossed_bytes");
  EXPECT_GE(bytes, 2 * 8 * 256);
  EXPECT_DOUBLE_EQ(result::price_counters(pipeline.program.chip,
                                          run.measurement.counters)[Component::chip_links],
                   static_cast<double>(bytes) * 40e-12);
}

TEST(HostLayer, TakesARoundTripItsBytesAndItsOperations) {
  Pipeline pipeline({}, 1, 200);
  const int host = pipeline.program.chip.noc.host_terminal();
  pipeline.store(pipeline.map("f", host, {pipeline.input()}, {"add($0, 1)"}, DType::u8));
  const ChipRun run = simulate(pipeline.checked(), {.settings = {"host.operations_per_s=1e8"}});
  const Index operations = run.counters.at("host.simd.operations");
  EXPECT_GE(operations, 200);
  EXPECT_EQ(run.counters.at("host.simd.call_bytes"), 2 * (200 + 24));
  EXPECT_EQ(run.counters.at("host.simd.busy_cycles"), 2 * 250 + (200 + 24) + 10 * operations);
  EXPECT_EQ(run.measurement.finished[0] - latency(pipeline, {"host.operations_per_s=1e9"}),
            9 * operations);
  const result::Breakdown energy =
      result::price_counters(pipeline.program.chip, run.measurement.counters);
  EXPECT_DOUBLE_EQ(energy[result::Component::host_processor],
                   static_cast<double>(operations) * 100e-12);
}

}  // namespace
}  // namespace acim::test
