#include "acim/soc/tile/adc_bank.hpp"

namespace acim::soc {

AdcBank::AdcBank(const sc_core::sc_module_name& name, Context& context, std::string path,
                 const NodePlan& plan, result::Timeline& timeline)
    : Block(name, context, std::move(path)),
      plan_(plan),
      timeline_(timeline),
      shares_(plan.tasks.size()) {
  if (!plan.has_values) return;
  saturations_.emplace(*this, result::kSaturations);
  retries_.emplace(*this, result::kRetryRounds);
  driven_.emplace(*this, result::kDrivenConductance);
}

void AdcBank::step(Cycle now) {
  if (columns.peek(now) == nullptr) return;
  if (!codes.can_send(now)) return state_.enter(State::output_blocked, now);

  Firing firing = columns.take();
  const RegionPlan& region = *firing.region;
  analog::Activity activity;
  if (region.cells) {
    Firing::Values& values = *firing.values;
    values.totals.resize(region.outputs.size());
    region.cells->convert(*values.sums, values.totals.data(), region.outputs.size(), activity);
    *saturations_ += activity.saturations;
    *retries_ += activity.retry_rounds;
    *driven_ += activity.driven_us;
  }
  const analog::FiringTime& time = region.time;
  const Cycle retrying = activity.retry_rounds * time.retry_cycles;
  const Index rounds = time.rounds + activity.retry_rounds;
  conversions_ += time.conversions;
  rounds_ += rounds;
  Share& share = shares_[firing.step.task];
  ++share.firings;
  share.conversions += time.conversions;
  share.cycles += time.interval + retrying;
  share.activity += activity;

  // The firing began a cycle ago, and what is sent arrives a cycle later.
  const Cycle began = now - 1;
  const Cycle end = began + time.interval + retrying;
  timeline_.add_analog({began, end},
                       region.price.energy_j(1, region.cells ? &activity : nullptr).total());
  state_.enter(State::idle, now);
  state_.enter(State::busy, std::max(now, end - rounds * time.round_cycles));
  state_.enter(State::idle, end);
  columns.release(end - 1);
  codes.send_at(std::move(firing), now, began + time.latency + retrying - 1);
}

void AdcBank::add_tallies(std::vector<result::TaskTally>& tallies) const {
  for (std::size_t task = 0; task < shares_.size(); ++task) {
    const Share& share = shares_[task];
    if (share.firings == 0) continue;
    result::TaskTally& tally = tallies[plan_.tasks[task].id];
    tally.firings += share.firings;
    tally.conversions += share.conversions;
    tally.array_cycles = std::max(tally.array_cycles.value_or(0), share.cycles);
    if (!plan_.has_values) continue;
    tally.saturations = tally.saturations.value_or(0) + share.activity.saturations;
    tally.activity = tally.activity.value_or(analog::Activity{}) += share.activity;
  }
}

}  // namespace acim::soc
