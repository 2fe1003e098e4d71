#include "compiler/map/pressure.hpp"

#include <algorithm>
#include <cmath>

namespace acim::compiler {
namespace {

using perf::Resource;

/// What any share costs, however small, beside the norm.
constexpr double kLeastPrice = 0.01;
/// Of one more task, in tiles.
constexpr double kTaskPrice = 0.004;
/// Of time in tasks that are longer than the grain, which are harder to pack.
constexpr double kCoarsePrice = 0.3;

double sixteenth_power(double value) {
  for (int squaring = 0; squaring < 4; ++squaring) value *= value;
  return value;
}

/// A task's share of a tile's SRAM, if the tile had only others of its size.
double tiled_share(double share) {
  return share <= 0.125 ? share : 1 / std::floor(std::max(1.0, 1 / share));
}

}  // namespace

perf::Cycles count_units(const config::Chip& chip) {
  perf::Cycles units;
  for (int kind = 0; kind < perf::kResources; ++kind)
    units.of[kind] = is_shared(static_cast<Resource>(kind)) ? 1 : chip.tiles();
  units[Resource::array] = std::max(1, chip.analog_tiles() * chip.analog.array.count);
  units[Resource::systolic] = std::max(1, chip.digital_tiles());
  units[Resource::link] = 8 * std::min(chip.noc.width, chip.noc.rows());
  return units;
}

Pressure::Pressure(const Dataflow& dataflow, const Target& target)
    : dataflow_(dataflow),
      chip_(dataflow.chip()),
      target_(target),
      units_(count_units(chip_)),
      arrays_(units_[Resource::array]),
      sram_bytes_(real(chip_.sram.bytes) * chip_.tiles()),
      phases_(dataflow.phases()),
      crossing_(dataflow.stages.size() + 1) {
  for (int kind = 0; kind < perf::kResources; ++kind)
    weights_.of[kind] = 1 / comfortable_shares().of[kind];
  weights_.of[Shares::area] = 1.1;
  weights_.of[Shares::tall] = target.shape_price;
  weights_.of[Shares::tiled] = 0.8 * target.shape_price;
  weights_.of[Shares::sram] = weights_.of[Shares::digital_sram] = 1.1;
  weights_.of[Shares::bulk] = 0.85;
  weights_.of[Shares::edge_time] = 1;

  std::vector<std::size_t> last_reader(dataflow.stages.size());
  std::vector<double> bytes(dataflow.stages.size());
  for (std::size_t position = 0; const Stage& stage : dataflow.stages) {
    for (const Read& read : stage.reads) {
      if (read.in_dram || dataflow.stages[read.writer].phase != stage.phase) continue;
      last_reader[read.writer] = position;
      bytes[read.writer] = real(read.bytes()) / sram_bytes_;
    }
    least_joules_ += std::ranges::min_element(*stage.options, {}, &Option::joules)->joules;
    least_latency_ += real(std::ranges::min_element(*stage.options, {}, &Option::latency)->latency);
    ++position;
  }
  for (std::size_t writer = 0; writer < bytes.size(); ++writer) {
    crossing_[writer] += bytes[writer];
    crossing_[std::max(writer, last_reader[writer])] -= bytes[writer];
  }
  for (std::size_t position = 1; position < crossing_.size(); ++position)
    crossing_[position] += crossing_[position - 1];
}

void Pressure::count(const Stage& stage, const Choice& choice, const Part& part, const Usage& usage,
                     Index members, Take& take) const {
  const double interval = target_.intervals[stage.phase];
  const double tasks = real(part.alike * choice.replicas);
  // The first replica has the most steps, and all of them together have the option's.
  const double whole = real(part.alike) * ratio(choice.option->steps, usage.steps) / interval;
  const bool at_edge = stage.is_at_edge(chip_);
  std::array<double, Shares::kAll>& shares = take.shares.of;
  double longest = real(usage.steps * part.array_cycles);
  for (int kind = 0; kind < perf::kResources; ++kind) {
    const auto resource = static_cast<Resource>(kind);
    const double cycles = usage.cycles[resource];
    if (cycles == 0) continue;
    if (!at_edge || is_shared(resource)) shares[kind] += whole * cycles / units_[resource];
    if (resource != Resource::array && resource != Resource::link)
      longest = std::max(longest, cycles);
  }
  longest *= real(members);
  take.largest_cycles = std::max(take.largest_cycles, longest);
  take.largest_bytes = std::max(take.largest_bytes, usage.bytes() * members);
  take.tasks += part.alike * choice.replicas;
  if (at_edge) {
    shares[Shares::edge_time] += whole * usage.cycles[Resource::simd];
    return;
  }
  if (longest > target_.grain * interval) {
    const double of_chip =
        std::max(usage.cycles[Resource::array] / arrays_,
                 longest / real(members) / chip_.tiles() * (part.blocks.empty() ? 1 : 0));
    take.coarse += whole * of_chip * (longest / interval - target_.grain);
  }
  if (!stage.leader) {
    take.idled += tasks *
                  std::max(0.0, part.cells.crowding -
                                    real(members) * usage.cycles[Resource::array] / interval) /
                  arrays_;
    shares[Shares::area] += tasks * part.cells.area / arrays_;
    shares[Shares::tall] += tasks * part.cells.tall / arrays_;
    shares[Shares::tiled] += tasks * part.cells.tiled / arrays_;
  }
  const double sram = tasks * real(usage.bytes()) / sram_bytes_;
  shares[Shares::sram] += sram;
  shares[Shares::bulk] +=
      tasks * tiled_share(ratio(usage.bytes(), chip_.sram.bytes)) / chip_.tiles();
  if (stage.engine == artifact::Engine::systolic)
    shares[Shares::digital_sram] += sram * chip_.tiles() / chip_.digital_tiles();
  take.lasting += tasks * real(usage.lasting_bytes) / sram_bytes_;
  for (const auto& [phase, bytes] : usage.early_bytes)
    take.early.emplace_back(phase, tasks * real(bytes) / sram_bytes_);
}

void Pressure::apply(const Stage& stage, const Take& take, double sign) {
  Shares& own = phases_[stage.phase];
  for (int kind = 0; kind < Shares::kAll; ++kind) {
    const bool is_cells = kind >= Shares::area && kind <= Shares::tiled;
    (is_cells ? lasting_ : own).of[kind] += sign * take.shares.of[kind];
  }
  const double on_digital =
      stage.engine == artifact::Engine::systolic ? ratio(chip_.tiles(), chip_.digital_tiles()) : 0;
  const auto add_sram = [&](Shares& shares, double amount) {
    shares.of[Shares::sram] += sign * amount;
    shares.of[Shares::bulk] += sign * amount;
    shares.of[Shares::digital_sram] += sign * amount * on_digital;
  };
  add_sram(own, -take.lasting);
  add_sram(lasting_, take.lasting);
  for (const auto& [first, amount] : take.early) {
    for (int phase = first; phase < stage.phase; ++phase) add_sram(phases_[phase], amount);
  }
}

Shares Pressure::totals(int phase) const {
  Shares all = lasting_;
  for (int kind = 0; kind < Shares::kAll; ++kind)
    all.of[kind] = std::max(0.0, all.of[kind] + phases_[phase].of[kind]);
  return all;
}

double Pressure::norm(const Shares& shares) const {
  double powers = 0;
  double sum = 0;
  for (int kind = 0; kind < Shares::kAll; ++kind) {
    const double share = shares.of[kind] * weights_.of[kind];
    powers += share > 1e-6 ? sixteenth_power(std::min(share, 1e9)) : 0;
    sum += share;
  }
  return std::sqrt(std::sqrt(std::sqrt(std::sqrt(powers)))) + kLeastPrice * sum;
}

/// The norm is convex, so its slope understates any step.
Prices Pressure::prices(const Stage& stage) {
  others_ = totals(stage.phase);
  others_norm_ = norm(others_);
  const auto slope = [&](int kind) {
    const double share = others_.of[kind] * weights_.of[kind];
    if (share <= 1e-6) return kLeastPrice * weights_.of[kind];
    return weights_.of[kind] *
           (kLeastPrice + sixteenth_power(share / others_norm_) * others_norm_ / share);
  };
  return {slope(static_cast<int>(Resource::array)) / (arrays_ * target_.intervals[stage.phase]),
          slope(Shares::area) / arrays_, kTaskPrice / chip_.tiles()};
}

double Pressure::cost(const Stage& stage, const Choice& choice, const Take& take) const {
  Shares all = others_;
  for (int kind = 0; kind < Shares::kAll; ++kind) all.of[kind] += take.shares.of[kind];
  // While a round is under way, its results and all that bypasses the stage wait in later buffers.
  const double delay = ratio(choice.round_steps, choice.option->steps) + choice.span;
  const double waiting =
      std::min(delay, target_.buffering.one_sample || dataflow_.phases() > 1 ? 1.0 : delay) *
      crossing_[&stage - dataflow_.stages.data()];
  double& array_time = all.of[static_cast<int>(Resource::array)];
  array_time += take.idled * std::min(1.0, array_time * array_time);  // spare arrays may idle
  all.of[Shares::sram] += waiting;
  all.of[Shares::bulk] += waiting;
  const Option& option = *choice.option;
  double cost = norm(all) - others_norm_ + kCoarsePrice * take.coarse +
                kTaskPrice * real(take.tasks) / chip_.tiles();
  if (target_.energy_weight > 0 && least_joules_ > 0) {
    const config::EnergyConfig& energy = chip_.costs.energy;
    const double flits = take.shares.of[static_cast<int>(Resource::link)] * units_[Resource::link] *
                         target_.intervals[stage.phase];
    const double moving_j = 2e-12 * flits * chip_.noc.flit_bytes *
                            (energy.sram_byte_pj + energy.router_byte_pj + energy.noc_byte_hop_pj);
    cost += target_.energy_weight * (option.joules + moving_j) / least_joules_;
  }
  if (target_.latency_weight > 0) {
    const double own_steps = real(ceil_div(option.steps, choice.replicas));
    const double cycles = real(option.latency) + option.step_cycles * (own_steps - 1) *
                                                     ratio(choice.round_steps, option.steps);
    cost += target_.latency_weight * cycles / (least_latency_ + target_.intervals[stage.phase]);
  }
  return cost;
}

double Pressure::sram_use() const {
  double most = 0;
  for (int phase = 0; phase < std::ssize(phases_); ++phase) {
    const Shares all = totals(phase);
    most = std::max({most, all.of[Shares::sram], all.of[Shares::digital_sram]});
  }
  return most;
}

std::optional<Shortfall> Pressure::shortfall(std::span<const Take> takes) const {
  constexpr double kFull = 1 + 1e-6;
  const auto greediest = [&](int kind) {
    const auto most =
        std::ranges::max_element(takes, {}, [&](const Take& take) { return take.shares.of[kind]; });
    return dataflow_.stages[most - takes.begin()].name;
  };
  double time = 0;
  for (const Shares& phase : phases_) {
    for (int kind = 0; kind < perf::kResources; ++kind) {
      if (kind != static_cast<int>(Resource::link)) time = std::max(time, phase.of[kind]);
    }
  }
  if (const double cells = std::max(lasting_.of[Shares::area], lasting_.of[Shares::tall]);
      cells > kFull)
    return Shortfall{Shortfall::Kind::cells, greediest(Shares::area), 0,
                     static_cast<Index>((cells - 1) * real(array_capacity(chip_))) + 1, time};
  if (const double use = sram_use(); use > kFull)
    return Shortfall{Shortfall::Kind::total_sram, greediest(Shares::sram), 0,
                     static_cast<Index>((use - 1) * sram_bytes_) + 1, time};
  if (time > kFull) return Shortfall{Shortfall::Kind::time, {}, 0, 0, time};
  return std::nullopt;
}

}  // namespace acim::compiler
