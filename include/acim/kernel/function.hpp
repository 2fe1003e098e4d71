#pragma once

#include <optional>
#include <string_view>

namespace acim::kernel {

/// The scalar functions of an expression. Lanes are 32 bits wide, and hold an integer or a float.
/// A function's arguments have one type, but for the condition of `select`.
enum class Function {
  // On integers or on floats, giving the same type. Integers wrap.
  add,
  sub,
  mul,
  div,  ///< integers round towards zero, and give 0 for a zero divisor
  rem,  ///< what is left by `div` towards zero, with the dividend's sign: C's % and fmod
  min,
  max,
  neg,
  abs,
  sign,        ///< -1, 0 or 1
  equal,       ///< comparisons give 1 or 0; swap the arguments for "greater"
  less,        ///< a < b
  less_equal,  ///< a <= b
  clamp,       ///< (x, low, high): min(max(x, low), high)
  select,      ///< (condition, a, b): a where the condition is not zero

  // On integers.
  mod,          ///< the remainder with the divisor's sign, as Python's %; 0 for a zero divisor
  shift_left,   ///< (x, bits): a count outside [0, 31] shifts everything out
  shift_right,  ///< the same, keeping the sign
  /// (x, multiplier, shift): x * multiplier / 2^shift in 64 bits, halves rounded up, saturating.
  /// The shift is clamped to [0, 62].
  rescale,
  to_float,

  // From a float to an integer, saturating; NaN gives 0.
  round,     ///< to nearest, ties to even
  truncate,  ///< towards zero

  // For a model's int64 arithmetic: as above, but a result beyond 32 bits throws InputError.
  checked_add,
  checked_sub,
  checked_mul,
  checked_shift_left,
  checked_round,
  checked_truncate,

  // On floats, giving a float.
  floor,
  ceil,
  nearest,  ///< the nearest whole number, ties to even
  reciprocal,
  sqrt,
  exp,
  log,
  pow,  ///< (base, exponent)
  erf,
  tanh,
  sigmoid,
  softplus,  ///< log(1 + exp(x))
  sin,
  cos,
};

inline constexpr int kFunctions = static_cast<int>(Function::cos) + 1;

struct FunctionInfo {
  std::string_view name;
  int arguments;
  /// Passes through the 16-bit SIMD lanes on integer and on float arguments; absent if the
  /// function does not take that type.
  std::optional<int> integer_passes;
  std::optional<int> float_passes;
  bool converts = false;  ///< gives an integer for floats, or a float for integers
};

const FunctionInfo& info(Function function);

}  // namespace acim::kernel
