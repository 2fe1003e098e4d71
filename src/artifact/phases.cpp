#include "acim/artifact/phases.hpp"

#include <algorithm>
#include <set>

#include "acim/artifact/firmware_abi.h"

namespace acim::artifact {

int count_phases(const Program& program) {
  int count = 1;
  for (const Task& task : program.tasks) count = std::max(count, task.phase + 1);
  return count;
}

Index turn_samples(const Program& program, const config::Chip& chip) {
  return count_phases(program) == 1
             ? 1
             : std::min<Index>(program.phase_samples, chip.memory.host.ring_samples);
}

unsigned firmware_abi(const Program& program) {
  return count_phases(program) > 1 ? ACIM_PHASES_ABI_VERSION : ACIM_ABI_VERSION;
}

std::vector<int> phases_on(const Program& program, int node) {
  std::set<int> phases;
  for (const Task& task : program.tasks) {
    if (task.node == node) phases.insert(task.phase);
  }
  return {phases.begin(), phases.end()};
}

LiveRanges::LiveRanges(const Program& program)
    : program_(program),
      has_phases_(count_phases(program) > 1),
      first_writer_(program.tensors.size(), INT32_MAX) {
  for (const Task& task : program.tasks)
    first_writer_[task.output] = std::min(first_writer_[task.output], task.phase);
}

std::optional<Range> LiveRanges::of(const Task& reader, const Buffer& buffer) const {
  if (!of(reader) || program_.flows[buffer.tensor].home == Home::dram ||
      program_.tensors[buffer.tensor].history > 0) {
    return std::nullopt;
  }
  return Range{std::min(first_writer_[buffer.tensor], reader.phase), reader.phase + 1};
}

std::optional<Range> LiveRanges::of(const Task& writer) const {
  if (!has_phases_ || writer.node == program_.chip.noc.host_terminal()) return std::nullopt;
  return Range{writer.phase, writer.phase + 1};
}

}  // namespace acim::artifact
