#pragma once

#include <span>
#include <vector>

#include "acim/perf/traffic.hpp"

/// The part of the traffic that is slow to count, and the same on every chip.
namespace acim::perf {

/// What one of a task's buffers returns to its writers on other nodes.
struct CreditReturn {
  int task = 0;
  std::vector<int> nodes;
  Index packets = 0;  ///< in each sample
};
std::vector<CreditReturn> credit_returns(const Program& program, const Wiring& wiring);

/// As in traffic.hpp, for one program on many chips.
std::vector<Transfer> transfers(const Program& program, const config::Chip& chip,
                                const Wiring& wiring, std::span<const CreditReturn> credits);

}  // namespace acim::perf
