#include "study/sweep/constraint.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim::study::sweep {
namespace {

constexpr std::size_t kLongestConstraint = 1000;

/// Evaluates a constraint as it reads it. It visits every name, whatever their values.
class ConstraintReader {
 public:
  using Operand = Constraint::Operand;
  using Truth = std::optional<bool>;

  ConstraintReader(std::string_view text, const Constraint::Lookup& lookup)
      : rest_(text), lookup_(lookup) {}

  Truth whole() {
    Truth truth = conjunction();
    while (take("or ")) truth = combine(truth, conjunction(), true);
    require(rest_.empty(), "expected an operator, 'and' or 'or' at '{:.20}'", rest_);
    return truth;
  }

 private:
  /// `decisive` is the value that settles the answer even if the other side is unknown.
  static Truth combine(Truth left, Truth right, bool decisive) {
    if (left == decisive || right == decisive) return decisive;
    return left && right ? Truth(!decisive) : std::nullopt;
  }

  static bool is_known(const Operand& operand) { return operand.index() != 0; }

  static double number(const Operand& operand) {
    const auto* text = std::get_if<std::string>(&operand);
    if (text != nullptr) fail<InputError>("'{}' is not a number; compare it with == or !=", *text);
    return std::get<double>(operand);
  }

  template <class Operation>
  static Operand apply(const Operand& left, const Operand& right, Operation operation) {
    if (!is_known(left) || !is_known(right)) return {};
    return operation(number(left), number(right));
  }

  bool take(std::string_view symbol) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  Truth conjunction() {
    Truth truth = comparison();
    while (take("and ")) truth = combine(truth, comparison(), false);
    return truth;
  }

  Truth comparison() {
    const Operand left = sum();
    for (const std::string_view symbol : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (!take(symbol)) continue;
      const Operand right = sum();
      if (!is_known(left) || !is_known(right)) return std::nullopt;
      if (symbol == "==" || symbol == "!=") return (left == right) == (symbol == "==");
      if (number(left) == number(right)) return symbol.ends_with('=');
      return symbol.front() == '<' ? number(left) < number(right) : number(left) > number(right);
    }
    fail<InputError>("expected ==, !=, <, <=, > or >= at '{:.20}'", rest_);
  }

  Operand sum() {
    for (Operand value = product();;) {
      if (take("+")) {
        value = apply(value, product(), std::plus());
      } else if (take("-")) {
        value = apply(value, product(), std::minus());
      } else {
        return value;
      }
    }
  }

  Operand product() {
    for (Operand value = operand();;) {
      if (take("*")) {
        value = apply(value, operand(), std::multiplies());
      } else if (take("/")) {
        value = apply(value, operand(), std::divides());
      } else {
        return value;
      }
    }
  }

  Operand operand() {
    if (take("-")) return apply(0.0, operand(), std::minus());
    if (take("'")) return until('\'');
    if (take("[")) return lookup_(until(']'));
    if (take("(")) {
      Operand inner = sum();
      require(take(")"), "expected ')' at '{:.20}'", rest_);
      return inner;
    }
    if (!rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0) return named();
    double value = 0;
    const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(parsed.ec == std::errc(), "expected a number, a name or a 'text' at '{:.20}'", rest_);
    rest_.remove_prefix(parsed.ptr - rest_.data());
    return value;
  }

  Operand named() {
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '.'; });
    const std::string name(rest_.begin(), end);
    rest_.remove_prefix(name.size());
    if (name == "true" || name == "false" || name == "none") return name;
    return lookup_(name);
  }

  std::string until(char closing) {
    const std::size_t end = rest_.find(closing);
    require(end != std::string_view::npos, "the closing {} is missing", closing);
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::string_view rest_;
  const Constraint::Lookup& lookup_;
};

}  // namespace

Constraint::Constraint(std::string text) : text_(std::move(text)) {
  require(text_.size() <= kLongestConstraint, "a constraint has over {} characters; split it",
          kLongestConstraint);
  holds([this](const std::string& name) {
    names_.push_back(name);
    return Operand();
  });
}

std::optional<bool> Constraint::holds(const Lookup& lookup) const {
  return within(fmt::format("constraint '{}'", text_),
                [&] { return ConstraintReader(text_, lookup).whole(); });
}

}  // namespace acim::study::sweep
