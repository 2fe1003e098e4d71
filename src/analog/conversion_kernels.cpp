#include <limits>
#include <numbers>

#include "analog/kernels.hpp"
#include "analog/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/conversion_kernels.cpp"
#include <hwy/foreach_target.h>

#include "analog/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

HWY_INLINE Words high_product(Words a, Words b) {
#if HWY_TARGET == HWY_SCALAR
  return Words(static_cast<std::uint32_t>(hn::MulEven(a, b).raw >> 32));
#else
  const hn::RepartitionToWide<decltype(kWords)> wide;
  const auto odd = hn::MulEven(hn::BitCast(kWords, hn::ShiftRight<32>(hn::BitCast(wide, a))), b);
  return hn::OddEven(hn::BitCast(kWords, odd),
                     hn::BitCast(kWords, hn::ShiftRight<32>(hn::MulEven(a, b))));
#endif
}

/// RandomKey::words for a counter in each lane.
HWY_INLINE void philox(std::uint64_t key, Words& a, Words& b, Words& c, Words& d) {
  const Words first_factor = hn::Set(kWords, 0xD2511F53);
  const Words second_factor = hn::Set(kWords, 0xCD9E8D57);
#pragma GCC unroll 8
  for (std::uint32_t round = 0; round < RandomKey::kRounds; ++round) {
    const Words low_key = hn::Set(kWords, static_cast<std::uint32_t>(key) + round * 0x9E3779B9);
    const Words high_key =
        hn::Set(kWords, static_cast<std::uint32_t>(key >> 32) + round * 0xBB67AE85);
    const Words next_a = high_product(c, second_factor) ^ b ^ low_key;
    const Words next_c = high_product(a, first_factor) ^ d ^ high_key;
    b = c * second_factor;
    d = a * first_factor;
    a = next_a;
    c = next_c;
  }
}

/// sqrt(-2 ln u), for u uniform in (0, 1].
HWY_INLINE Floats radius(Words random) {
  constexpr int kRootHalf = 0x3f3504f3;
  const Floats scaled =
      hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::ShiftRight<1>(random))) + all(0.5F);
  const Ints twos = hn::ShiftRight<23>(hn::BitCast(kInts, scaled) - hn::Set(kInts, kRootHalf));
  const Floats mantissa =
      hn::BitCast(kFloats, hn::BitCast(kInts, scaled) - hn::ShiftLeft<23>(twos));
  const Floats ratio = (mantissa - all(1)) / (mantissa + all(1));
  const Floats square = ratio * ratio;
  const Floats series =
      all(4) + square * (all(4.0F / 3) + square * (all(4.0F / 5) + square * all(4.0F / 7)));
  const Floats halvings = hn::ConvertTo(kFloats, hn::Set(kInts, 31) - twos);
  return hn::Sqrt(halvings * all(2 * std::numbers::ln2_v<float>) - ratio * series);
}

/// Box and Muller's two draws, kPanel apart. The angle covers half a turn, and a spare bit the
/// rest.
HWY_INLINE void store_normals(Words for_radius, Words for_angle, float* draws) {
  const Floats angle = hn::ConvertTo(kFloats, hn::BitCast(kInts, for_angle)) *
                       all(std::numbers::pi_v<float> * 0x1p-32F);
  const Floats x = angle * angle;
  const Floats sine =
      angle *
      (all(1) + x * (all(-1.0F / 6) +
                     x * (all(1.0F / 120) + x * (all(-1.0F / 5040) + x * all(1.0F / 362880)))));
  const Floats cosine =
      all(1) +
      x * (all(-0.5F) + x * (all(1.0F / 24) + x * (all(-1.0F / 720) + x * all(1.0F / 40320))));
  const Floats length =
      hn::Xor(radius(for_radius), hn::BitCast(kFloats, hn::ShiftLeft<31>(for_radius)));
  hn::StoreU(length * cosine, kFloats, draws);
  hn::StoreU(length * sine, kFloats, draws + kPanel);
}

