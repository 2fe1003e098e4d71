#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/program.hpp"

/// When each part of a node's SRAM is in use. A node takes its phases in turn, each for a batch of
/// samples, and what is not live in a phase may lie under what is.
namespace acim::artifact {

int count_phases(const Program& program);
/// The samples that take each turn together, which must all have slots on the host.
Index turn_samples(const Program& program, const config::Chip& chip);
/// The version of the firmware interface that a program needs.
unsigned firmware_abi(const Program& program);

/// The phases in which a node has tasks, ascending.
std::vector<int> phases_on(const Program& program, int node);

class LiveRanges {
 public:
  explicit LiveRanges(const Program& program);

  /// From the first phase that writes into the buffer to the one that reads it. None for what is
  /// always live: a history, a ring in DRAM or on the host node, and all of a program of one phase.
  std::optional<Range> of(const Task& reader, const Buffer& buffer) const;
  /// The same for a task's outbox.
  std::optional<Range> of(const Task& writer) const;

 private:
  const Program& program_;
  bool has_phases_;
  std::vector<int> first_writer_;  ///< the phase, for each tensor
};

}  // namespace acim::artifact
