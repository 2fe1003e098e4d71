#pragma once

#include <span>
#include <vector>

#include "acim/perf/product_cost.hpp"

/// A product's closed-form cost takes every run of bytes to be aligned, and a convolution's padding
/// to be there. Some of its blocks, at their real addresses, tell how far that is out.
namespace acim::perf {

/// How many blocks a step has along each side.
Extents blocks_in_step(const Product& product, const Blocking& blocking);

/// What one block moves of one tensor.
struct BlockSample {
  enum class Way { from_sram, from_dram, to_dram };

  Way way = Way::from_sram;
  Spread nominal;  ///< in bytes
  std::vector<Range> addresses;
};
std::vector<BlockSample> sample_blocks(const Program& program, const Task& task);

/// The cycles between two bursts, if they crowd some of the DRAM's channels.
struct Crowding {
  double loads = 0;
  double stores = 0;
};

/// Scales the words and bursts of `cost` as the samples differ from their closed form.
Crowding correct_cost(ProductCost& cost, std::span<const BlockSample> samples,
                      const config::Chip& chip);

}  // namespace acim::perf
