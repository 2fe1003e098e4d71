#include "analog/draws.hpp"

#include <numbers>

#include "analog/product.hpp"

namespace acim::analog {
namespace {

TEST(Draws, NormalsAreBoxMullerOnRandom123sPhilox) {
  const RandomKey key(42);
  Aligned<float> buffer;
  const float* draws = draw_normals(key, 5, 9, 128, buffer);
  for (std::uint32_t counter = 0; counter < 32; ++counter) {
    const RandomKey::Words words = key.words({counter, 5, 9, 0});
    for (const int pair : {0, 2}) {
      const double length = std::sqrt(-2 * std::log(((words[pair] >> 1) + 0.5) * 0x1p-31)) *
                            (words[pair] % 2 == 0 ? 1 : -1);
      const double angle = static_cast<std::int32_t>(words[pair + 1]) * 0x1p-32 * std::numbers::pi;
      const float* out = draws + counter / 16 * 64 + counter % 16 + pair * 16;
      EXPECT_NEAR(out[0], length * std::cos(angle), 2e-4);
      EXPECT_NEAR(out[16], length * std::sin(angle), 2e-4);
    }
  }
}

TEST(Draws, NormalsHaveNormalMoments) {
  Aligned<float> buffer;
  const Spread spread(std::span(draw_normals(RandomKey(1), 0, 0, 1 << 20, buffer), 1 << 20));
  EXPECT_NEAR(spread.mean, 0, 4e-3);
  EXPECT_NEAR(spread.variance, 1, 6e-3);
  EXPECT_NEAR(spread.kurtosis, 3, 0.02);
}

}  // namespace
}  // namespace acim::analog
