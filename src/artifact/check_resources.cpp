#include "artifact/check_resources.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/phases.hpp"
#include "acim/artifact/product.hpp"
#include "artifact/tensor_file.hpp"

namespace acim::artifact {
namespace {

/// A task's totals are 32 bits wide; this many rows of extreme products stay inside them.
constexpr Index kMostRowsPerTask = 65536;

const Shape& matrix_shape(const Program& program, int tensor, DType type, std::string_view field) {
  require(tensor >= 0 && tensor < std::ssize(program.tensors), "{}: there is no tensor {}", field,
          tensor);
  const kernel::Declaration& declared = program.tensors[tensor];
  require(declared.constant && declared.type == type && declared.shape.size() == 2 &&
              (is_blank(*declared.constant) || declared.constant->shape() == declared.shape),
          "{}: '{}' must be a constant {} matrix", field, declared.name, name_of(type));
  return declared.shape;
}

void check_region(const Program& program, const Task& task, const Region& region) {
  require(region.array >= 0 && region.array < std::ssize(program.arrays),
          "array: there is no array {}", region.array);
  require(program.arrays[region.array].tile == task.node, "array: {} is on another tile",
          region.array);
  const Shape& shape = matrix_shape(program, region.weights, DType::i8, "weights");
  if (region.used) {
    require(matrix_shape(program, *region.used, DType::u8, "used") == shape,
            "used: it must have the weights' shape");
  }
  const config::ArrayConfig& array = program.chip.analog.array;
  require(region.row >= 0 && region.row + shape[0] <= array.rows,
          "row: {} rows from row {} do not fit array.rows = {}", shape[0], region.row, array.rows);
  require(region.column >= 0 && region.column + shape[1] <= array.columns,
          "column: {} columns from column {} do not fit array.columns = {}", shape[1],
          region.column, array.columns);
  const Index inputs = element_count(task.operation.reduction);
  require(region.first_input >= 0 && region.first_input <= inputs - shape[0],
          "first_input: {} rows from {} leave the reduction's {} inputs", shape[0],
          region.first_input, inputs);
  require(region.first_output >= 0 && region.first_output <= results_per_step(task) - shape[1],
          "first_output: {} columns from {} leave the step's {} results", shape[1],
          region.first_output, results_per_step(task));
  require(!region.adc_range || (std::isfinite(*region.adc_range) && *region.adc_range > 0),
          "adc_range: it must be above zero");
}

void check_weight_values(const Program& program, const Region& region) {
  const auto weights = program.tensors[region.weights].constant->values<std::int8_t>();
  const std::string& name = program.tensors[region.weights].name;
  if (!region.used) return;
  const auto used = program.tensors[*region.used].constant->values<std::uint8_t>();
  std::uint8_t stray = 0;
  for (std::size_t cell = 0; cell < used.size(); ++cell)
    stray |= static_cast<int>(used[cell] == 0) & static_cast<int>(weights[cell] != 0);
  require(stray == 0, "tensor '{}': a cell that 'used' leaves empty must hold zero", name);
}

struct Cells {
  const Task* task;
  const Region* region;
  Range rows;
  Range columns;

