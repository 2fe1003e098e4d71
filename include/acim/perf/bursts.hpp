#pragma once

#include "acim/perf/product_cost.hpp"

/// A digital tile's accesses to DRAM, in the terms that the mapper and the estimate share.
namespace acim::perf {

/// The links between a tile's blocks, and between the DRAM node's, on a burst's way out and back.
inline constexpr Cycle kBurstHandovers = 8;

/// Adds the bursts of `runs` runs of `bytes`, each of which starts on a granule.
void add_runs(Bursts& bursts, const config::Chip& chip, Index runs, Index bytes);

/// The cycles that a step's bursts take of the DRAM at its peak rate.
double dram_cycles(const ProductCost& cost, const config::Chip& chip);
/// The cycles from a request's reaching an idle DRAM until its answer leaves.
double dram_latency(const config::Chip& chip);
/// The share of its time in which the DRAM is not being refreshed.
double awake_share(const config::DramConfig& dram);

}  // namespace acim::perf
