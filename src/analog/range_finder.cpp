#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

#include "acim/base/error.hpp"
#include "analog/digitiser.hpp"

namespace acim::analog {
namespace {

using Method = config::AdcConfig::RangeMethod;

/// Magnitudes by the leading bits of their floats: 32 bins to an octave, from one half up. Counts
/// are integers, so their order cannot matter.
constexpr int kBins = 40 * 32;
constexpr int kDroppedBits = 18;
constexpr int kFirstBin = std::bit_cast<std::int32_t>(0.5F) >> kDroppedBits;
using Histogram = std::array<Index, kBins>;

int bin_of(float sum) {
  constexpr auto kLastEdge = std::bit_cast<float>((kFirstBin + kBins - 1) << kDroppedBits);
  const float above_first = std::abs(sum) > 0.5F ? std::abs(sum) : 0.5F;
  const float inside = above_first < kLastEdge ? above_first : kLastEdge;
  return (std::bit_cast<std::int32_t>(inside) >> kDroppedBits) - kFirstBin;
}

double lower_edge(int bin) { return std::bit_cast<float>((bin + kFirstBin) << kDroppedBits); }

/// The first bin also holds the zeros, which no range harms.
double centre(int bin) { return bin == 0 ? 0 : (lower_edge(bin) + lower_edge(bin + 1)) / 2; }

double percentile_range(const std::vector<double>& counts, double percentile) {
  double beyond = std::accumulate(counts.begin(), counts.end(), 0.0) * (1 - percentile / 100);
  int bin = kBins - 1;
  while (bin > 0 && (beyond -= counts[bin]) >= 0) --bin;
  return lower_edge(bin + 1);
}

/// The range with the least squared error of rounding and clipping together. A sum far below one
/// step rounds to zero, so its error is itself.
double least_error_range(const std::vector<double>& counts, double top_code) {
  std::vector<double> count_below(kBins + 1);
  std::vector<double> squares_below(kBins + 1);
  for (int bin = 0; bin < kBins; ++bin) {
    count_below[bin + 1] = count_below[bin] + counts[bin];
    squares_below[bin + 1] = squares_below[bin] + counts[bin] * centre(bin) * centre(bin);
  }
  double best_range = 0;
  double best_error = std::numeric_limits<double>::infinity();
  std::array<double, 3> clipped{};  // the moments of the sums beyond the range
  for (int bin = bin_of(static_cast<float>(percentile_range(counts, 100))) - 1; bin >= 0; --bin) {
    const double range = lower_edge(bin + 1);
    const double rounding = range / top_code / std::sqrt(12.0);
    const int small = std::min(std::max(bin_of(static_cast<float>(rounding)), 1), bin + 1);
    const double error = squares_below[small] +
                         (count_below[bin + 1] - count_below[small]) * rounding * rounding +
                         clipped[2] - 2 * range * clipped[1] + range * range * clipped[0];
    if (error < best_error) {
      best_error = error;
      best_range = range;
    }
    clipped[0] += counts[bin];
    clipped[1] += counts[bin] * centre(bin);
    clipped[2] += counts[bin] * centre(bin) * centre(bin);
  }
  return best_range;
}

/// Ranges are stored in the artifact, so they come from sums that no error has touched.
config::AnalogConfig without_array_errors(config::AnalogConfig config) {
  config.input.time_constant_cycles.reset();
  config.input.gain_sigma = config.input.inl_lsb = config.input.noise_lsb = config.input.coupling =
      0;
  return config;
}

/// The largest sum that any weights and inputs could give.
double full_scale(const Site& site, const CellModel& model, const InputCode& inputs) {
  const config::WeightsConfig& weights = site.config().weights;
  double drive = 0;
  for (const InputCode::Phase& phase : inputs.phases()) {
    if (phase.group == 0) drive += static_cast<double>(phase.weight) * inputs.top_level();
  }
  // Where the mapping leaves cells erased, the fullest column counts.
  std::vector<int> written(site.layout.columns);
  for (int row = 0; row < site.layout.rows; ++row) {
    for (int column = 0; column < site.layout.columns; ++column)
      written[column] += site.written(row, column) ? 1 : 0;
  }
  const WeightCode code(weights);
  double levels = subtracts_in_analog(weights) ? 0 : model.floor_levels;
  for (int crossbar = 0; crossbar < code.crossbars() && code.plane_of(crossbar) == 0; ++crossbar) {
    levels += std::max(code.share(crossbar), 0.0F) * static_cast<double>(code.top_level());
  }
  return std::max(*std::ranges::max_element(written), 1) * drive * levels;
}

}  // namespace

struct RangeFinder::State {
  State(const Site& site, Cells cells)
      : adc(site.config().adc), top_code(full_scale_code(site.layout)), columns(site.columns()) {
    const InputCode inputs(site.layout);
    largest = full_scale(site, *cells.model, inputs);
    whole_sums = cells.model->floor_levels == 0 || subtracts_in_analog(site.config().weights);
    if (adc.range || adc.range_method == Method::full_scale) return;
    sensor.emplace(site, std::move(cells), std::nullopt);
    // An error costs the square of its place in the total.
    const std::vector<float> places = line_places(inputs, WeightCode(site.config().weights));
    for (const float place : places) {
      const double share = static_cast<double>(place) / places.back();
      line_weights.push_back(adc.range_method == Method::percentile
                                 ? 1
                                 : std::llround(std::ceil(share * share * (1 << 16))));
    }
  }

