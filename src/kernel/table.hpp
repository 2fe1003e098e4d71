#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "acim/base/error.hpp"
#include "acim/kernel/function.hpp"
#include "kernel/math.hpp"

/// The one table of scalar functions: each row is a name, and its arithmetic and cost by type.
namespace acim::kernel::table {

using Int = std::int32_t;
using Bits = std::uint32_t;
using Wide = std::int64_t;

template <class T>
T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
T clamped(T x, T low, T high) {
  return lesser(greater(x, low), high);
}

inline Int wrapped(Wide x) { return static_cast<Int>(x); }
inline Int saturated(Wide x) { return static_cast<Int>(clamped<Wide>(x, INT32_MIN, INT32_MAX)); }
inline Int to_integer(float x) {
  const auto below = static_cast<Int>(std::isnan(x) ? 0.F : clamped(x, -0x1p31F, 0x1.fffffep30F));
  return x >= 0x1p31F ? INT32_MAX : below;
}
inline Int fitted(double x) {
  require(x >= INT32_MIN && x <= INT32_MAX,
          "the model's int64 arithmetic reaches {:.0f}, which does not fit the chip's 32-bit "
          "integers; compute that part outside the model",
          x);
  return static_cast<Int>(x);
}
inline Int remainder(Int a, Int b) { return b == 0 ? 0 : wrapped(Wide{a} % b); }
inline Int modulo(Int a, Int b) {
  const Int rest = remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
inline Int rescaled(Int x, Int multiplier, Int shift) {
  const Wide product = Wide{x} * multiplier;
  const Int bits = clamped(shift, 0, 62);
  // Adding the last bit to be shifted out vectorises; adding half of 2^bits first does not.
  const Wide half = (static_cast<Wide>(static_cast<std::uint64_t>(product) << 1) >> bits) & 1;
  return saturated((product >> bits) + half);
}

/// Stands for the arithmetic on a type that a function does not take.
struct Absent {};

template <class Arithmetic>
struct On {
  int passes;  ///< through 16-bit lanes, so a 32-bit addition takes two
  Arithmetic arithmetic;
};
template <class Arithmetic>
On(int, Arithmetic) -> On<Arithmetic>;

/// What the parameters and result of a row's arithmetic say about it.
template <class Arithmetic>
struct Signature : Signature<decltype(&Arithmetic::operator())> {};
template <class Closure, class Result, class... Parameters>
struct Signature<Result (Closure::*)(Parameters...) const> {
  static constexpr int kArguments = sizeof...(Parameters);
  static constexpr bool kGivesFloat = std::is_floating_point_v<Result>;
};

/// Calls row(function, name, on integers, on floats) for every function.
template <class Row>
constexpr void for_each_row(Row&& row) {
  using enum Function;
  using F = float;
  constexpr Absent kNo;
  // clang-format off
  row(add, "add", On{2, [](Int a, Int b) { return Int(Bits(a) + Bits(b)); }},
                  On{4, [](F a, F b) { return a + b; }});
  row(sub, "sub", On{2, [](Int a, Int b) { return Int(Bits(a) - Bits(b)); }},
                  On{4, [](F a, F b) { return a - b; }});
  row(mul, "mul", On{3, [](Int a, Int b) { return Int(Bits(a) * Bits(b)); }},
                  On{4, [](F a, F b) { return a * b; }});
  row(div, "div", On{32, [](Int a, Int b) { return b == 0 ? 0 : wrapped(Wide{a} / b); }},
                  On{16, [](F a, F b) { return a / b; }});
  row(rem, "rem", On{32, [](Int a, Int b) { return remainder(a, b); }},
                  On{32, [](F a, F b) { return std::fmod(a, b); }});
  row(min, "min", On{2, [](Int a, Int b) { return lesser(a, b); }},
                  On{2, [](F a, F b) { return lesser(a, b); }});
  row(max, "max", On{2, [](Int a, Int b) { return greater(a, b); }},
                  On{2, [](F a, F b) { return greater(a, b); }});
  row(neg, "neg", On{2, [](Int x) { return Int(0 - Bits(x)); }},
                  On{1, [](F x) { return -x; }});
  row(abs, "abs", On{2, [](Int x) { return x < 0 ? Int(0 - Bits(x)) : x; }},
                  On{1, [](F x) { return std::abs(x); }});
  row(sign, "sign", On{2, [](Int x) { return clamped(x, -1, 1); }},
                    On{2, [](F x) { return std::abs(x) > 0 ? std::copysign(1.F, x) : x; }});
  row(equal, "equal", On{2, [](Int a, Int b) { return a == b ? 1 : 0; }},
                      On{2, [](F a, F b) { return a == b ? 1.F : 0.F; }});
  row(less, "less", On{2, [](Int a, Int b) { return a < b ? 1 : 0; }},
                    On{2, [](F a, F b) { return a < b ? 1.F : 0.F; }});
  row(less_equal, "less_equal", On{2, [](Int a, Int b) { return a <= b ? 1 : 0; }},
                                On{2, [](F a, F b) { return a <= b ? 1.F : 0.F; }});
  row(clamp, "clamp", On{2, [](Int x, Int low, Int high) { return clamped(x, low, high); }},
                      On{4, [](F x, F low, F high) { return clamped(x, low, high); }});
  row(select, "select", On{2, [](Int chosen, Int a, Int b) { return chosen != 0 ? a : b; }},
                        On{2, [](F chosen, F a, F b) { return chosen != 0 ? a : b; }});

  row(mod, "mod", On{34, [](Int a, Int b) { return modulo(a, b); }}, kNo);
  row(shift_left, "shift_left",
      On{2, [](Int x, Int bits) { return Bits(bits) > 31 ? 0 : Int(Bits(x) << bits); }}, kNo);
  row(shift_right, "shift_right",
      On{2, [](Int x, Int bits) { return x >> lesser<Bits>(bits, 31); }}, kNo);
  row(rescale, "rescale", On{4, [](Int x, Int by, Int bits) { return rescaled(x, by, bits); }}, kNo);
  row(to_float, "to_float", On{2, [](Int x) { return F(x); }}, kNo);

  row(round, "round", kNo, On{2, [](F x) { return to_integer(std::nearbyint(x)); }});
  row(truncate, "truncate", kNo, On{2, [](F x) { return to_integer(x); }});
  row(checked_add, "checked_add", On{2, [](Int a, Int b) { return fitted(double(a) + b); }}, kNo);
  row(checked_sub, "checked_sub", On{2, [](Int a, Int b) { return fitted(double(a) - b); }}, kNo);
  row(checked_mul, "checked_mul", On{3, [](Int a, Int b) { return fitted(double(a) * b); }}, kNo);
  row(checked_shift_left, "checked_shift_left",
      On{2, [](Int x, Int bits) { return fitted(std::ldexp(x, clamped(bits, 0, 64))); }}, kNo);
  row(checked_round, "checked_round", kNo, On{2, [](F x) { return fitted(std::nearbyint(x)); }});
  row(checked_truncate, "checked_truncate", kNo, On{2, [](F x) { return fitted(std::trunc(x)); }});
  row(floor, "floor", kNo, On{2, [](F x) { return std::floor(x); }});
  row(ceil, "ceil", kNo, On{2, [](F x) { return std::ceil(x); }});
  row(nearest, "nearest", kNo, On{2, [](F x) { return std::nearbyint(x); }});
  row(reciprocal, "reciprocal", kNo, On{12, [](F x) { return 1 / x; }});
  row(sqrt, "sqrt", kNo, On{16, [](F x) { return std::sqrt(x); }});
  row(exp, "exp", kNo, On{16, [](F x) { return F(math::exp(x)); }});
  row(log, "log", kNo, On{16, [](F x) { return F(math::log(x)); }});
  row(pow, "pow", kNo, On{36, [](F x, F y) { return F(math::pow(x, y)); }});
  row(erf, "erf", kNo, On{16, [](F x) { return F(math::erf(x)); }});
  row(tanh, "tanh", kNo, On{16, [](F x) { return F(math::tanh(x)); }});
  row(sigmoid, "sigmoid", kNo, On{16, [](F x) { return F(1 / (1 + math::exp(-x))); }});
  row(softplus, "softplus", kNo, On{32, [](F x) { return F(math::softplus(x)); }});
  row(sin, "sin", kNo, On{20, [](F x) { return F(math::turned_sine(x, 0)); }});
  row(cos, "cos", kNo, On{20, [](F x) { return F(math::turned_sine(x, 1)); }});
  // clang-format on
}

}  // namespace acim::kernel::table
