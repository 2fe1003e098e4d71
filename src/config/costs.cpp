#include "acim/config/costs.hpp"

namespace acim::config {
namespace {

using enum Stage;

constexpr Limits kNodes{1, 1000};
/// A term that a circuit may lack.
constexpr Limits kTerm{0, 1e9};
/// The only price of something that is counted, which would silently be free at zero.
constexpr Limits kPrice{1e-9, 1e9};

}  // namespace

void TechnologyConfig::describe(Fields& fields) {
  fields.number({"node_nm", run, "nm", "The process, to which energy and area are scaled"},
                &node_nm, kNodes);
  fields.number({"digital_data_nm", run, "nm",
                 "The process for which the costs of memories, logic and routers are stated"},
                &digital_data_nm, kNodes);
  fields.number({"analog_data_nm", run, "nm",
                 "The process for which the costs of cells, drivers and ADCs are stated"},
                &analog_data_nm, kNodes);
}

void EnergyConfig::describe(Fields& fields) {
  const auto picojoules = [&](std::string_view name, double& value, Limits limits,
                              std::string_view meaning) {
    fields.number({name, run, "pJ", meaning, Affects::prices}, &value, limits);
  };
  fields.number({"input_activity", run, "",
                 "A row's mean share of full drive, in runs without values and for the power cap",
                 Affects::prices},
                &input_activity, {0, 1});
  fields.number(
      {"weight_activity", run, "",
       "A weight's mean share of the largest magnitude, in the same cases", Affects::prices},
      &weight_activity, {0, 1});
  picojoules("driver_pj", driver_pj, kTerm, "Driving one row for one phase, without its load");
  picojoules("dac_level_pj", dac_level_pj, kTerm,
             "Added to that for each voltage level, or each bit of a pulse's width");
  picojoules("line_cell_pj", line_cell_pj, kTerm,
             "Charging a row or a column in one phase, for each cell along it");
  picojoules("adc_sample_pj", adc_sample_pj, kTerm, "The fixed part of a conversion");
  picojoules("adc_step_pj", adc_step_pj, kPrice,
             "One decision: a conversion has one for each bit, or each code of a ramp or counter");
  picojoules("adc_level_pj", adc_level_pj, kTerm, "The part of a conversion that grows as 2^bits");
  picojoules("adc_noise_pj", adc_noise_pj, kTerm, "The part of a conversion that grows as 4^bits");
  fields.number(
      {"adc_corner_hz", run, "Hz",
       "The sampling rate above which a conversion's energy grows with the rate", Affects::prices},
      &adc_corner_hz, {1e3, 1e13});
  fields.number(
      {"adc_bias_uw", run, "uW",
       "Drawn by each converter in use, and its front end, throughout a firing", Affects::prices},
      &adc_bias_uw, kTerm);
  picojoules("mac_pj", mac_pj, kPrice, "An int8 multiply and 32-bit add in a systolic cell");
  picojoules("cell_hop_byte_pj", cell_hop_byte_pj, kTerm,
             "One byte of an operand or a sum, written to a systolic cell's register");
  picojoules("cell_clock_pj", cell_clock_pj, kTerm, "Clocking one systolic cell for one cycle");
  picojoules("sram_byte_pj", sram_byte_pj, kPrice,
             "Reading or writing a byte of an 8 KiB bank with one port");
  picojoules("sram_crossbar_pj", sram_crossbar_pj, kTerm,
             "Carrying a byte to or from its bank, over the square root of the banks");
  picojoules("simd_operation_pj", simd_operation_pj, kPrice, "One 16-bit lane operation");
  picojoules("instruction_pj", instruction_pj, kPrice,
             "One of a controller's instructions, without its fetch");
  picojoules("noc_byte_hop_pj", noc_byte_hop_pj, kPrice,
             "One byte of a flit on a link between two routers");
  picojoules("router_byte_pj", router_byte_pj, kTerm,
             "One byte of a flit through a router with 32 flits of buffer on each input");
  picojoules("host_byte_pj", host_byte_pj, kPrice, "One byte on the host link, in any process");
  picojoules("chip_link_byte_pj", chip_link_byte_pj, kPrice,
             "One byte of a flit from one chip to the next, in any process");
  picojoules("host_operation_pj", host_operation_pj, kPrice,
             "One operation of a layer that runs on the host's processor");
  picojoules("dram_byte_pj", dram_byte_pj, kPrice, "One byte to or from the DRAM, in any process");
}

void AreaConfig::describe(Fields& fields) {
  const auto microns = [&](std::string_view name, double& value, Limits limits,
                           std::string_view meaning) {
    fields.number({name, run, "um2", meaning, Affects::prices}, &value, limits);
  };
  microns("cell_um2", cell_um2, kPrice, "One cell of an array");
  microns("driver_um2", driver_um2, kTerm, "One row's driver");
  microns("dac_level_um2", dac_level_um2, kTerm,
          "Added to that for each voltage level, or each bit of a pulse's width");
  microns("hold_um2", hold_um2, kTerm, "Holding one column's sum, with adc.hold");
  microns("adc_um2", adc_um2, kPrice, "The fixed part of a converter");
  microns("adc_bit_um2", adc_bit_um2, kTerm, "Added to a converter for each bit");
  microns("adc_level_um2", adc_level_um2, kTerm,
          "One of the 2^bits units of a SAR's DAC, or of the ramp that an array shares");
  microns("mac_um2", mac_um2, kPrice, "A systolic cell's int8 multiplier and 32-bit adder");
  microns("sram_bit_um2", sram_bit_um2, kPrice, "One bit of SRAM with one port");
  microns("sram_column_um2", sram_column_um2, kTerm, "One bit of the word, at each port of a bank");
  microns("register_bit_um2", register_bit_um2, kPrice,
          "One bit of a register, a queue or a router's buffer");
  microns("simd_lane_um2", simd_lane_um2, kPrice, "One lane, without its registers");
  microns("controller_um2", controller_um2, kPrice, "A controller's core, without its memory");
  microns("dma_um2", dma_um2, kTerm, "A node's DMA and network interface, without their queues");
  microns("crosspoint_um2", crosspoint_um2, kTerm, "One bit from one router input to one output");
  fields.number({"host_link_mm2", run, "mm2", "The host link, for each GB/s, in any process",
                 Affects::prices},
                &host_link_mm2, kTerm);
  fields.number(
      {"chip_link_mm2", run, "mm2",
       "A chip's interface to one neighbour, for each GB/s, in any process", Affects::prices},
      &chip_link_mm2, kTerm);
  fields.number({"dram_channel_mm2", run, "mm2", "One DRAM channel's interface, in any process",
                 Affects::prices},
                &dram_channel_mm2, kTerm);
}

void LeakageConfig::describe(Fields& fields) {
  constexpr Limits kDensities{0, 100};
  fields.number({"analog_w_per_mm2", run, "W/mm2", "Static power of drivers, ADCs and interfaces",
                 Affects::prices},
                &analog_w_per_mm2, kDensities);
  fields.number({"memory_w_per_mm2", run, "W/mm2", "Static power of SRAM", Affects::prices},
                &memory_w_per_mm2, kDensities);
  fields.number(
      {"logic_w_per_mm2", run, "W/mm2", "Static power of logic and registers", Affects::prices},
      &logic_w_per_mm2, kDensities);
}

void PowerConfig::describe(Fields& fields) {
  fields.number({"always_on_w", run, "W",
                 "Drawn at all times, beside leakage: clocks, regulators and idle links"},
                &always_on_w, {0, 1e6});
  fields.number({"analog_cap_w", run, "W",
                 "Firings wait until their arrays, drivers and ADCs together draw at most this; "
                 "unset, none waits"},
                &analog_cap_w, {1e-9, 1e6});
}

void ThermalConfig::describe(Fields& fields) {
  fields.number({"ambient_k", run, "K", "Temperature of the surroundings", Affects::prices},
                &ambient_k, {1, 1000});
  fields.number(
      {"resistance_k_per_w", run, "K/W", "From the die to its surroundings", Affects::prices},
      &resistance_k_per_w, {1e-3, 1e4});
  fields.number({"capacity_j_per_k", run, "J/K", "Heat capacity of the die", Affects::prices},
                &capacity_j_per_k, {1e-9, 1e4});
}

void CostsConfig::describe(Fields& fields) {
  fields.section("technology", technology);
  fields.section("energy", energy);
  fields.section("area", area);
  fields.section("leakage", leakage);
  fields.section("power", power);
  fields.section("thermal", thermal);
}

}  // namespace acim::config
