#include <map>
#include <numeric>

#include "acim/analog/characterise.hpp"
#include "acim/analog/device.hpp"
#include "acim/analog/wires.hpp"
#include "acim/base/files.hpp"
#include "acim/base/json.hpp"
#include "acim/base/random.hpp"
#include "acim/base/text.hpp"
#include "analog/product.hpp"
#include "support/files.hpp"

namespace acim::analog {
namespace {

using Circuit = config::WiresConfig::Circuit;

void expect_close(const std::vector<double>& got, const std::vector<double>& want, double share) {
  ASSERT_EQ(got.size(), want.size());
  double largest = 0;
  for (const double value : want) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < want.size(); ++i) ASSERT_NEAR(got[i], want[i], share * largest) << i;
}

TEST(Wires, AgreeWithStoredNgspiceCurrents) {
  SKIP_WITHOUT_SHARED();
  int cases = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(test::shared_file("reference/spice"))) {
    SCOPED_TRACE(entry.path());
    const auto currents = WireCase::read(entry.path()).currents_a();
    const std::vector<JsonReader> expected = JsonReader::open(entry.path())["I_solved_A"].items();
    ASSERT_EQ(currents.size(), expected.size());
    for (std::size_t i = 0; i < currents.size(); ++i)
      expect_close(currents[i], expected[i].numbers(), 1e-8);
    ++cases;
  }
  EXPECT_EQ(cases, 21);
}

TEST(Wires, TwoMethodsAgreeFromNoDropToSevere) {
  std::vector<int> rows(300);
  std::iota(rows.begin(), rows.end(), 4);
  const std::vector<int> columns = {0, 1, 2, 7, 8, 30, 31, 90};
  const RandomKey key(1);
  for (const double ohm : {0.0, 1.0, 1000.0}) {
    WireCase wires{{{.row_ohm = ohm, .column_ohm = ohm, .driver_ohm = ohm, .sense_ohm = 10 * ohm},
                    rows,
                    columns,
                    320},
                   {{}}};
    for (int i = 0; i < 300 * 8; ++i)
      wires.crossbar.siemens[i] = i % 5 == 0 ? 0 : 2e-4 * key.uniform(i);
    for (int i = 0; i < 300; ++i) wires.volts[0].push_back(key.uniform(i, 1) - 0.3);
    expect_close(wires.currents_a()[0], column_currents(wires.crossbar, wires.volts[0]), 1e-7);
  }
}

/// Two regions that share rows and leave gaps, in an array with wires.
class TwoRegions : public testing::TestWithParam<std::pair<Circuit, bool>> {
 protected:
  TwoRegions() {
    config_.array = {.rows = 24, .columns = 16};
    config_.device.programming_error = true;
    config_.wires = {GetParam().first, GetParam().second, 40, 25, 300, 200};
    fired_.first_row = 3;
    fired_.first_column = 9;
    std::ranges::transform(fired_.inputs, fired_.inputs.begin(),
                           [](int code) { return (code & 1) << 7; });
    other_.first_row = 8;
    layouts_ = {fired_.layout(config_), other_.layout(config_)};
    netlist_ = export_netlist(0, layouts_, {}, 0, fired_.inputs, 7);
  }

  Config config_ = flawless();
  Product fired_{10, 5, 1};
  Product other_{12, 4, 1, 2};
  std::vector<RegionLayout> layouts_;
  Netlist netlist_;
};

TEST_P(TwoRegions, NetlistGivesOurCurrentsInNgspice) {
  if (std::system("command -v ngspice > /dev/null") != 0) GTEST_SKIP() << "needs ngspice";
  const test::ScratchFolder folder;
  write_file(folder / "array.cir", netlist_.spice);
  const std::string command = fmt::format("ngspice -b '{}' > '{}'", (folder / "array.cir").string(),
                                          (folder / "out").string());
  ASSERT_EQ(std::system(command.c_str()), 0);
  std::vector<double> currents;
  for (const std::string& line : split(read_file(folder / "out"), '\n')) {
    if (line.starts_with("i(vsense_")) currents.push_back(std::stod(split(line, '=')[1]));
  }
  expect_close(netlist_.currents_a, currents, 1e-8);
}

TEST_P(TwoRegions, FiringGivesTheNetlistsCurrents) {
  const Totals totals = fired_.fire(program_array(0, layouts_, {})[0]);
  const double amperes_per_level = 0.1 * 16e-6 / 127;
  for (int j = 0; j < 5; ++j) {
    const double negative = config_.wires.interleaved ? 0 : netlist_.currents_a[9 + 4 + j];
    EXPECT_NEAR(totals[j], 128 * (netlist_.currents_a[4 + j] - negative) / amperes_per_level, 4);
  }
  const bool shares_rows = config_.wires.circuit != Circuit::gated_source_lines;
  EXPECT_EQ(totals != fired_.run(config_), shares_rows) << "the other region loads shared wires";
}

INSTANTIATE_TEST_SUITE_P(Wires, TwoRegions,
                         testing::Values(std::pair(Circuit::driven_rows, false),
                                         std::pair(Circuit::driven_rows, true),
                                         std::pair(Circuit::gated_rows, false),
                                         std::pair(Circuit::gated_rows, true),
                                         std::pair(Circuit::gated_source_lines, false)));

TEST(Wires, OneCellSeesAllItsWireInSeries) {
  const std::vector<int> position = {3};
  Crossbar crossbar({Circuit::gated_source_lines, false, 2, 5, 100, 70}, position, position, 10);
  crossbar.siemens = {1e-3};
  const std::vector<double> volts = {0.2};
  EXPECT_NEAR(column_currents(crossbar, volts)[0], 0.2 / (100 + 4 * 2 + 1000 + 7 * 5 + 70), 1e-15);
}

