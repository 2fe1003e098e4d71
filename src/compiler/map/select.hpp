#pragma once

#include <optional>
#include <span>

#include "compiler/map/mapping.hpp"

namespace acim::compiler {

/// Chooses each stage's tiling and replicas, so that all keep to the target and together take the
/// least of what is scarce. Choices that the mapping has already are where it starts from.
std::optional<Shortfall> select(Mapping& mapping);

/// Has one stage chosen anew.
struct Change {
  int stage = 0;
  double size = 1;         ///< the most time that a task may take, over that of its present ones
  std::uint64_t seed = 0;  ///< draws the part of its options that it may choose from
};

/// Keeps the other stages' choices, and lets the loads exceed the target.
std::optional<Shortfall> reselect(Mapping& mapping, std::span<const Change> changes);

/// What a stage's least costly tilings take of each kind of resource, over all that the chip has.
perf::Cycles least_share(const Dataflow& dataflow, const Stage& stage);
/// The interval below which a stage cannot go with at most so many replicas.
double least_interval(const Dataflow& dataflow, const Stage& stage, Index replicas);

}  // namespace acim::compiler
