#include "study/sweep/constraint.hpp"

#include "acim/base/error.hpp"

namespace acim::study::sweep {
namespace {

constexpr std::size_t kLongestConstraint = 1000;

using Operand = Constraint::Operand;

bool is_known(const Operand& operand) { return !std::holds_alternative<std::monostate>(operand); }

double numeric(const Operand& operand) {
  const auto* text = std::get_if<std::string>(&operand);
  if (text != nullptr) fail<InputError>("'{}' is not a number; compare it with == or !=", *text);
  return std::get<double>(operand);
}

Operand calculate(const Formula& formula, const Constraint::Lookup& lookup) {
  using enum Formula::Kind;
  const std::string& word = formula.word;
  if (formula.kind == number) return formula.number;
  if (formula.kind == text || word == "true" || word == "false" || word == "none") return word;
  if (formula.kind == name) return lookup(word);
  require(formula.kind == operation && word != "^", "it cannot use '{}'; use + - * /", word);
  const Operand left = calculate(formula.operands[0], lookup);
  const Operand right = calculate(formula.operands[1], lookup);
  if (!is_known(left) || !is_known(right)) return {};
  if (word == "+") return numeric(left) + numeric(right);
  if (word == "-") return numeric(left) - numeric(right);
  return word == "*" ? numeric(left) * numeric(right) : numeric(left) / numeric(right);
}

/// Visits every name, whatever their values.
std::optional<bool> truth_of(const Formula& condition, const Constraint::Lookup& lookup) {
  const std::string& word = condition.word;
  if (word == "and" || word == "or") {
    const std::optional<bool> left = truth_of(condition.operands[0], lookup);
    const std::optional<bool> right = truth_of(condition.operands[1], lookup);
    const bool decisive = word == "or";  // settles the answer even if the other side is unknown
    if (left == decisive || right == decisive) return decisive;
    return left && right ? std::optional(!decisive) : std::nullopt;
  }
  const Operand left = calculate(condition.operands[0], lookup);
  const Operand right = calculate(condition.operands[1], lookup);
  if (!is_known(left) || !is_known(right)) return std::nullopt;
  if (word == "==" || word == "!=") return (left == right) == (word == "==");
  if (numeric(left) == numeric(right)) return word.ends_with('=');
  return word[0] == '<' ? numeric(left) < numeric(right) : numeric(left) > numeric(right);
}

}  // namespace

Constraint::Constraint(std::string text) : text_(std::move(text)) {
  require(text_.size() <= kLongestConstraint, "a constraint has over {} characters; split it",
          kLongestConstraint);
  condition_ = within(place(), [&] { return parse_condition(text_); });
  holds([this](const std::string& name) {
    names_.push_back(name);
    return Operand();
  });
}

std::optional<bool> Constraint::holds(const Lookup& lookup) const {
  return within(place(), [&] { return truth_of(condition_, lookup); });
}

}  // namespace acim::study::sweep
