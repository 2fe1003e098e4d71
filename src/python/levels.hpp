#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "acim/analog/precision.hpp"
#include "acim/base/integers.hpp"

/// Between a caller's numbers and the levels that an array takes.
namespace acim::python {

/// A matrix in the caller's memory. Strides count elements, and may be zero or negative.
struct MatrixView {
  using Data = std::variant<const float*, const double*, const std::uint8_t*, const std::int8_t*,
                            const std::int32_t*, const std::int64_t*>;
  Data data;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 0;

  bool holds_integers() const;
};

/// Integers that fit `weights.bits` are levels already. Other weights are rounded to it.
struct WeightLevels {
  WeightLevels(const MatrixView& weights, const config::AnalogConfig& config);

  /// A dense copy of a rectangle.
  std::vector<std::int8_t> cut(Range rows, Range columns) const;

  std::vector<std::int8_t> levels;  ///< [rows][columns]
  std::vector<double> steps;        ///< of each column
};

using Interval = std::pair<double, double>;

struct Clipping {
  Index values = 0;      ///< beyond the range
  Index far_values = 0;  ///< beyond it by over half its width

  Clipping& operator+=(const Clipping& other);
};

/// One step and zero point for all inputs, with zero exact. Integers that fit have a step of 1.
class InputScale {
 public:
  /// Spans `range`, or else all of `calibration`.
  InputScale(const MatrixView& calibration, std::optional<Interval> range,
             analog::InputPrecision precision);

  /// Writes some rows' codes, densely. Refuses NaN and infinity, and integers that do not fit.
  Clipping encode(const MatrixView& inputs, Range rows, std::uint8_t* codes) const;

  double step() const { return grid_.step; }
  int zero_point() const { return grid_.zero_point; }
  Interval range() const;

 private:
  Clipping inspect(const MatrixView& inputs, Range rows) const;

  bool whole_ = false;  ///< inputs are levels
  analog::InputGrid grid_;
};

}  // namespace acim::python
