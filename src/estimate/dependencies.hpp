#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/deadlock.hpp"
#include "estimate/work.hpp"

/// The buffer table's rules, restated as which steps of other tasks each step must wait for.
namespace acim::estimate {

/// What a step goes through, in order.
enum class Stage {
  fetched,    ///< the sequencer has read its vector, or the tensor DMA has issued its bursts
  read,       ///< it has all of its operands
  written,    ///< its results are in this node's buffers and its outbox
  sent,       ///< they have passed the busy parts of the network
  completed,  ///< once a sample: the controller has dealt with the command
};
constexpr int kStages = 5;

/// In sample k, step s starts no sooner than `delay` cycles after task `on` has passed `stage` for
/// the (k * `period` + `count[s]`)th time. Steps beyond the end of `count` do not wait.
struct Dependency {
  static constexpr Index kNoWait = -(Index{1} << 60);

  int on = 0;
  Stage stage = Stage::written;
  double delay = 0;
  Index period = 1;
  std::vector<Index> count;
  std::optional<artifact::Wait> wait;  ///< how to report it in a deadlock
};

/// For each task.
std::vector<std::vector<Dependency>> find_dependencies(const Work& work);

}  // namespace acim::estimate
