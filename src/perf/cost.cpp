#include "acim/perf/cost.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "acim/artifact/geometry.hpp"
#include "acim/config/routes.hpp"

namespace acim::perf {
namespace {

bool runs_on_host(const Task& task, const config::Chip& chip) {
  return task.engine == Engine::simd && task.node == chip.noc.host_terminal();
}

/// What a step needs of its streams that no earlier step did, on average. The host has its own
/// copy of the constants.
Index fresh_operand_bytes(const Program& program, const Task& task) {
  const kernel::Operation& operation = task.operation;
  std::map<int, Index> reads;
  for (const kernel::Operand& input : operation.inputs) {
    reads[input.tensor] += results_per_step(task) * element_count(operation.reduction);
  }
  for (const kernel::Operand& operand : operation.operands) {
    reads[operand.tensor] += results_per_step(task);
  }
  Index bytes = 0;
  for (const auto& [tensor, elements] : reads) {
    if (program.flows[tensor].home == Home::constant) continue;
    const kernel::Declaration& stream = program.tensors[tensor];
    const Index share = ceil_div(element_count(stream.shape), std::max<Index>(1, step_count(task)));
    bytes += std::min(elements, share) * size_of(stream.type);
  }
  return bytes;
}

}  // namespace

Cycle combine_cycles(const config::SimdConfig& simd, Index conversions) {
  return ceil_div(conversions, simd.lanes);
}

Index simd_operations(const Program& program, const Task& task) {
  const kernel::Passes passes = kernel::count_passes(task.operation, program.tensors);
  const Index terms = task.engine == Engine::simd ? element_count(task.operation.reduction) : 0;
  return results_per_step(task) * (terms * passes.per_term + passes.per_result);
}

Cycle simd_cycles(const Program& program, const Task& task, const config::Chip& chip) {
  const Index operations = simd_operations(program, task);
  if (!runs_on_host(task, chip)) return std::max<Cycle>(1, ceil_div(operations, chip.simd.lanes));
  const config::HostConfig& host = chip.memory.host;
  const double seconds =
      2 * host.link_latency_s +
      static_cast<double>(host_call_bytes(program, task, chip)) / host.link_bytes_per_s +
      static_cast<double>(operations) / host.operations_per_s;
  return std::max<Cycle>(1, std::llround(seconds * chip.clock_hz));
}

Index host_call_bytes(const Program& program, const Task& task, const config::Chip& chip) {
  if (!runs_on_host(task, chip)) return 0;
  const config::HostConfig& host = chip.memory.host;
  return host_wire_bytes(host, fresh_operand_bytes(program, task)) +
         host_wire_bytes(host, results_per_step(task) * size_of(program.tensors[task.output].type));
}

Cycle completion_cycles(const config::ControllerConfig& controller) {
  constexpr Cycle kLoads = 5;
  constexpr Cycle kRegisterAccesses = 4;
  return kCompletionInstructions + kLoads * (controller.load_cycles - 1) + controller.jump_cycles +
         kRegisterAccesses * controller.register_cycles;
}

Index host_packets(const config::HostConfig& host, Index data_bytes) {
  return std::max<Index>(1, ceil_div(data_bytes, host.packet_payload_bytes));
}

Index host_wire_bytes(const config::HostConfig& host, Index data_bytes) {
  return data_bytes + host_packets(host, data_bytes) * host.packet_overhead_bytes;
}

Cycle chip_link_cycles(const config::NocConfig& noc, double clock_hz, int source, int destination,
                       Index flits) {
  const int crossings = config::crossings_between(noc, source, destination);
  if (crossings == 0) return 0;
  const double flit_cycles = noc.crossing_flit_cycles(clock_hz);
  const double spacing = static_cast<double>(flits - 1) * std::max(0.0, flit_cycles - 1);
  return crossings * (noc.crossing_cycles(clock_hz) + static_cast<Cycle>(std::ceil(flit_cycles))) +
         static_cast<Cycle>(std::ceil(spacing));
}

void require_known_indices(const Program& program, const Task& task) {
  require(task.operation.kernel != kernel::Kernel::gather ||
              program.tensors[task.operation.inputs[1].tensor].constant != nullptr,
          "task '{}' gathers by computed indices, so its time depends on values: give --inputs "
          "and use --engine cycle",
          task.name);
}

}  // namespace acim::perf
