// The vector types of the kernels. Highway includes this once for each instruction set.
#if defined(ACIM_ANALOG_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef ACIM_ANALOG_LANES
#undef ACIM_ANALOG_LANES
#else
#define ACIM_ANALOG_LANES
#endif

#include <hwy/highway.h>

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

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
