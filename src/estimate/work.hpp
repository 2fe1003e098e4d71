#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/bounds.hpp"
#include "acim/config/routes.hpp"
#include "estimate/memory_work.hpp"
#include "estimate/outline.hpp"

/// What the program asks of the chip, before anything is put in order.
namespace acim::estimate {

constexpr double real(Index count) { return static_cast<double>(count); }

/// A run of bytes costs every word that it touches.
Index words_in(std::span<const Range> addresses, const config::SramConfig& sram);

/// Of a transfer of bursts: a load asks with a control packet, and a store is answered with one.
inline bool is_of_loads(const artifact::Transfer& leg, const config::NocConfig& noc) {
  return leg.credits != (leg.source == noc.dram_terminal());
}

/// What a mean step moves through one of the SRAM's ports.
struct Access {
  double words = 0;
  double bank_cycles = 0;  ///< that they take of the node's busiest bank
};

/// A mean step's results on one of its task's routes. Of results in DRAM it is only the notice.
struct Message {
  int transfer = 0;
  Access read;
  std::vector<Access> landings;  ///< at each of the transfer's destinations
};

struct TaskWork {
  artifact::TaskCost cost;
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

/// The built-in firmware's handling of one completion.
constexpr Index kCompletionInstructions = 21;
Cycle completion_cycles(const config::ControllerConfig& controller);

struct Work {
  Work(const Outline& outlined, const config::Chip& target);

  const Outline& outline;
  const artifact::Program& program;
  const config::Chip& chip;
  std::vector<artifact::Transfer> transfers;
  std::vector<std::vector<config::Link>> links;  ///< of each transfer
  std::vector<TaskWork> tasks;
  std::vector<NodeWords> words;
};

}  // namespace acim::estimate
