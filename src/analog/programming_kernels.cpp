#include <bit>
#include <limits>

#include "analog/kernels.hpp"
#include "analog/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/programming_kernels.cpp"
#include <hwy/foreach_target.h>

#include "analog/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

void interpolate(std::span<const float> points, float per_us, std::span<const float> us,
                 float* out) {
  const Floats last = all(static_cast<float>(points.size() - 2));
  for (Index i = 0; i < std::ssize(us); i += kLanes) {
    const Floats cells = hn::LoadU(kFloats, &us[i]);
    const auto conducts = cells >= all(0);
    Floats value = hn::Zero(kFloats);
    if (!hn::AllFalse(kFloats, conducts)) {
      const Floats position = hn::IfThenElseZero(conducts, cells) * all(per_us);
      const Ints below = hn::ConvertTo(kInts, hn::Min(position, last));
      const Floats low = hn::GatherIndex(kFloats, points.data(), below);
      const Floats high = hn::GatherIndex(kFloats, points.data() + 1, below);
      value = low + (position - hn::ConvertTo(kFloats, below)) * (high - low);
    }
    hn::StoreU(hn::IfThenElseZero(conducts, value), kFloats, out + i);
  }
}

/// Magnitudes order as their bits do, which also puts NaN above all.
float largest_magnitude(std::span<const float> values) {
  Ints largest = hn::Zero(kInts);
  for (Index i = 0; i < std::ssize(values); i += kLanes)
    largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(hn::LoadU(kFloats, &values[i]))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, largest)));
}

void round_to_shorts(std::span<const float> values, float scale, std::int16_t* out) {
  const hn::Rebind<std::int16_t, decltype(kInts)> shorts;
  for (Index i = 0; i < std::ssize(values); i += kLanes) {
    const Floats whole = hn::Round(hn::LoadU(kFloats, &values[i]) * all(scale));
    hn::StoreU(hn::DemoteTo(shorts, hn::ConvertTo(kInts, whole)), shorts, out + i);
  }
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(interpolate);
HWY_EXPORT(largest_magnitude);
HWY_EXPORT(round_to_shorts);

void interpolate(std::span<const float> points, float per_us, std::span<const float> us,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(interpolate)(points, per_us, us, out);
}

float largest_magnitude(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(largest_magnitude)(values);
}

void round_to_shorts(std::span<const float> values, float scale, std::int16_t* out) {
  HWY_DYNAMIC_DISPATCH(round_to_shorts)(values, scale, out);
}

}  // namespace acim::analog::kernels
#endif
