#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace acim {

/// Arithmetic as people write it, as a tree. Its reader gives names and functions their meaning.
struct Formula {
  enum class Kind { number, text, name, operation, function };

  Kind kind = Kind::number;
  double number = 0;
  std::string word{};               ///< the text, the name, the operator or the function's name
  std::vector<Formula> operands{};  ///< an operation has two: -x is 0 - x
};

inline constexpr int kMostFormulaTerms = 2000;

/// Numbers, 'texts', names, [names with any signs], functions, parentheses and + - * / ^.
Formula parse_formula(std::string_view text);
/// Formulas compared by == != < <= > >=, and those comparisons joined by `and` and `or`.
Formula parse_condition(std::string_view text);

}  // namespace acim