void normals(RandomKey key, Index first_name, Index second_name, Index count, float* draws) {
  const auto high_bits = static_cast<std::uint32_t>((first_name >> 32) ^ (second_name >> 32 << 16));
  for (Index block = 0; block * kNormalBlock < count; ++block) {
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      Words a =
          hn::Iota(kWords, 0) + hn::Set(kWords, static_cast<std::uint32_t>(block * kPanel + lane));
      Words b = hn::Set(kWords, static_cast<std::uint32_t>(first_name));
      Words c = hn::Set(kWords, static_cast<std::uint32_t>(second_name));
      Words d = hn::Set(kWords, high_bits);
      philox(key.bits(), a, b, c, d);
      float* out = draws + block * kNormalBlock + lane;
      store_normals(a, b, out);
      store_normals(c, d, out + kNormalBlock / 2);
    }
  }
}

void add_noise(const float* variances, const float* draws, Index count, float* sums) {
  for (Index i = 0; i < count; i += kLanes) {
    const Floats noise =
        hn::Sqrt(hn::LoadU(kFloats, variances + i)) * hn::LoadU(kFloats, draws + i);
    hn::StoreU(hn::LoadU(kFloats, sums + i) + noise, kFloats, sums + i);
  }
}

void quantise(const Quantiser& quantiser, const float* sums, std::span<const float> places,
              Index width, float* values, Extremes& extremes) {
  constexpr float kUnbounded = std::numeric_limits<float>::max();
  const Floats step = all(quantiser.step);
  const Floats per_step = all(1 / quantiser.step);
  const Floats least = all(quantiser.clipping ? quantiser.least : -kUnbounded);
  const Floats most = all(quantiser.clipping ? quantiser.most : kUnbounded);
  const bool rounding = quantiser.rounding;
  Floats peak = all(extremes.peak);
  Index saturations = 0;
  for (Index column = 0; column < width; column += kLanes) {
    Floats value = hn::Zero(kFloats);
    const float* next = sums + column;
    for (const float place : places) {
      Floats sum = hn::LoadU(kFloats, next);
      peak = hn::Max(peak, hn::Abs(sum));
      if (rounding) sum = hn::Round(sum * per_step) * step;
      const Floats code = hn::Min(hn::Max(sum, least), most);
      saturations += static_cast<Index>(hn::CountTrue(kFloats, code != sum));
      value += code * all(place);
      next += width;
    }
    hn::StoreU(value, kFloats, values + column);
  }
  extremes.saturations += saturations;
  extremes.peak = hn::GetLane(hn::MaxOfLanes(kFloats, peak));
}

void add_totals(const Corrections& corrections, const float* values, float baseline, Index count,
                std::int32_t* totals) {
  const Floats limit = all(0x1p30F);
  for (Index i = 0; i < count; i += kLanes) {
    const Floats signal =
        hn::LoadU(kFloats, values + i) * hn::LoadU(kFloats, &corrections.gains[i]) - all(baseline);
    const Floats estimate = signal * hn::LoadU(kFloats, &corrections.scales[i]) +
                            hn::LoadU(kFloats, &corrections.shifts[i]);
    const Ints whole = hn::ConvertTo(kInts, hn::Round(hn::Clamp(estimate, hn::Neg(limit), limit)));
    if (i + kLanes <= count) {
      add_to(totals + i, whole);
    } else {
      HWY_ALIGN std::int32_t rest[kLanes];
      hn::Store(whole, kInts, rest);
      for (Index lane = 0; lane < count - i; ++lane) totals[i + lane] += rest[lane];
    }
  }
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(normals);
HWY_EXPORT(add_noise);
HWY_EXPORT(quantise);
HWY_EXPORT(add_totals);

void normals(RandomKey key, Index first_name, Index second_name, Index count, float* draws) {
  HWY_DYNAMIC_DISPATCH(normals)(key, first_name, second_name, count, draws);
}

void add_noise(const float* variances, const float* draws, Index count, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_noise)(variances, draws, count, sums);
}

void quantise(const Quantiser& quantiser, const float* sums, std::span<const float> places,
              Index width, float* values, Extremes& extremes) {
  HWY_DYNAMIC_DISPATCH(quantise)(quantiser, sums, places, width, values, extremes);
}

void add_totals(const Corrections& corrections, const float* values, float baseline, Index count,
                std::int32_t* totals) {
  HWY_DYNAMIC_DISPATCH(add_totals)(corrections, values, baseline, count, totals);
}

}  // namespace acim::analog::kernels
#endif
