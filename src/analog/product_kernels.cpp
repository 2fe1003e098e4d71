#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "analog/kernels.hpp"
#include "analog/targets.hpp"

#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "analog/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

HWY_INLINE Ints load_pairs(const std::int16_t* values) {
  return hn::LoadU(kInts, reinterpret_cast<const std::int32_t*>(values));
}

HWY_INLINE Floats add_rows(Floats sum, Ints cells, const float* levels) {
  return sum + (hn::ConvertTo(kFloats, low_halves(cells)) * all(levels[0]) +
                hn::ConvertTo(kFloats, high_halves(cells)) * all(levels[1]));
}

HWY_INLINE void deposit(Ints sum, float /*unit*/, std::int32_t* out) { add_to(out, sum); }
HWY_INLINE void deposit(Floats sum, float unit, float* out) {
  hn::StoreU(hn::LoadU(kFloats, out) + sum * all(unit), kFloats, out);
}
HWY_INLINE void deposit(Ints sum, float unit, float* out) {
  deposit(hn::ConvertTo(kFloats, sum), unit, out);
}

/// A lone firing streams its matrix from memory, and only the widest vectors outrun the processor's
/// own prefetching.
HWY_INLINE void fetch_ahead(const std::int16_t* values) {
  constexpr Index kAhead = 1024;
  if constexpr (kLanes == kPanel) hwy::Prefetch(values + kAhead);
}

/// A matrix and the sums that it adds to.
template <class Sum>
struct Term {
  const PackedMatrix* matrix;
  Sum* sums;
};

/// One vector of columns for kLines lines, whose sums stay in registers.
template <int kLines, class Level, class Sum, std::size_t kTerms>
HWY_INLINE void multiply_tile(const std::array<Term<Sum>, kTerms>& terms,
                              const PackedMatrix::Panel& panel, Index lane, Index first_line,
                              const Level* levels, Index pitch) {
  constexpr int kSums = kLines * kTerms;
  const std::conditional_t<std::is_integral_v<Level>, decltype(kInts), decltype(kFloats)> tag;
  const Index columns = terms[0].matrix->columns;
  const Index first_sum = first_line * columns + panel.first_column + lane;
  Index next = panel.first_value + 2 * lane;
  const PackedMatrix::Run* run = &terms[0].matrix->runs[panel.runs.first];
  for (const PackedMatrix::Run* end = run + panel.runs.size(); run != end;) {
    decltype(hn::Zero(tag)) partial[kSums];
#pragma GCC unroll 16
    for (int i = 0; i < kSums; ++i) partial[i] = hn::Zero(tag);
    do {
      const Level* row = levels + first_line * pitch + Index{2} * run->first_pair;
      int left = run->pairs;
      do {
#pragma GCC unroll 16
        for (int i = 0; i < kSums; ++i) {
          partial[i] = add_rows(partial[i], load_pairs(&terms[i % kTerms].matrix->values[next]),
                                row + i / kTerms * pitch);
        }
        for (const Term<Sum>& term : terms) fetch_ahead(&term.matrix->values[next]);
        row += 2;
        next += Index{2} * kPanel;
      } while (--left > 0);
    } while (!(run++)->ends_sum);
#pragma GCC unroll 16
    for (int i = 0; i < kSums; ++i) {
      const Term<Sum>& term = terms[i % kTerms];
      deposit(partial[i], term.matrix->unit, term.sums + first_sum + i / kTerms * columns);
    }
  }
}

/// The last `lines`, at most kLines, in one tile: fewer sums take as long, each waiting for itself.
template <int kLines>
HWY_INLINE void multiply_rest(Index lines, const auto&... arguments) {
  if constexpr (kLines > 0) {
    if (lines == kLines) return multiply_tile<kLines>(arguments...);
    multiply_rest<kLines - 1>(lines, arguments...);
  }
}

template <class Level, class Sum, std::size_t kTerms>
HWY_INLINE void multiply_panels(const std::array<Term<Sum>, kTerms>& terms, const Level* levels,
                                Index pitch, Index lines) {
  constexpr int kLines = kTerms == 1 || kLanes == kPanel ? 8 : 4;
  constexpr int kMostLines = kTerms == 1 && kLanes == kPanel && std::is_integral_v<Level>
                                 ? 13
                                 : kLines;  // AVX-512 has 32 registers
  for (const PackedMatrix::Panel& panel : terms[0].matrix->panels) {
    for (Index lane = 0; lane < kPanel; lane += kLanes) {
      Index line = 0;
      for (; lines - line > kMostLines; line += kLines) {
        multiply_tile<kLines>(terms, panel, lane, line, levels, pitch);
      }
      multiply_rest<kMostLines>(lines - line, terms, panel, lane, line, levels, pitch);
    }
  }
}

