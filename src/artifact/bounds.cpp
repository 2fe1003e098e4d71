#include "acim/artifact/bounds.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "acim/artifact/cost.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/artifact/traffic.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/config/routes.hpp"

namespace acim::artifact {
namespace {

/// Grants, SRAM replies and hand-overs between a tile's blocks, over one step.
constexpr Cycle kHandshakeCycles = 16;

/// SRAM words that a step reads of an operand: each run of neighbouring elements takes whole words.
Index words_read(const Program& program, const config::SramConfig& sram, const Task& task,
                 const kernel::Operand& operand) {
  const kernel::Operation& operation = task.operation;
  const auto loops = std::ssize(operation.loops);
  std::vector<Stride> strides;
  for (Index axis = task.step_loops; axis < std::ssize(operand.address.strides); ++axis) {
    const Index extent = axis < loops ? operation.loops[axis] : operation.reduction[axis - loops];
    strides.push_back({operand.address.strides[axis], extent});
  }
  const Spread spread = spread_of(std::move(strides));
  return spread.runs * ceil_div(spread.run_elements * size_of(program.tensors[operand.tensor].type),
                                sram.word_bytes);
}

/// Cycles for which `bytes` hold the way to the host's memory or the DRAM.
double memory_cycles(const config::Chip& chip, Home home, Index bytes) {
  const config::HostConfig& host = chip.memory.host;
  const config::DramConfig& dram = chip.memory.dram;
  if (home == Home::dram) return static_cast<double>(bytes) * chip.clock_hz / dram.bytes_per_s;
  if (home != Home::host) return 0;
  return static_cast<double>(host_wire_bytes(host, bytes)) * chip.clock_hz / host.link_bytes_per_s;
}

double memory_latency_s(const config::MemoryConfig& memory, Home home) {
  if (home == Home::dram) return memory.dram.latency_s + memory.dram.refresh_s;
  return home == Home::host ? 2 * memory.host.link_latency_s + memory.host.memory_latency_s : 0;
}

/// How long a `dma` task's access can queue behind those of its node's other tasks, which have
/// `others` cycles of work in a sample and at most all the tags.
Cycle memory_turn(const config::Chip& chip, int node, double others) {
  const config::DmaConfig& dma = chip.memory.dma;
  const Home home = node == chip.noc.host_terminal() ? Home::host : Home::dram;
  return std::llround(std::min(others, dma.tags * memory_cycles(chip, home, dma.burst_bytes)));
}

/// Sums cycles by resource and place.
class Ledger {
 public:
  Ledger(const Program& program, const config::Chip& chip) : program_(program), chip_(chip) {}

