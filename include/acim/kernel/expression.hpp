#pragma once

#include <string>
#include <vector>

#include "acim/kernel/function.hpp"

namespace acim::kernel {

struct Value {
  enum class Kind {
    accumulator,  ///< "acc": what the kernel computed for this element
    operand,      ///< "$n": an element of Operation::operands[n]
    line,         ///< "%n": the result of an earlier line
    integer,      ///< "3"
    real,         ///< "3.0"
  };
  Kind kind = Kind::accumulator;
  int index = 0;
  double literal = 0;

  static Value operand(int position) { return {Kind::operand, position, 0}; }
  static Value line(int position) { return {Kind::line, position, 0}; }
  static Value integer(double number) { return {Kind::integer, 0, number}; }
  static Value real(double number) { return {Kind::real, 0, number}; }

  bool operator==(const Value&) const = default;
};

struct Line {
  Function function = Function::add;
  std::vector<Value> arguments;

  bool operator==(const Line&) const = default;
};

/// Straight-line scalar code. Its value is the last line's; with no lines, the accumulator's (or,
/// in a `map`, the first operand's).
using Expression = std::vector<Line>;

/// One line as an artifact spells it: "rescale(%0, $1, 31)".
std::string to_string(const Line& line);
Line parse_line(std::string_view text);

}  // namespace acim::kernel
