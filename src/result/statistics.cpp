#include "acim/result/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace acim::result {
namespace {

/// Samples that overlap shift each other's finishing times a little, even in a steady state.
constexpr double kJitter = 0.02;
constexpr double kAgreement = 0.05;

/// The 97.5 % point of Student's t: a table, then the Cornish-Fisher series, both to four digits.
double student_t(Index freedom) {
  constexpr std::array kFew{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (freedom <= std::ssize(kFew)) return kFew.at(freedom - 1);
  const double step = 1 / static_cast<double>(freedom);
  return 1.959964 + step * (2.372271 + step * (2.822499 + step * 2.555850));
}

/// By least squares, so that samples which finish in bursts do not bias it.
double slope(std::span<const Cycle> times) {
  const auto count = static_cast<double>(times.size());
  double sum = 0;
  for (double position = (1 - count) / 2; const Cycle time : times) {
    sum += position++ * static_cast<double>(time - times.front());
  }
  return 12 * sum / (count * (count * count - 1));
}

bool agree(double a, double b, double share) { return std::abs(a - b) <= share * std::max(a, b); }

bool has_settled(std::span<const Cycle> times, double gap) {
  constexpr std::size_t kLeastEven = 4;
  constexpr std::size_t kLeastHalved = 12;
  if (times.size() >= kLeastHalved) {
    const std::size_t half = times.size() / 2;
    return agree(slope(times.first(half)), slope(times.last(half)), kAgreement);
  }
  const auto uneven = [&](Cycle before, Cycle after) {
    return !agree(static_cast<double>(after - before), gap, kAgreement);
  };
  return times.size() >= kLeastEven && std::ranges::adjacent_find(times, uneven) == times.end();
}

}  // namespace

std::optional<double> steady_interval(std::span<const Cycle> finished, const Pace& pace) {
  if (std::ssize(finished) < std::max(kLeastSamplesForInterval, 2 * pace.batch))
    return std::nullopt;
  if (pace.batch > 1) {
    const Index later = (std::ssize(finished) / pace.batch - 1) * pace.batch;
    const Cycle cycles = finished[pace.batch - 1 + later] - finished[pace.batch - 1];
    return std::max(static_cast<double>(cycles) / static_cast<double>(later), pace.least);
  }
  const std::size_t margin = finished.size() / 4;
  const auto middle = finished.subspan(margin, finished.size() - 2 * margin);
  const double gap = slope(middle);
  if (gap <= 0 || gap < pace.least * (1 - kJitter)) return std::nullopt;
  // A short run can keep more samples in flight than the host's ring would let a long one.
  const bool ring_untried = std::ssize(finished) < 4 * pace.most_in_flight;
  if (ring_untried &&
      gap * static_cast<double>(pace.most_in_flight) < static_cast<double>(finished.front()))
    return std::nullopt;
  if (!agree(gap, pace.busiest, kAgreement) && !has_settled(middle, gap)) return std::nullopt;
  return std::max(gap, pace.least);
}

Statistic summarise(std::vector<double> trials) {
  const auto count = static_cast<double>(trials.size());
  Statistic statistic;
  statistic.mean = std::accumulate(trials.begin(), trials.end(), 0.0) / count;
  if (trials.size() > 1) {
    double squares = 0;
    for (const double trial : trials) {
      squares += (trial - statistic.mean) * (trial - statistic.mean);
    }
    const double deviation = std::sqrt(squares / (count - 1));
    statistic.deviation = deviation;
    statistic.confidence95 = student_t(std::ssize(trials) - 1) * deviation / std::sqrt(count);
  }
  statistic.trials = std::move(trials);
  return statistic;
}

std::optional<double> snr_db(double relative_error) {
  if (relative_error == 0) return std::nullopt;
  // Rounded, because the last bit of a logarithm differs between C libraries.
  return std::round(-2000 * std::log10(relative_error)) / 100;
}

}  // namespace acim::result
