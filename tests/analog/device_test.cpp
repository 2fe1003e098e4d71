#include "acim/analog/device.hpp"

#include "acim/analog/effects.hpp"
#include "acim/analog/health_map.hpp"
#include "acim/base/files.hpp"
#include "acim/config/io.hpp"
#include "analog/formula.hpp"
#include "analog/math.hpp"
#include "analog/product.hpp"
#include "support/files.hpp"

namespace acim::analog {
namespace {

using Drift = config::CompensationConfig::Drift;

TEST(Math, AgreesWithTheCLibrary) {
  for (int i = -300; i < 300; ++i) {
    const double x = i * 0.137;
    EXPECT_NEAR(portable::exp(x) / std::exp(x), 1, 1e-13);
    EXPECT_NEAR(portable::log(std::exp(x)), x, 1e-13);
    EXPECT_NEAR(portable::normal_below(x), std::erfc(-x / std::sqrt(2.0)) / 2, 1e-7);
  }
}

TEST(Formula, FollowsArithmeticAndNamesItsFaults) {
  const auto value = [](const std::string& text) {
    return Formulas().parse(text)(3, {.g_max_us = 6});
  };
  EXPECT_EQ(value("-2 ^ 2 + 12 / 2 / 3 - (1 - g) * u "), -1);
  EXPECT_EQ(value("poly(g, 1, 2, 3) + below(g, 4, 100, 0) + clip(g, 0, 2)"), 136);
  EXPECT_THAT([&] { value("2 g"); }, refuses("expected an operator at 'g'"));
  EXPECT_THAT([&] { value("sin(g)"); }, refuses("no function 'sin'"));
  EXPECT_THAT([&] { value("max(g)"); }, refuses("give it 2"));
  EXPECT_THAT([&] { value("x"); }, refuses("'x' is not defined"));
  EXPECT_THAT([&] { value(std::string(100000, '(')); }, refuses("200 deep"));
}

TEST(Device, EveryBuiltInOneWorksWithItsOwnDefaults) {
  Product product(64, 16, 4);
  for (const std::string& name : device_names()) {
    const Config config = config::with_settings({}, {"device.model=" + name}).analog;
    EXPECT_LT(product.error(config), 0.3) << name;
  }
}

class DeviceFile : public testing::Test {
 protected:
  Config with_file(const std::string& name, std::string_view text) {
    write_file(folder_ / name, text);
    Config config;
    config.device.model = folder_ / name;
    return config;
  }

