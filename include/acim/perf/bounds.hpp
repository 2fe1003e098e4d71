#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "acim/perf/step_cost.hpp"
#include "acim/perf/traffic.hpp"

/// How long one sample keeps each resource busy, if nothing else is in the way. No interval can be
/// shorter than the longest of these times.
namespace acim::perf {

enum class Resource {
  array,
  simd,
  sequencer_reads,  ///< each of the five SRAM ports moves one word a cycle
  simd_reads,
  simd_writes,
  dma_reads,
  dma_writes,
  injection,
  ejection,
  link,
  chip_link,
  host_link_in,  ///< towards the chip
  host_link_out,
  dram,
  systolic,  ///< a digital tile's engine: its array, or its output unit
  banks,     ///< of a node's SRAM, all together
  controller,
};
inline constexpr int kResources = static_cast<int>(Resource::controller) + 1;
std::string_view name_of(Resource resource);
/// Whether it lies on the way from one node's outbox to another's buffer.
constexpr bool carries_messages(Resource resource) {
  return resource >= Resource::dma_reads && resource <= Resource::chip_link;
}

/// How long something keeps a resource of each kind busy.
struct Cycles {
  std::array<double, kResources> of{};

  double& operator[](Resource resource) { return of[static_cast<int>(resource)]; }
  double operator[](Resource resource) const { return of[static_cast<int>(resource)]; }
  void add(const Cycles& other, double times) {
    for (int resource = 0; resource < kResources; ++resource)
      of[resource] += times * other.of[resource];
  }
  double most() const { return std::ranges::max(of); }
};

/// What a step takes wherever it runs: all but its arrays, its writes and the network.
Cycles cycles_of(const StepCost& step, bool on_host);
/// The time that the words through a node's ports take of its banks.
double bank_cycles(const config::SramConfig& sram, const Cycles& ports);

/// The part of a load that one task's steps and results cause.
struct Share {
  int task = 0;
  double cycles = 0;
};

struct Load {
  Resource resource = Resource::array;
  std::string place;            ///< "tile_3_1", "tile_3_1.ace_5", or "tile_3_1.east" for a link
  double cycles = 0;            ///< in each sample
  std::vector<Share> shares{};  ///< what they leave over is credits, and bursts to and from DRAM
};

/// Every resource that the program uses, the busiest first.
std::vector<Load> loads(const Program& program, const config::Chip& chip);
/// The busiest resource of each kind, the busiest first.
std::vector<Load> bounds(const Program& program, const config::Chip& chip);

/// `loads`, for the mapper, which has the costs and the transfers but has yet to allocate buffers.
std::vector<Load> loads(const Program& program, const config::Chip& chip,
                        std::span<const TaskCost> costs, std::span<const Transfer> traffic);

}  // namespace acim::perf
