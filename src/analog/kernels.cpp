#include "analog/kernels.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kPanel> kFloats;
constexpr hn::CappedTag<std::int32_t, kPanel> kInts;
constexpr hn::CappedTag<std::uint32_t, kPanel> kWords;
constexpr hn::CappedTag<std::int16_t, kRowBlock> kShorts;
constexpr auto kLanes = static_cast<Index>(hn::MaxLanes(kFloats));
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;
using Words = hn::Vec<decltype(kWords)>;

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints low_halves(Ints pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); }
HWY_INLINE Ints high_halves(Ints pairs) { return hn::ShiftRight<16>(pairs); }

HWY_INLINE Ints load_pairs(const std::int16_t* values) {
  return hn::LoadU(kInts, reinterpret_cast<const std::int32_t*>(values));
}

/// In each lane, sum + the dot product of two pairs of 16-bit integers.
HWY_INLINE Ints add_products(Ints sum, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3_DL
  // Highway 1.0 checks for this instruction, but neither wraps it nor enables its intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#elif HWY_TARGET == HWY_SCALAR
  return sum + low_halves(a) * low_halves(b) + high_halves(a) * high_halves(b);
#else
  Ints odd = hn::Zero(kInts);
  sum = hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b),
                                      hn::Zero(kInts), odd) +
        sum;
  return sum + odd;
#endif
}

HWY_INLINE Ints add_rows(Ints sum, Ints cells, const std::int16_t* levels) {
  std::int32_t pair = 0;
  std::memcpy(&pair, levels, sizeof pair);
  return add_products(sum, cells, hn::Set(kInts, pair));
}

HWY_INLINE Floats add_rows(Floats sum, Ints cells, const float* levels) {
  return sum + (hn::ConvertTo(kFloats, low_halves(cells)) * all(levels[0]) +
                hn::ConvertTo(kFloats, high_halves(cells)) * all(levels[1]));
}

HWY_INLINE void deposit(Ints sum, float /*unit*/, std::int32_t* out) {
  hn::StoreU(hn::LoadU(kInts, out) + sum, kInts, out);
}
HWY_INLINE void deposit(Floats sum, float unit, float* out) {
  hn::StoreU(hn::LoadU(kFloats, out) + sum * all(unit), kFloats, out);
}
HWY_INLINE void deposit(Ints sum, float unit, float* out) {
  deposit(hn::ConvertTo(kFloats, sum), unit, out);
}

/// One vector of columns for kLines lines, whose sums stay in registers.
template <int kLines, class Level, class Sum>
HWY_INLINE void multiply_tile(const PackedMatrix& matrix, Range runs, const std::int16_t* cells,
                              const Level* levels, Index pitch, Sum* sums) {
  const std::conditional_t<std::is_integral_v<Level>, decltype(kInts), decltype(kFloats)> tag;
  const Index columns = matrix.columns;
  const float unit = matrix.unit;
  for (const PackedMatrix::Run *run = &matrix.runs[runs.first], *end = run + runs.size();
       run != end;) {
    decltype(hn::Zero(tag)) partial[kLines];
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) partial[line] = hn::Zero(tag);
    do {
      const Level* row = levels + Index{2} * run->first_pair;
      int left = run->pairs;
      do {
        const Ints pairs = load_pairs(cells);
#pragma GCC unroll 8
        for (int line = 0; line < kLines; ++line) {
          partial[line] = add_rows(partial[line], pairs, row + line * pitch);
        }
        row += 2;
        cells += Index{2} * kPanel;
      } while (--left > 0);
    } while (!(run++)->ends_sum);
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) deposit(partial[line], unit, sums + line * columns);
  }
}

template <class Level, class Sum>
HWY_INLINE void multiply_panels(const PackedMatrix& matrix, const Level* levels, Index pitch,
                                Index lines, Sum* sums) {
  for (const PackedMatrix::Panel& panel : matrix.panels) {
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      const std::int16_t* cells = &matrix.values[panel.first_value + 2 * lane];
      for (Index line = 0; line < lines;) {
        const Level* in = levels + line * pitch;
        Sum* out = sums + line * matrix.columns + panel.first_column + lane;
        if (lines - line >= 8) {
          multiply_tile<8>(matrix, panel.runs, cells, in, pitch, out);
          line += 8;
        } else if (lines - line >= 4) {
          multiply_tile<4>(matrix, panel.runs, cells, in, pitch, out);
          line += 4;
        } else {
          multiply_tile<1>(matrix, panel.runs, cells, in, pitch, out);
          ++line;
        }
      }
    }
  }
}

