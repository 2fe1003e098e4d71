#include "acim/base/formula.hpp"

#include <gtest/gtest.h>

#include "support/refusal.hpp"

namespace acim {
namespace {

/// With every operation and function in front of its operands, as in Lisp.
std::string prefixed(const Formula& formula) {
  if (formula.kind == Formula::Kind::number) return fmt::format("{}", formula.number);
  if (formula.kind == Formula::Kind::text) return "'" + formula.word + "'";
  if (formula.kind == Formula::Kind::name) return formula.word;
  std::string text = "(" + formula.word;
  for (const Formula& operand : formula.operands) text += " " + prefixed(operand);
  return text + ")";
}

TEST(Formula, OperatorsBindAsInMathematics) {
  EXPECT_EQ(prefixed(parse_formula("a - b - c / 2 / 1e1")), "(- (- a b) (/ (/ c 2) 10))");
  EXPECT_EQ(prefixed(parse_formula("-a^-b^c * d")), "(* (- 0 (^ a (- 0 (^ b c)))) d)");
  EXPECT_EQ(prefixed(parse_formula(" max (a.b, (1 + 2) * 3)\n")), "(max a.b (* (+ 1 2) 3))");
}

TEST(Formula, AndBindsTighterThanOr) {
  EXPECT_EQ(prefixed(parse_condition("order<=1 or [a/*.b] != 'x or y' and android > -2")),
            "(or (<= order 1) (and (!= a/*.b 'x or y') (> android (- 0 2))))");
}

TEST(Formula, AFaultIsShownWhereItLies) {
  EXPECT_REFUSAL(parse_formula("a < b"), "expected an operator at '< b'");
  EXPECT_REFUSAL(parse_formula("a * * b"), "a name or '(' at '* b'");
  EXPECT_REFUSAL(parse_formula("f(a b)"), "expected ')' at 'b)'");
  EXPECT_REFUSAL(parse_condition("a = b"), "> or >= at '= b'");
  EXPECT_REFUSAL(parse_condition("a == 'b"), "the closing ' is missing");
  EXPECT_REFUSAL(parse_formula(std::string(100000, '-')), "200 deep");
  std::string long_sum;
  for (int term = 0; term < kMostFormulaTerms; ++term) long_sum += "1+";
  EXPECT_REFUSAL(parse_formula(long_sum + "1"), "2000 terms");
}

}  // namespace
}  // namespace acim
