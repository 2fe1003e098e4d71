#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "acim/config/routes.hpp"
#include "acim/soc/noc/packet.hpp"

namespace acim::soc {

constexpr int kMostVcs = 16;

/// A bit for each virtual channel of one link.
using VcSet = std::uint32_t;

/// A packet on its way. All its flits point here, so they are small and no payload is copied.
struct Transit {
  VcSet vcs = 0;  ///< those that it may use, on every link
  config::Routing routing = config::Routing::xy;
  config::Attachment target;            ///< of a unicast within one chip
  std::vector<config::PortSet> tree{};  ///< of any other packet, by router; else empty
  int source = 0;
  int undelivered = 0;
  Cycle injected = 0;
  Packet packet{};
};

struct Flit {
  Transit* transit = nullptr;
  bool tail = false;
};

/// A round-robin arbiter: the first of `requests`, not empty, at or after `pointer`, wrapping.
inline int round_robin(std::uint32_t requests, int pointer) {
  const std::uint32_t ahead = requests >> pointer << pointer;
  return std::countr_zero(ahead != 0 ? ahead : requests);
}

/// Calls `visit` with the position of each set bit, lowest first.
template <class Bits, class Visit>
[[gnu::always_inline]] inline void for_each_bit(Bits bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

}  // namespace acim::soc
