#include "compiler/map/option.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/arrays.hpp"
#include "compiler/map/energy.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Home;
using perf::Resource;

/// More rows in one task could overflow its 32-bit totals.
constexpr Index kMostRows = 65536;

Cells cells_of(const config::ArrayConfig& array, const std::vector<Block>& blocks,
               Sharing sharing) {
  Cells cells;
  for (const Block& block : blocks) {
    const double width = ratio(block.columns.size(), array.columns);
    const Index height = block.rows.size();
    const double area = width * ratio(height, array.rows);
    cells.area += area;
    cells.crowding += area * area * area;
    cells.tall += 2 * height > array.rows ? width : 2 * height == array.rows ? width / 2 : 0;
    cells.tiled += 1 / real((array.rows / height) * (array.columns / block.columns.size()));
  }
  if (sharing == Sharing::none) cells.area = real(std::ssize(blocks));
  if (sharing == Sharing::within_task) cells.area = std::ceil(std::max(cells.area, cells.tall));
  return cells;
}

Index constant_bytes(const artifact::Program& program, const artifact::Task& task) {
  const kernel::Operation& operation = task.operation;
  const Index word = program.chip.sram.word_bytes;
  if (const std::optional<artifact::Blocking>& blocking = task.blocking) {
    const Index image = artifact::Product(program, task).image_bytes(blocking->format);
    return blocking->sram_address ? round_up(image, word) : 0;
  }
  Index bytes = 0;
  for_each_read(operation, [&](const kernel::Operand& operand) {
    if (program.flows[operand.tensor].home != Home::constant) return;
    const kernel::Declaration& constant = program.tensors[operand.tensor];
    Index elements = element_count(constant.shape);
    if (operand.guards.empty())
      elements = std::min(elements, element_count(visited_shape(operation, operand)));
    bytes += round_up(elements * size_of(constant.type), word);
  });
  return bytes;
}

/// All tiles' bursts pass the DRAM's one port on the network, which may be slower than its bus.
void add_bursts(const config::Chip& chip, const perf::ProductCost& cost, perf::Cycles& step) {
  const Index header = chip.noc.flits_for(0);
  const double in = real(cost.loads.flits + cost.stores.count * header);
  const double out = real(cost.stores.flits + cost.loads.count * header);
  step[Resource::dram] = std::max({step[Resource::dram], in, out});
}

/// The lanes add up the arrays' codes and never interrupt a step, so a long one idles the arrays.
double array_stalls(const config::Chip& chip, Cycle lane_cycles) {
  if (chip.analog_tiles() == 0) return 0;
  const Cycle covered = 2 * analog::firing_time(chip.analog, 1).interval;
  return real(chip.analog.array.count * std::max<Cycle>(0, lane_cycles - covered));
}

/// Costs the tasks of one tiling.
class PartMaker {
 public:
  PartMaker(const Dataflow& dataflow, const config::AnalogConfig& analog, const Stage& stage,
            const Tiling& tiling)
      : program_(dataflow.program),
        analog_(analog),
        stage_(stage),
        tiling_(tiling),
        partials_(dataflow.partial_sums),
        sharing_(dataflow.sharing) {}

  /// `writes_output` is false for all but the last of a slice's tasks.
  std::optional<Part> make(const Role& role, bool writes_output) const {
    Shard shard = role.is_sum()
                      ? Shard{make_sum(stage_, tiling_, role.slice,
                                       std::vector(role.terms.size(), partials_), writes_output),
                              {},
                              {}}
                      : make_shard(analog_, stage_, tiling_, role.slice, role.number);
    const artifact::Task& task = shard.task;
    const config::Chip& chip = program_.chip;
    Part part;
    part.role = role;
    part.writes_output = writes_output;
    if (role.is_sum()) part.sum_bytes = artifact::results_per_step(task) * size_of(DType::i32);
    const std::optional<Cycle> alone = step_cycles_alone(analog_.array, shard.blocks, sharing_);
    if (!alone || (!shard.blocks.empty() && shard.terms().size() > kMostRows)) return std::nullopt;
    part.array_cycles = *alone;
    part.cells = cells_of(analog_.array, shard.blocks, sharing_);
    part.constant_bytes = constant_bytes(program_, task);
    for (int read = 0; read < std::ssize(stage_.reads); ++read) {
      if (reads_tensor(task.operation, stage_.reads[read].tensor))
        part.inputs.push_back(
            {read, footprint_of(program_, task, stage_.reads[read].tensor, shard.terms())});
    }

    std::vector<perf::Firing> firings;
    firings.reserve(shard.blocks.size());
    for (const Block& block : shard.blocks) firings.push_back({0, block.rows, block.time});
    const DType type = writes_output ? program_.tensors[stage_.output].type : DType::i32;
    const perf::StepCost cost = perf::step_cost(program_, chip, task, firings, type);
    part.step = perf::cycles_of(cost, task.node == chip.noc.host_terminal());
    for (const Block& block : shard.blocks) part.step[Resource::array] += real(block.time.interval);
    if (task.engine == artifact::Engine::simd && !stage_.is_at_edge(chip))
      part.step[Resource::array] = array_stalls(chip, cost.simd);
    if (cost.product) add_bursts(chip, *cost.product, part.step);
    part.latency = part.array_cycles + cost.digital_latency;
    if (!writes_output || program_.flows[stage_.output].home == Home::stream) {
      part.result_bytes = artifact::results_per_step(task) * size_of(type);
      part.step[Resource::simd_writes] = real(cost.simd_writes);
    }
    part.blocks = std::move(shard.blocks);
    return part;
  }

