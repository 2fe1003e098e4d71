#include "acim/soc/memory/dma_probe.hpp"

#include <gmock/gmock.h>

#include "acim/base/error.hpp"
#include "soc/memory/memory_bench.hpp"

namespace acim::soc {
namespace {

using test::counted;
using testing::HasSubstr;
using testing::ThrowsMessage;

DmaOutcome run(const config::Chip& chip, const DmaExperiment& experiment) {
  test::fresh_kernel();
  return run_dma_experiment(chip, experiment);
}

DmaExperiment stream_of(Index bytes, Index from = 0) {
  return {.surface = {1, 1, from + bytes}, .tile = {1, 1, bytes}, .origin = {0, 0, from}};
}

double bandwidth(int burst_bytes, int tags) {
  config::Chip chip = test::chip_with_flat_dram();
  chip.memory.dma.burst_bytes = burst_bytes;
  chip.memory.dma.tags = tags;
  return run(chip, stream_of(2 << 20)).bytes_per_s;
}

TEST(DmaProbe, BandwidthFollowsLittlesLawUpToTheKnee) {
  constexpr double kPeak = 51.2e9;
  for (const int burst : {64, 256}) {
    const int knee = 15360 / burst;  // 51.2 GB/s for 300 ns
    EXPECT_NEAR(bandwidth(burst, knee / 2), kPeak / 2, 0.025 * kPeak / 2);
    EXPECT_NEAR(bandwidth(burst, knee), kPeak, 0.025 * kPeak);
    const double ceiling = bandwidth(burst, 2 * knee);
    EXPECT_NEAR(ceiling, kPeak, 0.01 * kPeak);
    EXPECT_LT(bandwidth(burst, knee * 95 / 100), 0.96 * ceiling);
    EXPECT_GT(bandwidth(burst, knee * 105 / 100), 0.999 * ceiling);
  }
}

TEST(DmaProbe, OneTagWaitsARoundTripForEachBurst) {
  config::Chip chip = test::chip_with_flat_dram();
  chip.memory.dma = {.burst_bytes = 64, .tags = 1};
  const DmaOutcome outcome = run(chip, stream_of(640));
  EXPECT_EQ(outcome.descriptor_cycles, 300);
  EXPECT_EQ(outcome.cycles, 10 * 300);
  EXPECT_EQ(counted(outcome.counters, "dma.tag_high_water"), 1);
}

TEST(DmaProbe, TheLayoutDecidesWhatATileFetches) {
  config::Chip chip;
  chip.memory.dma.burst_bytes = 512;
  DmaExperiment experiment{.surface = {56, 56, 64}, .tile = {8, 8, 64}};
  const DmaOutcome nhwc = run(chip, experiment);
  EXPECT_EQ(nhwc.fetched_bytes, 4096);
  EXPECT_EQ(nhwc.bursts, 8);
  experiment.layout = DmaExperiment::Layout::nchw;
  const DmaOutcome nchw = run(chip, experiment);
  EXPECT_EQ(nchw.fetched_bytes, 32768);
  EXPECT_EQ(nchw.useful_bytes, 4096);
  EXPECT_EQ(nchw.bursts, 512);
  EXPECT_EQ(counted(nchw.counters, "dram.moved_bytes"), 32768 + 64);  // and the descriptor
}

TEST(DmaProbe, BurstsSplitAt4KiBAndFetchWholeGranules) {
  config::Chip chip;
  chip.memory.dma.burst_bytes = 512;
  const DmaOutcome split = run(chip, stream_of(512, 0xf00));
  EXPECT_EQ(split.bursts, 2);
  EXPECT_EQ(counted(split.counters, "dma.boundary_splits"), 1);
  const DmaOutcome ragged = run(chip, stream_of(2, 63));
  EXPECT_EQ(ragged.bursts, 1);
  EXPECT_EQ(ragged.fetched_bytes, 128);
}

TEST(DmaProbe, RefreshTakesItsShareOfTheBandwidth) {
  config::Chip chip = test::chip_with_flat_dram();
  chip.memory.dma.tags = 256;
  chip.memory.dram.refresh_interval_s = 1e-6;
  chip.memory.dram.refresh_s = 250e-9;
  EXPECT_NEAR(run(chip, stream_of(2 << 20)).bytes_per_s, 0.75 * 51.2e9, 0.5e9);
}

TEST(DmaProbe, TheHostLinkCarriesItsRateLessThePacketOverhead) {
  DmaExperiment experiment = stream_of(1 << 20);
  experiment.place = DmaExperiment::Place::host;
  for (const bool stores : {false, true}) {
    experiment.stores = stores;
    EXPECT_NEAR(run({}, experiment).bytes_per_s, 2e9 * 256 / (256 + 24), 0.005e9);
  }
}

TEST(DmaProbe, TranslationCostsAWalkForEachPageAndAFaultForEachNewOne) {
  config::Chip chip = test::chip_with_flat_dram();
  chip.memory.dma = {.burst_bytes = 4096, .tags = 1};
  const DmaExperiment experiment = stream_of(Index{8} * 4096);
  const Cycle burst = run(chip, experiment).cycles / 8;

  // A page's walk overlaps the burst before it.
  chip.memory.iommu = {.mode = config::IommuConfig::Mode::pinned, .walk_s = 1e-6, .fault_s = 5e-6};
  const DmaOutcome pinned = run(chip, experiment);
  EXPECT_EQ(counted(pinned.counters, "dma.tlb_misses"), 8);
  EXPECT_EQ(counted(pinned.counters, "dma.page_faults"), 0);
  EXPECT_EQ(pinned.cycles, Cycle{8} * 1000 + 7 + burst);

  chip.memory.iommu.mode = config::IommuConfig::Mode::on_demand;
  const DmaOutcome faulting = run(chip, experiment);
  EXPECT_EQ(counted(faulting.counters, "dma.page_faults"), 8);
  EXPECT_EQ(faulting.cycles, pinned.cycles + Cycle{8} * 5000);

  chip.memory.iommu.page_bytes = 2 << 20;
  EXPECT_EQ(counted(run(chip, experiment).counters, "dma.tlb_misses"), 1);
}

TEST(DmaProbe, NamesWhatIsWrong) {
  EXPECT_THAT(
      [] {
        run({}, {.surface = {4, 4, 4}, .tile = {2, 5, 2}});
      },
      ThrowsMessage<InputError>(HasSubstr("width")));
  EXPECT_THAT([] { run({}, stream_of(Index{1} << 30)); },
              ThrowsMessage<InputError>(HasSubstr("dram.bytes")));
  config::Chip chip;
  chip.memory.dma.burst_bytes = 96;
  EXPECT_THAT([&] { run(chip, stream_of(64)); },
              ThrowsMessage<InputError>(HasSubstr("dram.granule_bytes")));
}

}  // namespace
}  // namespace acim::soc
