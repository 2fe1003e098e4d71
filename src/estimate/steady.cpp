#include "estimate/steady.hpp"

#include <algorithm>
#include <cmath>

#include "estimate/resources.hpp"

namespace acim::estimate {
namespace {

/// Paces that differ by less are the same.
constexpr double kSteadySpread = 0.005;
/// A run whose batches do not repeat is averaged over so many, or as many as these events allow.
constexpr Index kAmpleBatches = 48;
constexpr Index kAffordableEvents = 500'000;
constexpr double kLeastBatches = 2;

bool are_same(double a, double b) { return std::abs(a - b) <= kSteadySpread * std::max(a, b); }

}  // namespace

/// Samples leave in bursts, but the tasks' mean progress is smooth. While buffers still fill, the
/// tasks ahead of them run faster than they can keep up, and that flatters the mean.
double SteadyState::period(Index first, Index last) const {
  const Milestone& from = milestones_[first];
  const Milestone& to = milestones_[last];
  return (to.time - from.time) / (to.mean - from.mean);
}

bool SteadyState::repeats(Index first, Index last) const {
  const double gap = (milestones_[last].time - milestones_[first].time) / real(last - first);
  return are_same(gap, period(first, last)) && are_same(gap, period(first + 1, last)) &&
         are_same(gap, period((first + last) / 2, last));
}

std::optional<double> SteadyState::add(const Milestone& milestone) {
  milestones_.push_back(milestone);
  const Index last = std::ssize(milestones_) - 1;
  const Index first = last / 3;
  const double batches = real(last - first);
  // A task that reads only padding waits for nothing, and can lead by more than the ring.
  const double in_flight = std::max(1.0, std::min(ring_, milestone.leading - real(last + 1)));
  const bool settled = batches >= in_flight + 2 && repeats(first, last);
  const bool ample = batches >= std::max(real(kAmpleBatches), 4 * in_flight);
  // The host's limit on the samples in flight shows only once in every so many.
  const double least =
      in_flight + 2 > ring_ ? in_flight : std::min(std::floor(in_flight), kLeastBatches);
  const bool dear = milestone.events >= kAffordableEvents && batches >= least;
  if (settled || ample || dear) return period(first, last);
  return std::nullopt;
}

}  // namespace acim::estimate
