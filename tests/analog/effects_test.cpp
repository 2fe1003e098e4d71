#include "acim/analog/effects.hpp"

#include "analog/effect_cases.hpp"

namespace acim::analog {
namespace {

TEST(Effects, EachAloneChangesTheOutputAndVanishesAtZeroStrength) {
  Product product(45, 21, 5);
  product.zero_point = 17;
  const Totals exact = product.exact();
  for (const Case& each : effect_cases()) {
    SCOPED_TRACE(each.effect);
    Config weak = flawless();
    Config strong = flawless();
    each.apply(weak, 0);
    each.apply(strong, 1);
    EXPECT_EQ(product.run(weak), exact);
    EXPECT_NE(product.run(strong), exact);
    EXPECT_THAT(active_effects(strong),
                testing::ElementsAre(testing::Field(&Effect::name, each.effect)));
    EXPECT_EQ(product.run(without(strong, each.effect)), exact);
    EXPECT_EQ(product.run(strong, {.ideal = true}), exact);
  }
}

TEST(Effects, OneCanBeKeptAloneOrNamedWrongly) {
  EXPECT_EQ(active_effects({}).size(), 4);
  EXPECT_EQ(with_only({}, "read_noise"),
            without(without(without({}, "programming_error"), "adc_rounding"), "adc_clipping"));
  EXPECT_THAT([] { without({}, "noise"); }, refuses("read_noise"));
}

TEST(Effects, OneLeavesAnothersDrawsAlone) {
  Product product(64, 16, 4);
  const Totals exact = product.exact();
  Config base = generic(flawless());
  base.input.gain_sigma = 0.05;
  Config noisy = generic(flawless());
  noisy.adc.noise_lsb = 2;
  Config both = base;
  both.adc.noise_lsb = 2;
  const Totals first = product.run(base);
  const Totals second = product.run(noisy);
  const Totals together = product.run(both);
  for (std::size_t i = 0; i < exact.size(); ++i)
    EXPECT_NEAR(together[i], first[i] + second[i] - exact[i], 2);
}

}  // namespace
}  // namespace acim::analog
