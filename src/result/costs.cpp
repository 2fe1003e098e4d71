#include "acim/result/costs.hpp"

#include <algorithm>

#include "acim/result/counter_kinds.hpp"

namespace acim::result {
namespace {

constexpr std::size_t kComponents = kComponentNames.size();

/// Several chips are taken to share the power evenly.
double kelvin_per_watt(const config::Chip& chip) {
  return chip.costs.thermal.resistance_k_per_w / chip.noc.system.chips;
}

PowerTrace trace_power(const config::Chip& chip, const Timeline& timeline, double static_w) {
  const config::ThermalConfig& thermal = chip.costs.thermal;
  PowerTrace trace;
  trace.window_cycles = timeline.window_cycles();
  const double window_s = static_cast<double>(trace.window_cycles) / chip.clock_hz;
  const double share = window_s / (thermal.resistance_k_per_w * thermal.capacity_j_per_k);
  double rise_k = kelvin_per_watt(chip) * static_w;
  for (const Timeline::Window& window : timeline.windows()) {
    trace.analog_w.push_back(1e-15 * window.analog_fj / window_s);
    trace.digital_w.push_back(1e-15 * window.digital_fj / window_s);
    trace.total_w.push_back(trace.analog_w.back() + trace.digital_w.back() + static_w);
    // A backward Euler step, which is stable for any window.
    rise_k = (rise_k + share * kelvin_per_watt(chip) * trace.total_w.back()) / (1 + share);
    trace.temperature_k.push_back(thermal.ambient_k + rise_k);
  }
  return trace;
}

double inferences_of(const Summary& summary) {
  return static_cast<double>(summary.samples) * summary.inferences_in_sample();
}

/// The firmware starts up once, however many inferences follow, so that is no part of theirs.
Breakdown price_inferences(const config::Chip& chip, const Measurement& measurement) {
  Breakdown energy = price_counters(chip, measurement.counters);
  energy.add(
      price_counters(chip, {{"controller", kInstructions, measurement.start_up_instructions}}), -1);
  return energy;
}

Silicon silicon_of(const LayerUse& use, const Floorplan& floorplan) {
  Silicon silicon;
  silicon.add(floorplan.tile, use.tiles);
  silicon.add(floorplan.digital_tile, use.digital_tiles);
  return silicon;
}

/// Divides each digital component's energy among the layers in proportion to their work.
void add_layer_energy(Result& result, std::span<const LayerUse> uses, const Breakdown& digital_j,
                      const Floorplan& floorplan, double period_s) {
  const double inferences = inferences_of(result.summary);
  Breakdown all_work;
  for (const LayerUse& use : uses) all_work.add(use.work);
  for (std::size_t position = 0; position < uses.size(); ++position) {
    const LayerUse& use = uses[position];
    double joules = use.systolic_j.total();
    for (std::size_t part = 0; part < kComponents; ++part) {
      if (all_work.parts[part] == 0) continue;
      joules += digital_j.parts[part] * use.work.parts[part] / all_work.parts[part];
    }
    Layer& layer = result.layers[position];
    layer.digital_energy_j = joules / inferences;
    layer.static_energy_j = silicon_of(use, floorplan).static_w.total() * period_s;
    layer.energy_j =
        layer.analog_energy_j.value_or(0) + *layer.digital_energy_j + *layer.static_energy_j;
  }
}

void add_totals(Result& result, double period_s) {
  Summary& summary = result.summary;
  const config::ThermalConfig& thermal = result.chip.costs.thermal;
  double energy_j = 0;
  for (const BlockCost& block : result.blocks) energy_j += block.energy_j.value_or(0);
  double in_layers_j = 0;
  for (const Layer& layer : result.layers) in_layers_j += layer.energy_j.value_or(0);
  summary.energy_per_inference_j = energy_j;
  summary.unassigned_energy_j = energy_j - in_layers_j;
  summary.tops_per_w =
      2e-12 * static_cast<double>(summary.macs) / (energy_j * summary.inferences_in_sample());
  summary.power_w = energy_j / period_s;
  summary.temperature_k = thermal.ambient_k + kelvin_per_watt(result.chip) * *summary.power_w;
}

}  // namespace

Breakdown price_counters(const config::Chip& chip, const Readings& counters) {
  const EventPrices prices(chip);
  Breakdown energy;
  for (const Reading& reading : counters) {
    prices.for_each(reading.kind.event, reading.block, [&](EventPrices::Price price) {
      energy[price.component] += price.joules * static_cast<double>(reading.value);
    });
  }
  return energy;
}

void add_area(Result& result, const Floorplan& floorplan, std::span<const LayerUse> uses) {
  const Silicon& chip = floorplan.chip;
  result.blocks.resize(listed_components(result.chip));
  for (std::size_t part = 0; part < result.blocks.size(); ++part) {
    result.blocks[part].name = kComponentNames[part];
    result.blocks[part].area_mm2 = chip.area_mm2.parts[part];
    result.blocks[part].static_w = chip.static_w.parts[part];
  }
  result.summary.area_mm2 = chip.area_mm2.total();
  result.summary.static_power_w = chip.static_w.total();
  for (std::size_t layer = 0; layer < uses.size(); ++layer) {
    result.layers[layer].area_mm2 = silicon_of(uses[layer], floorplan).area_mm2.total();
  }
}

void add_energy(Result& result, const Floorplan& floorplan, std::span<const LayerUse> uses,
                const Measurement& measurement, double period_cycles) {
  Summary& summary = result.summary;
  const double inferences = inferences_of(summary);
  Breakdown dynamic_j;
  for (std::size_t layer = 0; layer < uses.size(); ++layer) {
    dynamic_j.add(uses[layer].analog_j);
    result.layers[layer].analog_energy_j = uses[layer].analog_j.total() / inferences;
  }
  summary.analog_energy_per_inference_j = dynamic_j.total() / inferences;
  if (measurement.programming) {
    summary.programming_energy_j = measurement.programming->energy_j;
    summary.programming_time_s = measurement.programming->time_s;
  }

  const Breakdown digital_j =
      summary.latency_s ? price_inferences(result.chip, measurement) : Breakdown{};
  dynamic_j.add(digital_j);
  for (const LayerUse& use : uses) dynamic_j.add(use.systolic_j);
  for (std::size_t part = 0; part < result.blocks.size(); ++part) {
    if (!summary.latency_s && !is_analog(static_cast<Component>(part))) continue;
    result.blocks[part].dynamic_j = dynamic_j.parts[part] / inferences;
  }
  if (!summary.latency_s) return;

  const double period_s = period_cycles / summary.inferences_in_sample() / result.chip.clock_hz;
  for (BlockCost& block : result.blocks) {
    block.energy_j = block.dynamic_j.value_or(0) + block.static_w * period_s;
  }
  add_layer_energy(result, uses, digital_j, floorplan, period_s);
  add_totals(result, period_s);
  if (!measurement.timeline) return;
  result.power = trace_power(result.chip, *measurement.timeline, floorplan.chip.static_w.total());
  // A short run may never fill the pipeline, whose mean is then more than any of its windows.
  summary.peak_power_w = std::max(std::ranges::max(result.power->total_w), summary.power_w.value());
}

}  // namespace acim::result
