#include "estimate/tags.hpp"

#include <algorithm>
#include <functional>

namespace acim::estimate {
namespace {

/// Trains are short enough for several to be under way, unless a batch would need too many.
constexpr Index kTrainsInFlight = 4;
constexpr Index kMostTrains = 8;

}  // namespace

double Tags::wait_for(Index tags) {
  double time = std::max(machine_.now(), issued_);
  for (; !trains_.empty() && (free_ < tags || trains_.front().back <= time); trains_.pop_front()) {
    time = std::max(time, trains_.front().back);
    free_ += trains_.front().tags;
  }
  return time;
}

bool Tags::take_turn(Unit& channel) {
  auto own = std::ranges::find(claims_, &channel, &Claim::channel);
  if (own == claims_.end()) own = claims_.insert(claims_.begin(), {&channel});
  const double now = machine_.now();
  const double free = free_ > 0 ? now : trains_.front().back;
  own->waits = free > now || std::any_of(claims_.begin(), own, std::mem_fn(&Claim::waits));
  if (own->waits) {
    channel.wake_at(free > now ? free : now + 1);
    return false;
  }
  std::rotate(own, own + 1, claims_.end());
  return true;
}

void Tags::withdraw(const Unit& channel) {
  const auto own = std::ranges::find(claims_, &channel, &Claim::channel);
  if (own != claims_.end()) own->waits = false;
}

double Tags::issue(Batch& batch, const Trip& trip) {
  const Index tags = machine_.chip.memory.dma.tags;
  const Index usual = batch.total > kMostTrains * tags ? ceil_div(batch.total, kMostTrains)
                                                       : ceil_div(tags, kTrainsInFlight);
  const Index least = std::min(batch.left, usual);
  const double first = wait_for(std::min(least, tags));
  const Index count = std::clamp(free_, least, batch.left);
  const Index held = std::min(count, tags);

  double spacing = std::max({1.0, trip.spacing, count > tags ? trip.cycles / real(tags) : 0});
  double answered = 0;
  for (const Passage& passage : trip.passages) {
    if (passage.cycles == 0) continue;
    spacing = std::max(spacing, passage.cycles);
    const double served =
        machine_.serve(passage.station, machine_.now(), real(count) * passage.cycles);
    answered = std::max(answered, served - passage.cycles + trip.cycles);
  }
  answered = std::max({answered, first + real(count - 1) * spacing + trip.cycles,
                       batch.answered + real(count) * trip.spacing});

  free_ -= held;
  trains_.push_back({held, answered - real(held - 1) * spacing});
  batch.left -= count;
  batch.answered = std::max(batch.answered, answered);
  issued_ = first + real(held) + real(count - held) * spacing;
  return issued_;
}

}  // namespace acim::estimate
