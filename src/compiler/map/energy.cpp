#include "compiler/map/energy.hpp"

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/perf/cost.hpp"
#include "acim/result/floorplan.hpp"
#include "acim/result/systolic.hpp"

namespace acim::compiler {
namespace {

using result::Event;

/// Of a flit that leaves a router for the next. Every such hop costs the same.
double hop_j(const config::Chip& chip, const result::EventPrices& prices) {
  const std::string corner = chip.noc.terminal_name(0);
  return std::max(prices.joules(Event::flit_east, corner),
                  prices.joules(Event::flit_south, corner));
}

/// Of each cycle of a load that moves data.
double moving_j(const config::Chip& chip, const result::EventPrices& prices,
                const perf::Load& load) {
  using enum perf::Resource;
  switch (load.resource) {
    case sequencer_reads:
    case simd_reads:
    case dma_reads:
    case simd_writes:
    case dma_writes: return prices.joules(Event::sram_word, load.place);
    case ejection: return prices.joules(Event::flit_local, chip.noc.terminal_name(0));
    case link: return hop_j(chip, prices);
    case chip_link:
      return prices.joules(Event::chip_link_byte, load.place) * chip.noc.system.link_bytes_per_s /
             chip.clock_hz;
    case dram:
      return prices.joules(Event::dram_byte, load.place) * chip.memory.dram.bytes_per_s /
             chip.clock_hz;
    default: return 0;
  }
}

}  // namespace

double estimate_energy_j(const artifact::Program& program, double interval_cycles) {
  config::Chip chip = program.chip;
  chip.costs.power.analog_cap_w.reset();  // which only a run enforces
  const std::vector<config::AnalogConfig> settings = artifact::layer_settings(program, chip);
  const result::EventPrices prices(chip);
  const std::vector<perf::Load> loads = perf::loads(program, chip);

  double joules = result::plan_floor(chip, settings).chip.static_w.total() *
                  std::max(interval_cycles, loads.front().cycles) / chip.clock_hz;
  for (const perf::Load& load : loads) joules += load.cycles * moving_j(chip, prices, load);
  for (const artifact::Task& task : program.tasks) {
    if (task.engine == artifact::Engine::dma) continue;
    if (const auto& blocking = task.blocking) {
      const perf::ProductCost cost =
          perf::cost_of(artifact::Product(program, task), *blocking, chip);
      const result::SystolicPrices engine(chip, blocking->format, task.operation.float_sum);
      joules += static_cast<double>(artifact::step_count(task)) *
                engine.energy_j({cost.work, cost.scratchpad_bytes, 0, cost.operations}).total();
      continue;
    }
    const std::string node = chip.noc.terminal_name(task.node);
    const double operation_j = prices.joules(Event::lane_operation, node);
    double step_j = operation_j * static_cast<double>(perf::simd_operations(program, task)) +
                    prices.joules(Event::host_link_byte, node) *
                        static_cast<double>(perf::host_call_bytes(program, task, chip));
    for (const artifact::Region& region : task.regions) {
      const config::AnalogConfig& analog = settings[task.layer];
      const Shape& shape = program.tensors[region.weights].shape;
      const auto conversions = analog::firing_time(analog, static_cast<int>(shape[1])).conversions;
      const result::FiringPrice price =
          result::AnalogPrices(chip, analog).firing(shape[0], shape[1]);
      step_j += price.energy_j(1, nullptr).total() + operation_j * static_cast<double>(conversions);
    }
    joules += step_j * static_cast<double>(artifact::step_count(task));
  }
  return joules;
}

double firing_joules(const config::Chip& chip, const config::AnalogConfig& analog,
                     const Option& option) {
  using enum perf::Resource;
  const config::EnergyConfig& energy = chip.costs.energy;
  double step_j = 0;
  for (const Part& part : option.parts) {
    const double words =
        part.step[sequencer_reads] + part.step[simd_reads] + part.step[simd_writes];
    const double dram_bytes = part.step[dram] * chip.memory.dram.bytes_per_s / chip.clock_hz;
    double joules = 1e-12 * (words * chip.sram.word_bytes * energy.sram_byte_pj +
                             dram_bytes * energy.dram_byte_pj);
    if (!part.blocks.empty()) {
      const result::AnalogPrices prices(chip, analog);
      for (const Block& block : part.blocks)
        joules +=
            prices.firing(block.rows.size(), block.columns.size()).energy_j(1, nullptr).total();
    }
    step_j += real(part.alike) * joules;
  }
  return step_j * real(option.steps);
}

}  // namespace acim::compiler
