#include "acim/config/analog.hpp"

#include "acim/base/error.hpp"

namespace acim::config {

using enum Stage;

void ArrayConfig::describe(Fields& fields) {
  fields.number({"rows", compile, "", "Inputs that an array takes in one firing"}, &rows,
                {1, 16384});
  fields.number({"columns", compile, "weights", "Weights in each row of an array"}, &columns,
                {1, 16384});
  fields.number({"count", compile, "", "Arrays in a tile, each with its own ADC bank"}, &count,
                {1, 1024});
  fields.number(
      {"spare_columns", program, "weights", "Further columns that replace the most faulty ones"},
      &spare_columns, {0, 1024});
}

void WeightsConfig::describe(Fields& fields) {
  fields.number({"bits", compile, "bits",
                 "Precision of a stored weight, with its sign; one bit holds -1 and +1"},
                &bits, {1, 16});
  fields.choice({"scale", compile, "",
                 "Which weights share a scale: an output channel's, a layer's or an array's"},
                scale, {"channel", "layer", "array"});
  fields.number({"cell_bits", compile, "bits",
                 "Bits in each slice of a weight; unset, one cell or pair holds it all"},
                &cell_bits, {1, 16});
  fields.choice({"encoding", compile, "",
                 "A pair with one cell at g_min, a pair about the middle conductance, or one cell "
                 "with zero at the middle"},
                encoding, {"one_sided", "two_sided", "offset"});
  fields.choice({"subtraction", compile, "",
                 "Where a pair's second cell or the offset is taken away: before the ADC, after "
                 "it, or after it by a column of zero weights"},
                subtraction, {"analog", "digital", "reference_column"});
  fields.flag({"combine_slices", compile, "",
               "Weight and add a weight's slices in analog, before one conversion"},
              combine_slices);
  fields.choice(
      {"empty_cells", program, "",
       "Pairs that the mapping leaves empty stay open, or are programmed to zero with its errors"},
      empty_cells, {"erased", "programmed"});
}

void InputConfig::describe(Fields& fields) {
  fields.number({"bits", compile, "bits",
                 "Precision of an input: its magnitude, or with input.sign=offset its whole code"},
                &bits, {1, 16});
  fields.number({"bits_per_phase", compile, "bits", "Input bits that a row carries at once"},
                &bits_per_phase, {1, 8});
  fields.number({"phases_per_conversion", compile, "",
                 "Phases that are weighted and added in analog before each conversion"},
                &phases_per_conversion, {1, 16});
  fields.choice({"modulation", compile, "",
                 "Whether a level sets a row's voltage or the length of its pulse"},
                modulation, {"amplitude", "pulse_width"});
  fields.choice({"sign", compile, "",
                 "Drive the unsigned code and correct digitally, drive both polarities at once, or "
                 "drive positive and negative inputs in turn"},
                sign, {"offset", "bipolar", "two_pass"});
  fields.number(
      {"settle_cycles", run, "cycles", "Time that rows are given to settle in each phase"},
      &settle_cycles, {1, 1e6});
  fields.number({"pulse_cycles", run, "cycles", "Length of a pulse for each input level"},
                &pulse_cycles, {1, 1e4});
  fields.number(
      {"integrate_cycles", run, "cycles",
       "One integration; in analog accumulation a phase repeats it as often as its place value"},
      &integrate_cycles, {0, 1e6});
  fields.number({"time_constant_cycles", run, "cycles",
                 "Time constant of a row; unset, rows settle completely"},
                &time_constant_cycles, {1e-3, 1e6});
  fields.number(
      {"gain_sigma", program, "", "Relative spread of the row drivers' gains", Affects::values},
      &gain_sigma, {0, 0.5});
  fields.number({"inl_lsb", program, "LSB",
                 "Spread of the DAC's levels between zero and full scale, which all rows share",
                 Affects::values},
                &inl_lsb, {0, 16});
  fields.number({"noise_lsb", run, "LSB", "Noise on each row in each phase", Affects::values},
                &noise_lsb, {0, 64});
  fields.number({"coupling", run, "", "Share of a row's drive that reaches each neighbouring row",
                 Affects::values},
                &coupling, {0, 0.5});
}

void AdcConfig::describe(Fields& fields) {
  fields.choice(
      {"model", run, "", "The converter's circuit, which sets its steps and its kinds of error"},
      model, {"ideal", "sar", "ramp", "pipeline", "cyclic", "oscillator"});
  try {
    fields.number({"bits", compile, "bits", "Resolution of a conversion", Affects::mapping}, &bits,
                  {1, 20});
  } catch (const InputError& error) {  // Other tools take zero bits to mean no rounding.
    fail<InputError>("{}; for unlimited resolution set adc.rounding=false, or use --ideal",
                     error.what());
  }
  fields.number(
      {"count", compile, "", "Converters that an array's columns share", Affects::mapping}, &count,
      {1, 1 << 20});
  fields.flag({"rounding", run, "", "Round sums to whole codes"}, rounding);
  fields.flag({"clipping", run, "", "Saturate sums beyond the range"}, clipping);
  fields.choice({"range_method", compile, "", "How calibration picks each range", Affects::mapping},
                range_method, {"least_error", "percentile", "full_scale"});
  fields.number({"range_percentile", compile, "%",
                 "Share of sums that the percentile method keeps in range", Affects::mapping},
                &range_percentile, {1, 100});
  fields.number({"range", compile, "",
                 "A fixed range, in cell levels times input levels; unset, calibration picks it",
                 Affects::mapping},
                &range, {1e-3, 1e15});
  fields.number({"retries", run, "", "Times that a saturated sum is halved and converted again"},
                &retries, {0, 16});
  fields.number({"sample_cycles", run, "cycles", "Time to sample and to capture, in each round"},
                &sample_cycles, {0, 1e6});
  fields.number(
      {"step_cycles", run, "cycles",
       "One step of a conversion: a SAR takes one for each bit, a ramp one for each code"},
      &step_cycles, {1, 1e6});
  fields.number({"latency_cycles", run, "cycles",
                 "Further delay of the codes, during which the array can fire again"},
                &latency_cycles, {0, 1e6});
  fields.flag({"hold", run, "",
               "Sums last through all rounds; otherwise the rows are driven again for each"},
              hold);
  fields.flag({"overlap", run, "", "Drive the next phase while the last one's sums are converted"},
              overlap);
  fields.number(
      {"offset_lsb", program, "LSB", "Spread of the converters' offsets", Affects::values},
      &offset_lsb, {0, 1e4});
  fields.number(
      {"gain_sigma", program, "", "Relative spread of the converters' gains", Affects::values},
      &gain_sigma, {0, 0.5});
  fields.number({"inl_lsb", program, "LSB",
                 "Spread of the peaks of each converter's bow and S-shaped bend", Affects::values},
                &inl_lsb, {0, 1e4});
  fields.number({"dnl_lsb", program, "LSB", "Spread of the widths of codes", Affects::values},
                &dnl_lsb, {0, 0.4});
  fields.number({"noise_lsb", run, "LSB", "Noise at a converter's input", Affects::values},
                &noise_lsb, {0, 1e4});
  fields.number({"capacitor_sigma", program, "",
                 "Relative spread of a unit capacitor in a SAR, ramp, pipeline or cyclic converter",
                 Affects::values},
                &capacitor_sigma, {0, 0.25});
  fields.number(
      {"amplifier_gain_db", program, "dB",
       "Open-loop gain in a pipeline or cyclic stage; unset, it is infinite", Affects::values},
      &amplifier_gain_db, {10, 200});
}

void DeviceConfig::describe(Fields& fields) {
  fields.file({"model", program, "",
               "A built-in or registered device, or the path of a .json or .csv file"},
              model);
  fields.number(
      {"g_min_us", program, "uS", "Conductance of the lowest level; unset, the device's own"},
      &g_min_us, {0, 1e6});
  fields.number(
      {"g_max_us", program, "uS", "Conductance of the highest level; unset, the device's own"},
      &g_max_us, {1e-6, 1e6});
  fields.number({"read_voltage_v", run, "V", "Row voltage at full drive; unset, the device's own"},
                &read_voltage_v, {1e-3, 10});
  fields.flag(
      {"programming_error", program, "", "Cells miss their targets as the device's data say"},
      programming_error);
  fields.number({"programming_alpha", program, "",
                 "Size of a generic device's programming error; unset, the device's own"},
                &programming_alpha, {0, 1});
  fields.flag({"read_noise", run, "",
               "Cells are as noisy as the device's data say, in each read or in each epoch"},
              read_noise);
  fields.number(
      {"read_alpha", run, "", "Size of a generic device's read noise; unset, the device's own"},
      &read_alpha, {0, 1});
  fields.choice({"read_noise_mode", run, "",
                 "One draw for each column sum, or one for each cell, which is slow"},
                read_noise_mode, {"per_conversion", "per_cell"});
  fields.number(
      {"age_s", program, "s", "Time since programming; unset, the earliest in the device's data"},
      &age_s, {0, 1e10});
  fields.number(
      {"temperature_k", program, "K", "Temperature while reading; unset, that of programming"},
      &temperature_k, {1, 1000});
  fields.flag(
      {"nonlinear", program, "", "Cells follow the device's current-voltage curve, not Ohm's law"},
      nonlinear);
}

void FaultsConfig::describe(Fields& fields) {
  fields.number({"stuck_off", program, "", "Share of cells that are stuck at g_min"}, &stuck_off,
                {0, 1});
  fields.number({"stuck_on", program, "", "Share of cells that are stuck at g_max"}, &stuck_on,
                {0, 1});
  fields.number({"dead_rows", program, "", "Share of rows that carry no current"}, &dead_rows,
                {0, 1});
  fields.number({"dead_columns", program, "", "Share of columns that carry no current"},
                &dead_columns, {0, 1});
  fields.number({"disturb_per_read", program, "",
                 "Share of its distance to g_max that each read moves a cell"},
                &disturb_per_read, {0, 1e-2});
  fields.number({"reads", program, "", "Reads since programming, for read disturb"}, &reads,
                {0, 1e18});
}

void WiresConfig::describe(Fields& fields) {
  fields.choice({"circuit", program, "",
                 "Inputs drive the rows, also open the cells of rows at zero, or switch cells onto "
                 "a supply line beside each column"},
                circuit, {"driven_rows", "gated_rows", "gated_source_lines"});
  fields.flag({"interleaved", program, "",
               "A pair's cells share a column, on neighbouring rows of opposite voltage"},
              interleaved);
  fields.number({"row_ohm", program, "ohm", "A row or supply line between two cells"}, &row_ohm,
                {0, 1e4});
  fields.number({"column_ohm", program, "ohm", "A column between two cells"}, &column_ohm,
                {0, 1e4});
  fields.number({"driver_ohm", program, "ohm", "Output resistance of a row or supply driver"},
                &driver_ohm, {0, 1e6});
  fields.number({"sense_ohm", program, "ohm", "Input resistance of a column's sense circuit"},
                &sense_ohm, {0, 1e6});
}

void WriteConfig::describe(Fields& fields) {
  fields.number({"tolerance", program, "",
                 "Error, as a share of g_max, beyond which a cell is written again; unset, each is "
                 "written once"},
                &tolerance, {1e-6, 1});
  fields.number({"max_attempts", program, "", "Writes after which a cell is left as it is"},
                &max_attempts, {2, 1000});
  fields.number(
      {"pulses_per_attempt", program, "", "Pulses, each with a verifying read, in one write"},
      &pulses_per_attempt, {1, 1e4});
  fields.number({"parallel_cells", program, "", "Cells of a row that are pulsed together"},
                &parallel_cells, {1, 1 << 20});
  fields.number({"pulse_s", program, "s", "Length of a programming pulse"}, &pulse_s, {1e-12, 1});
  fields.number({"pulse_j", program, "J", "Energy of a programming pulse in one cell"}, &pulse_j,
                {1e-18, 1e-3});
  fields.number({"verify_s", program, "s", "Length of a verifying read"}, &verify_s, {1e-12, 1});
  fields.number({"verify_j", program, "J", "Energy of a verifying read of one cell"}, &verify_j,
                {1e-18, 1e-3});
}

void CompensationConfig::describe(Fields& fields) {
  fields.flag({"zero_point", program, "",
               "Remove an input zero point by the conductances that verification read, not by "
               "their targets"},
              zero_point);
  fields.choice({"drift", program, "",
                 "Undo drift with one measured gain for a region, or one for each column"},
                drift, {"none", "global", "column"});
  fields.number({"interval_s", program, "s",
                 "Time between measurements of drift; unset, it has just been measured"},
                &interval_s, {1e-3, 1e10});
  fields.flag({"columns", program, "", "Fit each column's gain and offset after programming"},
              columns);
  fields.number({"probes", program, "", "Firings in that fit"}, &probes, {16, 65536});
}

void AnalogConfig::describe(Fields& fields) {
  fields.section("array", array);
  fields.section("weights", weights);
  fields.section("input", input);
  fields.section("adc", adc);
  fields.section("device", device);
  fields.section("faults", faults);
  fields.section("wires", wires);
  fields.section("write", write);
  fields.section("compensation", compensation);
}

bool AnalogConfig::can_differ_by_layer(std::string_view path) {
  return !path.starts_with("array.") && !path.starts_with("wires.") && path != "adc.count";
}

}  // namespace acim::config
