#include "acim/result/statistics.hpp"

#include <array>
#include <cmath>
#include <numeric>

namespace acim::result {
namespace {

/// Samples that overlap shift each other's finishing times a little, even in a steady state.
constexpr double kJitter = 0.02;

/// The 97.5 % point of Student's t: a table, then the Cornish-Fisher series, both to four digits.
double student_t(Index freedom) {
  constexpr std::array kFew{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (freedom <= std::ssize(kFew)) return kFew.at(freedom - 1);
  const double step = 1 / static_cast<double>(freedom);
  return 1.959964 + step * (2.372271 + step * (2.822499 + step * 2.555850));
}

}  // namespace

std::optional<double> steady_interval(std::span<const Cycle> finished, double busiest_cycles) {
  if (std::ssize(finished) < kLeastSamplesForInterval) return std::nullopt;
  const std::size_t margin = finished.size() / 4;
  const auto middle = finished.subspan(margin, finished.size() - 2 * margin);
  const double gap =
      static_cast<double>(middle.back() - middle.front()) / static_cast<double>(middle.size() - 1);
  if (gap <= 0 || gap < busiest_cycles * (1 - kJitter)) return std::nullopt;
  return std::max(gap, busiest_cycles);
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
