#include "acim/compiler/compile.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <map>
#include <set>
#include <utility>

#include "compiler/map/energy.hpp"
#include "compiler/map/homes.hpp"
#include "compiler/map/mapping.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;

/// The shares of a tile's SRAM that may wait at a task for a later input; more is spilled.
constexpr std::array kSpillShares{1.0, 0.25};
/// A wait of this share may be what makes a layer's tasks too large to take its whole reduction.
constexpr double kCrowdingShare = 0.125;
/// Spills add tasks, so more of them must cut the interval or the traffic by this much.
constexpr double kWorthSpilling = 1.1;
/// The least buffers can make a program this much slower than its bounds.
constexpr double kWorthStarving = 2;
/// A chip link that is busy for this share of the interval may have cost the mapping its replicas.
constexpr double kBusyChipLink = 0.1;

void check_weights_fit(const Dataflow& dataflow) {
  std::set<std::pair<int, Index>> counted;  // by tensor and offset
  Index weights = 0;
  for (const Stage& stage : dataflow.stages) {
    if (stage.engine != artifact::Engine::ace) continue;
    const kernel::Operand& matrix = stage.operation.inputs[1];
    if (stage.has_uniform_weights() || counted.emplace(matrix.tensor, matrix.address.offset).second)
      weights += stage.weights();
  }
  const config::Chip& chip = dataflow.program.chip;
  const config::ArrayConfig& array = chip.analog.array;
  const Index each_tile = Index{array.rows} * array.columns * array.count;
  const Index room = each_tile * chip.analog_tiles();
  if (weights <= room) return;
  const Index tiles = ceil_div(weights, each_tile);
  throw Shortfall(
      fmt::format(
          "the model has {} weights and the arrays hold {}, {} too few: it needs at least {} tiles "
          "in place of {}. Raise noc.width, noc.height or array.count",
          weights, room, weights - room, tiles, chip.analog_tiles()),
      tiles);
}

Index sram_share(const Dataflow& dataflow, double share) {
  return static_cast<Index>(share * static_cast<double>(dataflow.program.chip.sram.bytes));
}

/// A layer may have been cut along its reduction only because a skip connection waits in its SRAM.
/// Spilling that costs far less traffic than partial sums, if the layer can then stay whole.
Mapped map_without_needless_sums(const Dataflow& dataflow, Memory memory) {
  Mapped first = map_dataflow(dataflow, memory);
  if (memory != Memory::roomy || std::ranges::none_of(first.paces, &Pace::sharded)) return first;
  Dataflow spilled = dataflow;
  spill(spilled, sram_share(dataflow, kCrowdingShare), first.paces);
  if (spilled.stages.size() == dataflow.stages.size()) return first;
  try {
    Mapped second = map_dataflow(std::move(spilled), memory);
    if (second.bound.cycles <= first.bound.cycles * (1 + second.program.chip.mapper.tolerance) &&
        static_cast<double>(second.flits) * kWorthSpilling < static_cast<double>(first.flits)) {
      return second;
    }
  } catch (const Shortfall&) {
    return first;  // there is no room for the relays
  }
  return first;
}

/// Keeps the fastest of several mappings. A later one must be clearly faster.
class Contest {
 public:
  /// Returns whether the entry fits the chip.
  bool enter(auto&& map, double needed_gain = kWorthSpilling) {
    try {
      Mapped entry = map();
      if (!best_ || entry.bound.cycles * needed_gain < best_->bound.cycles)
        best_ = std::move(entry);
      return true;
    } catch (const Shortfall&) {
      shortfalls_.push_back(std::current_exception());
      return false;
    }
  }

  bool has_winner() const { return best_.has_value(); }
  /// Whether the winner's limit is one that no other home for its data would move.
  bool is_decided() const {
    using enum artifact::Resource;
    if (!best_) return false;
    const artifact::Resource limit = best_->bound.resource;
    return limit == array || limit == host_link_in || limit == host_link_out;
  }
  /// Without a winner, these say what the first or the last entry lacked.
  Mapped winner_or_first_error() && { return std::move(*this).winner(0); }
  Mapped winner_or_last_error() && { return std::move(*this).winner(shortfalls_.size() - 1); }

