#pragma once

#include <optional>
#include <string_view>

namespace acim::kernel {

/// The scalar functions of an expression. Lanes are 32 bits wide, and hold an integer or a float.
enum class Function {
  // On two integers or two floats. Integers wrap.
  add,
  sub,
  mul,
  div,
  min,
  max,
  clamp,    ///< (x, low, high)
  select,   ///< (condition, a, b): a where the condition is not zero
  rescale,  ///< (x, multiplier, shift): x * multiplier / 2^shift in 64 bits, halves rounded up
  to_float,
  round,  ///< float to integer: to nearest, ties to even, saturating
  exp,
  sqrt,
};

struct FunctionInfo {
  std::string_view name;
  int arguments;
  /// Passes through the 16-bit SIMD lanes on integer and on float arguments; absent if the
  /// function does not take that type.
  std::optional<int> integer_passes;
  std::optional<int> float_passes;
};

const FunctionInfo& info(Function function);

}  // namespace acim::kernel
