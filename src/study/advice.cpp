#include "study/advice.hpp"

#include <algorithm>

#include "acim/base/lists.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/estimate/engine.hpp"
#include "acim/report/table.hpp"
#include "study/levers.hpp"
#include "study/period.hpp"

namespace acim::study {
namespace {

using Change = std::vector<std::string>;

/// A smaller gain is within the estimator's error.
constexpr double kLeastSpeedup = 1.03;
/// Resources this near to the busiest would take its place at once, so they are changed with it.
constexpr double kNearlyAsBusy = 0.9;
/// An estimate that is further from the simulated chip says too little about it.
constexpr double kMostDisagreement = 1.25;
/// Trials with the same program. Each takes as long as the estimate engine's whole run, so that
/// engine has fewer, and stops at the first gain.
constexpr std::size_t kMostTrials = 3;
constexpr std::size_t kMostEstimateTrials = 2;

class Adviser {
 public:
  Adviser(const result::Result& result, const artifact::Program& program,
          const Bottleneck& bottleneck, const AdviceRequest& request)
      : result_(result),
        program_(program),
        bottleneck_(bottleneck),
        request_(request),
        is_estimate_(result.engine == "estimate") {}

  std::vector<result::Advice> advise() && {
    const std::optional<double> known =
        is_estimate_ && !request_.for_latency ? result_.summary.interval_cycles : std::nullopt;
    cycles_ = known ? *known : estimate(program_);
    if (!blame_unmodelled()) try_changes();
    std::ranges::stable_sort(advice_, std::greater<>(), &result::Advice::speedup);
    return std::move(advice_);
  }

 private:
  double estimate(const artifact::Program& program) const {
    const estimate::Estimator estimator(program);
    const config::Chip chip = estimate::as_modelled(program.chip);
    return request_.for_latency ? static_cast<double>(estimator.run(chip, 1).finished.front())
                                : estimator.interval(chip);
  }

  /// Returns whether the estimate is of another chip than the one that ran. What the chip has and
  /// the estimator lacks has then been tried by that estimate.
  bool blame_unmodelled() {
    const Change change = unmodelled_levers(program_.chip);
    const std::optional<double> measured = measured_cycles();
    if (!measured) return !change.empty() || bottleneck_.pace.least > kMostDisagreement * cycles_;
    const double slowdown = *measured / cycles_;
    return change.empty() ? slowdown > kMostDisagreement : add(change, slowdown, false);
  }

  /// None if the run does not show them.
  std::optional<double> measured_cycles() const {
    const result::Summary& summary = result_.summary;
    if (!request_.for_latency) return summary.interval_cycles;
    if (summary.samples > 1 || !summary.latency_cycles) return std::nullopt;
    return static_cast<double>(*summary.latency_cycles);
  }

  void try_changes() {
    const bool is_saturated = bottleneck_.busiest().cycles >= kSaturated * cycles_;
    std::vector<Change> changes = list_changes(is_saturated);
    changes.resize(std::min(changes.size(), is_estimate_ ? kMostEstimateTrials : kMostTrials));
    artifact::Program changed = program_;
    for (const Change& change : changes) {
      changed.chip = config::with_settings(program_.chip, change);
      if (add(change, cycles_ / estimate(changed), false) && is_estimate_) break;
    }
    if (!request_.recompile) return;
    if (const auto lever = mapping_lever(result_, program_, bottleneck_.busiest(), is_saturated))
      try_recompiled(with_runners_up(*lever));
  }

  void try_recompiled(const Change& change) {
    std::optional<artifact::Program> program;
    try {
      program = request_.recompile(config::with_settings(program_.chip, change));
    } catch (const InputError&) {
      return;  // it does not fit that chip
    }
    add(change, cycles_ / estimate(*program), true);
  }

  Change with_runners_up(const std::string& lever) const {
    Change change{lever};
    for (const Busy& busy : std::span(bottleneck_.kinds).subspan(1)) {
      if (busy.cycles < kNearlyAsBusy * std::max(bottleneck_.busiest().cycles, cycles_)) break;
      const std::vector<std::string> levers = levers_on(program_, busy.load);
      if (!levers.empty()) add_once(change, levers.front());
    }
    return change;
  }

  /// The likeliest first.
  std::vector<Change> list_changes(bool is_saturated) const {
    const Busy& busiest = bottleneck_.busiest();
    std::vector<Change> changes;
    for (const std::string& lever : levers_on(program_, busiest.load))
      changes.push_back(with_runners_up(lever));
    if (is_saturated) return changes;
    changes.resize(std::min<std::size_t>(changes.size(), 1));
    for (const std::string& lever : levers_on(program_.chip, longest_wait(result_, busiest)))
      add_once(changes, Change{lever});
    return changes;
  }

  /// Returns whether it gains.
  bool add(Change change, double speedup, bool remapped) {
    if (speedup < kLeastSpeedup) return false;
    advice_.push_back(
        {std::move(change), request_.for_latency ? "latency" : "interval", speedup, remapped});
    return true;
  }

  const result::Result& result_;
  const artifact::Program& program_;
  const Bottleneck& bottleneck_;
  const AdviceRequest& request_;
  bool is_estimate_;
  double cycles_ = 0;  ///< as estimated with no change
  std::vector<result::Advice> advice_;
};

std::string advice_text(const result::Advice& advice) {
  const std::string gain = advice.measure == "latency"
                               ? report::percent(1 - 1 / advice.speedup, 0) + " less latency"
                               : report::percent(advice.speedup - 1, 0) + " more throughput";
  return fmt::format("{} {} {}", join(advice.settings, " and "),
                     advice.settings.size() == 1 ? "gives" : "give", gain);
}

}  // namespace

void add_advice(result::Result& result, const artifact::Program& program,
                const Bottleneck& bottleneck, const AdviceRequest& request) {
  try {
    result.advice = Adviser(result, program, bottleneck, request).advise();
  } catch (const InputError&) {
    return;  // the estimator refuses the program, such as one that allows a race
  }
  if (result.advice.empty()) return;
  std::vector<std::string> clauses;
  clauses.reserve(result.advice.size());
  for (const result::Advice& advice : result.advice) clauses.push_back(advice_text(advice));
  result.summary.bottleneck = fmt::format(
      "{} By the estimator, {}.", result.summary.bottleneck.value_or(""), join(clauses, "; "));
}

}  // namespace acim::study
