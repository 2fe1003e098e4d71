#include "study/pricing.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/perf/cost.hpp"
#include "acim/perf/traffic.hpp"
#include "acim/result/costs.hpp"
#include "acim/result/systolic.hpp"

namespace acim::study {
namespace {

using artifact::Program;
using artifact::Task;
using result::LayerUse;

double real(Index count) { return static_cast<double>(count); }

/// A digital tile is divided among the layers on it by their MACs.
void share_digital_tiles(const Program& program, std::vector<LayerUse>& uses) {
  const auto macs_of = [](const Task& task) {
    return real(artifact::step_count(task)) * real(artifact::results_per_step(task)) *
           real(element_count(task.operation.reduction));
  };
  std::map<int, double> on_tile;
  for (const Task& task : program.tasks) {
    if (task.blocking) on_tile[task.node] += macs_of(task);
  }
  for (const Task& task : program.tasks) {
    if (!task.blocking || on_tile[task.node] == 0) continue;
    uses[task.layer].digital_tiles += macs_of(task) / on_tile[task.node];
  }
}

/// Cells that several layers fire belong to the first.
std::vector<LayerUse> place_layers(const Program& program) {
  const config::ArrayConfig& array = program.chip.analog.array;
  const double tile_weights = real(array.rows) * array.columns * array.count;
  std::vector<LayerUse> uses(program.layers.size());
  std::set<std::tuple<int, int, int>> placed;
  for (const Task& task : program.tasks) {
    for (const artifact::Region& region : task.regions) {
      if (!placed.emplace(region.array, region.row, region.column).second) continue;
      const Index weights = element_count(program.tensors[region.weights].shape);
      uses[task.layer].tiles += real(weights) / tile_weights;
    }
  }
  share_digital_tiles(program, uses);
  return uses;
}

/// All regions of a task fire equally often, so a firing's mean price is exact for their sum.
result::Breakdown analog_energy_j(const Program& program, const Task& task,
                                  const result::AnalogPrices& prices,
                                  const result::TaskTally& tally) {
  result::FiringPrice step;
  for (const artifact::Region& region : task.regions) {
    const Shape& shape = program.tensors[region.weights].shape;
    const result::FiringPrice firing = prices.firing(shape[0], shape[1]);
    step.cells_j += firing.cells_j;
    step.drivers_j += firing.drivers_j;
    step.adcs_j += firing.adcs_j;
    step.joules_per_us = firing.joules_per_us;
    step.retry_j = firing.retry_j;
    step.driven_rounds += firing.driven_rounds;
  }
  return step.energy_j(tally.firings / std::ssize(task.regions),
                       tally.activity ? &*tally.activity : nullptr);
}

void add_systolic(LayerUse& use, const config::Chip& chip, const Task& task,
                  const result::SystolicTally& tally, Index samples) {
  const config::Format format = task.blocking.value_or(artifact::Blocking{}).format;
  use.systolic_j.add(
      result::SystolicPrices(chip, format, task.operation.float_sum).energy_j(tally));
  use.work[result::Component::dram] +=
      real(tally.dram_bytes) / real(samples) * chip.clock_hz / chip.memory.dram.bytes_per_s;
}

/// Of one sample.
result::Breakdown work_in_node(const Program& program, const Task& task, double conversions) {
  using enum result::Component;
  const config::Chip& chip = program.chip;
  std::vector<perf::Firing> firings;
  if (!task.regions.empty()) firings.push_back({0, artifact::driven_inputs(program, task), {}});
  const perf::StepCost step =
      perf::step_cost(program, chip, task, firings, program.tensors[task.output].type);
  const double steps = real(artifact::step_count(task));
  result::Breakdown work;
  work[sram] = steps * real(step.sequencer_reads + step.simd_reads + step.simd_writes);
  work[controllers] = task.node == chip.noc.host_terminal() ? 0 : 1;
  if (task.engine == artifact::Engine::dma) {
    work[task.node == chip.noc.host_terminal() ? host_link : dram] =
        steps * (step.memory_reads + step.memory_writes);
  } else if (const Index bytes = perf::host_call_bytes(program, task, chip); bytes > 0) {
    work[host_link] = steps * real(bytes) * chip.clock_hz / chip.memory.host.link_bytes_per_s;
    work[host_processor] = steps * real(perf::simd_operations(program, task));
  } else if (task.engine != artifact::Engine::systolic) {
    work[simd] = steps * real(perf::simd_operations(program, task)) + conversions;
  }
  return work;
}

result::Breakdown work_in_network(const config::Chip& chip, const perf::Transfer& transfer) {
  using enum result::Component;
  const auto route =
      config::route_links(chip.noc, transfer.source, transfer.destinations, transfer.routing);
  const Index hops = std::ranges::count_if(
      route, [&](config::Link link) { return config::joins_routers(chip.noc, link); });
  const Index crossings = std::ranges::count_if(
      route, [&](config::Link link) { return chip_link_under(chip.noc, link).has_value(); });
  result::Breakdown work;
  work[chip_links] = real(transfer.flits * crossings);
  work[routers] = real(transfer.flits * std::ssize(route));
  work[links] = real(transfer.flits * hops);
  if (transfer.bursts) return work;
  work[sram] =
      real(transfer.payload_bytes * (1 + std::ssize(transfer.destinations))) / chip.sram.word_bytes;
  return work;
}

}  // namespace

void add_area(result::Result& result, const Program& program) {
  result::add_area(
      result, result::plan_floor(program.chip, artifact::layer_settings(program, program.chip)),
      place_layers(program));
}

void add_energy(result::Result& result, const Program& program,
                const result::Measurement& measurement, double period_cycles) {
  const config::Chip& chip = program.chip;
  const std::vector<config::AnalogConfig> settings = artifact::layer_settings(program, chip);
  std::vector<std::optional<result::AnalogPrices>> prices(settings.size());
  std::vector<LayerUse> uses = place_layers(program);
  for (std::size_t position = 0; position < program.tasks.size(); ++position) {
    const Task& task = program.tasks[position];
    const result::TaskTally& tally = measurement.tasks[position];
    LayerUse& use = uses[task.layer];
    use.work.add(
        work_in_node(program, task, real(tally.conversions) / real(result.summary.samples)));
    if (tally.systolic) add_systolic(use, chip, task, *tally.systolic, result.summary.samples);
    if (task.regions.empty()) continue;
    std::optional<result::AnalogPrices>& price = prices[task.layer];
    if (!price) price.emplace(chip, settings[task.layer]);
    use.analog_j.add(analog_energy_j(program, task, *price, tally));
  }
  for (const perf::Transfer& transfer : perf::transfers(program, chip)) {
    uses[program.tasks[transfer.task].layer].work.add(work_in_network(chip, transfer));
  }
  result::add_energy(result, result::plan_floor(chip, settings), uses, measurement, period_cycles);
}

}  // namespace acim::study
