#pragma once

#include <algorithm>
#include <limits>

#include "compiler/map/plan.hpp"

/// The planner's working data. menu.cpp sets out what each stage could be, and plan.cpp chooses.
namespace acim::compiler {

inline constexpr double kForever = std::numeric_limits<double>::infinity();
/// What a step is taken to spend in the network and in queues, before tiles are known.
inline constexpr Cycle kTransportCycles = 200;
inline double real(Index count) { return static_cast<double>(count); }

/// The busiest engine's cycles for one step, were the task alone.
inline double step_time(const Option& option) {
  Usage work = option.first.usage;
  work.cycles[Usage::receive] = 0;
  return std::max(real(option.array_cycles), work.busiest() / real(option.steps));
}

inline double systolic_cycles(const Option& option) {
  return real(option.slices) * option.first.usage.cycles[Usage::systolic];
}

/// The slices of a SIMD stage each send a small packet for every position. These meet on the way to
/// their readers, where each holds a router while it is set up, however little it carries.
inline double merge_cycles(const Stage& stage, const Option& option, const config::NocConfig& noc) {
  if (stage.engine != artifact::Engine::simd || option.slices == 1) return 0;
  return real(option.steps * option.slices * (noc.flits_for(0) + noc.hop_cycles()));
}

struct Planner::Choice {
  const Option* option = nullptr;
  Index replicas = 1;

  Index own_steps() const { return ceil_div(option->steps, replicas); }
  /// Allows for one wait as long as the step itself, for another task on the same engines.
  double latency() const {
    return real(2 * (option->array_cycles + option->first.step_cycles) + kTransportCycles);
  }
  /// How many of `steps` in each interval have started and not yet arrived.
  Index under_way(Index steps, double interval) const {
    return static_cast<Index>(real(steps) * latency() / interval);
  }
  /// The steps of each shard's partial sums that the task which adds them holds.
  Index partial_steps(double interval) const { return under_way(option->steps, interval) + 2; }
};

/// A stage's tasks took `factor` times the SRAM expected of them at some interval. What is missed
/// is as a rule what arrives during a wait, so the excess shrinks as the interval grows.
struct Correction {
  double factor = 1;
  double interval = kForever;

  double at(double trial) const {
    return trial <= interval ? factor : 1 + (factor - 1) * interval / trial;
  }
};

/// A stage and its options.
struct Planner::Menu {
  Stage stage;
  int origin = 0;  ///< the dataflow's stage that it is, or whose partial sums it adds
  std::vector<Option> options;
  int leader = 0;     ///< the first stage with the same cells, whose choice it follows
  Index members = 1;  ///< of a leader: the stages that follow it, and itself
  Range replicas{1, 2};
  std::vector<int> allowed = {};
  /// Its options before it moved to the host. Earlier plans still point into them.
  std::vector<Option> tile_options = {};
  double least_systolic_cycles = kForever;  ///< of any option
  bool lean = false;
  std::vector<Correction> corrections = {};
  std::map<const Option*, std::unique_ptr<Detail>> details = {};

  /// One with the SRAM that its tasks would have.
  int typical_node() const { return allowed.empty() ? 0 : allowed.front(); }
};

/// What an option needs once it is chosen.
struct Planner::Detail {
  std::vector<Share> shares;
  std::vector<int> partials;  ///< a stream for each shard, if there are several
  std::vector<Menu> sums;
};

/// A plan in the making.
struct Planner::Draft {
  double interval = kForever;
  Grain grain;
  Footprint prices{1, 1, 1, 1};
  std::map<const Menu*, Index> most_shards;  ///< where the sums of more could not be added in time
  std::vector<Choice> choices;
  std::vector<std::vector<Hold>> holds;
  Plan plan;
  std::vector<int> first_piece;  ///< of each stage
  /// For each stream, the pieces that write it and their columns.
  std::map<int, std::vector<std::pair<int, Range>>> writers;
};

}  // namespace acim::compiler
