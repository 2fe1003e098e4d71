#include "acim/result/statistics.hpp"

#include <gtest/gtest.h>

namespace acim::result {
namespace {

TEST(Interval, LeavesOutFillAndDrain) {
  const std::vector<Cycle> finished{900, 1090, 1200, 1300, 1400, 1500, 1540, 1560};
  EXPECT_EQ(steady_interval(finished, {.least = 60}), 100);
}

TEST(Interval, OfSamplesThatFinishInPairsNeedsManyOfThem) {
  std::vector<Cycle> finished;
  for (Cycle pair = 1; pair <= 32; ++pair)
    finished.insert(finished.end(), {pair * 200, pair * 200 + 20});
  EXPECT_FALSE(steady_interval(std::span(finished).first(8), {.least = 20}));
  EXPECT_NEAR(steady_interval(finished, {.least = 20}).value_or(0), 100, 1);
}

TEST(Interval, IsAbsentWhenItCannotBeKnown) {
  EXPECT_FALSE(steady_interval(std::vector<Cycle>{900, 1000, 1100}, {}));
  EXPECT_FALSE(steady_interval(std::vector<Cycle>{900, 910, 920, 930}, {100, 100}));
  const std::vector<Cycle> saturated{900, 1000, 1100, 1200};
  EXPECT_EQ(steady_interval(saturated, {100, 100}), 100);
  EXPECT_FALSE(steady_interval(saturated, {100, 100, 4})) << "a ring of 4 allows 225";
}

TEST(Statistics, UseStudentsDistribution) {
  const Statistic five = summarise({1, 2, 3, 4, 5});
  EXPECT_EQ(five.mean, 3);
  EXPECT_NEAR(five.confidence95.value_or(0), 1.9632, 1e-3);
  EXPECT_FALSE(summarise({1}).confidence95);
  for (const auto& [count, tabulated] : {std::pair{11, 2.2281}, {31, 2.0423}, {121, 1.9799}}) {
    std::vector<double> trials(count);
    trials[0] = count;  // which makes the standard error 1
    EXPECT_NEAR(summarise(trials).confidence95.value_or(0), tabulated, 5e-4);
  }
}

}  // namespace
}  // namespace acim::result