struct CsvRow {
  double number(const std::string& column) const { return std::stod(cells.at(column)); }
  std::map<std::string, std::string> cells;
};

std::vector<CsvRow> read_csv(const std::string& name) {
  const std::vector<std::string> lines = split(trimmed(read_file(test::shared_file(name))), '\n');
  const std::vector<std::string> header = split(lines[0], ',');
  std::vector<CsvRow> rows(lines.size() - 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::vector<std::string> cells = split(lines[i + 1], ',');
    for (std::size_t j = 0; j < header.size(); ++j) rows[i].cells[header[j]] = cells[j];
  }
  return rows;
}

std::vector<float> sample_row(const CsvRow& row, int count, std::uint64_t seed) {
  const std::string quantity = row.cells.at("quantity");
  double target = row.number("g_target_uS");
  Config config;
  config.device.model = row.cells.at("model");
  if (config.device.model.ends_with("_0.05")) {
    config.device.model.resize(config.device.model.size() - 5);
    config.device.programming_alpha = 0.05;
  }
  config.device.g_min_us = row.number("g_min_uS");
  config.device.g_max_us = row.number("g_max_uS");
  config.device.age_s = row.number("time_s");
  config.device.read_noise = quantity.find("read") != std::string::npos;
  config.device.programming_error = quantity.starts_with("programmed");
  if (quantity != "drift_exponent") return sample_cells(config, target, count, seed).read_us;
  target = std::max(target, 1e-9);
  config.device.age_s = find_device(config.device.model)->drift_start_s * (std::exp(1.0) - 1);
  std::vector<float> cells = sample_cells(config, target, count, seed).stored_us;
  for (float& cell : cells) cell = static_cast<float>(std::log(target / cell));
  return cells;
}

TEST(Reference, DevicesHaveThePeersStatistics) {
  SKIP_WITHOUT_SHARED();
  constexpr int kSamples = 100000;
  const std::vector<CsvRow> rows = read_csv("reference/device_stats.csv");
  ASSERT_EQ(rows.size(), 672);
  std::uint64_t seed = 0;
  for (const CsvRow& row : rows) {
    SCOPED_TRACE(testing::PrintToString(row.cells));
    const Spread ours(sample_row(row, kSamples, ++seed));
    const double error = row.number("std") * std::sqrt(1.0 / kSamples + 1 / row.number("samples"));
    const double printing = 5e-6 * row.number("mean");  // the file has six digits
    EXPECT_NEAR(ours.mean, row.number("mean"), 4 * error + printing);
    EXPECT_NEAR(ours.sigma, row.number("std"), 4 * error * std::sqrt(ours.kurtosis - 1) / 2);
  }
}

void set_device(const CsvRow& row, config::DeviceConfig& device) {
  const std::string programming = row.cells.at("prog_model");
  const std::string read = row.cells.at("read_model");
  device.programming_error = programming != "none";
  device.read_noise = read != "none";
  device.model = device.programming_error ? programming
                 : device.read_noise      ? read
                                          : "normal_independent";
  device.g_min_us = row.number("g_min_uS");
  device.g_max_us = row.number("g_max_uS");
  if (row.number("prog_sigma") > 0) device.programming_alpha = row.number("prog_sigma");
  if (row.number("read_sigma") > 0) device.read_alpha = row.number("read_sigma");
  device.age_s = row.number("time_days") * 86400;
}

Config config_of(const CsvRow& row) {
  const auto bits = [&](const char* column) {
    return row.number(column) > 0 ? static_cast<int>(row.number(column)) : 8;
  };
  const bool serial = row.number("bit_serial") > 0;
  const bool bipolar = row.number("input_min") < 0;
  Config config = flawless();
  set_device(row, config.device);
  config.array.rows = static_cast<int>(row.number("rows"));
  config.weights.bits = bits("weight_bits");
  config.input.bits = bits("input_bits");
  config.input.bits_per_phase = serial ? 1 : config.input.bits;
  if (bipolar) config.input.sign = config::InputConfig::Sign::bipolar;
  config.wires.row_ohm = config.wires.column_ohm = row.number("wire_ohm");
  if (row.number("adc_bits") > 0) {
    const int top_input = bipolar ? 127 : (1 << config.input.bits_per_phase) - 1;
    config.adc = {.bits = bits("adc_bits"),
                  .range = row.number("adc_full_scale") * 127 * top_input};
  }
  return config;
}

TEST(Reference, ProductsHaveCrossSimsErrors) {
  SKIP_WITHOUT_SHARED();
  const std::vector<CsvRow> rows = read_csv("reference/mvm_error.csv");
  ASSERT_EQ(rows.size(), 31);
  for (const CsvRow& row : rows) {
    const auto whole = [&](const char* column) { return static_cast<int>(row.number(column)); };
    const MvmExperiment experiment{.rows = whole("rows"),
                                   .columns = whole("cols"),
                                   .vectors = whole("vectors"),
                                   .trials = whole("trials") / 2,
                                   .weight_std = row.number("weight_std"),
                                   .signed_inputs = row.number("input_min") < 0,
                                   .real_weights = whole("weight_bits") > 0,
                                   .real_inputs = whole("input_bits") > 0,
                                   .instance = {}};
    const double error = row.number("nrmse_std_over_trials") *
                         std::sqrt(1.0 / experiment.trials + 1 / row.number("trials"));
    EXPECT_NEAR(characterise(config_of(row), experiment).nrmse, row.number("nrmse_mean"), 4 * error)
        << row.cells.at("setting");
  }
}

}  // namespace
}  // namespace acim::analog
