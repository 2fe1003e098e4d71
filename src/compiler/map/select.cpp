#include "compiler/map/select.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/pressure.hpp"
#include "compiler/map/schedule.hpp"
#include "compiler/map/usage.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using perf::Resource;

constexpr double kForever = std::numeric_limits<double>::infinity();
/// Keeps rounding from failing a load that equals the interval.
constexpr double kHair = 1 + 1e-9;
/// What a step is taken to spend in the network, before tiles are known.
constexpr double kTransportCycles = 200;
/// A task that needs more of a tile's SRAM is tried with more replicas too.
constexpr double kBulkyShare = 0.25;

Range replica_range(const config::MapperConfig& mapper, const Stage& stage) {
  if (const std::optional<int> pinned = stage.pins.replicas) return {*pinned, *pinned + 1};
  if (!mapper.replicates() || stage.engine == Engine::dma || stage.pins.on_host) return {1, 2};
  Index most = mapper.max_replicas.value_or(INT32_MAX);
  if (stage.engine == Engine::systolic) most = std::min(most, 4 * std::ssize(stage.nodes));
  return {1, most + 1};
}

class Selector {
 public:
  explicit Selector(Mapping& mapping)
      : mapping_(mapping),
        dataflow_(*mapping.dataflow),
        chip_(dataflow_.chip()),
        target_(mapping.target),
        choices_(mapping.choices),
        pressure_(dataflow_, target_),
        delays_(dataflow_.stages.size()),
        takes_(dataflow_.stages.size()) {}

