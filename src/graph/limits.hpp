#pragma once

#include <cstdint>

#include "acim/base/tensor.hpp"

/// Limits on a model, well above real use. Past them import refuses, before it spends the memory or
/// the time. docs/models.md lists them.
namespace acim::graph {

inline constexpr Index kMostAxes = 32;
inline constexpr Index kMostNodes = Index{1} << 18;
inline constexpr Index kMostNodeInputs = 4096;
inline constexpr Index kMostNesting = 64;
inline constexpr Index kMostListed = Index{1} << 24;

inline void require_few_axes(Index rank) {
  require(rank <= kMostAxes, "a tensor has {} axes, but at most {} are allowed", rank, kMostAxes);
}

inline void require_storable(const Shape& shape) {
  require_few_axes(std::ssize(shape));
  if (element_count(shape) > INT32_MAX) {
    fail<InputError>("a tensor of shape {} has over 2^31 elements", to_string(shape));
  }
}

inline void require_few_nodes(Index nodes) {
  require(nodes <= kMostNodes, "the model has over {} operations; export a part of it", kMostNodes);
}

}  // namespace acim::graph
