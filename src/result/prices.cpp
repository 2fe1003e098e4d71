#include "acim/result/prices.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "acim/analog/device.hpp"
#include "acim/analog/timing.hpp"
#include "acim/base/error.hpp"
#include "acim/config/routes.hpp"
#include "acim/result/systolic.hpp"

namespace acim::result {
namespace {

constexpr double kPico = 1e-12;
constexpr double kMicro = 1e-6;

// The sizes for which coefficients are stated.
constexpr double kBankBytes = 8192;
constexpr double kRouterFlits = 32;

double real(Index count) { return static_cast<double>(count); }

bool pulsed(const config::InputConfig& input) {
  return input.modulation == config::InputConfig::Modulation::pulse_width;
}

/// How long cells conduct in one phase at full drive.
double conducting_cycles(const config::InputConfig& input) {
  if (!pulsed(input)) return input.settle_cycles;
  return (std::ldexp(1.0, input.bits_per_phase) - 1) * input.pulse_cycles;
}

double declared_weight_us(const config::AnalogConfig& settings, double activity) {
  const analog::Conditions cell =
      analog::conditions_of(*analog::find_device(settings.device.model), settings.device);
  const config::WeightsConfig& weights = settings.weights;
  if (weights.encoding != config::WeightsConfig::Encoding::one_sided) {
    return weights.cells_per_weight() * (cell.g_min_us + cell.g_max_us) / 2;
  }
  // Only the top slice follows the magnitude: the digits below it are uniform.
  const double raised = activity + (weights.slices() - 1) / 2.0;
  return weights.cells_per_weight() * cell.g_min_us + raised * (cell.g_max_us - cell.g_min_us);
}

double conversion_pj(const config::EnergyConfig& energy, const config::AdcConfig& adc) {
  using enum config::AdcConfig::Model;
  const double levels = std::ldexp(1.0, adc.bits);
  const double steps = adc.model == ramp || adc.model == oscillator ? levels : adc.bits;
  return energy.adc_sample_pj + energy.adc_step_pj * steps + energy.adc_level_pj * levels +
         energy.adc_noise_pj * levels * levels;
}

double bank_byte_pj(const config::EnergyConfig& energy, double bank_bytes) {
  return energy.sram_byte_pj * std::sqrt(bank_bytes / kBankBytes);
}

}  // namespace

std::size_t listed_components(const config::Chip& chip) {
  return chip.digital_tiles() > 0 ? kComponentNames.size()
                                  : static_cast<std::size_t>(Component::systolic_macs);
}

void Breakdown::add(const Breakdown& other, double times) {
  for (std::size_t part = 0; part < parts.size(); ++part) parts[part] += other.parts[part] * times;
}

double Breakdown::total() const { return std::accumulate(parts.begin(), parts.end(), 0.0); }

Breakdown FiringPrice::energy_j(Index firings, const analog::Activity* activity) const {
  Breakdown energy;
  energy[Component::cells] = real(firings) * cells_j;
  energy[Component::drivers] = real(firings) * drivers_j;
  energy[Component::adcs] = real(firings) * adcs_j;
  if (activity == nullptr) return energy;
  energy[Component::cells] = real(activity->driven_us) * joules_per_us;
  energy[Component::adcs] += real(activity->retry_conversions) * retry_j;
  if (driven_rounds == 0 || activity->retry_rounds == 0) return energy;
  const double with_retries = 1 + real(activity->retry_rounds) / real(firings * driven_rounds);
  energy[Component::cells] *= with_retries;
  energy[Component::drivers] *= with_retries;
  return energy;
}

double adc_speed_factor(const config::Chip& chip, const config::AnalogConfig& settings) {
  const analog::FiringTime time = analog::firing_time(settings, settings.array.columns);
  const double rate_hz = chip.clock_hz * time.rounds / real(time.interval);
  const double over_corner = rate_hz / chip.costs.energy.adc_corner_hz;
  return std::sqrt(1 + over_corner * over_corner);
}

double dac_levels(const config::InputConfig& input) {
  return pulsed(input) ? input.bits_per_phase : std::ldexp(1.0, input.bits_per_phase) - 1;
}

double port_factor(const config::SramConfig& sram) { return (1 + sram.ports) / 2.0; }

double sram_byte_j(const config::Chip& chip, Index bytes) {
  const config::SramConfig& sram = chip.sram;
  const config::EnergyConfig& energy = chip.costs.energy;
  const double byte_pj = bank_byte_pj(energy, real(bytes) / sram.banks) * port_factor(sram) +
                         energy.sram_crossbar_pj * std::sqrt(sram.banks);
  return kPico * chip.costs.technology.digital_scale() * byte_pj;
}

AnalogPrices::AnalogPrices(const config::Chip& chip, config::AnalogConfig settings)
    : costs_(chip.costs), settings_(std::move(settings)), clock_hz_(chip.clock_hz) {
  const double volts = analog::read_voltage_v(settings_.device);
  joules_per_us_ = kMicro * volts * volts * conducting_cycles(settings_.input) / clock_hz_;
  weight_us_ = declared_weight_us(settings_, costs_.energy.weight_activity);
  conversion_j_ = kPico * costs_.technology.analog_scale() * adc_speed_factor(chip, settings_) *
                  conversion_pj(costs_.energy, settings_.adc);
}

FiringPrice AnalogPrices::firing(Index rows, Index columns) const {
  const config::EnergyConfig& energy = costs_.energy;
  const config::WeightsConfig& weights = settings_.weights;
  const config::ArrayConfig& array = settings_.array;
  const double scale = costs_.technology.analog_scale();
  const analog::FiringTime time = analog::firing_time(settings_, static_cast<int>(columns));
  const Index sensed = columns + weights.reference_columns();

  FiringPrice price;
  price.joules_per_us = joules_per_us_;
  price.cells_j = joules_per_us_ * energy.input_activity * settings_.input.phases_per_pass() *
                  time.drives * real(rows * sensed) * weight_us_;
  price.driven_rounds = settings_.adc.hold ? 0 : time.rounds;

  // A line runs the array's whole length, however little of it the region uses.
  const double line_pj = energy.line_cell_pj * weights.cells_per_weight();
  const double row_pj = energy.driver_pj + energy.dac_level_pj * dac_levels(settings_.input) +
                        line_pj * (array.columns + array.spare_columns);
  price.drivers_j =
      kPico * scale *
      (real(rows * time.phases) * row_pj + real(sensed * time.phases) * line_pj * array.rows);

  const double bias_j = kMicro * scale * energy.adc_bias_uw / clock_hz_;
  const Index converters = std::min<Index>(settings_.adc.count, sensed * weights.sums_per_weight());
  price.adcs_j =
      real(time.conversions) * conversion_j_ + real(converters) * real(time.interval) * bias_j;
  price.retry_j = conversion_j_ + real(time.retry_cycles) * bias_j;

  price.watts = price.energy_j(1, nullptr).total() * clock_hz_ / real(time.interval);
  const std::optional<double> cap = costs_.power.analog_cap_w;
  require(!cap || price.watts <= *cap,
          "power.analog_cap_w is {:.4g}, but one firing of {} x {} weights draws {:.4g} W; raise "
          "the cap above that",
          cap.value_or(0), rows, columns, price.watts);
  return price;
}

EventPrices::EventPrices(const config::Chip& chip)
    : chip_(chip),
      hop_j_(kPico * chip.costs.technology.digital_scale() * chip.costs.energy.noc_byte_hop_pj *
             chip.noc.flit_bytes) {
  for (int node = 0; node < chip.noc.terminals(); ++node)
    terminals_[chip.noc.terminal_name(node)] = node;
}

double EventPrices::joules(Event event, std::string_view place) const {
  double total = 0;
  for_each(event, place, [&](Price price) { total += price.joules; });
  return total;
}

std::optional<int> EventPrices::node_at(std::string_view place) const {
  const auto found = terminals_.find(std::string(place.substr(0, place.find('.'))));
  return found == terminals_.end() ? std::nullopt : std::optional(found->second);
}

EventPrices::Price EventPrices::in_block(Event event, std::optional<int> node) const {
  using enum Component;
  const config::EnergyConfig& energy = chip_.costs.energy;
  const double unit = kPico * chip_.costs.technology.digital_scale();
  switch (event) {
    case Event::sram_word: return {sram, sram_word_j(node)};
    case Event::lane_operation:
      if (node == chip_.noc.host_terminal())
        return {host_processor, kPico * energy.host_operation_pj};
      return {simd, unit * energy.simd_operation_pj};
    case Event::instruction: {
      const double fetch_pj = 4 * bank_byte_pj(energy, real(chip_.controller.memory_bytes));
      return {controllers, unit * (energy.instruction_pj + fetch_pj)};
    }
    case Event::flit_east:
    case Event::flit_west:
    case Event::flit_south:
    case Event::flit_north:
    case Event::flit_local: {
      const double depth = std::sqrt(chip_.noc.vcs * chip_.noc.buffer_flits / kRouterFlits);
      return {routers, unit * energy.router_byte_pj * depth * chip_.noc.flit_bytes};
    }
    case Event::host_link_byte: return {host_link, kPico * energy.host_byte_pj};
    case Event::chip_link_byte: return {chip_links, kPico * energy.chip_link_byte_pj};
    case Event::dram_byte: return {dram, kPico * energy.dram_byte_pj};
    case Event::none: break;
  }
  fail<std::logic_error>("only an event has a price");
}

bool EventPrices::crosses_link(Event event, int router) const {
  const int port = static_cast<int>(event) - static_cast<int>(Event::flit_east);
  return port >= 0 && port < config::kPorts &&
         joins_routers(chip_.noc, {router, static_cast<config::Port>(port)});
}

double EventPrices::sram_word_j(std::optional<int> node) const {
  Index bytes = chip_.sram.bytes;
  if (node == chip_.noc.host_terminal()) bytes = chip_.memory.host.buffer_bytes;
  if (node == chip_.noc.dram_terminal()) bytes = chip_.memory.dram.buffer_bytes;
  return sram_byte_j(chip_, bytes) * chip_.sram.word_bytes;
}

}  // namespace acim::result
