#pragma once

#include <array>
#include <span>

#include "compiler/quantise/passes.hpp"

/// The arithmetic of calibration: from the values of a tensor to the range that its levels span.
namespace acim::compiler::quantiser {

/// Always holds zero.
struct Interval {
  double least = 0;
  double most = 0;

  void add(const Interval& other);
};

/// What a first look at the samples shows of a tensor.
class Extremes {
 public:
  /// At the `losing` ends it also looks for hiding values.
  void observe(std::span<const float> values, Ends losing);
  void add(const Extremes& other);

  /// Whether all are, but for those at a losing end.
  bool is_finite() const { return is_finite_; }
  /// Leaves out the values at a losing end that lie far from all the others.
  Interval range() const;
  /// Absent if some are left out of the range.
  std::optional<analog::DistinctValues> distinct() const;

 private:
  /// The largest magnitude with each exponent.
  using Octaves = std::array<float, 256>;

  Interval all_;
  bool is_finite_ = true;
  Ends losing_;
  Octaves losers_{};
  analog::DistinctValues distinct_;
};

/// Whole counts, so the order of the samples cannot matter.
class Histogram {
 public:
  void observe(std::span<const float> values, Interval all);
  void add(const Histogram& other);

  /// The part of `all` that gives the least squared error of rounding and clipping.
  Interval least_error(Interval all, analog::InputPrecision precision) const;

 private:
  static constexpr int kBins = 2048;

  double squared_error(Interval all, auto&& error_at) const;
  Interval draw_in(Interval all) const;
  Interval search(Interval all, analog::InputPrecision precision) const;

  std::array<Index, kBins> counts_{};
};

}  // namespace acim::compiler::quantiser
