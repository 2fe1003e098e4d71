#include "compiler/map/score.hpp"

#include <algorithm>
#include <deque>

#include "acim/artifact/geometry.hpp"
#include "acim/estimate/engine.hpp"
#include "compiler/map/allocate.hpp"
#include "compiler/map/energy.hpp"
#include "compiler/map/neighbours.hpp"
#include "compiler/map/placement.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;
using Objective = config::MapperConfig::Objective;

/// Bounds the time spent on simulations, in steps of one sample.
constexpr Index kStepBudget = 150'000;
constexpr Index kMostSimulatedSteps = 1'000'000;
/// What placing and allocating a task is charged as.
constexpr Index kStepsForTask = 100;
/// The search among a winner's neighbours ends after so many that gain nothing.
constexpr int kFruitlessNeighbours = 40;
/// A candidate must promise this gain to be worth a simulation.
constexpr double kWorthSimulating = 1.01;
/// A winner that is this much slower than a candidate's promise is worth more than the budget.
constexpr double kDisappointing = 1.25;
/// A neighbour must be this much better, lest tasks multiply for nothing.
constexpr double kWorthChanging = 1.004;
constexpr int kMostSimulations = 12;
/// Buffers are deepened for a pace this much quicker, to ride out contention.
constexpr double kHaste = 0.6;
/// The winner's own seed would make its values depend on it.
constexpr Index kScoringSeed = 1;

/// A candidate as a program, but for its weights.
struct Realised {
  const Candidate* candidate = nullptr;
  Emitted emitted;
  double bound = 0;  ///< on the interval, with the links
  Index steps = 0;
  std::optional<Shortfall> shortfall{};
  double score = 0;
};

Realised realise(const Candidate& candidate, Index seed) {
  using enum perf::Resource;
  const Mapping& mapping = candidate.mapping;
  Realised made{&candidate, emit_tasks(mapping)};
  Program& program = made.emitted.program;
  const double interval = mapping.packing.interval();
  std::vector<perf::Transfer> traffic = perf::transfers(program, program.chip);
  place(program, traffic, mapping.packing.fixed_nodes, interval, seed);
  const std::vector<perf::Load> loads =
      perf::loads(program, program.chip, perf::cost_tasks(program, program.chip), traffic);
  made.bound = loads.front().cycles;
  // Buffers that only just sustain a slow host link would make the first sample wait for no reason.
  const auto on_chip = std::ranges::find_if(loads, [](const perf::Load& load) {
    return load.resource != host_link_in && load.resource != host_link_out;
  });
  made.shortfall =
      allocate(mapping, made.emitted, kHaste * std::min(1.0, on_chip->cycles / made.bound));
  for (const artifact::Task& task : program.tasks) made.steps += artifact::step_count(task);
  return made;
}

/// A gather by computed indices takes a time that depends on values.
bool can_simulate(const Program& program) {
  return std::ranges::all_of(program.tasks, [&](const artifact::Task& task) {
    return task.operation.kernel != kernel::Kernel::gather ||
           program.tensors[task.operation.inputs[1].tensor].constant != nullptr;
  });
}

double score_of(const Realised& made) {
  const Program& program = made.emitted.program;
  const Objective objective = program.chip.mapper.objective;
  if (objective == Objective::energy)
    return estimate_energy_j(program, std::max(made.bound, made.candidate->interval));
  if (!can_simulate(program)) return std::max(made.bound, made.candidate->interval);
  const estimate::Estimator estimator(program);
  const config::Chip chip = estimate::as_modelled(program.chip);
  return objective == Objective::latency ? real(estimator.run(chip, 1).finished.front())
                                         : estimator.interval(chip);
}

/// With deep buffers, roomy links and one array in a tile, a large program keeps its promise too
/// well to need a check. A huge one would take longer to check than the user would wait.
bool is_trusted(const Realised& made) {
  const Mapping& mapping = made.candidate->mapping;
  if (made.steps * mapping.dataflow->batch > kMostSimulatedSteps) return true;
  return made.steps > kStepBudget && made.emitted.program.chip.analog.array.count == 1 &&
         mapping.dataflow->phases() == 1 && mapping.target.buffering.slack == 1 &&
         !mapping.target.buffering.one_sample &&
         made.bound < kWorthSimulating * made.candidate->interval;
}

class Scorer {
 public:
  explicit Scorer(Candidates& candidates)
      : candidates_(candidates),
        mapper_(candidates.found.front().mapping.dataflow->chip().mapper),
        by_interval_(mapper_.objective == Objective::throughput ||
                     mapper_.objective == Objective::plain) {}

