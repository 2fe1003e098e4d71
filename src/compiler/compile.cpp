#include "acim/compiler/compile.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/map/refusal.hpp"
#include "compiler/map/score.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;

/// A chip link that is busy for this share of the interval may hold the mapping back.
constexpr double kBusyChipLink = 0.3;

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

/// Gives up something that the shortfall could be made good by. Returns false if nothing is left.
bool concede(const Shortfall& shortfall, const config::Chip& chip, QuantisedGraph& network,
             Concessions& concessions) {
  if (shortfall.kind == Shortfall::Kind::dram) return false;
  if (chip.analog.wires.resistive() && !std::exchange(concessions.shares, true)) return true;
  if (shortfall.kind == Shortfall::Kind::cells) return relieve_arrays(network, chip);
  return !std::exchange(concessions.offloads, true);
}

/// The winner, or else what the last candidates lacked.
std::optional<Winner> map_network(QuantisedGraph network, const config::Chip& chip,
                                  bool any_will_do, Shortfall& shortfall) {
  Concessions concessions;
  do {
    Candidates candidates = list_candidates(network, chip, concessions, any_will_do);
    if (std::optional<Winner> winner = choose_winner(candidates)) return winner;
    // What the host lacks once it has been given work is no news about the model.
    if (!concessions.offloads) shortfall = candidates.shortfall;
  } while (concede(shortfall, chip, network, concessions));
  return std::nullopt;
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

bool pins_tiles(const config::Chip& chip) {
  return std::ranges::any_of(chip.layers, [](const config::LayerSetting& setting) {
    return setting.parameter.key == "mapping.tiles";
  });
}

/// A slow link between chips can cost more than their tiles give, so fewer of them are candidates
/// too. The DRAM hangs on the last chip, so with one there is no doing without the links.
void try_fewer_chips(const QuantisedGraph& network, const config::Chip& chip, Winner& best) {
  if (chip.memory.dram.attached || pins_tiles(chip)) return;
  for (config::Chip fewer = chip; (fewer.noc.system.chips /= 2) > 0;) {
    const std::vector<perf::Load> loads = perf::bounds(best.program, chip);
    const auto link = std::ranges::find(loads, perf::Resource::chip_link, &perf::Load::resource);
    if (link != loads.end() && link->cycles < kBusyChipLink * loads.front().cycles) return;
    Shortfall shortfall;
    std::optional<Winner> winner = map_network(network, fewer, false, shortfall);
    if (!winner) return;
    winner->program = widen(std::move(winner->program), chip);
    if (winner->score < best.score) best = std::move(*winner);
  }
}

}  // namespace

Program compile(const QuantisedGraph& network, const config::Chip& chip) {
  Shortfall shortfall;
  std::optional<Winner> winner = map_network(network, chip, false, shortfall);
  if (!winner) {
    refuse(shortfall, chip, [&](config::Chip other) -> std::optional<double> {
      if (other.mapper.objective != config::MapperConfig::Objective::plain)
        other.mapper.objective = config::MapperConfig::Objective::throughput;
      Shortfall lacked;
      const std::optional<Winner> found = map_network(network, other, true, lacked);
      return found ? std::optional(found->score) : std::nullopt;
    });
  }
  try_fewer_chips(network, chip, *winner);
  return std::move(winner->program);
}

}  // namespace acim::compiler