 private:
  Mapped winner(std::size_t error) && {
    if (!best_) std::rethrow_exception(shortfalls_.at(error));
    return std::move(*best_);
  }

  std::optional<Mapped> best_;
  std::vector<std::exception_ptr> shortfalls_;
};

/// Maps with few spills and with many, and keeps the faster.
Mapped map_with_spills(const Dataflow& dataflow, Memory memory) {
  Contest contest;
  std::size_t stages_tried = 0;
  for (const double share : kSpillShares) {
    Dataflow spilled = dataflow;
    spill(spilled, sram_share(dataflow, share));
    if (std::exchange(stages_tried, spilled.stages.size()) == spilled.stages.size()) continue;
    contest.enter([&] { return map_without_needless_sums(spilled, memory); });
  }
  return std::move(contest).winner_or_first_error();
}

/// Tries every home for the digital layers' data before it gives up speed to save SRAM.
Mapped map_as_assigned(const QuantisedGraph& network, const config::Chip& chip) {
  const Dataflow dataflow = make_dataflow(network, chip);
  require(!dataflow.stages.empty(), "the model has no operator for the chip to run");
  check_weights_fit(dataflow);
  const std::vector<Homes> ways = list_homes(dataflow);
  const auto mapper = [&](const Homes& homes, Memory memory) {
    return [&dataflow, &homes, memory] {
      Dataflow settled = dataflow;
      settle_homes(settled, homes);
      return map_with_spills(settled, memory);
    };
  };
  Contest contest;
  for (const Memory memory : {Memory::roomy, Memory::lean, Memory::offloaded}) {
    bool last_fits = false;
    for (const Homes& homes : ways) {
      if (contest.is_decided()) return std::move(contest).winner_or_last_error();
      last_fits = contest.enter(mapper(homes, memory));
    }
    if (!contest.has_winner()) continue;
    // Starved buffers at the DRAM node cost less than short steps that fetch the weights again.
    if (!last_fits && memory == Memory::roomy)
      contest.enter(mapper(ways.back(), Memory::lean), kWorthStarving);
    break;
  }
  return std::move(contest).winner_or_last_error();
}

/// Gives the digital tiles the least used quarter of the weights that the rule put in arrays.
bool relieve_arrays(QuantisedGraph& network, const config::Chip& chip) {
  using config::Unit;
  if (chip.digital_tiles() == 0 || chip.mapper.weights_on != Unit::automatic) return false;
  const Dataflow dataflow = make_dataflow(network, chip);
  std::multimap<Index, const Stage*> by_use;
  Index weights = 0;
  for (const Stage& stage : dataflow.stages) {
    if (stage.engine != artifact::Engine::ace || stage.pins != config::LayerMapping{} ||
        stage.product.format != config::Format::int8) {
      continue;
    }
    by_use.emplace(stage.positions(), &stage);
    weights += stage.weights();
  }
  Index moved = 0;
  for (auto next = by_use.begin(); next != by_use.end() && moved * 4 < weights; ++next) {
    network.units[next->second->name] = Unit::digital;
    moved += next->second->weights();
  }
  return moved > 0;
}

/// The rule that filled the analog arrays counted cells, not buffers. If they turn out too few,
/// more layers move to the digital tiles.
Program map_network(QuantisedGraph network, const config::Chip& chip) {
  while (true) {
    try {
      return map_as_assigned(network, chip).program;
    } catch (const Shortfall& shortfall) {
      if (shortfall.tiles() == 0 || !relieve_arrays(network, chip)) throw;
    }
  }
}

