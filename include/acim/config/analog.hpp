#pragma once

#include <optional>
#include <string>

#include "acim/config/fields.hpp"

namespace acim::config {

struct ArrayConfig {
  int rows = 1024;
  int columns = 1024;
  int count = 1;
  int spare_columns = 0;

  void describe(Fields& fields);
  bool operator==(const ArrayConfig&) const = default;
};

/// How a weight becomes conductances.
struct WeightsConfig {
  enum class Encoding { one_sided, two_sided, offset };
  enum class Subtraction { analog, digital, reference_column };
  enum class EmptyCells { erased, programmed };
  enum class Scale { channel, layer, array };
  /// Which levels a region is given: those either side of zero, also the lowest of two's
  /// complement, or any int8, which it scales onto its own.
  enum class Levels { symmetric, with_lowest, int8 };

  int bits = 8;
  Scale scale = Scale::channel;
  std::optional<int> cell_bits{};
  Encoding encoding = Encoding::one_sided;
  Subtraction subtraction = Subtraction::analog;
  bool combine_slices = false;
  EmptyCells empty_cells = EmptyCells::erased;
  Levels levels = Levels::symmetric;  ///< no parameter: each region has its own

  void describe(Fields& fields);
  bool operator==(const WeightsConfig&) const = default;

  bool paired() const { return encoding != Encoding::offset; }
  /// The bits that cells hold: a pair holds the sign in which of its cells is the higher.
  int stored_bits() const { return paired() && bits > 1 ? bits - 1 : bits; }
  int slices() const {
    return cell_bits ? static_cast<int>(ceil_div(stored_bits(), *cell_bits)) : 1;
  }
  int cells_per_weight() const { return slices() * (paired() ? 2 : 1); }
  /// Column sums that are converted separately for each column of weights.
  int sums_per_weight() const {
    if (combine_slices) return 1;
    return subtraction == Subtraction::analog ? slices() : cells_per_weight();
  }
  int reference_columns() const { return subtraction == Subtraction::reference_column ? 1 : 0; }
};

/// How an activation becomes row drive.
struct InputConfig {
  enum class Modulation { amplitude, pulse_width };
  enum class Sign { offset, bipolar, two_pass };

  int bits = 8;
  int bits_per_phase = 1;
  int phases_per_conversion = 1;
  Modulation modulation = Modulation::amplitude;
  Sign sign = Sign::bipolar;
  int settle_cycles = 8;
  int pulse_cycles = 1;
  int integrate_cycles = 0;
  std::optional<double> time_constant_cycles{};
  double gain_sigma = 0;
  double inl_lsb = 0;
  double noise_lsb = 0;
  double coupling = 0;

  void describe(Fields& fields);
  bool operator==(const InputConfig&) const = default;

  int passes() const { return sign == Sign::two_pass ? 2 : 1; }
  int phases_per_pass() const { return static_cast<int>(ceil_div(bits, bits_per_phase)); }
  int phases() const { return passes() * phases_per_pass(); }
};

struct AdcConfig {
  enum class Model { ideal, sar, ramp, pipeline, cyclic, oscillator };
  enum class RangeMethod { least_error, percentile, full_scale };

  Model model = Model::sar;
  int bits = 8;
  int count = 256;
  bool rounding = true;
  bool clipping = true;
  RangeMethod range_method = RangeMethod::least_error;
  double range_percentile = 99.99;
  std::optional<double> range{};
  int retries = 0;
  int sample_cycles = 6;
  int step_cycles = 24;
  int latency_cycles = 0;
  bool hold = true;
  bool overlap = false;
  double offset_lsb = 0;
  double gain_sigma = 0;
  double inl_lsb = 0;
  double dnl_lsb = 0;
  double noise_lsb = 0;
  double capacitor_sigma = 0;
  std::optional<double> amplifier_gain_db{};

  void describe(Fields& fields);
  bool operator==(const AdcConfig&) const = default;
};

struct DeviceConfig {
  enum class ReadNoiseMode { per_conversion, per_cell };

  std::string model = "sonos_agrawal2022";
  std::optional<double> g_min_us{};
  std::optional<double> g_max_us{};
  std::optional<double> read_voltage_v{};
  bool programming_error = true;
  std::optional<double> programming_alpha{};
  bool read_noise = true;
  std::optional<double> read_alpha{};
  ReadNoiseMode read_noise_mode = ReadNoiseMode::per_conversion;
  std::optional<double> age_s{};
  std::optional<double> temperature_k{};
  bool nonlinear = false;

  void describe(Fields& fields);
  bool operator==(const DeviceConfig&) const = default;
};

struct FaultsConfig {
  double stuck_off = 0;
  double stuck_on = 0;
  double dead_rows = 0;
  double dead_columns = 0;
  double disturb_per_read = 0;
  Index reads = 0;

  void describe(Fields& fields);
  bool operator==(const FaultsConfig&) const = default;

  bool any_defects() const { return stuck_off + stuck_on + dead_rows + dead_columns > 0; }
};

struct WiresConfig {
  enum class Circuit { driven_rows, gated_rows, gated_source_lines };

  Circuit circuit = Circuit::driven_rows;
  bool interleaved = false;
  double row_ohm = 0;
  double column_ohm = 0;
  double driver_ohm = 0;
  double sense_ohm = 0;

  void describe(Fields& fields);
  bool operator==(const WiresConfig&) const = default;

  bool resistive() const { return row_ohm + column_ohm + driver_ohm + sense_ohm > 0; }
};

/// Program-and-verify.
struct WriteConfig {
  std::optional<double> tolerance{};
  int max_attempts = 16;
  int pulses_per_attempt = 10;
  int parallel_cells = 256;
  double pulse_s = 1e-5;
  double pulse_j = 1e-11;
  double verify_s = 2e-7;
  double verify_j = 3e-12;

  void describe(Fields& fields);
  bool operator==(const WriteConfig&) const = default;
};

/// Digital corrections that the chip measures on itself.
struct CompensationConfig {
  enum class Drift { none, global, column };

  bool zero_point = true;
  Drift drift = Drift::none;
  std::optional<double> interval_s{};
  bool columns = false;
  int probes = 256;

  void describe(Fields& fields);
  bool operator==(const CompensationConfig&) const = default;
};

/// Everything that decides an analog product's value and time. A layer can have its own.
struct AnalogConfig {
  ArrayConfig array;
  WeightsConfig weights;
  InputConfig input;
  AdcConfig adc;
  DeviceConfig device;
  FaultsConfig faults;
  WiresConfig wires;
  WriteConfig write;
  CompensationConfig compensation;

  void describe(Fields& fields);
  bool operator==(const AnalogConfig&) const = default;

  /// Refuses settings that contradict each other or would have no effect. analog::check adds the
  /// rules that need the device's data.
  void check() const;

  /// False for the parameters of what an array's regions share, such as "adc.count".
  static bool can_differ_by_layer(std::string_view path);
};

}  // namespace acim::config
