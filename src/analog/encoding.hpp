#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "acim/analog/region.hpp"

namespace acim::analog {

constexpr int kCodes = 256;

/// How int8 weights become cell levels. A weight has one cell in each of several crossbars, which
/// are numbered by slice, the lowest first, and then by the side of the pair. A plane is the sums
/// that are converted together: a crossbar's, the difference of a pair of them, or the
/// weighted sum of all pairs.
class WeightCode {
 public:
  explicit WeightCode(const config::WeightsConfig& config);

  int crossbars() const { return config_.cells_per_weight(); }
  int planes() const { return config_.sums_per_weight(); }
  /// The level at g_max.
  int top_level() const { return top_level_; }
  /// Weight steps in one stored step.
  double step() const { return step_; }

  /// The weight in stored steps.
  int stored(int weight) const;
  double cell_level(int weight, int crossbar) const;
  /// What one of the crossbar's levels adds to the stored weight.
  double crossbar_place(int crossbar) const;
  int plane_of(int crossbar) const { return crossbar / (crossbars() / planes()); }
  /// The factor with which the crossbar's current enters its plane's.
  float share(int crossbar) const {
    return static_cast<float>(crossbar_place(crossbar) / plane_place(plane_of(crossbar)));
  }
  double plane_place(int plane) const { return crossbar_place(plane * (crossbars() / planes())); }

 private:
  config::WeightsConfig config_;
  int cell_bits_;
  int top_level_;
  double step_;
};

/// How input codes become a level on each row in each phase. Phases are numbered by pass, then from
/// the lowest digit up; a group is the phases that are added before one conversion.
class InputCode {
 public:
  struct Phase {
    int group = 0;
    float weight = 1;  ///< within the group
  };

  explicit InputCode(const RegionLayout& layout);

  int bits_per_phase() const { return bits_per_phase_; }
  int top_level() const { return (1 << bits_per_phase_) - 1; }
  /// The code that leaves a row undriven.
  int origin() const { return origin_; }
  /// Whether levels are simply the signed digits of code - origin.
  bool plain() const { return plain_; }
  /// Input steps in one applied step.
  double step() const { return step_; }
  const std::vector<Phase>& phases() const { return phases_; }
  const std::vector<double>& group_places() const { return group_places_; }

  /// The code in applied steps.
  int applied(int code) const { return applied_[code]; }
  const std::array<std::int16_t, kCodes>& levels(int phase) const { return levels_[phase]; }

 private:
  void add_phase(const config::InputConfig& config, int pass, int digit);

  int bits_per_phase_ = 1;
  int origin_ = 0;
  bool plain_ = false;
  double step_ = 1;
  std::array<int, kCodes> applied_{};
  std::vector<Phase> phases_;
  std::vector<double> group_places_;
  std::vector<std::array<std::int16_t, kCodes>> levels_;
};

inline bool is_pulsed(const config::InputConfig& input) {
  return input.modulation == config::InputConfig::Modulation::pulse_width;
}
/// Whether a pair is subtracted before its ADC, which keeps g_min out of the sums.
inline bool subtracts_in_analog(const config::WeightsConfig& weights) {
  return weights.subtraction == config::WeightsConfig::Subtraction::analog;
}

/// Whether rows carry either polarity. No input lies below a zero point of 0.
bool has_signed_levels(const RegionLayout& layout);
/// Whether the sums that reach the ADCs can be negative.
bool has_signed_sums(const RegionLayout& layout);
/// The code that stands for the ADC's range. One signed bit has codes at minus and plus a half.
double full_scale_code(const RegionLayout& layout);

}  // namespace acim::analog
