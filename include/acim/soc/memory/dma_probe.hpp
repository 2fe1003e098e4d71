#pragma once

#include <array>

#include "acim/config/chip.hpp"
#include "acim/result/counter.hpp"

namespace acim::soc {

/// One tile of each of `batch` surfaces that lie back to back, moved by a single descriptor that
/// walks them in the memory's order.
struct DmaExperiment {
  enum class Layout { nhwc, nchw };
  enum class Place { dram, host };
  using Extents = std::array<Index, 3>;  ///< height, width and channels, whatever the layout

  Extents surface{};
  Extents tile{};
  Extents origin{};
  Index batch = 1;
  Index element_bytes = 1;
  Layout layout = Layout::nhwc;
  Place place = Place::dram;
  bool stores = false;
};

struct DmaOutcome {
  Cycle descriptor_cycles = 0;  ///< until the descriptor has arrived
  Cycle cycles = 0;             ///< from then until the last burst is answered
  Index bursts = 0;
  Index fetched_bytes = 0;
  Index useful_bytes = 0;
  double bytes_per_s = 0;  ///< fetched, over `cycles`
  double useful_bytes_per_s = 0;
  result::Readings counters;
};

/// Simulates the tensor DMA's burst engine against the chip's DRAM, attached or not, or its host.
DmaOutcome run_dma_experiment(const config::Chip& chip, const DmaExperiment& experiment);

}  // namespace acim::soc
