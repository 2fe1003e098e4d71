// What the kernels share. Highway includes this once for each instruction set.
#if defined(ACIM_ANALOG_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef ACIM_ANALOG_LANES
#undef ACIM_ANALOG_LANES
#else
#define ACIM_ANALOG_LANES
#endif

#include <hwy/highway.h>

#include <cstring>

#include "analog/kernels.hpp"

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

HWY_INLINE void add_to(std::int32_t* sums, Ints terms) {
  hn::StoreU(hn::LoadU(kInts, sums) + terms, kInts, sums);
}

HWY_INLINE Ints low_halves(Ints pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); }
HWY_INLINE Ints high_halves(Ints pairs) { return hn::ShiftRight<16>(pairs); }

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

/// Adds two rows' pairs of cells, times two neighbouring levels.
HWY_INLINE Ints add_rows(Ints sum, Ints cells, const std::int16_t* levels) {
  std::int32_t pair = 0;
  std::memcpy(&pair, levels, sizeof pair);
  return add_products(sum, cells, hn::Set(kInts, pair));
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
