#include "acim/soc/power.hpp"

#include <cmath>

namespace acim::soc {
namespace {

/// Rounded up, so that every claim is positive. A firing within the cap stays within it.
Index nanowatts(double watts) { return static_cast<Index>(watts * 1e9) + 1; }

}  // namespace

PowerMeter::PowerMeter(Context& context, const config::Chip& chip)
    : context_(context), chip_(chip) {
  context.observe([this](Cycle now) { return sample(now); });
}

result::Timeline PowerMeter::read(Cycle end) const {
  result::Timeline closed = timeline;
  closed.add_digital(sampled_at_, digital_fj() - sampled_fj_);
  closed.reach(end);
  return closed;
}

Cycle PowerMeter::sample(Cycle now) {
  if (now == 0) attach_taps();  // only now has the platform built its own blocks
  const double total_fj = digital_fj();
  timeline.add_digital(sampled_at_, total_fj - sampled_fj_);
  sampled_at_ = now;
  sampled_fj_ = total_fj;
  return timeline.next_window(now);
}

void PowerMeter::attach_taps() {
  const result::EventPrices prices(chip_);
  for (const Block* block : context_.blocks()) {
    for (const Counter* counter : block->counters()) {
      const double joules = prices.joules(counter->kind().event, block->path());
      if (joules > 0) taps_.push_back({counter, joules * 1e15});
    }
  }
}

double PowerMeter::digital_fj() const {
  double total = 0;
  for (const Tap& tap : taps_) {
    total += std::floor(tap.femtojoules * static_cast<double>(tap.counter->value()) + 0.5);
  }
  return total;
}

bool PowerPort::acquire(double watts, Cycle now) {
  if (claimed_ == 0) {
    claimed_ = nanowatts(watts);
    claims.post({claimed_}, now);
  }
  if (grants.peek(now) == nullptr) return false;
  grants.pop(now);
  return true;
}

PowerGovernor::Client::Client(PowerGovernor& owner, const std::string& name)
    : claims(owner, ("claims_" + name).c_str()), grants(owner, ("grants_" + name).c_str()) {}

PowerGovernor::PowerGovernor(const sc_core::sc_module_name& name, Context& context, double cap_w,
                             Index arrays)
    : Block(name, context), cap_(nanowatts(cap_w)) {
  for (Index array = 0; array < arrays; ++array) {
    claiming_.watch(clients_.emplace_back(*this, std::to_string(array)).claims);
  }
}

void PowerGovernor::attach(PowerPort& port) {
  Client& client = clients_.at(attached_++);
  port.claims.connect(client.claims, {.depth = 2});  // a release, and the next claim with it
  client.grants.connect(port.grants);
}

void PowerGovernor::step(Cycle now) {
  claiming_.for_each([&](std::size_t client) { take_claims(clients_[client], now); });
  while (!waiting_.empty() && drawn_ + waiting_.front().nanowatts <= cap_ &&
         waiting_.front().client->grants.can_send(now)) {
    const Waiting next = waiting_.pop();
    drawn_ += next.nanowatts;
    next.client->grants.send({}, now);
  }
  high_water_.raise_to(drawn_);
}

void PowerGovernor::take_claims(Client& client, Cycle now) {
  while (client.claims.peek(now) != nullptr) {
    const Index claimed = client.claims.pop(now).nanowatts;
    if (claimed < 0) {
      drawn_ += claimed;
    } else {
      waiting_.push({&client, claimed});
    }
  }
}

void PowerGovernor::check_drained() const {
  if (drawn_ != 0 || !waiting_.empty()) fail<ChipFailure>("{} ends with power claimed", path());
}

}  // namespace acim::soc