  std::optional<Realised> choose() && {
    std::deque<Candidate>& found = candidates_.found;
    std::ranges::stable_sort(found, {}, [](const Candidate& candidate) {
      // The same promise is kept more easily by fewer tasks.
      return candidate.interval * (1 + 1e-6 * real(std::ssize(candidate.mapping.packing.nodes)));
    });
    for (const Candidate& candidate : found) {
      if (is_worth_scoring(candidate)) score(candidate);
    }
    if (best_ && by_interval_) lower_loads();
    if (best_) try_neighbours();
    if (best_ && by_interval_) shed_tiles();
    return std::move(best_);
  }

 private:
  void lower_loads() {
    const Candidate& start = *best_->candidate;
    const Candidate& end =
        candidates_.found.emplace_back(neighbours_.descend(start, candidates_.least_interval));
    if (end.interval * kWorthSimulating < start.interval) score(end);
  }

  /// For what the loads do not show: waits for buffers and for each other.
  void try_neighbours() {
    const auto may_gain = [&] {
      const double promise =
          std::max(best_->candidate->mapping.packing.interval(), candidates_.least_interval);
      return !by_interval_ || best_->score > kWorthSimulating * promise;
    };
    for (int fruitless = 0;
         fruitless < kFruitlessNeighbours && steps_ + best_->steps <= kStepBudget && may_gain();
         ++fruitless) {
      std::optional<Candidate> next = neighbours_.draw(best_->candidate->mapping);
      if (!next || is_scored(*next) ||
          (by_interval_ && next->mapping.packing.interval() >= best_->score))
        continue;
      if (score(candidates_.found.emplace_back(std::move(*next)), 1 / kWorthChanging))
        fruitless = 0;
    }
  }

  bool is_scored(const Candidate& candidate) const {
    return std::ranges::any_of(
        scored_, [&](const Candidate* other) { return are_alike(*other, candidate); });
  }

  bool is_worth_scoring(const Candidate& candidate) const {
    if (is_scored(candidate)) return false;
    if (!best_ || !by_interval_) return true;
    const double promise = candidate.mapping.packing.interval();
    if (promise * kWorthSimulating >= best_->score || std::ssize(scored_) >= kMostSimulations)
      return false;
    return steps_ + best_->steps <= kStepBudget ||
           (candidate.interval * kDisappointing < best_->score && scored_.size() < 4);
  }

  static bool are_alike(const Candidate& a, const Candidate& b) {
    const auto same = [](const Choice& one, const Choice& other) {
      return one.option == other.option && one.replicas == other.replicas &&
             one.round_steps == other.round_steps;
    };
    return a.mapping.dataflow == b.mapping.dataflow &&
           a.mapping.packing.nodes == b.mapping.packing.nodes &&
           std::ranges::equal(a.mapping.choices, b.mapping.choices, same);
  }

  /// Keeps a candidate whose score, over `handicap`, is the best so far.
  bool score(const Candidate& candidate, double handicap = 1) {
    Realised made = realise(candidate, kScoringSeed);
    if (made.shortfall) {
      candidates_.shortfall = *made.shortfall;
      return false;
    }
    scored_.push_back(&candidate);
    steps_ += made.steps + kStepsForTask * std::ssize(made.emitted.program.tasks);
    if (best_ && by_interval_ && made.bound >= best_->score * handicap) return false;
    made.score = by_interval_ && is_trusted(made) ? std::max(made.bound, candidate.interval)
                                                  : score_of(made);
    if (best_ && made.score >= best_->score * handicap) return false;
    best_ = std::move(made);
    return true;
  }

  /// Spends the tolerance, if that frees a larger share of the tiles.
  void shed_tiles() {
    const double allowed = best_->score * (1 + mapper_.tolerance);
    const Candidate* smallest = best_->candidate;
    for (const Candidate& candidate : candidates_.found) {
      if (candidate.interval <= allowed &&
          candidate.mapping.packing.tiles < smallest->mapping.packing.tiles)
        smallest = &candidate;
    }
    const double freed = 1 - ratio(smallest->mapping.packing.tiles,
                                   std::max<Index>(1, best_->candidate->mapping.packing.tiles));
    if (smallest != best_->candidate && freed >= std::min(4 * mapper_.tolerance, 0.25))
      score(*smallest, 1 + mapper_.tolerance);
  }

  Candidates& candidates_;
  const config::MapperConfig& mapper_;
  bool by_interval_;
  Neighbours neighbours_;
  std::optional<Realised> best_;
  std::vector<const Candidate*> scored_;
  Index steps_ = 0;
};

}  // namespace

std::optional<Winner> choose_winner(Candidates& candidates) {
  if (candidates.found.empty()) return std::nullopt;
  std::optional<Realised> best = Scorer(candidates).choose();
  if (!best) return std::nullopt;
  const double score = best->score;
  if (const Index seed = best->emitted.program.chip.mapper.placement_seed; seed != kScoringSeed)
    best = realise(*best->candidate, seed);
  Program& program = best->emitted.program;
  write_weights(program, best->emitted.matrices);
  drop_unused_tensors(program);
  return Winner{std::move(program), score};
}

}  // namespace acim::compiler