 private:
  static bool reads_tensor(const kernel::Operation& operation, int tensor) {
    return std::ranges::count(operation.inputs, tensor, &kernel::Operand::tensor) +
               std::ranges::count(operation.operands, tensor, &kernel::Operand::tensor) >
           0;
  }

  const artifact::Program& program_;
  const config::AnalogConfig& analog_;
  const Stage& stage_;
  const Tiling& tiling_;
  int partials_;
  Sharing sharing_;
};

void add_part(Option& option, Part part) {
  const double tasks = real(part.alike);
  option.tasks += part.alike;
  option.array_cycles += tasks * real(option.steps) * part.step[Resource::array];
  option.area += tasks * part.cells.area;
  perf::Cycles alone = part.step;
  alone[Resource::array] = real(part.array_cycles);
  option.step_cycles = std::max(option.step_cycles, alone.most());
  option.parts.push_back(std::move(part));
}

}  // namespace

std::vector<Role> roles_of(const config::Chip& chip, const Stage& stage, const Tiling& tiling,
                           Index slice) {
  constexpr Index kMostTerms = 8;
  // Each term takes a double buffer of 32-bit sums, and all of them at most half the SRAM.
  const Index step_bytes = 4 * tiling.positions() * std::min(tiling.columns, stage.width());
  const Index most = std::clamp<Index>(chip.sram.bytes / (4 * step_bytes), 2, kMostTerms);
  std::vector<Role> roles;
  for (Index shard = 0; shard < count_shards(stage, tiling); ++shard)
    roles.push_back({slice, shard});
  for (Index first = 0; first + 1 < std::ssize(roles);) {
    const Range terms{first, std::min(first + most, std::ssize(roles))};
    roles.push_back({slice, std::ssize(roles), terms});
    first = terms.end;
  }
  return roles;
}

std::optional<Option> make_option(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                  const Stage& stage, const Tiling& tiling) {
  Option option;
  option.tiling = tiling;
  option.slices = count_slices(stage, tiling);
  option.shards = count_shards(stage, tiling);
  option.steps = ceil_div(stage.positions(), tiling.positions());
  option.line_steps = count_line_steps(stage, tiling);

  // The last shard may be smaller, and the first stands for the others.
  const PartMaker maker(dataflow, analog, stage, tiling);
  for (const auto& [slice, alike] : typical_slices(stage, tiling)) {
    const std::vector<Role> roles = roles_of(dataflow.chip(), stage, tiling, slice);
    const Index subtotals = std::ssize(roles) - option.shards - 1;
    Cycle latency = 0;
    for (const Role& role : roles) {
      const bool is_last = &role == &roles.back();
      Index copies = is_last || role.number == option.shards - 1 ? 1 : 0;
      if (!is_last && role.number == 0) copies = option.shards - 1;
      if (!is_last && role.number == option.shards) copies = subtotals;
      if (copies == 0) continue;
      std::optional<Part> part = maker.make(role, is_last);
      if (!part) return std::nullopt;
      part->alike = alike * copies;
      if (role.number == 0 || role.is_sum()) latency += part->latency;
      add_part(option, std::move(*part));
    }
    option.latency = std::max(option.latency, latency);
  }
  if (dataflow.chip().mapper.objective == config::MapperConfig::Objective::energy)
    option.joules = firing_joules(dataflow.chip(), analog, option);
  return option;
}

const std::vector<Part>& parts_of(const Dataflow& dataflow, const Stage& stage,
                                  const Option& option) {
  if (option.tasks == std::ssize(option.parts)) return option.parts;
  if (!option.all_parts.empty()) return option.all_parts;
  const config::AnalogConfig analog = analog_of(dataflow.program, stage);
  const PartMaker maker(dataflow, analog, stage, option.tiling);
  for (Index slice = 0; slice < option.slices; ++slice) {
    const std::vector<Role> roles = roles_of(dataflow.chip(), stage, option.tiling, slice);
    for (const Role& role : roles)
      option.all_parts.push_back(maker.make(role, &role == &roles.back()).value());
  }
  return option.all_parts;
}

}  // namespace acim::compiler
