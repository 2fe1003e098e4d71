#include "acim/soc/control/setup.hpp"

#include <algorithm>
#include <map>

#include "acim/artifact/phases.hpp"
#include "acim/artifact/product.hpp"

namespace acim::soc {
namespace {

/// What does not fit a word becomes the largest one, which no bounds check passes.
std::uint32_t word(Index value) {
  return value < 0 || value > UINT32_MAX ? UINT32_MAX : static_cast<std::uint32_t>(value);
}

std::vector<AcimBuffer> sram_buffers(const artifact::Program& program, const artifact::Task& task) {
  std::vector<AcimBuffer> buffers;
  for (const artifact::Buffer& buffer : task.buffers) {
    if (program.flows[buffer.tensor].home == artifact::Home::dram) continue;
    buffers.push_back({word(buffer.address), word(buffer_bytes(program, buffer))});
  }
  if (const auto& blocking = task.blocking; blocking && blocking->sram_address) {
    const Index bytes = artifact::Product(program, task).image_bytes(blocking->format);
    buffers.push_back({word(*blocking->sram_address), word(bytes)});
  }
  if (task.outbox) {
    buffers.push_back({word(task.outbox->address), word(outbox_bytes(program, task))});
  }
  return buffers;
}

/// The handle of an array's weights is its number in the program.
AcimRegion describe_region(const artifact::Program& program, const artifact::Region& region) {
  const Shape& shape = program.tensors[region.weights].shape;
  return {.array = word(program.arrays[region.array].slot),
          .weight_handle = word(region.array),
          .row = word(region.row),
          .rows = word(shape[0]),
          .column = word(region.column),
          .columns = word(shape[1])};
}

std::vector<TaskSetup> tasks_on(const artifact::Program& program, const config::Chip& chip,
                                int node) {
  std::vector<TaskSetup> tasks;
  for (const artifact::Task& task : program.tasks) {
    if (task.node != node) continue;
    TaskSetup& setup = tasks.emplace_back();
    setup.name = task.name;
    setup.engine = task.engine;
    setup.steps = step_count(task);
    setup.phase = task.phase;
    setup.writes_host = program.flows[task.output].home == artifact::Home::host;
    if (node < chip.tiles()) setup.buffers = sram_buffers(program, task);
    for (const artifact::Region& region : task.regions) {
      setup.regions.push_back(describe_region(program, region));
    }
  }
  return tasks;
}

TileState tile_state(const artifact::Program& program, const config::Chip& chip, int node) {
  TileState tile;
  tile.sram_bytes = word(chip.sram.bytes);
  tile.array_rows = word(chip.analog.array.rows);
  tile.array_columns = word(chip.analog.array.columns);
  tile.weight_handles.assign(chip.analog.array.count, ACIM_NONE);
  for (Index array = 0; array < std::ssize(program.arrays); ++array) {
    const artifact::ArraySite& site = program.arrays[array];
    if (site.tile == node && word(site.slot) < tile.weight_handles.size()) {
      tile.weight_handles[site.slot] = word(array);
    }
  }
  return tile;
}

}  // namespace

ControllerSetup controller_setup(const artifact::Program& program, const config::Chip& chip,
                                 int node) {
  return {.config = chip.controller,
          .host_terminal = chip.noc.host_terminal(),
          .tasks = tasks_on(program, chip, node),
          .tile = tile_state(program, chip, node),
          .abi_version = artifact::firmware_abi(program)};
}

HostSetup host_setup(const artifact::Program& program, const config::Chip& chip) {
  const int host = chip.noc.host_terminal();
  std::map<int, std::vector<std::string>> task_names;
  for (const artifact::Task& task : program.tasks) {
    if (task.node != host) task_names[task.node].push_back(task.name);
  }
  HostSetup setup{chip.controller, host, tasks_on(program, chip, host), {}};
  if (artifact::count_phases(program) > 1)
    setup.phase_samples = artifact::turn_samples(program, chip);
  for (auto& [node, names] : task_names) {
    setup.nodes.push_back({node, chip.noc.terminal_name(node), std::move(names)});
  }
  return setup;
}

}  // namespace acim::soc