  std::optional<Shortfall> run() && {
    // A stage's best choice depends on what the others take, so each is chosen more than once.
    int sweeps = 2;
    if (choices_.empty()) {
      choices_.resize(dataflow_.stages.size());
      const IdleSchedule idle(dataflow_);
      delays_ = idle.delays();
      ++sweeps;
    } else {
      retime();
    }
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (int stage = 0; stage < std::ssize(choices_); ++stage) {
        if (!choose(stage, nullptr)) return misfit(dataflow_.stages[stage]);
      }
      retime();
    }
    mapping_.sram_use = pressure_.sram_use();
    return pressure_.shortfall(takes_);
  }

  std::optional<Shortfall> apply(std::span<const Change> changes) && {
    retime();
    for (const Change& change : changes) {
      if (!choose(change.stage, &change))
        pressure_.add(dataflow_.stages[change.stage], takes_[change.stage]);
    }
    for (int stage = 0; stage < std::ssize(choices_); ++stage) {
      if (dataflow_.stages[stage].leader) choose(stage, nullptr);
    }
    retime();
    mapping_.sram_use = pressure_.sram_use();
    const std::optional<Shortfall> shortfall = pressure_.shortfall(takes_);
    return shortfall && shortfall->kind != Shortfall::Kind::time ? shortfall : std::nullopt;
  }

 private:
  double interval_of(const Stage& stage) const { return target_.intervals[stage.phase]; }

  /// Allows for one wait as long as the step itself, for another task on the same engines.
  void time(const Stage& stage, Choice& choice) const {
    const Option& option = *choice.option;
    const double cycles = 2 * real(option.latency) + kTransportCycles * (option.shards > 1 ? 2 : 1);
    set_latency(choice, cycles / interval_of(stage), target_.buffering);
  }

  void retime() {
    for (std::size_t stage = 0; stage < choices_.size(); ++stage)
      time(dataflow_.stages[stage], choices_[stage]);
    delays_ = settle_schedule(dataflow_, choices_, target_.buffering);
    for (int stage = 0; stage < std::ssize(choices_); ++stage) {
      pressure_.remove(dataflow_.stages[stage], takes_[stage]);
      takes_[stage] = measure(stage, choices_[stage], 1);
      pressure_.add(dataflow_.stages[stage], takes_[stage]);
    }
  }

  /// What a choice takes of the chip. Its largest task is judged as one of `members`.
  Take measure(int position, const Choice& choice, Index members) const {
    const Stage& stage = dataflow_.stages[position];
    const Option& option = *choice.option;
    Take take;
    for (const Part& part : option.parts) {
      const Usage usage = usage_of(dataflow_, choices_, stage, choice, part, choice.turns(0));
      pressure_.count(stage, choice, part, usage, members, take);
    }
    return take;
  }

  /// Returns false, and leaves the stage out of the pressure, if nothing keeps to the target.
  bool choose(int position, const Change* change) {
    const Stage& stage = dataflow_.stages[position];
    pressure_.remove(stage, takes_[position]);
    if (stage.leader) {
      const Choice& leader = choices_[*stage.leader];
      best_ = leader;
      best_.option =
          &(*stage.options)[leader.option - dataflow_.stages[*stage.leader].options->data()];
      time(stage, best_);
      follow_writers(dataflow_, choices_, position, delays_[position], target_.buffering, best_);
    } else {
      least_cost_ = kForever;
      least_bytes_ = INT64_MAX;
      prices_ = pressure_.prices(stage);
      limit_ = interval_of(stage) * kHair;
      if (change != nullptr) {
        try_others(*change);
      } else {
        if (const Choice last = choices_[position]; last.option != nullptr)
          consider(position, *last.option, last.replicas, last.round_steps);
        for (const Option& option : *stage.options) try_option(position, option);
      }
      if (least_cost_ == kForever) return false;
    }
    choices_[position] = best_;
    takes_[position] = measure(position, best_, 1);
    pressure_.add(stage, takes_[position]);
    return true;
  }

  void try_others(const Change& change) {
    const Stage& stage = dataflow_.stages[change.stage];
    const Choice& present = choices_[change.stage];
    const double cycles = takes_[change.stage].largest_cycles * real(stage.members);
    limit_ = std::min(limit_, change.size * cycles * kHair);
    const std::uint64_t one_in = 1 + change.seed % 4;
    for (std::uint64_t draw = change.seed; const Option& option : *stage.options) {
      const bool is_present = &option == present.option && change.size == 1;
      if (!is_present && scramble(++draw) % one_in == 0) try_option(change.stage, option);
    }
  }

  Index capacity(const Stage& stage) const {
    return artifact::sram_bytes(chip_, stage.nodes.empty() ? 0 : stage.nodes.front());
  }

  Shortfall misfit(const Stage& stage) const {
    if (least_bytes_ == INT64_MAX) return {Shortfall::Kind::time, stage.name};
    return {Shortfall::Kind::node_sram, stage.name, stage.nodes.empty() ? 0 : stage.nodes.front(),
            least_bytes_ - capacity(stage)};
  }

  /// Replicas take single steps in turn, or else strips of each line.
  void try_option(int position, const Option& option) {
    const Stage& stage = dataflow_.stages[position];
    const double step = option.step_cycles * real(stage.members);
    if (step > limit_ || prices_.at_least(option, 1) >= least_cost_) return;
    const Range allowed = replica_range(chip_.mapper, stage);
    const bool has_lines = option.line_steps < option.steps && option.line_steps > 1;
    for (const bool strips : {false, true}) {
      const bool is_2d = option.tiling.lines > 1;
      if (strips ? !has_lines && !is_2d : is_2d) continue;
      const Index round = strips ? option.line_steps : option.steps;
      Index tried = strips && !is_2d ? 1 : 0;
      const auto try_replicas = [&](Index replicas) {
        replicas = std::clamp(std::min(replicas, round), allowed.first, allowed.end - 1);
        if (replicas <= tried || replicas > round) return false;
        tried = replicas;
        return consider(position, option, replicas, strips ? round : replicas);
      };
      bool is_bulky = false;
      for (const double share : {1.0, target_.grain}) {
        const double run =
            std::min(real(round), share * limit_ / step * ratio(round, option.steps));
        is_bulky =
            try_replicas(ceil_div(round, std::max<Index>(1, static_cast<Index>(run)))) || is_bulky;
      }
      if (strips && tried == 1 && !is_2d) is_bulky = was_bulky_;
      was_bulky_ = is_bulky;
      // More replicas help only if each then keeps less.
      for (Index before = INT64_MAX; is_bulky && last_bytes_ < before - before / 8;) {
        before = last_bytes_;
        const double bulk = real(last_bytes_) / (kBulkyShare * real(capacity(stage)));
        is_bulky = try_replicas(tried * std::clamp<Index>(static_cast<Index>(bulk / 2), 2, 16));
      }
    }
  }

  /// Keeps a choice if it is the best so far. Returns whether its largest task is bulky.
  bool consider(int position, const Option& option, Index replicas, Index round_steps) {
    if (prices_.at_least(option, replicas) >= least_cost_) return false;
    const Stage& stage = dataflow_.stages[position];
    trial_.option = &option;
    trial_.replicas = replicas;
    trial_.round_steps = round_steps;
    time(stage, trial_);
    follow_writers(dataflow_, choices_, position, delays_[position], target_.buffering, trial_);
    Take take = measure(position, trial_, stage.members);
    last_bytes_ = take.largest_bytes;
    if (take.largest_cycles <= limit_) {
      least_bytes_ = std::min(least_bytes_, take.largest_bytes);
      const double cost =
          take.largest_bytes <= capacity(stage) ? pressure_.cost(stage, trial_, take) : kForever;
      if (cost < least_cost_) {
        least_cost_ = cost;
        best_ = trial_;
      }
    }
    return real(last_bytes_) > kBulkyShare * real(capacity(stage));
  }

  Mapping& mapping_;
  const Dataflow& dataflow_;
  const config::Chip& chip_;
  const Target& target_;
  std::vector<Choice>& choices_;
  Pressure pressure_;
  std::vector<double> delays_;  ///< beyond each stage's earliest start, as last settled
  std::vector<Take> takes_;
  // Of the stage that is being chosen:
  Prices prices_;
  double limit_ = 0;  ///< on the cycles of any one task
  Choice trial_;
  Choice best_;
  double least_cost_ = kForever;
  Index least_bytes_ = 0;  ///< of any choice that keeps to the interval
  Index last_bytes_ = 0;
  bool was_bulky_ = false;
};

}  // namespace

std::optional<Shortfall> select(Mapping& mapping) { return Selector(mapping).run(); }

std::optional<Shortfall> reselect(Mapping& mapping, std::span<const Change> changes) {
  return Selector(mapping).apply(changes);
}

perf::Cycles least_share(const Dataflow& dataflow, const Stage& stage) {
  const perf::Cycles units = count_units(dataflow.chip());
  perf::Cycles least;
  least.of.fill(kForever);
  for (const Option& option : *stage.options) {
    perf::Cycles all;
    for (const Part& part : option.parts) all.add(part.step, real(part.alike * option.steps));
    for (int kind = 0; kind < perf::kResources; ++kind)
      least.of[kind] = std::min(least.of[kind], all.of[kind] / units.of[kind]);
  }
  return least;
}

double least_interval(const Dataflow& dataflow, const Stage& stage, Index replicas) {
  const Range allowed = replica_range(dataflow.chip().mapper, stage);
  double least = kForever;
  for (const Option& option : *stage.options) {
    const Index own_steps =
        ceil_div(option.steps, std::clamp(replicas, allowed.first, allowed.end - 1));
    least = std::min(least, option.step_cycles * real(own_steps * stage.members));
  }
  return least;
}

}  // namespace acim::compiler