void multiply_exact(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch,
                    Index lines, std::int32_t* sums) {
  multiply_panels(std::array{Term<std::int32_t>{&matrix, sums}}, levels, pitch, lines);
}

void multiply_whole(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch,
                    Index lines, float* sums) {
  multiply_panels(std::array{Term<float>{&matrix, sums}}, levels, pitch, lines);
}

void multiply_real(const PackedMatrix& matrix, const float* levels, Index pitch, Index lines,
                   float* sums) {
  multiply_panels(std::array{Term<float>{&matrix, sums}}, levels, pitch, lines);
}

void multiply_twins(const PackedMatrix& first, const PackedMatrix& second,
                    const std::int16_t* levels, Index pitch, Index lines, float* first_sums,
                    float* second_sums) {
  multiply_panels(std::array{Term<float>{&first, first_sums}, Term<float>{&second, second_sums}},
                  levels, pitch, lines);
}

HWY_INLINE auto load_values(const std::uint8_t* codes, int origin) {
  return hn::PromoteTo(kShorts, hn::LoadU(hn::Rebind<std::uint8_t, decltype(kShorts)>(), codes)) -
         hn::Set(kShorts, static_cast<std::int16_t>(origin));
}

void split_digits(const std::uint8_t* codes, int origin, Index pitch, int bits,
                  std::int16_t* levels) {
  const auto mask = hn::Set(kShorts, static_cast<std::int16_t>((1 << bits) - 1));
  for (Index row = 0; row < pitch; row += hn::MaxLanes(kShorts)) {
    const auto value = load_values(codes + row, origin);
    const auto sign = hn::ShiftRight<15>(value);
    auto rest = hn::Abs(value);
    std::int16_t* out = levels + row;
    for (int shift = 0; shift < 8; shift += bits, out += pitch) {
      hn::StoreU(hn::Xor(rest & mask, sign) - sign, kShorts, out);
      rest = hn::ShiftRightSame(rest, bits);
    }
  }
}

Index weigh_digits(const std::uint8_t* codes, int origin, std::span<const std::int16_t> weights,
                   int bits) {
  constexpr Index kRowsPerSum = 256;
  const Index rows = std::ssize(weights);
  Index total = 0;
  for (Index first = 0; first < rows; first += kRowsPerSum) {
    const Index count = std::min(kRowsPerSum, rows - first);
    HWY_ALIGN std::int16_t digit_sums[kRowsPerSum];
    const auto mask = hn::Set(kShorts, static_cast<std::int16_t>((1 << bits) - 1));
    for (Index row = 0; row < count; row += hn::MaxLanes(kShorts)) {
      const auto magnitude = hn::Abs(load_values(codes + first + row, origin));
      auto sum = magnitude & mask;
      for (int shift = bits; shift < 8; shift += bits)
        sum += hn::ShiftRightSame(magnitude, shift) & mask;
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

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(multiply_exact);
HWY_EXPORT(multiply_whole);
HWY_EXPORT(multiply_real);
HWY_EXPORT(multiply_twins);
HWY_EXPORT(split_digits);
HWY_EXPORT(weigh_digits);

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

void multiply_twins(const PackedMatrix& first, const PackedMatrix& second,
                    const std::int16_t* levels, Index pitch, Index lines, float* first_sums,
                    float* second_sums) {
  HWY_DYNAMIC_DISPATCH(multiply_twins)
  (first, second, levels, pitch, lines, first_sums, second_sums);
}

void split_digits(const std::uint8_t* codes, int origin, Index pitch, int bits,
                  std::int16_t* levels) {
  HWY_DYNAMIC_DISPATCH(split_digits)(codes, origin, pitch, bits, levels);
}

Index weigh_digits(const std::uint8_t* codes, int origin, std::span<const std::int16_t> weights,
                   int bits) {
  return HWY_DYNAMIC_DISPATCH(weigh_digits)(codes, origin, weights, bits);
}

}  // namespace acim::analog::kernels
#endif
