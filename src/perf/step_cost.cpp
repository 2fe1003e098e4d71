#include "acim/perf/step_cost.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/cost.hpp"
#include "acim/perf/traffic.hpp"

namespace acim::perf {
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

}  // namespace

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
  const std::vector<config::AnalogConfig> settings = artifact::layer_settings(program, chip);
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
    const Index bytes = program.flows[task.output].home == Home::dram
                            ? 0
                            : results_per_step(task) * size_of(program.tensors[task.output].type);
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

}  // namespace acim::perf
