// What wires leave of read noise and of the cells' current, and what repeated drives add to it.
#include "acim/analog/timing.hpp"
#include "analog/product.hpp"

namespace acim::analog {
namespace {

using WireCircuit = config::WiresConfig::Circuit;

struct WiredCase {
  const char* name;
  std::function<void(Config&)> change;
};

/// One pattern of inputs, fired again and again.
class RepeatedFiring {
 public:
  static constexpr int kRows = 64;
  static constexpr int kColumns = 16;

  RepeatedFiring(const std::function<int(int row, int random)>& input, int zero_point) {
    product_.zero_point = zero_point;
    for (int row = 0; row < kRows; ++row) {
      const auto code = static_cast<std::uint8_t>(input(row, product_.inputs[row]));
      for (int firing = 0; firing < product_.firings; ++firing)
        product_.inputs[firing * kRows + row] = code;
    }
  }

  /// Summed over the columns.
  double variance(const Config& config) {
    const Totals totals = product_.run(config);
    double sum = 0;
    for (int column = 0; column < kColumns; ++column) {
      std::vector<double> reads;
      reads.reserve(product_.firings);
      for (int firing = 0; firing < product_.firings; ++firing)
        reads.push_back(totals[firing * kColumns + column]);
      sum += Spread(reads).variance;
    }
    return sum;
  }

  double driven_us() const { return static_cast<double>(product_.activity.driven_us); }

 private:
  Product product_{kRows, kColumns, 400};
};

/// 64 rows at 80 ohms lose as much as 256 at 20, or 512 at 5.
Config noisy_wires(WireCircuit circuit) {
  Config config = flawless();
  config.array.rows = RepeatedFiring::kRows;
  config.device.model = "normal_proportional";
  config.device.g_min_us = 1;
  config.device.g_max_us = 40;
  config.device.read_noise = true;
  config.device.read_alpha = 0.05;
  config.wires.circuit = circuit;
  config.wires.row_ohm = config.wires.column_ohm = 80;
  return config;
}

void expect_as_each_cell(RepeatedFiring firing, Config config, double tolerance) {
  const double one_draw = firing.variance(config);
  const double driven_us = firing.driven_us();
  config.device.read_noise_mode = config::DeviceConfig::ReadNoiseMode::per_cell;
  EXPECT_NEAR(std::sqrt(one_draw / firing.variance(config)), 1, tolerance);
  EXPECT_NEAR(driven_us / firing.driven_us(), 1, tolerance);
}

int any_code(int /*row*/, int random) { return random; }

TEST(WireAttenuation, OneDrawIsAsNoisyAsEachCellInEveryCircuit) {
  const std::vector<WiredCase> cases{
      {"plain", [](Config&) {}},
      {"rows alone", [](Config& c) { c.wires.column_ohm = 0, c.wires.row_ohm = 300; }},
      {"ends", [](Config& c) { c.wires.driver_ohm = c.wires.sense_ohm = 1000; }},
      {"far from the sense circuits", [](Config& c) { c.array.rows *= 2; }},
      {"slices", [](Config& c) { c.weights.cell_bits = 4; }}};
  for (const WireCircuit circuit :
       {WireCircuit::driven_rows, WireCircuit::gated_rows, WireCircuit::gated_source_lines}) {
    for (const WiredCase& each : cases) {
      SCOPED_TRACE(fmt::format("circuit {}, {}", static_cast<int>(circuit), each.name));
      Config config = noisy_wires(circuit);
      each.change(config);
      expect_as_each_cell({any_code, 0}, config, 0.06);
    }
  }
}

TEST(WireAttenuation, DrivenRowsFollowTheInputs) {
  Config config = noisy_wires(WireCircuit::driven_rows);
  expect_as_each_cell({[](int, int) { return 255; }, 0}, config, 0.06);
  expect_as_each_cell({[](int row, int) { return row % 8 == 0 ? 255 : 0; }, 0}, config, 0.06);
  expect_as_each_cell({any_code, 128}, config, 0.06);
  expect_as_each_cell({[](int row, int random) { return row < 32 ? random : 0; }, 0}, config, 0.3);
  expect_as_each_cell({[](int row, int random) { return row < 32 ? 0 : random; }, 0}, config, 0.1);
  config.input.bits_per_phase = 8;
  expect_as_each_cell({any_code, 0}, config, 0.1);
  config.input.bits_per_phase = 1;
  config.wires.interleaved = true;
  expect_as_each_cell({any_code, 0}, config, 0.06);
}

TEST(WireAttenuation, ACellInSeriesWithItsWiresDrawsByOhmsLaw) {
  Product product(1, 1, 1);
  product.weights = {127};
  product.inputs = {255};
  for (const WireCircuit circuit :
       {WireCircuit::driven_rows, WireCircuit::gated_rows, WireCircuit::gated_source_lines}) {
    Config config = flawless();
    config.device.model = "normal_independent";
    config.device.g_min_us = 0;
    config.device.g_max_us = 100;
    config.wires.circuit = circuit;
    config.wires.driver_ohm = config.wires.sense_ohm = 5000;
    product.run(config);
    EXPECT_EQ(product.activity.driven_us, 8 * 50);
  }
}

TEST(RepeatedDrives, CellsConductInEachRoundUnlessTheSumsAreHeld) {
  Product product(32, 64, 4);
  Config config = flawless();
  config.adc.count = 8;
  for (const bool ideal : {false, true}) {
    config.adc.hold = true;
    product.run(config, {0, ideal});
    const Index held_us = product.activity.driven_us;
    config.adc.hold = false;
    product.run(config, {0, ideal});
    EXPECT_EQ(product.activity.driven_us, 8 * held_us);
  }
  const FiringTime time = firing_time(config, 64);
  EXPECT_EQ(time.retry_cycles, time.round_cycles + config.input.settle_cycles);
}

TEST(FiringLimit, AFiringTooLongToCountIsRefused) {
  Config config;
  config.adc.model = config::AdcConfig::Model::ramp;
  config.adc.bits = 20;
  config.adc.step_cycles = 1'000'000;
  config.adc.count = 1;
  EXPECT_THAT([&] { firing_time(config, 16'384); }, refuses("limit of 1000000000000 cycles"));
}

}  // namespace
}  // namespace acim::analog
