#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>

#include "acim/config/analog.hpp"

/// The levels that an array takes, and how real numbers are rounded to them, once.
namespace acim::analog {

/// value = step * (code - zero_point), for the codes from 0 to `top`.
struct InputGrid {
  double step = 1;
  int zero_point = 0;
  int top = 255;
};

/// The different values of a tensor, as long as they are few enough to lie on a grid.
class DistinctValues {
 public:
  void add(float value) {
    if (are_few() && value != 0) values_.insert(value);
  }
  void add(const DistinctValues& other);

  bool are_few() const { return values_.size() <= kMost; }
  const std::unordered_set<float>& all_but_zero() const { return values_; }

 private:
  static constexpr std::size_t kMost = 255;

  std::unordered_set<float> values_;
};

/// What a layer's row drivers can apply. By default, any uint8 code.
struct InputPrecision {
  int bits = 8;
  bool has_sign = false;  ///< besides its bits

  static InputPrecision of(const config::InputConfig& config);

  bool is_narrow() const { return bits < 8; }
  int top_level() const { return (1 << bits) - 1; }
  /// Whether it has this many levels below zero and above.
  bool holds(int below, int above) const;

  /// The finest grid that holds zero exactly, and covers [least, most].
  InputGrid covering(double least, double most) const;
  /// The grid of this step, with room for that many levels below zero and above.
  InputGrid with_step(double step, int below, int above) const;
  /// The finest grid that holds every value exactly, if there is one.
  std::optional<InputGrid> exactly(const DistinctValues& values) const;

  auto operator<=>(const InputPrecision&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// What a layer's cells can hold. By default, any int8 level.
struct WeightPrecision {
  int bits = 8;
  bool has_zero = true;  ///< a single cell of one bit has not

  static WeightPrecision of(const config::WeightsConfig& config);

  int top_level() const { return bits == 1 ? 1 : (1 << (bits - 1)) - 1; }
  /// One beyond -top_level() in two's complement. Only weights that come with it use it.
  int lowest_level() const { return bits == 1 ? -1 : -top_level() - 1; }

  /// The finest step that holds every weight exactly, if there is one; 0 if all are zero.
  std::optional<double> exact_step(std::span<const float> weights) const;
  /// Writes the levels of weights that share a scale, and returns it. Weights on a grid stay on it.
  /// Others span the levels or, below 8 bits, are clipped for the least squared error.
  double quantise(std::span<const float> weights, std::int8_t* levels) const;

  bool operator==(const WeightPrecision&) const = default;
};

/// Whether a parameter decides the levels, which an ideal chip has as well.
bool sets_precision(std::string_view key);

/// The most columns of a matrix whose weights share a scale.
Index columns_in_scale(const config::AnalogConfig& config);

/// The largest magnitude. Refuses NaN and infinity.
float peak_weight(std::span<const float> weights);

}  // namespace acim::analog