 private:
  test::ScratchFolder folder_;
};

TEST_F(DeviceFile, AMeasuredTableNeedsNoRebuild) {
  const auto sigma = [](const Config& config) {
    return Spread(sample_cells(config, 5, 100000, 1).stored_us).sigma;
  };
  EXPECT_NEAR(sigma(with_file("a.csv", "# measured\r\ng_us, sigma_us\r\n0,0\r\n10,1\r\n")), 0.5,
              0.01);
  EXPECT_NEAR(sigma(with_file("a.csv", "g_us,sigma_us\n0,0\n10,2")), 1, 0.02);
  EXPECT_NEAR(
      sigma(with_file(
          "a.json",
          R"({"g_min_us": 0, "g_max_us": 10, "sigma_us": {"g_us": [0, 10], "values": [0, 1]}})")),
      0.5, 0.01);

  Config aged =
      with_file("b.csv", "age_s,g_us,sigma_us,shift_us\n0,0,0,0\n0,10,1,0\n99,0,0,0\n99,10,3,-2\n");
  aged.device.age_s = 9;  // halfway in log time
  EXPECT_NEAR(sigma(aged), 1, 0.02);
  EXPECT_NEAR(Spread(sample_cells(aged, 5, 100000, 1).stored_us).mean, 4.5, 0.02);
}

TEST_F(DeviceFile, ATableMeansTheSameHoweverASpreadsheetSavesIt) {
  const auto cells = [&](const char* text, const char* name = "a.csv") {
    return sample_cells(with_file(name, text), 5, 8, 1).stored_us;
  };
  const std::vector<float> plain = cells("g_us,sigma_us\n0.5,0.25\n1200,1.125\n");
  for (const char* text : {
           "\xEF\xBB\xBF\"g_us\",\"sigma_us\"\r\n\"0.5\",\"0.25\"\r\n\"1200\",\"1.125\"",
           "sep=;\ng_us;sigma_us\n0,5;0,25\n1200;1,125\n",
           "g_us,sigma_us\n\"0,5\",\"0,25\"\n1200,\"1,125\"\n",
           "Sigma [\u00b5S]\tG (uS)\r1.125\t1.2E+03\r+.25\t\u00a00.5\r",
           ",4\" wafer,,\n,,,\n,g_us,sigma_us,\n,0.5,0.25,\n,,,\n,1200,1.125,\n,,,\n",
           "g_us,Remarks,sigma_us\n0.5,\"dry, \"\"cold\"\"\nday\",0.25\n1200,,1.125\n",
       }) {
    EXPECT_EQ(cells(text), plain) << text;
  }
  EXPECT_EQ(cells("g_us,sigma_us\n0.5,0.25\n1200,1.125\n", "A.CSV"), plain);
}

TEST_F(DeviceFile, AnAmbiguousTableIsRefused) {
  const auto load = [&](std::string_view text) {
    return [config = with_file("a.csv", text)] { check(config); };
  };
  EXPECT_THAT(load("g_us;sigma_us\n0;0\n1.200;1\n"), refuses("line 3: g_us is '1.200', where"));
  EXPECT_THAT(load("g_us,sigma_us\n0,0\n\"1,200\",1\n"), refuses("thousands or decimals"));
  EXPECT_THAT(load("g_us;sigma_us\n0;0,5\n9;0.5\n"), refuses("thousands or decimals"));
  EXPECT_THAT(load("g_us,sigma_us\n0,0\n9,0,5\n"), refuses("'5' is in column 3"));
  EXPECT_THAT(load("g_us,sigma_us\r\n0,0\r\n9\r\n"), refuses("line 3: sigma_us has no value"));
  EXPECT_THAT(load("g_us,sigma_us\n0,0\n#REF!,1\n9,1\n"), refuses("g_us is '#REF!'"));
  EXPECT_THAT(load("g_us,sigma_us\n0,0\n9,NaN\n"), refuses("sigma_us is 'NaN'"));
  EXPECT_THAT(load("g_us,sigma_us,shift\n0,0,-1\n9,1,-1\n"), refuses("column 'shift'"));
  EXPECT_THAT(load("g_us\n0\n9\n"), refuses("a column is missing"));
  EXPECT_THAT(load({"\xFF\xFEg\0_\0", 6}), refuses("save it as CSV UTF-8"));
}

TEST_F(DeviceFile, FaultsNameThePlace) {
  const auto load = [&](const char* name, const char* text) {
    return [config = with_file(name, text)] { check(config); };
  };
  EXPECT_THAT(load("a.csv", "g_us,sigma_us\n0,0\n1,x\n"),
              refuses("a.csv: line 3: sigma_us is 'x'"));
  EXPECT_THAT(load("a.csv", "g,sigma_us\n0,0\n"), refuses("column 'g'"));
  EXPECT_THAT(load("a.csv", ""), refuses("at least two"));
  EXPECT_THAT(load("a.json", R"({"extends": "pcm_joshi2020", "sigma": 1})"), refuses("sigma_us"));
  EXPECT_THAT(load("a.json", R"({"extends": "pcm_joshi2020", "sigma_us": "1 / g", "g_min_us": 0})"),
              refuses("must be finite"));
  EXPECT_THAT(
      load("a.json",
           R"({"g_min_us": 0, "g_max_us": 9, "sigma_us": {"g_us": [0, 5], "values": [0, 1]}})"),
      refuses("extend the table"));
}

TEST_F(DeviceFile, ANegativeSpreadIsRefused) {
  for (const char* key : {"sigma_us", "read_sigma_us", "flicker_us", "flicker_share"}) {
    const Config config = with_file(
        "a.json", fmt::format(R"({{"g_min_us": 1, "g_max_us": 50, "{}": "g - 2"}})", key));
    EXPECT_THAT([&] { check(config); }, refuses(fmt::format("a.json: {} is -1 at 1 uS", key)));
  }
  EXPECT_THAT([&] { check(with_file("a.csv", "g_us,sigma_us\n0,0\n10,-1\n")); },
              refuses("cannot be negative"));
}

TEST(Device, FollowsItsTemperatureLaw) {
  Config config = flawless();
  config.device.temperature_k = 358;
  EXPECT_NEAR(sample_cells(config, 1.6, 1, 0).stored_us[0], 16 * std::pow(0.1, 300.0 / 358), 1e-4);
}

Config registered(const std::string& name, const std::function<void(Device&)>& fill) {
  Device device;
  device.name = name;
  device.g_max_us = 25;
  device.valid_us = device.valid_nonlinear_us = {0, 25};
  device.valid_ages_s = {{0, 1e6}};
  fill(device);
  register_device(device);
  Config config = flawless();
  config.device.model = name;
  return config;
}

TEST(Device, FollowsItsCurrentVoltageCurve) {
  Config config = registered("test_curved", [](Device& device) {
    device.quadratic_us_per_v = [](double g, const Conditions&) { return 0.5 * g; };
    device.cubic_us_per_v2 = [](double g, const Conditions&) { return 2 * g; };
  });
  config.device.nonlinear = true;
  config.device.read_voltage_v = 0.5;
  config.input.bits_per_phase = 8;
  Product product(1, 1, 1);
  product.weights = {100};
  product.inputs = {102};
  EXPECT_NEAR(product.run(config)[0], 10200 * (1 + 0.5 * 0.2 + 2 * 0.04), 1);
  config.input.modulation = config::InputConfig::Modulation::pulse_width;
  EXPECT_NEAR(product.run(config)[0], 10200 * (1 + 0.5 * 0.5 + 2 * 0.25), 1);
}

TEST(Compensation, RestoresAPowerLawAsOfItsLastMeasurement) {
  Config config = registered("test_drifting", [](Device& device) {
    device.drift_mean = [](double, const Conditions&) { return 0.06; };
  });
  config.device.age_s = 999;
  Product product(64, 16, 4);
  EXPECT_NEAR(product.error(config), 1 - 0.661, 1e-3);
  config.compensation.drift = Drift::global;
  EXPECT_LT(product.error(config), 1e-4);
  config.compensation.interval_s = 600;
  EXPECT_NEAR(product.error(config), 1 - std::pow(1000.0 / 601, -0.06), 1e-4);
  config.compensation.interval_s = 1000;
  EXPECT_NEAR(product.error(config), 1 - 0.661, 1e-3);
}

TEST(Compensation, ByColumnBeatsGlobalWhereColumnsDriftApart) {
  Product product(128, 16, 8);
  for (int i = 0; i < 128 * 16; i += 2) product.weights[i] /= 8;
  Config config = flawless();
  config.device.model = "pcm_hermes_1dev";
  config.device.age_s = 1e7;
  const double none = product.error(config);
  config.compensation.drift = Drift::global;
  const double global = product.error(config);
  config.compensation.drift = Drift::column;
  EXPECT_LT(global, none / 1.5);
  EXPECT_LT(product.error(config), global);
}

TEST(Compensation, AZeroPointAddsErrorOnlyIfRemovedByTheTargets) {
  Product product(64, 16, 1);
  product.zero_point = 120;
  std::ranges::fill(product.inputs, 120);
  Config config = flawless();
  config.input.sign = config::InputConfig::Sign::offset;
  config.device.programming_error = true;
  const auto largest = [&] {
    const Totals totals = product.run(config);
    return std::max(std::ranges::max(totals), -std::ranges::min(totals));
  };
  EXPECT_LT(largest(), 20);  // the fixed point of the conductances
  config.compensation.zero_point = false;
  EXPECT_GT(largest(), 1000);
  config.compensation.zero_point = true;
  config.weights = {.encoding = config::WeightsConfig::Encoding::offset,
                    .subtraction = config::WeightsConfig::Subtraction::reference_column};
  EXPECT_LT(largest(), 40);
}

TEST(Compensation, MeasuringDriftMeasuresTheZeroPointAgain) {
  using Weights = config::WeightsConfig;
  Product product(64, 16, 1);
  product.zero_point = 120;
  std::ranges::fill(product.inputs, 120);
  Config config = flawless();
  config.input.sign = config::InputConfig::Sign::offset;
  config.device = {.model = "pcm_nandakumar2019", .age_s = 86400};
  for (const Weights& weights : {Weights{},
                                 Weights{.encoding = Weights::Encoding::offset,
                                 .subtraction = Weights::Subtraction::digital},
                                 Weights{.encoding = Weights::Encoding::offset,
                                 .subtraction = Weights::Subtraction::reference_column}}) {
    for (const Drift drift : {Drift::global, Drift::column}) {
      config.weights = weights;
      config.compensation = {.drift = drift};
      EXPECT_LT(Spread(product.run(config)).sigma, 20);
      config.compensation.interval_s = 50000;
      EXPECT_GT(Spread(product.run(config)).sigma, 200) << "cells have moved since";
    }
  }
}

TEST(Compensation, ColumnFitRemovesConverterGainAndOffset) {
  Product product(64, 16, 16);
  product.zero_point = 30;
  Config config = flawless();
  config.adc = {.offset_lsb = 4, .gain_sigma = 0.1};
  const double before = product.error(config);
  config.compensation.columns = true;
  EXPECT_LT(product.error(config), before / 4);
}

TEST(Compensation, ColumnFitLessensTheErrorOfEveryWireCircuit) {
  Product product(128, 16, 16);
  for (const char* circuit : {"driven_rows", "gated_rows", "gated_source_lines"}) {
    for (const char* encoding : {"one_sided", "offset"}) {
      Config config = config::with_settings(
                          {}, {fmt::format("wires.circuit={}", circuit), "wires.column_ohm=0.5",
                               fmt::format("weights.encoding={}", encoding), "input.sign=offset",
                               "weights.subtraction=digital"})
                          .analog;
      const double before = product.error(config);
      config.compensation.columns = true;
      EXPECT_LT(product.error(config), before) << circuit << " " << encoding;
    }
  }
}

TEST(Compensation, ColumnFitDoesNotTurnErrorsOfCellsIntoOffsets) {
  Product product(64, 32, 64);
  for (std::uint8_t& input : product.inputs) input = input % 4 == 0 ? input / 8 : 0;
  for (const double stuck : {0.0, 0.01}) {
    Config config = flawless();
    config.device.programming_error = true;
    config.faults.stuck_on = stuck;
    const double before = product.error(config);
    config.compensation.columns = true;
    EXPECT_LT(product.error(config), 1.03 * before) << stuck;
  }
}

TEST(Write, VerifyingTradesPulsesForError) {
  const Product product(100, 100, 1);
  Config config;
  config.device.model = "normal_independent";
  config.device.g_min_us = 5;
  const ProgrammingCost once = product.program(config).programming_cost();
  EXPECT_EQ(once.pulses, 20000 * 10);
  EXPECT_DOUBLE_EQ(once.time_s, 200 * 10 * (1e-5 + 2e-7));
  EXPECT_DOUBLE_EQ(once.energy_j, 200000 * (1e-11 + 3e-12));

  config.write.tolerance = 0.02;  // one sigma, within which 68.27 % of attempts fall
  EXPECT_NEAR(static_cast<double>(product.program(config).programming_cost().pulses) / 200000,
              1 / 0.6827, 0.025);
  EXPECT_NEAR(Spread(sample_cells(config, 10, 20000, 1).stored_us).sigma, 0.5 * 0.5396, 0.005);
  config.write.max_attempts = 2;
  EXPECT_NEAR(product.program(config).health().unverified_cells, 20000 * 0.3173 * 0.3173, 170);
}

TEST(Faults, OccurAtTheirRates) {
  Config config = flawless();
  config.faults = {.stuck_off = 0.02, .stuck_on = 0.01};
  const Health health = Product(200, 100, 1).program(config).health();
  EXPECT_NEAR(health.stuck_off_cells, 800, 112);
  EXPECT_NEAR(health.stuck_on_cells, 400, 80);
}

TEST(Faults, TheMapShowsWhereTotalsAreWrong) {
  Product product(24, 40, 4);
  product.first_row = 5;
  product.first_column = 7;
  std::ranges::fill(product.weights, 0);
  Config config = flawless();
  config.array.spare_columns = 3;
  config.faults = {.stuck_off = 0.01, .stuck_on = 0.01, .dead_rows = 0.2, .dead_columns = 0.1};
  const RegionLayout layout = product.layout(config);
  const HealthMap map = map_health(0, {&layout, 1}, 0);
  const Health health = product.program(config).health();
  EXPECT_EQ(map.stuck_off_cells.size(), health.stuck_off_cells);
  EXPECT_EQ(map.stuck_on_cells.size(), health.stuck_on_cells);
  EXPECT_EQ(map.dead_rows.size(), health.dead_rows);
  EXPECT_EQ(map.dead_columns.size(), health.dead_columns);
  EXPECT_EQ(map.remapped_columns.size(), health.remapped_columns);
  EXPECT_GT(health.remapped_columns, 0);

  const Totals totals = product.run(config);
  for (int column = 0; column < 40; ++column) {
    const auto moved = map.remapped_columns.find(7 + column);
    const int physical = moved == map.remapped_columns.end() ? 7 + column : moved->second;
    int expected = 0;
    for (const HealthMap::Cell& cell : map.stuck_on_cells) {
      if (cell.column == physical)
        expected += (cell.crossbar == 0 ? 127 : -127) * product.inputs[cell.row - 5];
    }
    EXPECT_EQ(totals[column], expected);
  }
}

TEST(Faults, SpareColumnsReplaceTheWorst) {
  Product product(32, 64, 4);
  Config config = flawless();
  config.faults = {.stuck_on = 0.002, .dead_columns = 0.1};
  EXPECT_GT(product.program(config).health().dead_columns, 0);
  EXPECT_GT(product.error(config), 0.1);
  config.array.spare_columns = 40;
  const Health health = product.program(config).health();
  EXPECT_EQ(health.dead_columns, 0);
  EXPECT_GT(health.remapped_columns, 0);
  EXPECT_EQ(product.run(config), product.exact());
}

TEST(ReadNoise, OneDrawMatchesADrawForEachCell) {
  constexpr int kFirings = 8000;
  constexpr int kColumns = 32;
  Product product(6, kColumns, 1);
  const std::pair<const char*, int> cases[] = {{"sonos_agrawal2022", 1},
                                               {"normal_independent", 8},
                                               {"uniform_independent", 8},
                                               {"normal_proportional", 4}};
  for (const auto& each : cases) {
    SCOPED_TRACE(each.first);
    Config config = flawless();
    config.device.model = each.first;
    config.device.read_noise = true;
    config.input.bits_per_phase = each.second;
    // Large enough that the floor at zero bends the mean and the variance.
    if (each.second == 8) config.device.read_alpha = 0.2;
    if (each.second == 4) config.weights = {.cell_bits = 4, .combine_slices = true};
    const auto spreads = [&](config::DeviceConfig::ReadNoiseMode mode) {
      config.device.read_noise_mode = mode;
      Totals totals(Index{kFirings} * kColumns);
      product.program(config).fire({.count = kFirings}, product.inputs.data(), 0, totals.data(),
                                   kColumns, product.activity);
      std::vector<Spread> columns;
      Totals column(kFirings);
      for (int j = 0; j < kColumns; ++j) {
        for (int n = 0; n < kFirings; ++n) column[n] = totals[n * kColumns + j];
        columns.emplace_back(column);
      }
      return columns;
    };
    const auto one = spreads(config::DeviceConfig::ReadNoiseMode::per_conversion);
    const auto many = spreads(config::DeviceConfig::ReadNoiseMode::per_cell);
    double ratio = 0;
    for (int j = 0; j < kColumns; ++j) {
      EXPECT_NEAR(one[j].mean, many[j].mean, 4 * many[j].sigma * std::sqrt(2.0 / kFirings));
      ratio += one[j].variance / many[j].variance / kColumns;
    }
    EXPECT_NEAR(ratio, 1, 0.02);
  }
}

}  // namespace
}  // namespace acim::analog