void multiply_exact(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch,
                    Index lines, std::int32_t* sums) {
  multiply_panels(matrix, levels, pitch, lines, sums);
}

void multiply_whole(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch,
                    Index lines, float* sums) {
  multiply_panels(matrix, levels, pitch, lines, sums);
}

void multiply_real(const PackedMatrix& matrix, const float* levels, Index pitch, Index lines,
                   float* sums) {
  multiply_panels(matrix, levels, pitch, lines, sums);
}

HWY_INLINE auto load_codes(const std::uint8_t* codes) {
  return hn::PromoteTo(kShorts, hn::LoadU(hn::Rebind<std::uint8_t, decltype(kShorts)>(), codes));
}

void split_digits(const std::uint8_t* codes, Index pitch, int bits, std::int16_t* levels) {
  const auto mask = hn::Set(kShorts, static_cast<std::int16_t>((1 << bits) - 1));
  for (int shift = 0; shift < 8; shift += bits, levels += pitch) {
    for (Index row = 0; row < pitch; row += hn::MaxLanes(kShorts)) {
      hn::StoreU(hn::ShiftRightSame(load_codes(codes + row), shift) & mask, kShorts, levels + row);
    }
  }
}

Index weigh_digits(const std::uint8_t* codes, std::span<const std::int16_t> weights, int bits) {
  constexpr Index kRowsPerSum = 256;
  const Index rows = std::ssize(weights);
  Index total = 0;
  for (Index first = 0; first < rows; first += kRowsPerSum) {
    const Index count = std::min(kRowsPerSum, rows - first);
    HWY_ALIGN std::int16_t digit_sums[kRowsPerSum];
    const auto mask = hn::Set(kShorts, static_cast<std::int16_t>((1 << bits) - 1));
    for (Index row = 0; row < count; row += hn::MaxLanes(kShorts)) {
      const auto code = load_codes(codes + first + row);
      auto sum = code & mask;
      for (int shift = bits; shift < 8; shift += bits)
        sum += hn::ShiftRightSame(code, shift) & mask;
      hn::Store(sum, kShorts, digit_sums + row);
    }
    Ints sum = hn::Zero(kInts);
    for (Index row = 0; row < count; row += 2 * kLanes) {
      sum = add_products(sum, load_pairs(digit_sums + row), load_pairs(&weights[first + row]));
    }
    total += hn::GetLane(hn::SumOfLanes(kInts, sum));
  }
  return total;
}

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
      deposit(whole, 1, totals + i);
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

HWY_EXPORT(multiply_exact);
HWY_EXPORT(multiply_whole);
HWY_EXPORT(multiply_real);
HWY_EXPORT(split_digits);
HWY_EXPORT(weigh_digits);
HWY_EXPORT(normals);
HWY_EXPORT(add_noise);
HWY_EXPORT(quantise);
HWY_EXPORT(add_totals);

void multiply(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch, Index lines,
              std::int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_exact)(matrix, levels, pitch, lines, sums);
}

void multiply(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch, Index lines,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_whole)(matrix, levels, pitch, lines, sums);
}

void multiply(const PackedMatrix& matrix, const float* levels, Index pitch, Index lines,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_real)(matrix, levels, pitch, lines, sums);
}

void split_digits(const std::uint8_t* codes, Index pitch, int bits, std::int16_t* levels) {
  HWY_DYNAMIC_DISPATCH(split_digits)(codes, pitch, bits, levels);
}

Index weigh_digits(const std::uint8_t* codes, std::span<const std::int16_t> weights, int bits) {
  return HWY_DYNAMIC_DISPATCH(weigh_digits)(codes, weights, bits);
}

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
