#include "acim/result/costs.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/result/counter_kinds.hpp"
#include "acim/result/systolic.hpp"

namespace acim::result {
namespace {

using enum Component;

config::Chip chip_with(const std::string& settings) {
  return config::with_settings(
      {}, settings.empty() ? std::vector<std::string>() : split(settings, ' '));
}

/// One firing of 64 x 64 weights, and some of every counter that has a price.
Breakdown energy_on(const config::Chip& chip) {
  Breakdown energy = price_counters(chip, {{"tile_0_0.sram", kWordsRead, 100},
                                           {"host.sram", kWordsWritten, 9},
                                           {"tile_0_0.simd", kOperations, 100},
                                           {"tile_0_0.controller", kInstructions, 100},
                                           {"tile_0_0.router", kLinkFlits[0], 100},
                                           {"host.link", kToChipBytes, 100},
                                           {"dram_channels", kDramBytes, 100}});
  energy.add(AnalogPrices(chip, chip.analog).firing(64, 64).energy_j(1, nullptr));
  return energy;
}

struct Rise {
  std::string setting;
  Component component;
  std::string from{};
};

TEST(Prices, EachParameterRaisesTheEnergyThatItWouldInSilicon) {
  const std::vector<Rise> rises{{"adc.bits=9", adcs},
                                {"adc.model=ramp", adcs},
                                {"adc.step_cycles=48", adcs},
                                {"clock_hz=1e10", adcs, "energy.adc_bias_uw=0"},
                                {"weights.cell_bits=4", adcs},
                                {"weights.subtraction=digital", adcs},
                                {"input.bits=12", adcs},
                                {"input.sign=two_pass", drivers},
                                {"input.bits_per_phase=8", drivers, "energy.dac_level_pj=1"},
                                {"adc.hold=false", drivers, "adc.count=16"},
                                {"array.rows=2048", drivers},
                                {"array.columns=2048", drivers},
                                {"array.spare_columns=16", drivers},
                                {"input.settle_cycles=16", cells},
                                {"input.pulse_cycles=2", cells, "input.modulation=pulse_width"},
                                {"device.read_voltage_v=0.2", cells},
                                {"device.g_max_us=16", cells, "device.g_max_us=8"},
                                {"device.g_min_us=1", cells},
                                {"weights.encoding=two_sided", cells},
                                {"energy.input_activity=0.4", cells},
                                {"sram.bytes=131072", sram},
                                {"sram.banks=4", sram},
                                {"sram.ports=2", sram},
                                {"sram.word_bytes=64", sram},
                                {"host.buffer_bytes=4194304", sram},
                                {"controller.memory_bytes=262144", controllers},
                                {"noc.flit_bytes=64", links},
                                {"noc.vcs=8", routers},
                                {"noc.buffer_flits=16", routers},
                                {"technology.node_nm=65", adcs},
                                {"technology.node_nm=65", simd}};
  for (const Rise& rise : rises) {
    const config::Chip before = chip_with(rise.from);
    EXPECT_GT(energy_on(config::with_settings(before, {rise.setting}))[rise.component],
              energy_on(before)[rise.component] * 1.0001)
        << rise.setting;
  }
}

TEST(Floorplan, EachParameterRaisesTheAreaAndLeakageThatItWouldInSilicon) {
  const std::vector<Rise> rises{
      {"adc.count=512", adcs},
      {"adc.bits=9", adcs},
      {"adc.overlap=true", adcs},
      {"adc.model=pipeline", adcs},
      {"clock_hz=1e11", adcs},
      {"array.count=2", adcs},
      {"array.rows=2048", drivers},
      {"input.bits_per_phase=4", drivers},
      {"array.columns=2048", cells},
      {"array.spare_columns=8", cells},
      {"weights.cell_bits=4", cells},
      {"sequencer.input_registers=2", sequencers},
      {"simd.lanes=128", simd},
      {"simd.pipeline_cycles=8", simd},
      {"simd.accumulator_bits=32", simd, "simd.accumulator_bits=24"},
      {"sram.bytes=131072", sram},
      {"sram.banks=16", sram},
      {"sram.ports=2", sram},
      {"sram.word_bytes=64", sram},
      {"host.buffer_bytes=4194304", sram},
      {"controller.memory_bytes=262144", controllers},
      {"controller.queue_commands=8", controllers},
      {"noc.width=20", routers},
      {"noc.vcs=8", routers},
      {"noc.buffer_flits=16", routers},
      {"noc.flit_bytes=64", routers},
      {"noc.networks=2", routers},
      {"noc.interface_packets=8", dma},
      {"dma.tags=128", dma},
      {"iommu.tlb_entries=128", dma, "iommu.mode=pinned"},
      {"host.link_bytes_per_s=4e9", host_link},
      {"dram.attached=true", dram},
      {"dram.channels=8", dram, "dram.attached=true"},
      {"technology.node_nm=65", sram},
      {"digital.tiles=2", systolic_macs, "digital.tiles=1"},
      {"digital.rows=64", systolic_macs, "digital.tiles=1"},
      {"digital.widest_format=e4m3", systolic_macs, "digital.tiles=1 digital.widest_format=int8"},
      {"digital.widest_format=bf16", systolic_macs, "digital.tiles=1 digital.widest_format=e4m3"},
      {"digital.accumulator_bits=32", systolic_registers,
       "digital.tiles=1 digital.widest_format=int8 digital.accumulator_bits=24"},
      {"digital.overlap=true", systolic_registers, "digital.tiles=1 digital.overlap=false"},
      {"digital.scratchpad_bytes=524288", scratchpads, "digital.tiles=1"},
      {"digital.output_lanes=128", output_units, "digital.tiles=1"}};
  for (const Rise& rise : rises) {
    const config::Chip chip = chip_with(rise.from);
    const Silicon before = plan_floor(chip).chip;
    const Silicon after = plan_floor(config::with_settings(chip, {rise.setting})).chip;
    EXPECT_GT(after.area_mm2[rise.component], before.area_mm2[rise.component]) << rise.setting;
    if (rise.component == cells) continue;  // which hold their state with no power
    EXPECT_GT(after.static_w[rise.component], before.static_w[rise.component]) << rise.setting;
  }
}

TEST(Floorplan, ConvertersAreBuiltForTheLayerThatNeedsMostBits) {
  const config::Chip wide = chip_with("adc.bits=10");
  const std::array layers{chip_with("adc.bits=4").analog, wide.analog};
  EXPECT_EQ(plan_floor({}, layers).chip.area_mm2[adcs], plan_floor(wide).chip.area_mm2[adcs]);
}

TEST(Floorplan, ADigitalTileHasNoAnalogEngine) {
  const Breakdown all = plan_floor(chip_with("noc.width=2")).chip.area_mm2;
  const Breakdown half = plan_floor(chip_with("noc.width=2 digital.tiles=4")).chip.area_mm2;
  const Breakdown none = plan_floor(chip_with("noc.width=2 digital.everywhere=true")).chip.area_mm2;
  for (const Component component : {cells, drivers, adcs, sequencers}) {
    EXPECT_EQ(half[component], all[component] / 2);
    EXPECT_EQ(none[component], 0);
  }
  EXPECT_EQ(all[systolic_macs], 0);
  EXPECT_DOUBLE_EQ(half[routers], all[routers]);
}

TEST(SystolicPrices, FollowThePublishedMultipliersAndAdders) {
  using config::Format;
  using FloatSum = config::ProductConfig::FloatSum;
  const auto mac_pj = [](Format format, FloatSum sum = FloatSum::fp32) {
    return 1e12 * SystolicPrices({}, format, sum).energy_j({.work = {.macs = 1}}).total();
  };
  EXPECT_NEAR(mac_pj(Format::int8), 0.2 + 0.1, 1e-12);
  EXPECT_NEAR(mac_pj(Format::fp16), 1.1 + 0.9, 1e-12);
  EXPECT_NEAR(mac_pj(Format::fp16, FloatSum::fp16), 1.1 + 0.4, 1e-12);
  EXPECT_TRUE(std::ranges::is_sorted(std::array{mac_pj(Format::int4), mac_pj(Format::int8),
                                                mac_pj(Format::e5m2), mac_pj(Format::e4m3),
                                                mac_pj(Format::bf16), mac_pj(Format::fp16)}));
}

TEST(SystolicPrices, GatingSavesTheClockOfIdleCellsAndNothingElse) {
  const auto clock_j = [](const std::string& gating, Index rows) {
    const config::Chip chip = chip_with(
        "digital.tiles=1 leakage.logic_w_per_mm2=0 "
        "energy.cell_hop_byte_pj=0 digital.clock_gating=" +
        gating);
    const SystolicTally tally{
        digital::work_of(chip.digital, config::Dataflow::output, {rows, 32, 64})};
    const double seconds = static_cast<double>(tally.work.interval) / chip.clock_hz;
    return SystolicPrices(chip, config::Format::int8, DType::f32)
               .energy_j(tally)[systolic_registers] +
           plan_floor(chip).chip.static_w[systolic_registers] * seconds;
  };
  EXPECT_NEAR(clock_j("true", 32) / clock_j("false", 32), 1, 1e-12);
  EXPECT_NEAR(clock_j("true", 8) / clock_j("false", 8), 0.25, 1e-12);
}

TEST(Prices, CellsTakeVoltageSquaredTimesConductanceTimesTime) {
  const config::Chip chip = chip_with("device.read_voltage_v=0.2 input.settle_cycles=10");
  const FiringPrice price = AnalogPrices(chip, chip.analog).firing(8, 8);
  const analog::Activity activity{.driven_us = 500};
  EXPECT_NEAR(price.energy_j(1, &activity)[cells], 0.2 * 0.2 * 500e-6 * 10e-9, 1e-22);
}

TEST(Prices, TheAdcFittedAtSixAndTenBitsGivesTheSurveysMedianAtEight) {
  const config::Chip chip = chip_with("energy.adc_bias_uw=0 input.bits=1");
  EXPECT_NEAR(AnalogPrices(chip, chip.analog).firing(1, 1).adcs_j, 12.2e-12, 0.2e-12);
}

TEST(Prices, GoByACountersEventAndNotItsName) {
  const config::Chip chip;
  const auto joules = [&](const CounterKind& kind) {
    return price_counters(chip, {{"tile_0_0.mine", kind, 10}}).total();
  };
  EXPECT_EQ(joules({"operations", "", ""}), 0);
  EXPECT_GT(joules(kOperations), 0);
  EXPECT_EQ(joules({"additions", "", "", Event::lane_operation}), joules(kOperations));
}

TEST(Prices, OnlyLinksBetweenRoutersAreHops) {
  const config::Chip chip;
  for (const CounterKind& port : {kLinkFlits[4], kLinkFlits[3]}) {
    const Breakdown energy = price_counters(chip, {{"tile_9_0.router", port, 10}});
    EXPECT_EQ(energy[links], 0) << port.name;
    EXPECT_GT(energy[routers], 0) << port.name;
  }
  EXPECT_EQ(price_counters(chip, {{"tile_9_0.interface", {"flits_sent", "flits", ""}, 10}}).total(),
            0);
}

TEST(Prices, ACountedEventCannotBeFree) {
  EXPECT_THROW(chip_with("energy.noc_byte_hop_pj=0"), InputError);
  EXPECT_THROW(chip_with("energy.noc_byte_hop_pj=none"), InputError);
}

TEST(Timeline, SpreadsAFiringOverItsWindows) {
  Timeline timeline;
  timeline.add_analog({32, 160}, 128e-15);
  EXPECT_EQ(timeline.windows(), (std::vector<Timeline::Window>{{32, 0}, {64, 0}, {32, 0}}));
}

[[maybe_unused]] const int kSeeded = setenv("RC_PARAMS", "seed=1", 0);

RC_GTEST_PROP(Timeline, KeepsAllEnergyInBoundedWindowsInAnyOrder, (std::uint64_t seed)) {
  std::vector<std::pair<Range, double>> firings;
  double total_fj = 0;
  for (int firing = 0; firing < 20; ++firing) {
    const auto draw = [&](int bits) {
      return static_cast<Index>((seed = scramble(seed + 1)) >> (64 - bits));
    };
    const Cycle first = draw(8 + firing);
    const auto femtojoules = static_cast<double>(draw(30));
    firings.emplace_back(Range{first, first + 1 + draw(14)}, femtojoules * 1e-15);
    total_fj += femtojoules;
  }
  Timeline forwards;
  Timeline backwards;
  for (std::size_t firing = 0; firing < firings.size(); ++firing) {
    forwards.add_analog(firings[firing].first, firings[firing].second);
    const auto& mirrored = firings[firings.size() - 1 - firing];
    backwards.add_analog(mirrored.first, mirrored.second);
  }
  RC_ASSERT(forwards == backwards);
  RC_ASSERT(std::ssize(forwards.windows()) <= Timeline::kMostWindows);
  for (const Timeline::Window& window : forwards.windows()) total_fj -= window.analog_fj;
  RC_ASSERT(total_fj == 0);
}

}  // namespace
}  // namespace acim::result
