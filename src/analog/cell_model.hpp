#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "acim/analog/device.hpp"
#include "analog/draws.hpp"
#include "analog/encoding.hpp"

namespace acim::analog {

/// A curve, sampled evenly up to twice g_max. One that is zero everywhere tests false.
class Table {
 public:
  Table() = default;
  Table(const std::function<double(double)>& curve, double g_max_us);

  explicit operator bool() const { return !points_.empty(); }
  float operator()(float g_us) const {
    const float position = g_us * per_us_;
    const auto below = static_cast<int>(std::min(position, kIntervals - 1.0F));
    const float* point = &points_[below];
    return point[0] + (position - static_cast<float>(below)) * (point[1] - point[0]);
  }
  /// For a row of cells, with zero for those that are open; valid until this thread's next call.
  const float* operator()(std::span<const float> us) const;

 private:
  static constexpr int kIntervals = 2048;

  float per_us_ = 0;
  std::vector<float> points_;
};

/// A device under one set of conditions, tabulated for one encoding of weights.
class CellModel {
 public:
  /// The statistics of cells that are programmed to one conductance.
  struct Target {
    float us = 0;
    float sigma_us = 0;
    float shift_us = 0;
    float relaxation_us = 0;  ///< spread beyond that of programming
    float drift_mean = 0;
    float drift_sigma = 0;
  };
  /// Those of a row of cells.
  struct Targets {
    const Target* by_weight = nullptr;
    const std::int8_t* weights = nullptr;
    bool shifted = true;  ///< false only if no target has a shift

    const Target& operator[](Index cell) const {
      return by_weight[static_cast<std::uint8_t>(weights[cell])];
    }
  };

  /// Remembers the latest models, since a chip's regions mostly share one.
  static std::shared_ptr<const CellModel> of(const config::DeviceConfig& device,
                                             const config::WeightsConfig& weights);
  CellModel(std::shared_ptr<const Device> data, const config::DeviceConfig& config,
            const config::WeightsConfig& weights);

  Target target(double us) const;
  Targets targets(const std::int8_t* weights, int crossbar) const {
    return {&targets_[Index{crossbar} * kCodes], weights, shifted_};
  }

  /// Draws of unit variance, with the shape of this device's programming error and read noise.
  float* draw_errors(RandomKey key, Index first_name, Index second_name, Index count,
                     Aligned<float>& buffer) const;
  /// Takes a row from what was written, not yet floored at zero, to this age and temperature.
  void age(Targets targets, RandomKey key, int row, std::span<float> us) const;
  /// Whether the cells are older than the device's earliest data.
  bool aged() const { return aged_; }
  bool noisy() const { return read_sigma_us || flicker_share_ || flicker_us_; }
  /// Turns a draw for each of a row's cells into one read of that cell.
  void read(std::span<const float> us, float* draws) const;

  std::shared_ptr<const Device> device;
  Conditions conditions;
  double volts = 0;
  double level_us = 0;
  double floor_levels = 0;  ///< g_min, rounded so that fixed point holds it exactly
  bool has_programming_error = false;

  Table read_sigma_us;
  /// A read cannot go below zero, which raises its mean and narrows its spread.
  Table read_bias_us;
  Table read_variance_us2;
  Table quadratic_us_per_v;
  Table cubic_us_per_v2;

 private:
  Table tabulate(const Curve& curve, std::string_view name) const;
  double evaluate(const Curve& curve, std::string_view name, double us, const Conditions& at) const;
  void check_spread(const Curve& curve, std::string_view name, const Conditions& at) const;
  void check_spreads() const;
  Conditions fresh_conditions() const;
  void tabulate_read_noise();
  void drift(Targets targets, RandomKey key, int row, std::span<float> us) const;

  bool programming_error_;
  bool aged_;
  bool shifted_ = false;
  double log_age_ = 0;  ///< the logarithm that drift exponents multiply
  Table flicker_share_;
  Table flicker_us_;
  Table at_temperature_us_;
  std::vector<Target> targets_;
};

}  // namespace acim::analog
