#include "acim/base/formula.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim {
namespace {

constexpr int kMostFormulaDepth = 200;

/// Recursive descent, from the loosest binding to the tightest.
class FormulaParser {
 public:
  using Rule = Formula (FormulaParser::*)();

  explicit FormulaParser(std::string_view text) : rest_(text) {}

  Formula whole(Rule rule) {
    Formula formula = (this->*rule)();
    require(rest_.empty(), "expected an operator at '{:.20}'", rest_);
    return formula;
  }

  Formula disjunction() { return chain({"or "}, &FormulaParser::conjunction); }
  Formula sum() { return chain({"+", "-"}, &FormulaParser::product); }

 private:
  using Symbols = std::initializer_list<std::string_view>;
  using Kind = Formula::Kind;

  static Formula operation(std::string_view symbol, Formula left, Formula right) {
    Formula formula{.kind = Kind::operation, .word = std::string(trimmed(symbol))};
    formula.operands.push_back(std::move(left));
    formula.operands.push_back(std::move(right));
    return formula;
  }

  /// Consumes and returns the first of `symbols` that comes next; empty if none does.
  std::string_view take(Symbols symbols) {
    rest_ = trimmed(rest_);
    for (const std::string_view symbol : symbols) {
      if (!rest_.starts_with(symbol)) continue;
      rest_.remove_prefix(symbol.size());
      return symbol;
    }
    return {};
  }

  bool skip(std::string_view symbol) { return !take({symbol}).empty(); }

  Formula chain(Symbols symbols, Rule rule) {
    Formula formula = (this->*rule)();
    for (std::string_view symbol = take(symbols); !symbol.empty(); symbol = take(symbols)) {
      formula = operation(symbol, std::move(formula), (this->*rule)());
    }
    return formula;
  }

  Formula conjunction() { return chain({"and "}, &FormulaParser::comparison); }

  Formula comparison() {
    Formula left = sum();
    const std::string_view symbol = take({"==", "!=", "<=", ">=", "<", ">"});
    require(!symbol.empty(), "expected ==, !=, <, <=, > or >= at '{:.20}'", rest_);
    return operation(symbol, std::move(left), sum());
  }

  Formula product() { return chain({"*", "/"}, &FormulaParser::power); }

  Formula power() {
    // Every recursion passes here, so these bound the stack and the tree's depth.
    require(++terms_ <= kMostFormulaTerms, "the formula has over {} terms; shorten it",
            kMostFormulaTerms);
    require(++depth_ <= kMostFormulaDepth, "the formula nests its terms over {} deep; flatten it",
            kMostFormulaDepth);
    Formula formula = signed_power();
    --depth_;
    return formula;
  }

  Formula signed_power() {
    if (skip("-")) return operation("-", {.number = 0}, power());
    Formula base = operand();
    if (skip("^")) return operation("^", std::move(base), power());
    return base;
  }

  Formula operand() {
    if (skip("'")) return {.kind = Kind::text, .word = until('\'')};
    if (skip("[")) return {.kind = Kind::name, .word = until(']')};
    if (skip("(")) {
      Formula inner = sum();
      close();
      return inner;
    }
    if (!rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0) return named();
    double value = 0;
    const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(parsed.ec == std::errc(), "expected a number, a name or '(' at '{:.20}'", rest_);
    rest_.remove_prefix(parsed.ptr - rest_.data());
    return {.number = value};
  }

  Formula named() {
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '.'; });
    Formula formula{.kind = Kind::name, .word = std::string(rest_.begin(), end)};
    rest_.remove_prefix(formula.word.size());
    if (!skip("(")) return formula;
    formula.kind = Kind::function;
    do {
      formula.operands.push_back(sum());
    } while (skip(","));
    close();
    return formula;
  }

  std::string until(char closing) {
    const std::size_t end = rest_.find(closing);
    require(end != std::string_view::npos, "the closing {} is missing", closing);
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  void close() { require(skip(")"), "expected ')' at '{:.20}'", rest_); }

  std::string_view rest_;
  int terms_ = 0;
  int depth_ = 0;
};

}  // namespace

Formula parse_formula(std::string_view text) {
  return FormulaParser(text).whole(&FormulaParser::sum);
}

Formula parse_condition(std::string_view text) {
  return FormulaParser(text).whole(&FormulaParser::disjunction);
}

}  // namespace acim
