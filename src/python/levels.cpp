#include "python/levels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "acim/base/error.hpp"

namespace acim::python {
namespace {

/// Calls `action(row, column, value)` on some rows, and refuses what is not finite.
void for_each_value(const MatrixView& matrix, Range rows, const auto& action) {
  std::visit(
      [&](const auto* data) {
        for (Index row = rows.first; row < rows.end; ++row) {
          for (Index column = 0; column < matrix.columns; ++column) {
            const auto value =
                static_cast<double>(data[row * matrix.row_stride + column * matrix.column_stride]);
            require(std::isfinite(value), "the value at [{}, {}] is {}", row, column, value);
            action(row, column, value);
          }
        }
      },
      matrix.data);
}

Interval extremes_of(const MatrixView& matrix) {
  Interval extremes{0, 0};
  for_each_value(matrix, {0, matrix.rows}, [&](Index, Index, double value) {
    extremes = {std::min(extremes.first, value), std::max(extremes.second, value)};
  });
  return extremes;
}

/// Adding and subtracting it rounds a small number, without a call on the baseline instruction set.
template <class Real>
Real nearest_even(Real value) {
  constexpr auto kShift = static_cast<Real>(Index{3} << (std::numeric_limits<Real>::digits - 2));
  return value + kShift - kShift;
}

/// Has no branch, so that it vectorises. Returns whether every value had a code of its own.
bool encode_row(const auto* values, auto stride, Index count, float per_step, float zero_point,
                float top, std::uint8_t* __restrict codes) {
  int misfits = 0;
  for (Index i = 0; i < count; ++i) {
    const float level =
        nearest_even(static_cast<float>(values[i * stride]) * per_step) + zero_point;
    const float above_zero = level > 0 ? level : 0;
    const float code = above_zero < top ? above_zero : top;
    misfits |= static_cast<int>(code != level);
    codes[i] = static_cast<std::uint8_t>(static_cast<int>(code));
  }
  return misfits == 0;
}

/// Whether integers are levels of this precision. Those beyond 8 bits are a mistake.
bool are_levels(const MatrixView& weights, analog::WeightPrecision precision) {
  if (!weights.holds_integers()) return false;
  bool fit = true;
  for_each_value(weights, {0, weights.rows}, [&](Index row, Index column, double weight) {
    require(weight >= INT8_MIN && weight <= INT8_MAX,
            "integers are levels from -128 to 127, but [{}, {}] is {}; give floats to have them "
            "scaled",
            row, column, weight);
    fit &= weight >= precision.lowest_level() && weight <= precision.top_level();
    fit &= weight != 0 || precision.has_zero;
  });
  return fit;
}

analog::DistinctValues distinct_values(const MatrixView& matrix) {
  analog::DistinctValues values;
  for (Index row = 0; row < matrix.rows && values.are_few(); ++row) {
    for_each_value(matrix, {row, row + 1},
                   [&](Index, Index, double value) { values.add(static_cast<float>(value)); });
  }
  return values;
}

}  // namespace

bool MatrixView::holds_integers() const {
  return std::visit([]<class T>(const T*) { return std::is_integral_v<T>; }, data);
}

WeightLevels::WeightLevels(const MatrixView& weights, const config::AnalogConfig& config)
    : levels(weights.rows * weights.columns), steps(weights.columns, 1) {
  const Range all{0, weights.rows};
  const analog::WeightPrecision precision = analog::WeightPrecision::of(config.weights);
  if (are_levels(weights, precision)) {
    for_each_value(weights, all, [&](Index row, Index column, double weight) {
      levels[row * weights.columns + column] = static_cast<std::int8_t>(weight);
    });
    return;
  }
  std::vector<float> by_column(levels.size());
  for_each_value(weights, all, [&](Index row, Index column, double weight) {
    by_column[column * weights.rows + row] = static_cast<float>(weight);
  });
  const Index sharing = std::min(analog::columns_in_scale(config), weights.columns);
  std::vector<std::int8_t> stored(sharing * weights.rows);
  for (Index first = 0; first < weights.columns; first += sharing) {
    const Index count = std::min(sharing, weights.columns - first);
    const auto own = std::span(by_column).subspan(first * weights.rows, count * weights.rows);
    std::fill_n(&steps[first], count, precision.quantise(own, stored.data()));
    for (Index at = 0; at < std::ssize(own); ++at) {
      levels[at % weights.rows * weights.columns + first + at / weights.rows] = stored[at];
    }
  }
}

std::vector<std::int8_t> WeightLevels::cut(Range rows, Range columns) const {
  std::vector<std::int8_t> block;
  for (Index row = rows.first; row < rows.end; ++row) {
    const auto line = levels.begin() + row * std::ssize(steps);
    block.insert(block.end(), line + columns.first, line + columns.end);
  }
  return block;
}

Clipping& Clipping::operator+=(const Clipping& other) {
  values += other.values;
  far_values += other.far_values;
  return *this;
}

InputScale::InputScale(const MatrixView& calibration, std::optional<Interval> range,
                       analog::InputPrecision precision) {
  require(!range || range->first < range->second, "input_range must be (least, most)");
  const Interval wanted = range ? *range : extremes_of(calibration);
  const double least = std::min(wanted.first, 0.0);
  const double most = std::max(wanted.second, 0.0);
  require(least < most, "every value is zero, so it shows no range; give typical inputs");
  if (calibration.holds_integers()) {
    require(std::ceil(-least) + std::ceil(most) <= UINT8_MAX,
            "integers are levels, and {} to {} is more than 256 of them; give floats to have them "
            "scaled",
            least, most);
    const auto below = static_cast<int>(std::ceil(-least));
    const auto above = static_cast<int>(std::ceil(most));
    whole_ = precision.holds(below, above);
    grid_ = whole_ ? precision.with_step(1, below, above) : precision.covering(least, most);
    return;
  }
  const double width = most - least;
  require(width > 1e-28 && width < 1e32, "{} to {} is beyond single precision", least, most);
  const auto exact = range ? std::nullopt : precision.exactly(distinct_values(calibration));
  grid_ = exact.value_or(precision.covering(least, most));
}

Interval InputScale::range() const {
  return {-grid_.zero_point * grid_.step, (grid_.top - grid_.zero_point) * grid_.step};
}

Clipping InputScale::encode(const MatrixView& inputs, Range rows, std::uint8_t* codes) const {
  const auto per_step = static_cast<float>(1 / grid_.step);
  const auto zero_point = static_cast<float>(grid_.zero_point);
  const auto top = static_cast<float>(grid_.top);
  Clipping clipping;
  for (Index row = rows.first; row < rows.end; ++row, codes += inputs.columns) {
    const auto fits = [&](const auto* data) {
      const auto by_stride = [&](auto stride) {
        return encode_row(data + row * inputs.row_stride, stride, inputs.columns, per_step,
                          zero_point, top, codes);
      };
      return inputs.column_stride == 1 ? by_stride(std::integral_constant<Index, 1>())
                                       : by_stride(inputs.column_stride);
    };
    if (!std::visit(fits, inputs.data)) clipping += inspect(inputs, {row, row + 1});
  }
  return clipping;
}

Clipping InputScale::inspect(const MatrixView& inputs, Range rows) const {
  const Interval held = range();
  Clipping clipping;
  for_each_value(inputs, rows, [&](Index row, Index column, double value) {
    const double beyond = std::max(held.first - value, value - held.second) / grid_.step;
    if (beyond <= 0.5) return;
    require(!whole_,
            "the value at [{}, {}] is {}, but the levels run from {} to {}; give an input_range",
            row, column, value, held.first, held.second);
    clipping += {1, beyond > grid_.top / 2.0 ? 1 : 0};
  });
  return clipping;
}

}  // namespace acim::python
