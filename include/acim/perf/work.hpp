#pragma once

#include <optional>
#include <vector>

#include "acim/config/routes.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/perf/cost.hpp"
#include "acim/perf/memory_work.hpp"
#include "acim/perf/outline.hpp"

/// What the program asks of the chip, before anything is put in order.
namespace acim::perf {

/// A run of bytes costs every word that it touches.
Index words_in(std::span<const Range> addresses, const config::SramConfig& sram);

/// Of a transfer of bursts: a load asks with a control packet, and a store is answered with one.
inline bool is_of_loads(const Transfer& leg, const config::NocConfig& noc) {
  return leg.credits != (leg.source == noc.dram_terminal());
}

/// What a mean step moves through one of the SRAM's ports.
struct Access {
  double words = 0;
  double bank_cycles = 0;  ///< that they take of the node's busiest bank
};

/// The results of a mean step that takes one of its task's routes. Of results in DRAM it is only
/// the notice.
struct Message {
  int transfer = 0;
  Access read;
  std::vector<Access> landings;  ///< at each of the transfer's destinations
};

struct TaskWork {
  TaskCost cost;
  Access fetch;  ///< by the sequencer, the scratchpad's loader or the tensor DMA
  Access read;   ///< by the SIMD unit
  Access write;
  std::vector<Message> messages;
  std::vector<int> credits;  ///< transfers, as are the bursts
  std::vector<int> bursts;
  Crowding crowding;
  std::optional<MemoryWork> memory;
};

/// The SRAM words that a node moves in one sample.
struct NodeWords {
  double read = 0;
  double written = 0;
};

struct Work {
  Work(const Outline& outlined, const config::Chip& target);
  Work(const Outline& outlined, const config::Chip& target, std::span<const TaskCost> costs,
       std::vector<Transfer> traffic);

  const Outline& outline;
  const Program& program;
  const config::Chip& chip;
  std::vector<Transfer> transfers;
  std::vector<std::vector<config::Link>> links;  ///< of each transfer
  std::vector<TaskWork> tasks;
  std::vector<NodeWords> words;
};

}  // namespace acim::perf
