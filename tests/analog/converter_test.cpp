#include "analog/converter.hpp"

#include <thread>

#include "acim/analog/characterise.hpp"
#include "acim/analog/effects.hpp"
#include "acim/analog/timing.hpp"
#include "acim/config/io.hpp"
#include "analog/product.hpp"

namespace acim::analog {
namespace {

using Model = config::AdcConfig::Model;
using Method = config::AdcConfig::RangeMethod;
using Input = config::InputConfig;

Config only_adc() {
  Config config = flawless();
  config.adc = {};
  return config;
}

/// One phase with both rows on, so that a column's sum is that of its two weights.
Product sums_of(std::vector<std::int8_t> weights) {
  Product product(2, static_cast<int>(weights.size() / 2), 1);
  product.weights = std::move(weights);
  product.inputs = {1, 1};
  return product;
}

TEST(Timing, FollowsTheFormula) {
  Config config;
  config.input.settle_cycles = 2;
  config.adc.model = Model::ideal;
  config.adc.count = 16;
  config.adc.sample_cycles = 0;
  config.adc.step_cycles = 4;
  EXPECT_EQ(firing_time(config, 128).interval, 8 * (2 + 8 * 4));
  EXPECT_EQ(firing_time(config, 128).latency, 272);
  config.adc.latency_cycles = 9;
  EXPECT_EQ(firing_time(config, 128).interval, 272);
  EXPECT_EQ(firing_time(config, 128).latency, 281);
  config.adc.overlap = true;
  EXPECT_EQ(firing_time(config, 128).interval, 8 * 32);
  EXPECT_EQ(firing_time(config, 128).latency, 2 + 8 * 32 + 9);
  config.adc.overlap = config.adc.hold = false;
  EXPECT_EQ(firing_time(config, 128).interval, 8 * 8 * (2 + 4));
}

TEST(Timing, SharingChangesRoundsAndSlicesChangeConversions) {
  Config config;
  EXPECT_EQ(firing_time(config, 1024).interval, 6400);
  EXPECT_EQ(firing_time(config, 256).conversions, 2048);
  EXPECT_EQ(firing_time(config, 256).rounds, 8);
  config.adc.count = 32;
  EXPECT_EQ(firing_time(config, 256).conversions, 2048);
  EXPECT_EQ(firing_time(config, 256).rounds, 64);
  config.weights.cell_bits = 4;
  EXPECT_EQ(firing_time(config, 256).conversions, 4096);
}

TEST(Timing, EachConverterHasItsOwnSteps) {
  const auto time = [](Model model) {
    Config config;
    config.adc.model = model;
    return firing_time(config, 1);
  };
  EXPECT_EQ(time(Model::sar).round_cycles, 6 + 8 * 24);
  EXPECT_EQ(time(Model::cyclic).round_cycles, 6 + 8 * 24);
  EXPECT_EQ(time(Model::ramp).round_cycles, 6 + 256 * 24);
  EXPECT_EQ(time(Model::oscillator).round_cycles, 6 + 256 * 24);
  EXPECT_EQ(time(Model::pipeline).round_cycles, 6 + 24);
  EXPECT_EQ(time(Model::pipeline).latency - time(Model::pipeline).interval, 7 * 24);
}

TEST(Timing, PulsesAndIntegrationTakeTheirTime) {
  Config config;
  config.input = {.bits = 7,
                  .bits_per_phase = 7,
                  .modulation = Input::Modulation::pulse_width,
                  .sign = Input::Sign::two_pass};
  EXPECT_EQ(firing_time(config, 1).drive_cycles, 2 * (8 + 127));
  config.input = {.bits = 5, .phases_per_conversion = 3, .integrate_cycles = 10};
  EXPECT_EQ(firing_time(config, 1).drive_cycles, 5 * 8 + (7 + 3) * 10);
  EXPECT_EQ(firing_time(config, 1).rounds, 2);
}

TEST(Adc, SaturatesAtItsSignedCodes) {
  Product product = sums_of({127, 127, -100, 0, 1, -100});
  Config config = only_adc();
  config.adc.range = 127;
  for (const double noise : {0.0, 1e-9}) {  // Any noise takes the converter-by-converter path.
    config.adc.noise_lsb = noise;
    EXPECT_EQ(product.run(config), (Totals{127, 127, -128}));
    EXPECT_EQ(product.activity.saturations, 2);
    EXPECT_NEAR(product.activity.range_used, 200.0 / 127, 1e-6);
  }
}

TEST(Adc, OneBitIsAComparator) {
  Config config = only_adc();
  config.input.bits_per_phase = 8;
  config.adc.bits = 1;
  config.adc.range = 50;
  EXPECT_EQ(sums_of({3, -90, 0, 0}).run(config), (Totals{50, -50}));
}

TEST(Adc, RetriesRecoverSaturatedSumsAndCostRounds) {
  Product product = sums_of({100, 100, 10, 10, 60, 100, -100, 0, 0, 0});
  Config config = only_adc();
  config.adc = {.bits = 7, .count = 2, .range = 63, .retries = 3};
  EXPECT_EQ(value_dependent_timing(config), "adc.retries");
  EXPECT_EQ(product.run(config), (Totals{200, 0, 10, 10, 60}));
  EXPECT_EQ(product.activity.saturations, 0);
  EXPECT_EQ(product.activity.retry_rounds, 2);
  EXPECT_EQ(product.activity.retry_conversions, 2);
}

TEST(Adc, AProbesTimeIncludesItsRetries) {
  Config config = only_adc();
  config.adc = {.range = 50, .retries = 2};
  const MvmFindings found =
      characterise(config, {.rows = 32, .columns = 16, .vectors = 1, .trials = 1});
  const FiringTime plain = firing_time(config, 16);
  EXPECT_GT(found.activity.retry_rounds, 0);
  EXPECT_EQ(found.firing.rounds, plain.rounds + found.activity.retry_rounds);
  EXPECT_EQ(found.firing.interval,
            plain.interval + found.activity.retry_rounds * plain.round_cycles);
}

TEST(Adc, ColumnsThatShareAConverterShareItsErrors) {
  Config config = flawless();
  config.adc.count = 4;
  config.adc.range = 1000;
  config.adc.offset_lsb = 3;
  Product left = sums_of(std::vector<std::int8_t>(12));
  Product right = left;
  right.first_column = 7;
  const RegionLayout layouts[] = {left.layout(config), right.layout(config)};
  const auto regions = program_array(0, layouts, {});
  const Totals first = left.fire(regions[0]);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(first[0], first[4]);
  EXPECT_EQ(right.fire(regions[1])[0], first[3]);
}

TEST(Adc, ErrorsHaveTheSpreadsAskedFor) {
  config::AdcConfig config{.rounding = false, .offset_lsb = 2, .gain_sigma = 0.01};
  std::vector<double> offsets;
  std::vector<double> gains;
  for (int index = 0; index < 2000; ++index) {
    const Converter converter(config, 128, RandomKey(3), index);
    offsets.push_back(converter.convert(128) - 128);
    gains.push_back((converter.convert(228) - converter.convert(128)) / 100);
  }
  EXPECT_NEAR(Spread(offsets).sigma, 2, 0.13);
  EXPECT_NEAR(Spread(gains).sigma, 0.01, 0.0007);

  const Converter uneven({.bits = 10, .dnl_lsb = 0.2}, 0, RandomKey(3), 0);
  std::vector<double> widths(1024);
  for (int i = 0; i < 1023 * 100; ++i) widths[static_cast<int>(uneven.convert(i / 100.0))] += 0.01;
  EXPECT_NEAR(Spread(std::span(widths).subspan(1, 1022)).sigma, 0.2, 0.02);
}

TEST(Adc, SarMismatchAtMidScaleIsTheTextbooks) {
  // A binary array's INL at mid-scale is half a unit's spread times the root of the number of
  // units.
  std::vector<double> errors;
  for (int index = 0; index < 1000; ++index) {
    const Converter converter({.rounding = false, .capacitor_sigma = 0.1}, 0, RandomKey(1), index);
    double low = 100;
    double high = 150;
    while (high - low > 1e-3)
      (converter.convert((low + high) / 2) < 127.5 ? low : high) = (low + high) / 2;
    errors.push_back(low - 127.5);
  }
  EXPECT_NEAR(Spread(errors).sigma, 0.5 * 0.1 * 16, 0.08);
}

TEST(Adc, ARampIsSharedAndAnOscillatorTruncates) {
  const config::AdcConfig ramp{.model = Model::ramp, .rounding = false, .capacitor_sigma = 0.1};
  EXPECT_EQ(Converter(ramp, 0, RandomKey(1), 0).convert(77),
            Converter(ramp, 0, RandomKey(1), 5).convert(77));
  const Converter oscillator({.model = Model::oscillator}, 128, RandomKey(1), 0);
  EXPECT_EQ(oscillator.convert(130.9), 130);
  EXPECT_EQ(oscillator.convert(125.1), 126);
  EXPECT_EQ(oscillator.convert(128), 128);
}

TEST(Range, CalibrationBeatsFullScale) {
  Product product(256, 32, 16);
  Config config = only_adc();
  config.adc.bits = 4;
  const double least = product.error(config);
  config.adc.range_method = Method::percentile;
  const double percentile = product.error(config);
  config.adc.range_method = Method::full_scale;
  EXPECT_EQ(product.layout(config).adc_range, 256 * 127);
  EXPECT_LT(least, percentile);
  EXPECT_LT(percentile, product.error(config) / 2);
}

TEST(Range, LeastErrorIsNearTheBestOfASearch) {
  Product product(128, 32, 32);
  Config config = only_adc();
  config.adc.bits = 6;
  const double chosen = product.error(config);
  const double range = product.layout(config).adc_range;
  for (const double factor : {0.6, 0.8, 1.25, 1.6}) {
    config.adc.range = range * factor;
    EXPECT_LT(chosen, product.error(config) * 1.02);
  }
}

TEST(Range, PercentileLeavesItsShareOutside) {
  Product product(128, 32, 32);
  Config config = only_adc();
  config.adc.range_method = Method::percentile;
  config.adc.range_percentile = 90;
  product.run(config);
  EXPECT_NEAR(static_cast<double>(product.activity.saturations) / (32 * 32 * 8), 0.09, 0.015);
}

TEST(Range, DoesNotDependOnHowObservationsAreSplit) {
  const Product product(64, 16, 40);
  const Config config;
  const RegionLayout layout = product.layout(config);
  RangeFinder finder(layout);
  EXPECT_EQ(finder.range(), 64 * 127);
  std::thread other([&] { finder.observe(7, product.inputs.data(), 64); });
  finder.observe(33, &product.inputs[Index{7} * 64], 64);
  other.join();
  EXPECT_EQ(finder.range(), layout.adc_range);
}

TEST(Settings, ThoseWithoutEffectOrDataAreRefused) {
  const std::pair<std::string, std::function<void(Config&)>> cases[] = {
      {"adc.range_percentile", [](Config& c) { c.adc.range_percentile = 99; }},
      {"adc.amplifier_gain_db", [](Config& c) { c.adc.amplifier_gain_db = 60; }},
      {"weights.cell_bits", [](Config& c) { c.weights.cell_bits = 8; }},
      {"weights.subtraction",
       [](Config& c) { c.weights.encoding = config::WeightsConfig::Encoding::offset; }},
      {"input.inl_lsb", [](Config& c) { c.input.inl_lsb = 1; }},
      {"wires.circuit",
       [](Config& c) { c.wires.circuit = config::WiresConfig::Circuit::gated_rows; }},
      {"faults.reads", [](Config& c) { c.faults.disturb_per_read = 1e-9; }},
      {"0 to 432000 s", [](Config& c) { c.device.age_s = 3e7; }},
      {"0 to 32 uS", [](Config& c) { c.device.g_max_us = 40; }},
      {"on ageing",
       [](Config& c) {
         c.device.g_max_us = 20;
         c.device.age_s = 1;
       }},
      {"device.temperature_k", [](Config& c) { c.device.temperature_k = 77; }},
      {"device.nonlinear", [](Config& c) { c.device.nonlinear = true; }},
      {"device.read_alpha", [](Config& c) { c.device.read_alpha = 0.1; }},
      {"sonos_agrawal2022", [](Config& c) { c.device.model = "flash"; }},
      {"1, 86400, 172800",
       [](Config& c) {
         c.device.model = "rram_wan2022_quartic";
         c.device.age_s = 60;
       }},
      {"does not drift",
       [](Config& c) {
         c.device.model = "pcm_joshi2020";
         c.compensation.drift = config::CompensationConfig::Drift::global;
       }},
  };
  EXPECT_NO_THROW(check({}));
  for (const auto& each : cases) {
    Config config;
    each.second(config);
    EXPECT_THAT([&] { check(config); }, refuses(each.first));
  }
}

TEST(Settings, ZeroBitsPointsToTheIdealSetting) {
  const std::vector<config::Setting> settings = {{"adc.bits", "0"}};
  EXPECT_THAT([&] { config::load_chip("m1076", settings); }, refuses("--ideal"));
}

TEST(Settings, RegionsOfAnArrayMustAgreeOnWhatTheyShare) {
  const Product product(4, 4, 1);
  const Config first;
  Config second;
  second.adc.count = 8;
  const RegionLayout layouts[] = {product.layout(first), product.layout(second)};
  EXPECT_THAT([&] { program_array(0, layouts, {}); }, refuses("adc.count"));
}

}  // namespace
}  // namespace acim::analog
