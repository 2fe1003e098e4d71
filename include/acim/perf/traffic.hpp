#pragma once

#include <functional>
#include <span>
#include <vector>

#include "acim/perf/program.hpp"

/// What one sample puts on the network.
namespace acim::perf {

/// What a window keeps of each of a task's steps, in bytes. None for results in DRAM, whose readers
/// are only told that they are there.
class StepBytes {
 public:
  StepBytes(const Program& program, const Task& task, const Scatter& scatter, const Window& window);

  Index of(Index step) const { return pattern_[step % pattern_.size()]; }
  /// Over a sample's steps.
  template <class Measure>
  Index sum(Measure&& measure) const {
    const Index period = std::ssize(pattern_);
    Index total = 0;
    for (Index step = 0; step < period; ++step) {
      if (pattern_[step] > 0) total += ceil_div(steps_ - step, period) * measure(pattern_[step]);
    }
    return total;
  }
  Index total() const { return sum(std::identity()); }

 private:
  Index steps_;
  std::vector<Index> pattern_;  ///< which repeats
};

/// The buffers on other nodes that one packet of a task's results serves.
struct Route {
  Window window;
  std::vector<int> destinations;
  std::vector<BufferRef> buffers;
};
/// `fed` is what the task writes into.
std::vector<Route> routes_of(const Program& program, const Task& task,
                             std::span<const BufferRef> fed);

/// What a task sends to the other nodes that keep one window of its results, the credits that one
/// of its buffers returns, or one leg of its accesses to DRAM.
struct Transfer {
  int source = 0;
  std::vector<int> destinations;
  config::Routing routing = config::Routing::xy;
  bool credits = false;  ///< or any other packets of the control class
  Index packets = 0;     ///< in each sample, as are the flits and the bytes
  Index flits = 0;
  Index payload_bytes = 0;
  int task = 0;         ///< that sends it, or asks for it
  bool bursts = false;  ///< between a scratchpad and the DRAM, past the SRAM
  Index messages = 0;   ///< of results: the steps of a sample that send any
};
std::vector<Transfer> transfers(const Program& program, const config::Chip& chip);

/// Flits in the packets that carry `bytes`.
Index message_flits(const config::NocConfig& noc, Index bytes, bool multicast);

}  // namespace acim::perf
