#include "acim/perf/bounds.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "acim/artifact/geometry.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/cost.hpp"
#include "acim/perf/traffic.hpp"

namespace acim::perf {
namespace {

/// Sums cycles by resource and place.
class Ledger {
 public:
  Ledger(const Program& program, const config::Chip& chip) : program_(program), chip_(chip) {}

  void add_task(int position, const TaskCost& costed, const Wiring& wiring) {
    const Task& task = program_.tasks[position];
    const StepCost& step = costed.step;
    const auto each_step = [&](Resource resource, int place, auto cycles) {
      add(resource, place, static_cast<double>(costed.steps) * static_cast<double>(cycles),
          position);
    };
    for (const Firing& firing : costed.firings)
      each_step(Resource::array, firing.array, firing.time.interval);
    const Cycles cycles = cycles_of(step, task.node == chip_.noc.host_terminal());
    for (int kind = 0; kind < kResources; ++kind) {
      const auto resource = static_cast<Resource>(kind);
      each_step(resource, resource == Resource::dram ? chip_.noc.dram_terminal() : task.node,
                cycles[resource]);
    }
    if (task.outbox) each_step(Resource::simd_writes, task.node, step.simd_writes);
    if (task.node != chip_.noc.host_terminal())
      add(Resource::controller, task.node, static_cast<double>(completion_cycles(chip_.controller)),
          position);
    if (program_.flows[task.output].home != Home::stream) return;
    for (const BufferRef buffer : wiring.fed_by(position)) {
      const Task& reader = program_.tasks[buffer.task];
      const int node = reader.node;
      const StepBytes bytes(program_, task, wiring.scatter(position),
                            window_of(program_, reader.buffers[buffer.buffer]));
      const Index words =
          bytes.sum([&](Index size) { return ceil_div(size, chip_.sram.word_bytes); });
      add(node == task.node ? Resource::simd_writes : Resource::dma_writes, node,
          static_cast<double>(words), position);
    }
  }

  void add_transfer(const Transfer& transfer) {
    const config::NocConfig& noc = chip_.noc;
    // With two networks, credits have their own.
    if (transfer.credits && noc.networks > 1) return;
    const int task = transfer.credits || transfer.bursts ? kCredits : transfer.task;
    const auto flits = static_cast<double>(transfer.flits);
    add(Resource::injection, transfer.source, flits, task);
    for (const int node : transfer.destinations) add(Resource::ejection, node, flits, task);
    for (const config::Link link :
         route_links(noc, transfer.source, transfer.destinations, transfer.routing)) {
      if (!joins_routers(noc, link)) continue;
      add(Resource::link, link.router * config::kPorts + static_cast<int>(link.port), flits, task);
      if (const std::optional<int> crossing = chip_link_under(noc, link))
        add(Resource::chip_link, *crossing, flits * noc.crossing_flit_cycles(chip_.clock_hz), task);
    }
    if (transfer.credits || transfer.bursts) return;
    const Index words = ceil_div(transfer.payload_bytes, chip_.sram.word_bytes);
    add(Resource::dma_reads, transfer.source,
        static_cast<double>(std::max(transfer.packets, words)), task);
  }

  std::vector<Load> loads() && {
    std::vector<Load> all;
    all.reserve(loads_.size());
    for (auto& [key, load] : loads_) {
      load.resource = key.first;
      load.place = name(key.first, key.second);
      all.push_back(std::move(load));
    }
    std::ranges::stable_sort(all, std::greater<>(), &Load::cycles);
    return all;
  }

 private:
  static constexpr int kCredits = -1;  ///< in place of a task

  void add(Resource resource, int place, double cycles, int task) {
    if (cycles <= 0) return;
    Cycles alone;
    alone[resource] = cycles;
    add(Resource::banks, place, bank_cycles(chip_.sram, alone), task);
    Load& load = loads_[{resource, place}];
    load.cycles += cycles;
    if (task == kCredits) return;
    if (load.shares.empty() || load.shares.back().task != task) load.shares.push_back({task, 0});
    load.shares.back().cycles += cycles;
  }

  std::string name(Resource resource, int place) const {
    if (resource == Resource::array) return array_path(program_, program_.arrays[place]);
    if (resource == Resource::chip_link) return config::chip_link_name(place);
    if (resource != Resource::link) return chip_.noc.terminal_name(place);
    return fmt::format("{}.{}", chip_.noc.terminal_name(place / config::kPorts),
                       port_name(static_cast<config::Port>(place % config::kPorts)));
  }

  const Program& program_;
  const config::Chip& chip_;
  std::map<std::pair<Resource, int>, Load> loads_;
};

}  // namespace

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
  const Wiring wiring(program);
  Ledger ledger(program, chip);
  for (int task = 0; task < std::ssize(costs); ++task) ledger.add_task(task, costs[task], wiring);
  for (const Transfer& transfer : traffic) ledger.add_transfer(transfer);
  return std::move(ledger).loads();
}

std::vector<Load> loads(const Program& program, const config::Chip& chip) {
  return loads(program, chip, cost_tasks(program, chip), transfers(program, chip));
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
