#include "acim/perf/memory_work.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"
#include "acim/perf/bursts.hpp"
#include "acim/perf/cost.hpp"

namespace acim::perf {
namespace {

constexpr Index kStatusBytes = 4;

/// The elements that a task finds side by side in memory, in the order of its loops.
Index contiguous_elements(const Task& task, bool loads) {
  const Shape& loops = task.operation.loops;
  const Index results = artifact::results_per_step(task);
  if (!loads) return task.output_pitch == results ? element_count(loops) : results;
  const Shape& strides = task.operation.inputs[0].address.strides;
  Index run = 1;
  for (Index loop = std::ssize(loops) - 1; loop >= 0; --loop) {
    if (loops[loop] > 1 && strides[loop] != run) break;
    run *= loops[loop];
  }
  return run;
}

/// For `runs` runs of `bytes` each.
MemoryTraffic traffic_of(const config::MemoryConfig& memory, bool on_host, bool reads, Index runs,
                         Index bytes) {
  const config::HostConfig& host = memory.host;
  const Index overhead = on_host ? host.packet_overhead_bytes : 0;
  const Index granule = on_host ? (reads ? host.granule_bytes : 1) : memory.dram.granule_bytes;
  const auto on_wire = [&](Index access_bytes) {
    const Index data = round_up(access_bytes, granule);
    return on_host && data > 0 ? host_wire_bytes(host, data) : data;
  };
  const Index burst = memory.dma.burst_bytes;
  const Index accesses = runs * ceil_div(bytes, burst);
  const Index data = runs * (bytes / burst * on_wire(burst) + on_wire(bytes % burst));
  return {accesses, reads ? accesses * overhead : data, reads ? data : accesses * overhead};
}

}  // namespace

MemoryWork::MemoryWork(const Program& program, const config::Chip& chip, const Task& task)
    : on_host(task.node == chip.noc.host_terminal()),
      loads(program.flows[task.output].home == Home::stream) {
  const config::MemoryConfig& memory = chip.memory;
  const config::HostConfig& host = memory.host;
  cycles_per_byte = chip.clock_hz / (on_host ? host.link_bytes_per_s : memory.dram.bytes_per_s);
  latency = on_host ? chip.clock_hz * (2 * host.link_latency_s + host.memory_latency_s)
                    : dram_latency(chip);

  const Index size = size_of(program.tensors[task.output].type);
  step_bytes = artifact::results_per_step(task) * size;
  const Index run = contiguous_elements(task, loads) * size;
  const Index longest = task.step_stride == 1 ? std::min<Index>(run, memory.dma.burst_bytes) : 0;
  gathers = step_bytes < longest;
  const Index part = std::min(run, step_bytes);
  joined.push_back(traffic_of(memory, on_host, loads, step_bytes / part, part));
  for (Index bytes = 2 * step_bytes; bytes <= longest; bytes += step_bytes)
    joined.push_back(traffic_of(memory, on_host, loads, 1, bytes));
  const Index joinable =
      task.step_stride == 1 ? std::min(run, artifact::step_count(task) * step_bytes) : part;
  least = traffic_of(memory, on_host, loads, artifact::step_count(task) * step_bytes / joinable,
                     joinable);
  descriptor = traffic_of(memory, on_host, true, 1, kDescriptorBytes);
  if (on_host) status = traffic_of(memory, true, false, 1, kStatusBytes);
}

}  // namespace acim::perf
