#include "compiler/quantise/outliers.hpp"

#include <algorithm>
#include <cmath>

namespace acim::compiler::quantiser {
namespace {

using Numbers = std::vector<double>;

/// Fewer tokens do not tell a channel's mean from its spread.
constexpr Index kLeastTokensToCentre = 32;
/// Enough of a matrix's outputs to judge a balance by.
constexpr Index kMostOutputsJudged = 1024;
constexpr int kQuarters = 4;

/// Raises each number to `share` of the median, and above zero.
Numbers floored(Numbers values, double share) {
  Numbers sorted = values;
  std::ranges::sort(sorted);
  const double least = sorted.back() > 0 ? sorted.back() * 1e-4 : 1;
  const double floor = std::max(sorted[sorted.size() / 2] * share, least);
  for (double& value : values) value = std::max(value, floor);
  return values;
}

/// By square roots, which are the same on every machine.
double to_quarters(double base, int quarters) {
  const double root = std::sqrt(std::sqrt(base));
  double power = 1;
  for (int i = 0; i < quarters; ++i) power *= root;
  return power;
}

/// Calls visit(row, outputs that it stands for, levels) on rows from all over the matrices.
template <class Visit>
void for_each_judged_row(std::span<const ReadingWeights> readers, Index width, Visit&& visit) {
  for (const ReadingWeights& reader : readers) {
    const Index outputs = reader.matrix.size() / width;
    const Index step = ceil_div(outputs, kMostOutputsJudged);
    for (Index output = 0; output < outputs; output += step) {
      visit(reader.matrix.values<float>().subspan(output * width, width), static_cast<double>(step),
            reader.levels);
    }
  }
}

/// The squared error that rounding adds to the products' results, to within a constant factor.
class ErrorModel {
 public:
  ErrorModel(const ChannelStatistics& seen, const Numbers& centres,
             std::span<const ReadingWeights> readers)
      : readers_(readers), weight_peaks_(centres.size()), weight_squares_(centres.size()) {
    for (std::size_t c = 0; c < centres.size(); ++c) {
      const ChannelStatistics::Channel& channel = seen.channels[c];
      below_.push_back(std::max(centres[c] - channel.least, 0.));
      above_.push_back(std::max(channel.most - centres[c], 0.));
      const double square = channel.squares / static_cast<double>(seen.tokens);
      power_.push_back(std::max(square - centres[c] * centres[c], 0.));
    }
    below_ = floored(below_, 1);
    above_ = floored(above_, 1);
    for_each_judged_row(readers, std::ssize(centres), [&](auto row, double count, double) {
      for (std::size_t c = 0; c < row.size(); ++c) {
        weight_peaks_[c] = std::max<double>(weight_peaks_[c], std::abs(row[c]));
        weight_squares_[c] += count * row[c] * row[c];
      }
    });
    weight_peaks_ = floored(weight_peaks_, 0.25);
  }

  /// The activation's peak to one power, over the weights' to another.
  Numbers divisors(int for_activations, int for_weights) const {
    Numbers result(below_.size());
    for (std::size_t c = 0; c < result.size(); ++c) {
      result[c] = to_quarters(std::max(below_[c], above_[c]), for_activations) /
                  to_quarters(weight_peaks_[c], for_weights);
    }
    return result;
  }

  double error(const Numbers& divisors, double steps) const {
    double below = 0;
    double above = 0;
    double weight_squares = 0;
    double power = 0;
    for (std::size_t c = 0; c < divisors.size(); ++c) {
      below = std::max(below, below_[c] / divisors[c]);
      above = std::max(above, above_[c] / divisors[c]);
      weight_squares += weight_squares_[c] * divisors[c] * divisors[c];
      power += power_[c] / (divisors[c] * divisors[c]);
    }
    double weight_steps = 0;
    for_each_judged_row(readers_, std::ssize(divisors), [&](auto row, double count, double levels) {
      double peak = 0;
      for (std::size_t c = 0; c < row.size(); ++c) {
        peak = std::max(peak, std::abs(row[c]) * divisors[c]);
      }
      weight_steps += count * (peak / levels) * (peak / levels);
    });
    const double step = (below + above) / steps;
    return step * step * weight_squares + weight_steps * power;
  }

 private:
  std::span<const ReadingWeights> readers_;
  Numbers below_;
  Numbers above_;
  Numbers power_;
  Numbers weight_peaks_;
  Numbers weight_squares_;
};

}  // namespace

void ChannelStatistics::observe(std::span<const float> values, Index width) {
  channels.resize(width, {HUGE_VALF, -HUGE_VALF});
  for (Index first = 0; first < std::ssize(values); first += width, ++tokens) {
    for (Index c = 0; c < width; ++c) {
      const float value = values[first + c];
      Channel& channel = channels[c];
      channel = {std::min(channel.least, value), std::max(channel.most, value), channel.sum + value,
                 channel.squares + double{value} * value};
    }
  }
}

void ChannelStatistics::add(const ChannelStatistics& other) {
  channels.resize(std::max(channels.size(), other.channels.size()), {HUGE_VALF, -HUGE_VALF});
  tokens += other.tokens;
  for (std::size_t c = 0; c < other.channels.size(); ++c) {
    const Channel& more = other.channels[c];
    Channel& channel = channels[c];
    channel = {std::min(channel.least, more.least), std::max(channel.most, more.most),
               channel.sum + more.sum, channel.squares + more.squares};
  }
}

bool ChannelStatistics::is_usable() const {
  return tokens > 0 && std::ranges::all_of(channels, [](const Channel& channel) {
           return std::isfinite(channel.squares);
         });
}

Balance balance_against(const ChannelStatistics& seen, std::span<const ReadingWeights> readers,
                        double steps) {
  Balance best;
  for (const ChannelStatistics::Channel& channel : seen.channels) {
    const double mean = channel.sum / static_cast<double>(seen.tokens);
    best.centres.push_back(seen.tokens < kLeastTokensToCentre ? 0 : mean);
  }
  const ErrorModel model(seen, best.centres, readers);
  best.divisors = model.divisors(0, 0);
  if (std::ranges::any_of(readers, &ReadingWeights::keeps_grid)) return best;
  double lowest = model.error(best.divisors, steps);
  for (int quarters = 1; quarters <= kQuarters; ++quarters) {
    for (const int for_weights : {0, kQuarters - quarters}) {
      Numbers divisors = model.divisors(quarters, for_weights);
      if (const double error = model.error(divisors, steps); error < lowest) {
        lowest = error;
        best.divisors = std::move(divisors);
      }
    }
  }
  return best;
}

std::vector<double> cautious_peaks(const ChannelStatistics& seen) {
  Numbers peaks;
  for (const ChannelStatistics::Channel& channel : seen.channels) {
    peaks.push_back(std::max(std::abs(channel.least), std::abs(channel.most)));
  }
  return floored(peaks, 1);
}

}  // namespace acim::compiler::quantiser
