#include "compiler/map/menu.hpp"

#include <utility>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using Objective = config::MapperConfig::Objective;

/// Conversions, rows driven and bytes received in a sample, each conversion weighing as much as
/// several of the others. Only its order matters.
double energy_rank(const Option& option, const config::Chip& chip) {
  constexpr Index kConversionWeight = 8;
  Index each_step = option.first.result_bytes;
  for (const Block& block : option.first.blocks) {
    each_step += kConversionWeight * block.time.conversions + block.rows.size() * block.time.phases;
  }
  return real(option.slices * option.shards) *
         (real(option.steps * each_step) +
          option.first.usage.cycles[Usage::receive] * chip.noc.flit_bytes);
}

void keep_frugal(std::vector<Option>& options, const config::Chip& chip) {
  constexpr double kTolerance = 1.1;
  double least = kForever;
  for (const Option& option : options) least = std::min(least, energy_rank(option, chip));
  std::erase_if(options, [&](const Option& option) {
    return energy_rank(option, chip) > least * kTolerance;
  });
}

/// Whether two stages can fire the same cells.
bool same_matrix(const artifact::Program& program, const Stage& a, const Stage& b) {
  const auto walk = [](const Stage& stage) {
    std::vector<Shape> strides{stage.operation.inputs[0].address.strides};
    for (const auto& guard : stage.operation.inputs[0].guards)
      strides.push_back(guard.index.strides);
    return strides;
  };
  return a.engine == Engine::ace && b.engine == Engine::ace &&
         a.operation.inputs[1] == b.operation.inputs[1] && a.operation.loops == b.operation.loops &&
         a.operation.reduction == b.operation.reduction && walk(a) == walk(b) && a.pins == b.pins &&
         a.operation.inputs[0].zero_point == b.operation.inputs[0].zero_point &&
         program.chip.analog_for(a.name) == program.chip.analog_for(b.name);
}

}  // namespace

Planner::Planner(Dataflow& dataflow, Memory memory)
    : dataflow_(dataflow),
      memory_(memory),
      idle_holds_(estimate_holds(dataflow, std::vector<Pace>(dataflow.stages.size()))) {
  const config::MapperConfig& mapper = chip().mapper;
  for (const Stage& stage : dataflow.stages) {
    const auto position = static_cast<int>(menus_.size());
    Menu menu{stage, position, list_options(dataflow, stage), position};
    if (mapper.replicate && stage.engine != Engine::dma && !stage.pins.on_host) {
      menu.replicas.end =
          std::min<Index>(stage.positions(), mapper.max_replicas.value_or(INT32_MAX)) + 1;
    }
    if (stage.engine == Engine::systolic)
      menu.replicas.end = std::min(menu.replicas.end, std::ssize(stage.nodes) + 1);
    if (const auto pinned = stage.pins.replicas) {
      menu.replicas = {*pinned, *pinned + 1};
      std::erase_if(menu.options, [&](const Option& option) { return option.steps < *pinned; });
    }
    require(!menu.options.empty(),
            "layer '{}' cannot be cut as its mapping settings ask: its {} x {} results allow only "
            "pixels that divide a line, with all columns, no more replicas than steps, and shards "
            "that fit a tile's arrays",
            stage.name, stage.positions(), stage.width());
    if (mapper.objective == Objective::energy && stage.engine == Engine::ace &&
        memory == Memory::roomy) {
      keep_frugal(menu.options, chip());
    }
    for (const Option& option : menu.options)
      menu.least_systolic_cycles = std::min(menu.least_systolic_cycles, systolic_cycles(option));
    menu.allowed = stage.nodes;
    menus_.push_back(std::move(menu));
  }
  form_families();
  check_memory();
}

Planner::~Planner() = default;

Planner::Draft Planner::idle_draft() const {
  Draft draft;
  draft.holds = idle_holds_;
  return draft;
}

/// Stages with the same weights share cells, for as long as their buffers fill only half a tile.
void Planner::form_families() {
  const Draft draft = idle_draft();
  std::map<int, std::vector<int>> leaders;  // by weights
  for (Menu& menu : menus_) {
    if (menu.stage.engine != Engine::ace || menu.stage.has_uniform_weights()) continue;
    std::vector<int>& candidates = leaders[menu.stage.operation.inputs[1].tensor];
    const auto joins = [&](int position) {
      const Menu& leader = menus_[position];
      return same_matrix(dataflow_.program, leader.stage, menu.stage) &&
             std::ranges::any_of(leader.options, [&](const Option& option) {
               const Index bytes = make_piece(leader, option.first, {&option, 1}, draft).bytes;
               return bytes * (leader.members + 1) <= chip().sram.bytes / 2;
             });
    };
    if (const auto found = std::ranges::find_if(candidates, joins); found != candidates.end()) {
      menu.leader = *found;
      ++menus_[*found].members;
    } else {
      candidates.push_back(menu.origin);
    }
  }
}