  void add_task(int position, const TaskCost& costed, std::span<const BufferRef> fed) {
    const Task& task = program_.tasks[position];
    const StepCost& step = costed.step;
    const auto each_step = [&](Resource resource, int place, auto cycles) {
      add(resource, place, static_cast<double>(costed.steps) * static_cast<double>(cycles),
          position);
    };
    for (const Firing& firing : costed.firings)
      each_step(Resource::array, firing.array, firing.time.interval);
    each_step(Resource::simd, task.node, step.simd);
    each_step(Resource::sequencer_reads, task.node, step.sequencer_reads);
    each_step(Resource::simd_reads, task.node, step.simd_reads);
    if (task.outbox) each_step(Resource::simd_writes, task.node, step.simd_writes);
    const bool on_host = task.node == chip_.noc.host_terminal();
    const int edge = on_host ? task.node : chip_.noc.dram_terminal();
    each_step(on_host ? Resource::host_link_in : Resource::dram, edge, step.memory_reads);
    each_step(on_host ? Resource::host_link_out : Resource::dram, edge, step.memory_writes);
    if (step.product) {
      each_step(Resource::systolic, task.node, step.product->interval);
      each_step(Resource::dram, edge, step.product->dram_cycles);
    }
    if (program_.flows[task.output].home != Home::stream) return;
    for (const BufferRef buffer : fed) {
      const Task& reader = program_.tasks[buffer.task];
      const int node = reader.node;
      const Index bytes = step_bytes_within(program_, task, reader.buffers[buffer.buffer].window);
      each_step(node == task.node ? Resource::simd_writes : Resource::dma_writes, node,
                ceil_div(bytes, chip_.sram.word_bytes));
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
  constexpr std::array<std::string_view, 15> kNames{
      "array",     "simd",         "sequencer_reads", "simd_reads", "simd_writes",
      "dma_reads", "dma_writes",   "injection",       "ejection",   "link",
      "chip_link", "host_link_in", "host_link_out",   "dram",       "systolic"};
  return kNames.at(static_cast<std::size_t>(resource));
}

StepCost step_cost(const Program& program, const config::Chip& chip, const Task& task,
                   std::span<const Firing> firings, DType output) {
  const kernel::Operation& operation = task.operation;
  const Index bytes = results_per_step(task) * size_of(output);
  StepCost cost;
  cost.simd_writes = ceil_div(bytes, chip.sram.word_bytes);
  if (task.engine == Engine::dma) {
    const Home from = program.flows[operation.inputs[0].tensor].home;
    const Home to = program.flows[task.output].home;
    cost.memory_reads = memory_cycles(chip, from, bytes);
    cost.memory_writes = memory_cycles(chip, to, bytes);
    const double wait_s = memory_latency_s(chip.memory, from) + memory_latency_s(chip.memory, to);
    cost.digital_latency =
        std::llround(cost.memory_reads + cost.memory_writes + wait_s * chip.clock_hz);
    return cost;
  }

  if (task.blocking) {
    cost.product = cost_of(Product(program, task), *task.blocking, chip);
    cost.sequencer_reads = cost.product->sram_words;
    if (program.flows[task.output].home == Home::dram) cost.simd_writes = 0;
    cost.digital_latency =
        cost.product->latency + cost.simd_writes + chip.sram.latency_cycles + kHandshakeCycles;
    return cost;
  }

  cost.simd = simd_cycles(program, task, chip);
  for (const auto* list : {&operation.inputs, &operation.operands}) {
    for (const kernel::Operand& operand : *list) {
      const bool driven = task.engine == Engine::ace && list == &operation.inputs;
      (driven ? cost.sequencer_reads : cost.simd_reads) +=
          words_read(program, chip.sram, task, operand);
    }
  }
  Range rows;
  Cycle conversion_tail = 0;
  for (const Firing& firing : firings) {
    rows = hull(rows, firing.rows);
    cost.simd += combine_cycles(chip.simd, firing.time.conversions);
    conversion_tail = std::max(conversion_tail, firing.time.latency - firing.time.interval);
  }
  cost.sequencer_reads =
      ceil_div(cost.sequencer_reads * rows.size(), element_count(operation.reduction));
  cost.digital_latency = cost.sequencer_reads + conversion_tail + cost.simd_reads + cost.simd +
                         chip.simd.pipeline_cycles + cost.simd_writes +
                         3 * Cycle{chip.sram.latency_cycles} + kHandshakeCycles;
  return cost;
}

std::vector<TaskCost> cost_tasks(const Program& program, const config::Chip& chip) {
  const std::vector<config::AnalogConfig> settings = layer_settings(program, chip);
  std::vector<TaskCost> all;
  for (const Task& task : program.tasks) {
    TaskCost& costed = all.emplace_back();
    costed.steps = step_count(task);
    for (const Region& region : task.regions) {
      const Shape& shape = program.tensors[region.weights].shape;
      costed.firings.push_back(
          {region.array,
           {region.first_input, region.first_input + shape[0]},
           analog::firing_time(settings[task.layer], static_cast<int>(shape[1]))});
    }
    costed.step = step_cost(program, chip, task, costed.firings, program.tensors[task.output].type);
  }
  return all;
}

std::vector<Load> loads(const Program& program, const config::Chip& chip,
                        std::span<const TaskCost> costs, std::span<const Transfer> traffic) {
  const Wiring wiring(program);
  Ledger ledger(program, chip);
  for (int task = 0; task < std::ssize(costs); ++task)
    ledger.add_task(task, costs[task], wiring.fed_by(task));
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

std::vector<Cycle> step_latencies(const Program& program, const config::Chip& chip) {
  const Wiring wiring(program);
  const std::vector<TaskCost> costs = cost_tasks(program, chip);
  std::vector<Cycle> array_turn(program.arrays.size());
  std::vector<Cycle> simd_turn(chip.noc.terminals());
  std::vector<Cycle> systolic_turn(chip.noc.terminals());
  std::vector<double> on_memory(chip.noc.terminals());
  const auto memory_work = [](const TaskCost& cost) {
    return static_cast<double>(cost.steps) * (cost.step.memory_reads + cost.step.memory_writes);
  };
  for (std::size_t task = 0; task < costs.size(); ++task) {
    for (const Firing& firing : costs[task].firings)
      array_turn[firing.array] += firing.time.interval;
    simd_turn[program.tasks[task].node] +=
        std::max(costs[task].step.simd, costs[task].step.simd_reads);
    on_memory[program.tasks[task].node] += memory_work(costs[task]);
    if (const auto& product = costs[task].step.product)
      systolic_turn[program.tasks[task].node] += product->interval;
  }
  std::vector<Cycle> latencies;
  for (int position = 0; position < std::ssize(costs); ++position) {
    const Task& task = program.tasks[position];
    Cycle on_arrays = 0;
    for (const Firing& firing : costs[position].firings) {
      on_arrays = std::max(on_arrays, array_turn[firing.array] + firing.time.interval);
    }
    Cycle turn = (task.blocking ? systolic_turn : simd_turn)[task.node];
    if (task.engine == Engine::dma)
      turn += memory_turn(chip, task.node, on_memory[task.node] - memory_work(costs[position]));
    const Index bytes =
        step_bytes_within(program, task, {0, program.flows[task.output].token_elements});
    const Index flits = message_flits(chip.noc, bytes, true);
    Cycle farthest = 0;
    for (const BufferRef buffer : wiring.fed_by(position)) {
      const int reader = program.tasks[buffer.task].node;
      farthest = std::max(farthest,
                          hops_between(chip.noc, task.node, reader) * chip.noc.hop_cycles() +
                              chip_link_cycles(chip.noc, chip.clock_hz, task.node, reader, flits));
    }
    const Cycle travel = 2 * (farthest + 2 * chip.noc.hop_cycles() + flits);
    latencies.push_back(costs[position].step.digital_latency + on_arrays + turn + travel +
                        kHandshakeCycles);
  }
  return latencies;
}

}  // namespace acim::artifact
