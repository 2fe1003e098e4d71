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

using FloatTag = hn::Rebind<float, Tag>;
using Floats = hn::Vec<FloatTag>;

/// As round_to, but for which NaN it gives.
template <DType kType>
HWY_INLINE Floats rounded(Floats value) {
  const Tag tag;
  const FloatTag floats;
  const Vector bits = hn::BitCast(tag, value);
  if constexpr (kType == DType::bf16) {
    const Vector raised =
        bits + hn::Set(tag, 0x7fff) + (hn::ShiftRight<16>(bits) & hn::Set(tag, 1));
    return hn::IfThenElse(hn::IsNaN(value), value,
                          hn::BitCast(floats, hn::AndNot(hn::Set(tag, 0xffff), raised)));
  } else if constexpr (kType == DType::f16) {
    // A number 2^13 times as large pushes the spare bits out, and scaling overflows where a half
    // does.
    const Floats power = hn::BitCast(floats, bits & hn::Set(tag, 0x7f800000));
    const Floats pusher = hn::Clamp(power, hn::Set(floats, 0x1p-14F), hn::Set(floats, 0x1p16F)) *
                          hn::Set(floats, 0x1p13F);
    const Floats size = hn::Abs(value) + pusher - pusher;
    return hn::CopySign(size * hn::Set(floats, 0x1p112F) * hn::Set(floats, 0x1p-112F), value);
  } else {
    return value;
  }
}

template <DType kSum>
HWY_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
  const Tag tag;
  if constexpr (kSum != DType::i32) {
    const FloatTag floats;
    const auto product = hn::Mul(hn::BitCast(floats, a), hn::BitCast(floats, b));
    return hn::BitCast(tag, rounded<kSum>(hn::Add(hn::BitCast(floats, sum), product)));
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
template <DType kSum, int kRows, int kPanels>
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
        sum = add_product<kSum>(sum, a, hn::Load(tag, right + at));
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

template <DType kSum, int kPanels>
void multiply_from(const Product& product, Index column) {
  for (; column + (kPanels - 1) * kPanel < product.columns; column += kPanels * kPanel) {
    Index row = 0;
    for (; row + kMostRows <= product.rows; row += kMostRows) {
      multiply_tile<kSum, kMostRows, kPanels>(product, row, column);
    }
    for (; row < product.rows; ++row) multiply_tile<kSum, 1, kPanels>(product, row, column);
  }
  if constexpr (kPanels > 1) multiply_from<kSum, kPanels / 2>(product, column);
}

void multiply_tiles(const Product& product) {
  switch (product.sum) {
    case DType::f32: return multiply_from<DType::f32, kMostPanels>(product, 0);
    case DType::bf16: return multiply_from<DType::bf16, kMostPanels>(product, 0);
    case DType::f16: return multiply_from<DType::f16, kMostPanels>(product, 0);
    default: return multiply_from<DType::i32, kMostPanels>(product, 0);
  }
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
