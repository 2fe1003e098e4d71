#include "study/sweep/constraint.hpp"

#include <gtest/gtest.h>

#include "support/refusal.hpp"

namespace acim::study::sweep {
namespace {

std::optional<bool> verdict(const std::string& text) {
  return Constraint(text).holds([](const std::string& name) -> Constraint::Operand {
    if (name == "adc.bits") return 6.0;
    if (name == "flag") return "true";
    return {};
  });
}

TEST(Constraint, ComparesNumbersAndTexts) {
  for (const char* text : {"adc.bits * 2 - 9 / 3 == 9", "-[adc.bits] < -5", "adc.bits <= 6",
                           "adc.bits >= 6", "flag == true", "flag != 'xy'"})
    EXPECT_EQ(verdict(text), true) << text;
  for (const char* text : {"adc.bits < 6", "adc.bits > 6", "adc.bits != 6", "flag == 1"})
    EXPECT_EQ(verdict(text), false) << text;
}

TEST(Constraint, IsUndecidedOnlyWhereAnUnknownNameMatters) {
  EXPECT_EQ(verdict("top1 + 1 > 0 and adc.bits == 6"), std::nullopt);
  EXPECT_EQ(verdict("top1 > 0 and adc.bits == 7"), false);
  EXPECT_EQ(verdict("top1 > 0 or adc.bits == 6"), true);
  EXPECT_THAT(Constraint("1 < 2 or a > b").names(), testing::ElementsAre("a", "b"));
}

TEST(Constraint, RefusesWhatItCannotCalculate) {
  EXPECT_REFUSAL(verdict("flag < 1"), "constraint 'flag < 1': 'true' is not a number");
  EXPECT_REFUSAL(verdict("2 ^ adc.bits > 1"), "cannot use '^'");
  EXPECT_REFUSAL(verdict("abs(adc.bits) > 1"), "cannot use 'abs'");
}

}  // namespace
}  // namespace acim::study::sweep
