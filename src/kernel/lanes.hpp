#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "acim/base/aligned.hpp"
#include "acim/kernel/operation.hpp"

/// The inner loops, compiled once for each instruction set.
namespace acim::kernel {

/// An integer, or the bits of a float.
using Lane = std::int32_t;

inline std::span<float> as_floats(Lane* lanes, Index count) {
  return {reinterpret_cast<float*>(lanes), static_cast<std::size_t>(count)};
}

/// Dense rows of lanes.
struct Rows {
  Index count = 0;
  Index length = 0;
};

struct LaneLoops {
  /// Arguments beyond the function's own are not read.
  using Apply = void (*)(const Lane* a, const Lane* b, const Lane* c, Lane* out, Index count);
  /// Folds each row into the same totals, in order.
  using Fold = void (*)(const Lane* terms, Rows rows, Lane* totals);
  using FoldProducts = void (*)(const Lane* a, const Lane* b, Rows rows, Lane* totals);

  /// The innermost index of each table is 0 for integers and 1 for floats.
  std::array<std::array<Apply, 2>, kFunctions> apply;
  std::array<std::array<Fold, 2>, 3> fold;  ///< by Reducer
  std::array<FoldProducts, 2> fold_products;
  FoldProducts fold_scaled;  ///< integers times floats
  void (*load)(const std::byte* elements, DType type, int zero_point, Lane* out, Index count);
  void (*load_halves)(const std::byte* bytes, DType type, int zero_point, std::int16_t* out,
                      Index count);
  void (*store)(const Lane* lanes, Rows rows, DType type, std::byte* out, Index pitch);
};

/// The loops for this processor.
const LaneLoops& lane_loops();

/// Columns of the right factor of a Product that lie together.
inline constexpr Index kPanel = 16;

/// A matrix product. One of its `depth` terms is a float, or two neighbouring int16s.
struct Product {
  DType sum =
      DType::i32;  ///< or what a sum of floats is rounded to after each term: f32, bf16 or f16
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  const std::byte* left = nullptr;
  Index left_pitch = 0;         ///< in bytes
  const Lane* right = nullptr;  ///< [panels][depth][kPanel]
  Lane* out = nullptr;
  Index out_pitch = 0;
};

void multiply(const Product& product);

}  // namespace acim::kernel