/// A stage that is too large for a tile makes do with the least buffers, or else moves to the host.
void Planner::check_memory() {
  const Draft draft = idle_draft();
  for (Menu& menu : menus_) {
    const auto least_bytes = [&] {
      Index least = std::numeric_limits<Index>::max();
      for (const Option& option : menu.options) {
        least = std::min(least, make_piece(menu, option.first, {&option, 1}, draft).bytes);
      }
      return least * menu.members;
    };
    const auto fits = [&] {
      return least_bytes() <= artifact::sram_bytes(chip(), menu.typical_node());
    };
    menu.lean = menu.lean || memory_ != Memory::roomy || !fits();
    const auto bulky = [&](const Option& option) {
      return make_piece(menu, option.first, {&option, 1}, draft).bytes * option.slices >
             chip().sram.bytes / 2;
    };
    if (menu.stage.engine == Engine::simd && menu.allowed.empty() &&
        (!fits() || (memory_ == Memory::offloaded && std::ranges::all_of(menu.options, bulky)))) {
      menu.stage.move_to_host(chip().noc);
      menu.tile_options = std::exchange(menu.options, list_options(dataflow_, menu.stage));
      menu.allowed = menu.stage.nodes;
      menu.replicas = {1, 2};
    }
    if (fits()) continue;
    const Index capacity = artifact::sram_bytes(chip(), menu.typical_node());
    fail<Shortfall>(
        "layer '{}' needs {} bytes of SRAM on one node however it is cut, {} more than there are: "
        "raise {}",
        menu.stage.name, least_bytes(), least_bytes() - capacity,
        sram_setting(chip(), menu.typical_node()));
  }
}

void Planner::correct(const std::map<int, double>& factors, std::optional<double> interval) {
  std::map<int, double> by_leader;
  for (const auto& [origin, factor] : factors) {
    double& largest = by_leader[menus_[origin].leader];
    largest = std::max(largest, factor);
  }
  for (Menu& menu : menus_) {
    if (!by_leader.contains(menu.leader)) continue;
    menu.corrections.push_back(
        {by_leader[menu.leader], menu.lean ? kForever : interval.value_or(kForever)});
  }
  check_memory();
}

bool Planner::are_alike(const Grain& a, const Grain& b) const {
  const bool has_cells = std::ranges::count(dataflow_.stages, Engine::ace, &Stage::engine) > 0;
  return a.whole_width == b.whole_width && a.time == b.time && (a.cells == b.cells || !has_cells);
}

double Planner::least_interval(bool whole_width) const {
  const Draft draft = idle_draft();
  double least = 1;
  for (const Menu& menu : menus_) {
    double any = kForever;
    double whole = kForever;
    for (const Option& option : menu.options) {
      const Choice choice{&option, std::min(option.steps, menu.replicas.end - 1)};
      const Index bytes = make_piece(menu, option.first, {&option, 1}, draft).bytes;
      const bool on_any_tile = menu.allowed.empty() || menu.stage.engine == Engine::systolic;
      if (on_any_tile && bytes * menu.members > chip().sram.bytes) continue;
      const double cycles =
          real(menu.members) * std::max(step_time(option) * real(choice.own_steps()),
                                        option.first.usage.cycles[Usage::receive]);
      any = std::min(any, cycles);
      if (option.whole_width) whole = std::min(whole, cycles);
    }
    least = std::max(least, whole_width && whole < kForever ? whole : any);
  }
  return least;
}

double Planner::ample_interval() const {
  constexpr double kMargin = 16;  // for partial sums, and for latencies to become negligible
  double serial = kTransportCycles;
  for (const Menu& menu : menus_) {
    double slowest = 0;
    for (const Option& option : menu.options) {
      slowest = std::max(slowest, real(option.slices * option.shards) *
                                      (step_time(option) * real(option.steps) +
                                       option.first.usage.cycles[Usage::receive]));
      slowest = std::max(slowest, merge_cycles(menu.stage, option, chip().noc));
    }
    serial += slowest;
  }
  return kMargin * serial;
}

std::string_view sram_setting(const config::Chip& chip, int node) {
  if (node == chip.noc.host_terminal()) return "host.buffer_bytes";
  return node == chip.noc.dram_terminal() ? "dram.buffer_bytes" : "sram.bytes";
}

}  // namespace acim::compiler
