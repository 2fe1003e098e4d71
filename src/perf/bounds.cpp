#include "acim/perf/bounds.hpp"

#include <algorithm>
#include <array>

#include "acim/perf/loads.hpp"

namespace acim::perf {

std::string_view name_of(Resource resource) {
  constexpr std::array<std::string_view, kResources> kNames{
      "array",         "simd",      "sequencer_reads", "simd_reads", "simd_writes", "dma_reads",
      "dma_writes",    "injection", "ejection",        "link",       "chip_link",   "host_link_in",
      "host_link_out", "dram",      "systolic",        "banks",      "controller"};
  return kNames.at(static_cast<std::size_t>(resource));
}

Cycles cycles_of(const StepCost& step, bool on_host) {
  using enum Resource;
  Cycles cycles;
  cycles[simd] = static_cast<double>(step.simd);
  cycles[sequencer_reads] = static_cast<double>(step.sequencer_reads);
  cycles[simd_reads] = static_cast<double>(step.simd_reads);
  cycles[on_host ? host_link_in : dram] += step.memory_reads;
  cycles[on_host ? host_link_out : dram] += step.memory_writes;
  if (step.product) {
    cycles[systolic] = static_cast<double>(step.product->interval);
    cycles[dram] += step.product->dram_cycles;
  }
  return cycles;
}

double bank_cycles(const config::SramConfig& sram, const Cycles& ports) {
  using enum Resource;
  const double words = ports[sequencer_reads] + ports[simd_reads] + ports[simd_writes] +
                       ports[dma_reads] + ports[dma_writes];
  return words / (sram.banks * sram.ports);
}

std::vector<Load> loads(const Program& program, const config::Chip& chip,
                        std::span<const TaskCost> costs, std::span<const Transfer> traffic) {
  // With no addresses, nothing tells which block of the SRAM a word lies in.
  config::Chip spread = chip;
  spread.sram.interleave = config::SramConfig::Interleave::word;
  const Outline outline(program);
  return Loads(Work(outline, spread, costs, {traffic.begin(), traffic.end()})).list();
}

std::vector<Load> loads(const Program& program, const config::Chip& chip) {
  const Outline outline(program);
  return Loads(Work(outline, chip)).list();
}

std::vector<Load> bounds(const Program& program, const config::Chip& chip) {
  std::vector<Load> busiest;
  for (Load& load : loads(program, chip)) {
    if (std::ranges::count(busiest, load.resource, &Load::resource) == 0)
      busiest.push_back(std::move(load));
  }
  return busiest;
}

}  // namespace acim::perf
