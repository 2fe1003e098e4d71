#include "acim/artifact/usage.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/product.hpp"

namespace acim::artifact {

std::vector<Index> count_replicas(const Program& program) {
  std::map<std::pair<int, Index>, std::set<Index>> first_steps;  // by layer and stride
  std::vector<Index> replicas(program.layers.size(), 1);
  for (const Task& task : program.tasks) {
    std::set<Index>& firsts = first_steps[{task.layer, task.step_stride}];
    firsts.insert(task.first_step);
    replicas[task.layer] = std::max<Index>(replicas[task.layer], std::ssize(firsts));
  }
  return replicas;
}

Index packed_pixels(const Task& task) {
  // The compiler ends the loops of such a task with lines, pixels, groups and channels.
  const Shape& loops = task.operation.loops;
  if (task.engine != Engine::ace || std::ssize(loops) != task.step_loops + 4) return 1;
  return loops[task.step_loops] * loops[task.step_loops + 1];
}

std::vector<Index> sram_in_use(const Program& program) {
  std::vector<Index> ends(program.chip.noc.terminals());
  const auto add = [&](int node, Index address, Index bytes) {
    if (bytes > 0) ends[node] = std::max(ends[node], address + bytes);
  };
  for (const Resident& resident : program.residents) {
    const kernel::Declaration& tensor = program.tensors[resident.tensor];
    add(resident.node, resident.address, element_count(tensor.shape) * size_of(tensor.type));
  }
  for (const Task& task : program.tasks) {
    if (task.blocking && task.blocking->sram_address) {
      add(task.node, *task.blocking->sram_address,
          Product(program, task).image_bytes(task.blocking->format));
    }
    for (const Buffer& buffer : task.buffers) {
      if (program.flows[buffer.tensor].home != Home::dram)
        add(task.node, buffer.address, buffer_bytes(program, buffer));
    }
    if (task.outbox) add(task.node, task.outbox->address, outbox_bytes(program, task));
  }
  return ends;
}

}  // namespace acim::artifact