  auto identity() const {
    return std::tuple(rows, columns, region->weights, region->used, region->adc_range,
                      task->operation.inputs[0].zero_point);
  }
};

struct Extent {
  Range bytes;
  std::string owner;
  Range phases;  ///< in which it is live
};

void check_extents(std::vector<Extent>& extents, Index capacity, const std::string& memory) {
  std::ranges::stable_sort(extents, {}, [](const Extent& extent) { return extent.bytes.first; });
  std::vector<const Extent*> open;  // the earlier ones that reach as far as this
  for (const Extent& extent : extents) {
    require(Range{0, capacity}.contains(extent.bytes),
            "{}: address: bytes {} to {} leave the {} bytes of {}", extent.owner,
            extent.bytes.first, extent.bytes.end, capacity, memory);
    std::erase_if(open,
                  [&](const Extent* before) { return before->bytes.end <= extent.bytes.first; });
    for (const Extent* before : open) {
      require(overlap(before->phases, extent.phases).empty(),
              "{}: address: {} lies inside {}, which ends at {} in {}", extent.owner,
              extent.bytes.first, before->owner, before->bytes.end, memory);
    }
    open.push_back(&extent);
  }
}

}  // namespace

void check_array_sites(const Program& program) {
  std::set<std::pair<int, int>> taken;
  const std::vector<int> digital = program.chip.digital_nodes();
  for (const ArraySite& site : program.arrays) {
    require(!std::ranges::binary_search(digital, site.tile),
            "arrays[{}]: its tile is digital, and has no analog array", taken.size());
    require(site.tile >= 0 && site.tile < program.chip.tiles() && site.slot >= 0 &&
                site.slot < program.chip.analog.array.count,
            "arrays[{}]: the chip has {} tiles of array.count = {}", taken.size(),
            program.chip.tiles(), program.chip.analog.array.count);
    require(taken.emplace(site.tile, site.slot).second, "arrays: slot {} of {} is listed twice",
            site.slot, program.chip.noc.terminal_name(site.tile));
  }
}

void check_regions(const Program& program, const Task& task) {
  require(task.regions.empty() == (task.engine != Engine::ace),
          "regions: an ace task, and no other, has some");
  for (std::size_t region = 0; region < task.regions.size(); ++region) {
    within(fmt::format("regions[{}]", region),
           [&] { check_region(program, task, task.regions[region]); });
  }
  std::set<std::pair<Index, Index>> blocks;
  for (const Region& region : task.regions) {
    require(blocks.emplace(region.first_input, region.first_output).second,
            "regions: two start at input {} and result {}, which would be added twice",
            region.first_input, region.first_output);
  }
  require(driven_inputs(program, task).size() <= kMostRowsPerTask,
          "regions: more than {} inputs could overflow the accumulator; split them among tasks",
          kMostRowsPerTask);
}

void check_cells(const Program& program) {
  std::vector<std::vector<Cells>> arrays(program.arrays.size());
  std::set<std::pair<const Tensor*, std::optional<int>>> checked;
  for (const Task& task : program.tasks) {
    for (const Region& region : task.regions) {
      const Tensor* weights = program.tensors[region.weights].constant.get();
      if (!is_blank(*weights) && checked.emplace(weights, region.used).second)
        check_weight_values(program, region);
      const Shape& shape = program.tensors[region.weights].shape;
      const Cells cells{&task,
                        &region,
                        {region.row, region.row + shape[0]},
                        {region.column, region.column + shape[1]}};
      const auto met = std::ranges::find_if(arrays[region.array], [&](const Cells& other) {
        return !overlap(cells.rows, other.rows).empty() &&
               !overlap(cells.columns, other.columns).empty();
      });
      if (met == arrays[region.array].end()) {
        arrays[region.array].push_back(cells);
        continue;
      }
      require(met->identity() == cells.identity(),
              "task '{}': regions: one overlaps a region of '{}' in array {}; to share cells, they "
              "need the same place, weights, zero point and adc_range",
              task.name, met->task->name, region.array);
    }
  }
}

void check_memory(const Program& program) {
  const config::Chip& chip = program.chip;
  constexpr Index kFarAddress = Index{1} << 48;
  std::vector<std::vector<Extent>> srams(chip.noc.terminals());
  std::vector<Extent> dram;
  const auto add = [](std::vector<Extent>& extents, Index address, Index bytes, std::string owner,
                      std::optional<Range> phases = {}) {
    require(address >= 0 && address < kFarAddress, "{}: address: {} is outside any memory", owner,
            address);
    if (bytes > 0)
      extents.push_back(
          {{address, address + bytes}, std::move(owner), phases.value_or(Range{0, INT64_MAX})});
  };

  std::set<std::pair<int, int>> resident;
  for (const Resident& entry : program.residents) {
    require(entry.node >= 0 && entry.node < chip.noc.terminals() && entry.tensor >= 0 &&
                entry.tensor < std::ssize(program.tensors) &&
                program.tensors[entry.tensor].constant &&
                resident.emplace(entry.node, entry.tensor).second,
            "residents[{}]: it must name a node of the chip and a constant, once", resident.size());
    const kernel::Declaration& tensor = program.tensors[entry.tensor];
    add(srams[entry.node], entry.address, element_count(tensor.shape) * size_of(tensor.type),
        fmt::format("the resident '{}'", tensor.name));
  }
  const LiveRanges live(program);
  std::map<int, const Buffer*> dram_rings;  // by tensor
  std::set<std::tuple<int, Index, Index>> images;
  for (const Task& task : program.tasks) {
    if (const auto& blocking = task.blocking) {
      const Index bytes = Product(program, task).image_bytes(blocking->format);
      const std::string owner = fmt::format("the constants of task '{}'", task.name);
      if (blocking->sram_address) add(srams[task.node], *blocking->sram_address, bytes, owner);
      // A layer's replicas share theirs.
      const std::optional<Index> address = blocking->dram_address;
      if (address && images.emplace(task.layer, *address, bytes).second)
        add(dram, *address, bytes, owner);
    }
    for (const int tensor : constants_read(program, task)) {
      require(resident.contains({task.node, tensor}),
              "task '{}' reads '{}': list it in residents for {}", task.name,
              program.tensors[tensor].name, chip.noc.terminal_name(task.node));
    }
    for (const Buffer& buffer : task.buffers) {
      const bool in_dram = program.flows[buffer.tensor].home == Home::dram;
      const Buffer* ring =
          in_dram ? dram_rings.emplace(buffer.tensor, &buffer).first->second : &buffer;
      require(ring->address == buffer.address && ring->tokens == buffer.tokens,
              "task '{}': buffers: '{}' has one ring in DRAM, so its readers must agree on the "
              "address and the tokens",
              task.name, program.tensors[buffer.tensor].name);
      if (ring != &buffer) continue;
      add(in_dram ? dram : srams[task.node], buffer.address, buffer_bytes(program, buffer),
          fmt::format("the buffer for '{}' of task '{}'", program.tensors[buffer.tensor].name,
                      task.name),
          live.of(task, buffer));
    }
    if (!task.outbox) continue;
    require(task.outbox->steps >= 1 && task.outbox->steps <= 1 << 20,
            "task '{}': outbox: steps must be from 1 to 2^20", task.name);
    add(srams[task.node], task.outbox->address, outbox_bytes(program, task),
        fmt::format("the outbox of task '{}'", task.name), live.of(task));
  }
  for (int node = 0; node < chip.noc.terminals(); ++node) {
    check_extents(srams[node], sram_bytes(chip, node),
                  "the SRAM of " + chip.noc.terminal_name(node));
  }
  check_extents(dram, chip.memory.dram.bytes, "the DRAM");
}

}  // namespace acim::artifact
