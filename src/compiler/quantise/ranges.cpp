#include "compiler/quantise/ranges.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace acim::compiler::quantiser {
namespace {

constexpr double kShrink = 0.98;
/// Hiding values are at least this many times as large as any other value.
constexpr double kLeastGap = 8;

/// The largest of the ascending magnitudes that lies before a wide gap.
double before_gap(std::span<const float> magnitudes, double other_end) {
  double kept = 0;
  for (const double size : magnitudes) {
    const double rest = std::max(kept, other_end);
    if (size >= kLeastFarValue && rest > 0 && size > kLeastGap * rest) break;
    kept = std::max(kept, size);
  }
  return kept;
}

}  // namespace

void Interval::add(const Interval& other) {
  least = std::min(least, other.least);
  most = std::max(most, other.most);
}

void Extremes::observe(std::span<const float> values, Ends losing) {
  losing_ = losing;
  float least = 0;
  float most = 0;
  bool finite = true;
  for (const float value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
    finite &= std::isfinite(value) || losing.includes(value);
  }
  all_.add({least, most});
  is_finite_ &= finite;
  for (std::size_t i = 0; i < values.size() && distinct_.are_few(); ++i) {
    distinct_.add(values[i]);
  }
  if (!losing.low && !losing.high) return;
  for (const float value : values) {
    const float size = losing.includes(value) && std::isfinite(value) ? std::abs(value) : 0;
    float& largest = losers_[std::bit_cast<std::uint32_t>(size) >> 23];
    largest = std::max(largest, size);
  }
}

void Extremes::add(const Extremes& other) {
  all_.add(other.all_);
  is_finite_ &= other.is_finite_;
  losing_ = {losing_.low || other.losing_.low, losing_.high || other.losing_.high};
  std::ranges::transform(losers_, other.losers_, losers_.begin(), std::ranges::max);
  distinct_.add(other.distinct_);
}

Interval Extremes::range() const {
  if (losing_.low) return {-before_gap(losers_, all_.most), all_.most};
  if (losing_.high) return {all_.least, before_gap(losers_, -all_.least)};
  return all_;
}

std::optional<analog::DistinctValues> Extremes::distinct() const {
  const Interval kept = range();
  if (kept.least != all_.least || kept.most != all_.most) return {};
  return distinct_;
}

void Histogram::observe(std::span<const float> values, Interval all) {
  if (all.most == all.least) return;
  const double bins_per_unit = kBins / (all.most - all.least);
  for (const float value : values) {
    // Zero is always exact, and what lies outside is a hiding value.
    if (value == 0 || value < all.least || value > all.most) continue;
    ++counts_[std::min(static_cast<int>((value - all.least) * bins_per_unit), kBins - 1)];
  }
}

void Histogram::add(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
}

double Histogram::squared_error(Interval all, auto&& error_at) const {
  double error = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    const double value = all.least + (bin + 0.5) * (all.most - all.least) / kBins;
    error += static_cast<double>(counts_[bin]) * error_at(value);
  }
  return error;
}

/// With 256 levels the error of rounding is uniform, and the total has one minimum. Draws each end
/// in, in turn, while that lowers it.
Interval Histogram::draw_in(Interval all) const {
  const auto error_of = [&](Interval kept) {
    const double step = (kept.most - kept.least) / UINT8_MAX;
    return squared_error(all, [&](double value) {
      const double clipped = value - std::clamp(value, kept.least, kept.most);
      return clipped * clipped + step * step / 12;
    });
  };
  Interval best = all;
  double lowest = error_of(best);
  for (bool improved = true; improved;) {
    improved = false;
    for (double Interval::*end : {&Interval::least, &Interval::most}) {
      Interval trial = best;
      trial.*end *= kShrink;
      const double error = error_of(trial);
      if (error >= lowest) continue;
      best = trial;
      lowest = error;
      improved = true;
    }
  }
  return best;
}

/// With few levels it matters where each one lies. Scans both ends together, then each alone.
Interval Histogram::search(Interval all, analog::InputPrecision precision) const {
  constexpr int kTrials = 200;
  Interval best = all;
  double lowest = HUGE_VAL;
  const auto scan = [&](Interval trial, Interval factors) {
    for (int tried = 0; tried < kTrials; ++tried) {
      const analog::InputGrid grid = precision.covering(trial.least, trial.most);
      const double error = squared_error(all, [&](double value) {
        const double code = std::clamp<double>(value / grid.step + grid.zero_point, 0, grid.top);
        const double held = grid.step * (static_cast<int>(std::lrint(code)) - grid.zero_point);
        return (value - held) * (value - held);
      });
      if (error < lowest) {
        lowest = error;
        best = trial;
      }
      trial = {trial.least * factors.least, trial.most * factors.most};
    }
  };
  scan(all, {kShrink, kShrink});
  if (all.least == 0 || precision.has_sign) return best;
  scan({all.least, best.most}, {kShrink, 1});
  scan({best.least, all.most}, {1, kShrink});
  return best;
}

Interval Histogram::least_error(Interval all, analog::InputPrecision precision) const {
  return precision.is_narrow() ? search(all, precision) : draw_in(all);
}

}  // namespace acim::compiler::quantiser
