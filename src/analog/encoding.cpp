#include "analog/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "acim/analog/precision.hpp"

namespace acim::analog {
namespace {

using Encoding = config::WeightsConfig::Encoding;
using Levels = config::WeightsConfig::Levels;
using Sign = config::InputConfig::Sign;

/// Given steps in one step of `bits`, whose levels up to `top` must reach `largest`. Wider values
/// keep the 8 bits at their top.
double step_for(int bits, int top, int largest) {
  if (bits >= 8) return std::ldexp(1.0, 8 - bits);
  return largest <= top + 1 ? 1 : static_cast<double>(largest) / top;
}

/// One cell of one bit is at g_min for -1 and at g_max for +1, so its level is worth two steps.
bool is_one_binary_cell(const config::WeightsConfig& config) {
  return config.bits == 1 && !config.paired();
}

int origin_of(const RegionLayout& layout) {
  return layout.config->input.sign == Sign::offset ? 0 : layout.input_zero_point;
}

}  // namespace

Range input_codes(const RegionLayout& layout) {
  const int top = layout.levels_fit ? (1 << layout.config->input.bits) - 1 : kCodes;
  return overlap({0, kCodes}, {origin_of(layout) - top, origin_of(layout) + top + 1});
}

WeightCode::WeightCode(const config::WeightsConfig& config)
    : config_(config),
      cell_bits_(config.cell_bits.value_or(config.stored_bits())),
      top_level_((1 << cell_bits_) - 1),
      step_(step_for(config.bits, WeightPrecision::of(config).top_level(),
                     config.levels == Levels::int8 ? INT8_MAX : 0)) {
  // The magnitude of the lowest level must lie within the cells' range too.
  if (config.levels == Levels::with_lowest && config.paired()) {
    const int top_slice = (config.slices() - 1) * cell_bits_;
    top_level_ = std::max(top_level_, 1 << (config.stored_bits() - top_slice));
  }
}

int WeightCode::stored(int weight) const {
  const auto level = static_cast<int>(std::lround(weight / step_));
  if (config_.bits >= 8) return level;
  const WeightPrecision precision = WeightPrecision::of(config_);
  const int top = precision.top_level();
  return std::clamp(level, config_.levels == Levels::with_lowest ? precision.lowest_level() : -top,
                    top);
}

double WeightCode::cell_level(int weight, int crossbar) const {
  const int value = stored(weight);
  if (is_one_binary_cell(config_)) return (value + 1) / 2.0;
  const int slice = config_.paired() ? crossbar / 2 : crossbar;
  const int bits = config_.paired() ? std::abs(value) : value + (1 << (config_.bits - 1));
  int digit = bits >> (slice * cell_bits_);
  // The top slice is not masked: the magnitude of the lowest level needs one more bit.
  if (slice + 1 < config_.slices()) digit &= (1 << cell_bits_) - 1;
  if (!config_.paired()) return digit;
  const bool raised = (value < 0) == (crossbar % 2 == 1);
  if (config_.encoding == Encoding::one_sided) return raised ? digit : 0;
  const double middle = std::max(top_level(), digit) / 2.0;
  return middle + (raised ? digit : -digit) / 2.0;
}

double WeightCode::crossbar_place(int crossbar) const {
  if (is_one_binary_cell(config_)) return 2;
  if (!config_.paired()) return std::ldexp(1.0, crossbar * cell_bits_);
  return std::ldexp(crossbar % 2 == 0 ? 1.0 : -1.0, crossbar / 2 * cell_bits_);
}

InputCode::InputCode(const RegionLayout& layout) {
  const config::InputConfig& config = layout.config->input;
  bits_per_phase_ = config.bits_per_phase;
  origin_ = origin_of(layout);
  plain_ = config.sign != Sign::two_pass && config.bits == 8;
  const int top = (1 << config.bits) - 1;
  const int largest = std::max(origin_, kCodes - 1 - origin_);
  step_ = step_for(config.bits, top, layout.levels_fit ? 0 : largest);
  for (int code = 0; code < kCodes; ++code) {
    const int value = code - origin_;
    applied_[code] =
        std::clamp(step_ == 1 ? value : static_cast<int>(std::lround(value / step_)), -top, top);
  }
  for (int pass = 0; pass < config.passes(); ++pass) {
    for (int digit = 0; digit < config.phases_per_pass(); ++digit) add_phase(config, pass, digit);
  }
}

void InputCode::add_phase(const config::InputConfig& config, int pass, int digit) {
  const int position = digit % config.phases_per_conversion;
  const int sign = pass == 0 ? 1 : -1;
  if (position == 0) group_places_.push_back(std::ldexp(sign, digit * bits_per_phase_));
  phases_.push_back(
      {static_cast<int>(group_places_.size()) - 1, std::ldexp(1.0F, position * bits_per_phase_)});
  auto& levels = levels_.emplace_back();
  for (int code = 0; code < kCodes; ++code) {
    const int value =
        config.sign == Sign::two_pass ? std::max(sign * applied_[code], 0) : applied_[code];
    const int level = (std::abs(value) >> (digit * bits_per_phase_)) & top_level();
    levels[code] = static_cast<std::int16_t>(value < 0 ? -level : level);
  }
}

bool has_signed_levels(const RegionLayout& layout) {
  return layout.config->input.sign == Sign::bipolar && layout.input_zero_point != 0;
}

bool has_signed_sums(const RegionLayout& layout) {
  return subtracts_in_analog(layout.config->weights) || has_signed_levels(layout);
}

double full_scale_code(const RegionLayout& layout) {
  const int bits = layout.config->adc.bits - (has_signed_sums(layout) ? 1 : 0);
  return std::max(std::ldexp(1.0, bits) - 1, 0.5);
}

}  // namespace acim::analog
