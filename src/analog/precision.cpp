#include "acim/analog/precision.hpp"

#include <algorithm>
#include <cmath>

#include "acim/base/error.hpp"

namespace acim::analog {
namespace {

/// Adding and subtracting it rounds a small number, without a call on the baseline instruction set.
double nearest_level(double value) { return value + 0x1.8p52 - 0x1.8p52; }

bool lie_on_grid(const auto& values, double levels_per_unit) {
  return std::ranges::all_of(values, [&](float value) {
    const double level = value * levels_per_unit;
    return std::abs(level - nearest_level(level)) < 1e-3;
  });
}

double rounding_error(std::span<const float> weights, double step, double top) {
  double squares = 0;
  for (const float weight : weights) {
    const double size = std::abs(weight);
    const double error = size - step * std::min(nearest_level(size / step), top);
    squares += error * error;
  }
  return squares;
}

double least_error_step(std::span<const float> weights, double top) {
  constexpr int kTrials = 64;
  constexpr double kShrink = 0.95;
  double step = peak_weight(weights) / top;
  double best = step;
  double lowest = HUGE_VAL;
  for (int trial = 0; trial < kTrials; ++trial, step *= kShrink) {
    const double error = rounding_error(weights, step, top);
    if (error >= lowest) continue;
    lowest = error;
    best = step;
  }
  return best;
}

/// The mean magnitude is the scale with the least squared error. Where cells cannot hold a zero,
/// zeros take the two signs in turn, so that they cancel.
double binarise(std::span<const float> weights, bool has_zero, std::int8_t* levels) {
  double sum = 0;
  double count = 0;
  int next_zero = has_zero ? 0 : 1;
  for (const float weight : weights) {
    int level = weight > 0 ? 1 : -1;
    if (weight == 0) {
      level = next_zero;
      next_zero = -next_zero;
    }
    sum += std::abs(weight);
    count += std::abs(level);
    *levels++ = static_cast<std::int8_t>(level);
  }
  return count > 0 ? sum / count : 0;
}

}  // namespace

void DistinctValues::add(const DistinctValues& other) {
  for (const float value : other.values_) add(value);
}

InputPrecision InputPrecision::of(const config::InputConfig& config) {
  if (config.bits >= 8) return {};
  return {config.bits, config.sign != config::InputConfig::Sign::offset};
}

bool InputPrecision::holds(int below, int above) const {
  return (has_sign ? std::max(below, above) : below + above) <= top_level();
}

InputGrid InputPrecision::with_step(double step, int below, int above) const {
  const int top = top_level();
  if (below == 0) return {step, 0, top};
  if (has_sign) return {step, top, 2 * top};
  return {step, std::clamp((top + 1) / 2, below, top - above), top};
}

InputGrid InputPrecision::covering(double least, double most) const {
  const double below = std::max(-least, 0.);
  const double above = std::max(most, 0.);
  const int top = top_level();
  const auto step = static_cast<float>((has_sign ? std::max(below, above) : below + above) / top);
  if (!std::isnormal(step)) return {1.F / static_cast<float>(top), 0, top};  // any scale holds 0
  if (has_sign) return with_step(step, below > 0 ? top : 0, top);
  return {step, static_cast<int>(std::nearbyint(below / step)), top};
}

std::optional<InputGrid> InputPrecision::exactly(const DistinctValues& values) const {
  if (!values.are_few() || values.all_but_zero().empty()) return {};
  double below = 0;
  double above = 0;
  for (const double value : values.all_but_zero()) {
    below = std::max(below, -value);
    above = std::max(above, value);
  }
  const double peak = std::max(below, above);
  if (!std::isnormal(static_cast<float>(peak / top_level()))) return {};
  for (int levels = top_level(); levels > 0; --levels) {
    const double levels_per_unit = levels / peak;
    if (!lie_on_grid(values.all_but_zero(), levels_per_unit)) continue;
    const auto down = static_cast<int>(nearest_level(below * levels_per_unit));
    const auto up = static_cast<int>(nearest_level(above * levels_per_unit));
    if (holds(down, up)) return with_step(peak / levels, down, up);
  }
  return {};
}

WeightPrecision WeightPrecision::of(const config::WeightsConfig& config) {
  return {std::min(config.bits, 8), config.bits > 1 || config.paired()};
}

bool sets_precision(std::string_view key) {
  return key == "weights.bits" || key == "weights.scale" || key == "input.bits";
}

Index columns_in_scale(const config::AnalogConfig& config) {
  using enum config::WeightsConfig::Scale;
  if (config.weights.scale == channel) return 1;
  return config.weights.scale == array ? config.array.columns : INT32_MAX;
}

float peak_weight(std::span<const float> weights) {
  float largest = 0;
  bool finite = true;
  for (const float weight : weights) {
    largest = std::max(largest, std::abs(weight));
    finite &= std::isfinite(weight);
  }
  require(finite, "a weight is NaN or infinite; export the model again");
  return largest;
}

std::optional<double> WeightPrecision::exact_step(std::span<const float> weights) const {
  const double peak = peak_weight(weights);
  if (peak == 0) return 0;
  if (!has_zero && std::ranges::count(weights, 0.F) > 0) return {};
  for (int top = top_level(); top > top_level() / 2; --top) {  // coarser grids lie within these
    if (lie_on_grid(weights, top / peak)) return 1 / (top / peak);
  }
  const double levels_per_unit = -lowest_level() / peak;
  if (!lie_on_grid(weights, levels_per_unit)) return {};
  if (nearest_level(std::ranges::max(weights) * levels_per_unit) > top_level()) return {};
  return 1 / levels_per_unit;
}

double WeightPrecision::quantise(std::span<const float> weights, std::int8_t* levels) const {
  const std::optional<double> exact = exact_step(weights);
  if (bits == 1) {
    const double mean = binarise(weights, has_zero, levels);
    return exact.value_or(mean);
  }
  const double top = top_level();
  double step = exact.value_or(0);
  if (!exact) step = bits < 8 ? least_error_step(weights, top) : peak_weight(weights) / top;
  const double levels_per_unit = step == 0 ? 0 : 1 / step;
  const double lowest = exact ? lowest_level() : -top;
  std::ranges::transform(weights, levels, [&](float weight) {
    return static_cast<std::int8_t>(
        std::clamp(nearest_level(weight * levels_per_unit), lowest, top));
  });
  return step;
}

}  // namespace acim::analog
