#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

/// Transcendentals from correctly rounded operations alone: the C library's differ by machine.
/// The kernels' own are only good to a float, in a float's range; device curves need a double's.
namespace acim::analog::portable {

inline double exp(double x) {
  if (std::isnan(x)) return x;
  if (x < -700) return 0;
  if (x > 700) return std::numeric_limits<double>::infinity();
  const auto twos = static_cast<std::int64_t>(x * std::numbers::log2e + (x < 0 ? -0.5 : 0.5));
  const double rest = x - static_cast<double>(twos) * std::numbers::ln2;
  double series = 1;
#pragma GCC unroll 12
  for (int term = 12; term > 0; --term) series = 1 + series * (rest * (1.0 / term));
  return series * std::bit_cast<double>((twos + 1023) << 52);
}

inline double log(double x) {
  if (x == 0) return -std::numeric_limits<double>::infinity();
  if (!(x > 0)) return std::numeric_limits<double>::quiet_NaN();
  int twos = 0;
  double mantissa = std::frexp(x, &twos);
  if (mantissa < 1 / std::numbers::sqrt2) {
    mantissa *= 2;
    --twos;
  }
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 19; odd > 0; odd -= 2) series = 1.0 / odd + series * (ratio * ratio);
  return 2 * ratio * series + twos * std::numbers::ln2;
}

inline double pow(double base, double exponent) {
  if (exponent < 0 || exponent > 16 || exponent != std::floor(exponent)) {
    return exp(exponent * log(base));
  }
  double product = 1;
  for (int factor = 0; factor < static_cast<int>(exponent); ++factor) product *= base;
  return product;
}

inline double normal_density(double x) {
  return exp(-x * x / 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// To 1e-7 (Abramowitz and Stegun, 26.2.17).
inline double normal_below(double x) {
  const double t = 1 / (1 + 0.2316419 * std::abs(x));
  const double series =
      0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)));
  const double tail = normal_density(x) * t * series;
  return x < 0 ? tail : 1 - tail;
}

}  // namespace acim::analog::portable