  config::AdcConfig adc;
  double top_code;
  int columns;
  double largest = 0;
  bool whole_sums = false;
  std::optional<Sensor> sensor;  ///< absent if the range does not depend on inputs
  std::vector<Index> line_weights;
  std::mutex mutex;
  Histogram histogram{};
};

RangeFinder::RangeFinder(const RegionLayout& layout) {
  ensure(layout.config != nullptr, "a region needs a configuration");
  const config::AnalogConfig config = without_array_errors(*layout.config);
  RegionLayout nominal = layout;
  nominal.config = &config;
  const Site site(nominal, RandomKey());
  state_ = std::make_unique<State>(site, nominal_cells(site));
}

RangeFinder::RangeFinder(RangeFinder&&) noexcept = default;
RangeFinder::~RangeFinder() = default;

void RangeFinder::observe(Index firings, const std::uint8_t* inputs, Index pitch) {
  if (!state_->sensor) return;
  const Sensor& sensor = *state_->sensor;
  thread_local ColumnSums::Storage storage;
  Histogram histogram{};
  std::vector<int> bins(state_->columns);
  for (Index first = 0; first < firings; first += sensor.block()) {
    const Index count = std::min(sensor.block(), firings - first);
    storage.driven_us = 0;
    sensor.sense({.count = count}, inputs + first * pitch, pitch, storage);
    const float* sums = storage.sums.data();
    for (Index firing = 0; firing < count; ++firing) {
      for (const Index weight : state_->line_weights) {
        std::transform(sums, sums + bins.size(), bins.begin(),
                       [](float sum) { return bin_of(sum); });
        for (const int bin : bins) histogram[bin] += weight;
        sums += sensor.width();
      }
    }
  }
  const std::scoped_lock lock(state_->mutex);
  std::ranges::transform(state_->histogram, histogram, state_->histogram.begin(), std::plus());
}

double RangeFinder::range() const {
  State& state = *state_;
  if (state.adc.range) return *state.adc.range;
  const std::scoped_lock lock(state.mutex);
  const std::vector<double> counts(state.histogram.begin(), state.histogram.end());
  if (std::all_of(counts.begin() + 1, counts.end(), [](double count) { return count == 0; }))
    return state.largest;
  if (state.adc.range_method == Method::percentile)
    return percentile_range(counts, state.adc.range_percentile);
  // Steps of exactly one convert whole sums without any error.
  if (state.whole_sums && percentile_range(counts, 100) <= state.top_code + 1)
    return state.top_code;
  return least_error_range(counts, state.top_code);
}

}  // namespace acim::analog
