#pragma once

#include <vector>

#include "acim/artifact/program.hpp"

/// What one sample puts on the network.
namespace acim::artifact {

/// What a task sends to the other nodes that keep one window of its results, or the credits that
/// one of its buffers returns.
struct Transfer {
  int source = 0;
  std::vector<int> destinations;
  config::Routing routing = config::Routing::xy;
  bool credits = false;
  Index packets = 0;  ///< in each sample, as are the flits and the bytes
  Index flits = 0;
  Index payload_bytes = 0;
  int task = 0;  ///< that sends it
};
std::vector<Transfer> transfers(const Program& program, const config::Chip& chip);

/// Flits in the packets that carry `bytes`.
Index message_flits(const config::NocConfig& noc, Index bytes, bool multicast);

/// The bytes of one of a task's steps that fall in a window of its output's tokens.
Index step_bytes_within(const Program& program, const Task& task, Range window);

}  // namespace acim::artifact
