#pragma once

#include "analog/product.hpp"

/// Settings that turn on one effect each.
namespace acim::analog {

struct Case {
  std::string_view effect;
  std::function<void(Config&, double)> apply;  ///< at a strength of 0 or 1
};

inline Config generic(Config config) {
  config.device.model = "normal_proportional";
  return config;
}

inline std::vector<Case> effect_cases() {
  using Input = config::InputConfig;
  using Model = config::AdcConfig::Model;
  using Circuit = config::WiresConfig::Circuit;
  return {
      {"programming_error",
       [](Config& c, double s) {
         c = generic(c);
         c.device.programming_error = true;
         c.device.programming_alpha = 0.05 * s;
       }},
      {"read_noise",
       [](Config& c, double s) {
         c = generic(c);
         c.device.read_noise = true;
         c.device.read_alpha = 0.05 * s;
       }},
      {"read_noise",
       [](Config& c, double s) {
         c = generic(c);
         c.device.read_noise = true;
         c.device.read_alpha = 0.05 * s;
         c.device.read_noise_mode = config::DeviceConfig::ReadNoiseMode::per_cell;
       }},
      {"ageing", [](Config& c, double s) { c.device.age_s = 86400 * s; }},
      {"temperature", [](Config& c, double s) { c.device.temperature_k = 300 + 50 * s; }},
      {"nonlinear_cells",
       [](Config& c, double s) {
         c.device.model = "rram_milo2021";
         c.device.g_min_us = 63;
         c.device.g_max_us = 110;
         c.device.nonlinear = s > 0;
       }},
      {"stuck_cells", [](Config& c, double s) { c.faults.stuck_off = 0.05 * s; }},
      {"stuck_cells", [](Config& c, double s) { c.faults.stuck_on = 0.05 * s; }},
      {"dead_lines", [](Config& c, double s) { c.faults.dead_rows = 0.2 * s; }},
      {"dead_lines", [](Config& c, double s) { c.faults.dead_columns = 0.2 * s; }},
      {"read_disturb",
       [](Config& c, double s) {
         c.faults.disturb_per_read = 1e-9 * s;
         c.faults.reads = static_cast<Index>(1e8 * s);
       }},
      {"wires", [](Config& c, double s) { c.wires.row_ohm = 5 * s; }},
      {"wires",
       [](Config& c, double s) {
         c.wires.column_ohm = 5 * s + 1e-9;
         c.wires.interleaved = true;
       }},
      {"wires",
       [](Config& c, double s) {
         c.wires.sense_ohm = 50 * s + 1e-9;
         c.wires.circuit = Circuit::gated_rows;
       }},
      {"wires",
       [](Config& c, double s) {
         c.wires.driver_ohm = 50 * s + 1e-9;
         c.wires.circuit = Circuit::gated_source_lines;
         c.input.sign = Input::Sign::offset;
       }},
      {"dac_error", [](Config& c, double s) { c.input.gain_sigma = 0.02 * s; }},
      {"dac_error",
       [](Config& c, double s) {
         c.input.bits_per_phase = 4;
         c.input.inl_lsb = 0.3 * s;
       }},
      {"dac_error", [](Config& c, double s) { c.input.noise_lsb = 0.05 * s; }},
      {"settling", [](Config& c, double s) { c.input.time_constant_cycles = 0.01 + 3 * s; }},
      {"row_coupling", [](Config& c, double s) { c.input.coupling = 0.01 * s; }},
      {"adc_rounding", [](Config& c, double s) { c.adc.rounding = s > 0; }},
      {"adc_clipping",
       [](Config& c, double s) {
         c.adc.range = 500;
         c.adc.clipping = s > 0;
       }},
      {"adc_offset", [](Config& c, double s) { c.adc.offset_lsb = s; }},
      {"adc_gain", [](Config& c, double s) { c.adc.gain_sigma = 0.02 * s; }},
      {"adc_nonlinearity", [](Config& c, double s) { c.adc.inl_lsb = s; }},
      {"adc_nonlinearity", [](Config& c, double s) { c.adc.capacitor_sigma = 0.05 * s + 1e-12; }},
      {"adc_nonlinearity",
       [](Config& c, double s) {
         c.adc.model = Model::pipeline;
         c.adc.capacitor_sigma = 0.01 * s + 1e-12;
       }},
      {"adc_nonlinearity",
       [](Config& c, double s) {
         c.adc.model = Model::cyclic;
         c.adc.amplifier_gain_db = 200 - 160 * s;
       }},
      {"adc_nonlinearity", [](Config& c, double s) { c.adc.dnl_lsb = 0.3 * s; }},
      {"adc_noise", [](Config& c, double s) { c.adc.noise_lsb = s; }},
  };
}

}  // namespace acim::analog
