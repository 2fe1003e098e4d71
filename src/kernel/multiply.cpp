#include <algorithm>
#include <cstring>

#include "kernel/lanes.hpp"
#include "kernel/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/multiply.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace acim::kernel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<Lane, kPanel>;
using Vector = hn::Vec<Tag>;

constexpr Index kLanes = hn::MaxLanes(Tag{});
constexpr Index kVectorsPerPanel = kPanel / kLanes;
/// A tile's sums must stay in registers, of which AVX-512 has 32.
constexpr int kMostPanels = kLanes == kPanel ? 4 : 1;
constexpr int kMostRows = kLanes >= 8 ? 6 : 2;

template <bool kFloats>
HWY_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
  const Tag tag;
  if constexpr (kFloats) {
    const hn::Rebind<float, Tag> floats;
    const auto product = hn::Mul(hn::BitCast(floats, a), hn::BitCast(floats, b));
    return hn::BitCast(tag, hn::Add(hn::BitCast(floats, sum), product));
  } else {
#if HWY_TARGET == HWY_SCALAR
    const Lane x = hn::GetLane(a);
    const Lane y = hn::GetLane(b);
    const Lane low = static_cast<std::int16_t>(x) * static_cast<std::int16_t>(y);
    return hn::Add(sum, hn::Set(tag, low + (x >> 16) * (y >> 16)));
#else
    const hn::Repartition<std::int16_t, Tag> halves;
    Vector odd = hn::Zero(tag);
    const Vector even = hn::ReorderWidenMulAccumulate(tag, hn::BitCast(halves, a),
                                                      hn::BitCast(halves, b), hn::Zero(tag), odd);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#endif
  }
}

/// Each sum takes its terms in order, so the shape of a tile cannot change a result.
template <bool kFloats, int kRows, int kPanels>
HWY_NOINLINE void multiply_tile(const Product& product, Index row, Index column) {
  constexpr Index kVectors = kPanels * kVectorsPerPanel;
  const Tag tag;
  const Index depth = product.depth;
  const Index pitch = product.left_pitch;
  const std::byte* left = product.left + row * pitch;
  const Lane* right = product.right + column * depth;
  Vector sums[kRows * kVectors];
  HWY_UNROLL(32) for (Index i = 0; i < kRows * kVectors; ++i) sums[i] = hn::Zero(tag);
  for (Index k = 0; k < depth; ++k, left += sizeof(Lane), right += kPanel) {
    HWY_UNROLL(16) for (Index r = 0; r < kRows; ++r) {
      Lane term = 0;
      std::memcpy(&term, left + r * pitch, sizeof(term));
      const Vector a = hn::Set(tag, term);
      HWY_UNROLL(16) for (Index v = 0; v < kVectors; ++v) {
        const Index at = v / kVectorsPerPanel * depth * kPanel + v % kVectorsPerPanel * kLanes;
        Vector& sum = sums[r * kVectors + v];
        sum = add_product<kFloats>(sum, a, hn::Load(tag, right + at));
      }
    }
  }
  const Index columns = product.columns - column;
  const bool ragged = columns < kPanels * kPanel;
  HWY_ALIGN Lane spare[kRows * kPanels * kPanel];
  Lane* const out = product.out + row * product.out_pitch + column;
  Lane* const target = ragged ? spare : out;
  const Index target_pitch = ragged ? kPanels * kPanel : product.out_pitch;
  HWY_UNROLL(32) for (Index i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], tag, target + i / kVectors * target_pitch + i % kVectors * kLanes);
  }
  for (Index r = 0; ragged && r < kRows; ++r) {
    std::copy_n(spare + r * target_pitch, columns, out + r * product.out_pitch);
  }
}

template <bool kFloats, int kPanels>
void multiply_from(const Product& product, Index column) {
  for (; column + (kPanels - 1) * kPanel < product.columns; column += kPanels * kPanel) {
    Index row = 0;
    for (; row + kMostRows <= product.rows; row += kMostRows) {
      multiply_tile<kFloats, kMostRows, kPanels>(product, row, column);
    }
    for (; row < product.rows; ++row) multiply_tile<kFloats, 1, kPanels>(product, row, column);
  }
  if constexpr (kPanels > 1) multiply_from<kFloats, kPanels / 2>(product, column);
}

void multiply_tiles(const Product& product) {
  if (product.floats) return multiply_from<true, kMostPanels>(product, 0);
  multiply_from<false, kMostPanels>(product, 0);
}

}  // namespace
}  // namespace acim::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::kernel {

HWY_EXPORT(multiply_tiles);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_tiles)(product); }

}  // namespace acim::kernel
#endif