/// Makes a program for the first of `chip`'s chips into one for all of them.
Program widen(Program program, const config::Chip& chip) {
  const int host = program.chip.noc.host_terminal();
  for (artifact::Task& task : program.tasks) {
    if (task.node == host) task.node = chip.noc.host_terminal();
  }
  for (artifact::Resident& resident : program.residents) {
    if (resident.node == host) resident.node = chip.noc.host_terminal();
  }
  program.chip = chip;
  return program;
}

/// Tasks are packed without regard to chips, so a slow link between those can cost more than their
/// tiles give. The DRAM hangs on the last chip, so with one there is no doing without the links.
Program map_on_useful_chips(const QuantisedGraph& network, const config::Chip& chip) {
  Program best = map_network(network, chip);
  if (chip.noc.system.chips == 1 || chip.memory.dram.attached) return best;
  for (config::Chip fewer = chip; (fewer.noc.system.chips /= 2) > 0;) {
    const std::vector<artifact::Load> loads = artifact::bounds(best, chip);
    const double interval = loads.front().cycles;
    const auto link =
        std::ranges::find(loads, artifact::Resource::chip_link, &artifact::Load::resource);
    // With no crossing at all, replicas may have been given up to avoid one.
    if (link != loads.end() && link->cycles < kBusyChipLink * interval) break;
    try {
      Program program = widen(map_network(network, fewer), chip);
      if (artifact::bounds(program, chip).front().cycles < interval) best = std::move(program);
    } catch (const InputError&) {
      break;  // it needs the tiles, or a layer is pinned to one of them
    }
  }
  return best;
}

/// Static power favours a short interval, and traffic few replicas. Which weighs more depends on
/// the chip and the model, so the mapping is made in each way and priced.
Program map_for_energy(const QuantisedGraph& network, const config::Chip& chip) {
  using enum config::MapperConfig::Objective;
  std::vector<config::Chip> trials{chip};
  trials.front().mapper.replicate = false;
  if (chip.mapper.replicate) trials.push_back(chip);
  for (const auto objective : {throughput, latency}) {
    trials.emplace_back(chip).mapper.objective = objective;
  }
  std::optional<Program> best;
  double least_j = 0;
  std::exception_ptr shortfall;
  for (const config::Chip& way : trials) {
    try {
      Program program = map_on_useful_chips(network, way);
      if (const double joules = estimate_energy_j(program); !best || joules < least_j) {
        least_j = joules;
        best = std::move(program);
      }
    } catch (const Shortfall&) {
      if (!shortfall) shortfall = std::current_exception();
    }
  }
  if (!best) std::rethrow_exception(shortfall);
  best->chip = chip;
  return std::move(*best);
}

/// A number of chips on which the network was found to map, starting from those that hold `tiles`.
std::optional<Index> enough_chips(const QuantisedGraph& network, config::Chip chip, Index tiles) {
  constexpr int kMostTrials = 4;
  constexpr Index kMostChips = 64;  // beyond this, a trial would hold up the refusal
  int& chips = chip.noc.system.chips;
  const Index each_chip = chip.tiles() / chips;
  for (int trial = 0; trial < kMostTrials && tiles > 0; ++trial) {
    const Index wanted = std::max<Index>(chips + 1, ceil_div(tiles, each_chip));
    if (wanted > kMostChips) break;
    chips = static_cast<int>(wanted);
    try {
      map_network(network, chip);
      return chips;
    } catch (const Shortfall& shortfall) {
      tiles = shortfall.tiles();
    }
  }
  return std::nullopt;
}

}  // namespace

Program compile(const QuantisedGraph& network, const config::Chip& chip) {
  try {
    const bool for_energy = chip.mapper.objective == config::MapperConfig::Objective::energy;
    return for_energy ? map_for_energy(network, chip) : map_on_useful_chips(network, chip);
  } catch (const Shortfall& shortfall) {
    const std::optional<Index> chips = enough_chips(network, chip, shortfall.tiles());
    if (!chips) throw;
    fail<InputError>("{}. It fits {} of these chips: set system.chips={}", shortfall.what(), *chips,
                     *chips);
  }
}

}  // namespace acim::compiler
