#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

/// Transcendentals made of correctly rounded operations, so that they give the same bits on every
/// machine. They work in double precision, for rounding to a float, and have no branches, so loops
/// over them vectorise.
namespace acim::kernel::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The coefficients run from the constant term up.
template <class... Higher>
double polynomial(double x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return constant + x * polynomial(x, higher...);
  }
}

inline double exp(double x) {
  constexpr double kBeyondFloats = 200;
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = x > kBeyondFloats ? kBeyondFloats : x;
  x = x < -kBeyondFloats ? -kBeyondFloats : x;
  const double shifted = x * std::numbers::log2e + kRounder;
  const double rest = x - (shifted - kRounder) * std::numbers::ln2;
  const auto power = std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1023) << 52);
  return power * polynomial(rest, 1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                            1. / 40320, 1. / 362880);
}

inline double log(double x) {
  constexpr auto kOne = std::bit_cast<std::uint64_t>(1.0);
  constexpr auto kLeastMantissa = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const auto bits = std::bit_cast<std::uint64_t>(x);
  const std::uint64_t biased = (bits + (kOne - kLeastMantissa)) >> 52;
  const auto mantissa = std::bit_cast<double>(bits - (biased << 52) + kOne);
  const double exponent =
      std::bit_cast<double>(biased | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const double s = (mantissa - 1) / (mantissa + 1);
  const double result = exponent * std::numbers::ln2 +
                        2 * s * polynomial(s * s, 1., 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11);
  const double finite = x < kInfinity ? result : x;
  const double outside = x == 0 ? -kInfinity : kNan;
  return x > 0 ? finite : outside;
}

inline double pow(double base, double exponent) {
  const double size = std::abs(base) == 1 ? 1 : exp(exponent * log(std::abs(base)));
  const bool whole = std::floor(exponent) == exponent;
  const bool even = std::floor(exponent / 2) == exponent / 2;
  const double of_whole = even ? size : std::copysign(size, base);
  const double of_negative = base == -kInfinity ? size : kNan;
  const double of_fraction = base < 0 ? of_negative : size;
  const double result = whole ? of_whole : of_fraction;
  return exponent == 0 ? 1 : result;
}

inline double tanh(double x) {
  const double grown = exp(2 * x);
  return std::abs(x) < 1e-5 ? x : (grown - 1) / (grown + 1);
}

inline double softplus(double x) {
  const double small = exp(-std::abs(x));
  return (x > 0 ? x : 0) + (small < 1e-8 ? small : log(1 + small));
}

/// Taylor's series near zero; beyond, Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7.
inline double erf(double x) {
  const double near = 2 * std::numbers::inv_sqrtpi * x *
                      polynomial(x * x, 1., -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320,
                                 1. / 9360, -1. / 75600, 1. / 685440, -1. / 6894720);
  const double t = 1 / (1 + 0.3275911 * std::abs(x));
  const double tail =
      polynomial(t, 0., 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
  return std::abs(x) < 1 ? near : std::copysign(1 - tail * exp(-x * x), x);
}

/// sin(x + quarter_turns * pi / 2). Accurate while |x| is below 1e9, and within [-1, 1] beyond.
inline double turned_sine(double x, double quarter_turns) {
  constexpr double kQuarterHigh = 0x1.921fb544p0;  // short, so that its multiples are exact
  constexpr double kQuarterLow = 6.077100506506192e-11;
  const double quarters = std::nearbyint(x * (2 * std::numbers::inv_pi));
  double r = x - quarters * kQuarterHigh - quarters * kQuarterLow;
  r = std::abs(r) > 1 ? 0 : r;
  const double sine =
      r * polynomial(r * r, 1., -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800);
  const double cosine =
      polynomial(r * r, 1., -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600);
  const double turns = quarters + quarter_turns;
  const double quadrant = turns - 4 * std::floor(turns / 4);
  const double size = std::abs(quadrant - 2) == 1 ? cosine : sine;
  return quadrant >= 2 ? -size : size;
}

}  // namespace acim::kernel::math
