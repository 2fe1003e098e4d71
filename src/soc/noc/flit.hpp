#pragma once

#include <bit>
#include <cstdint>

#include "acim/config/routes.hpp"
#include "acim/soc/filled_links.hpp"
#include "acim/soc/noc/packet.hpp"

namespace acim::soc {

constexpr int kMostVcs = 16;

/// A bit for each virtual channel of one link.
using VcSet = std::uint32_t;

/// A packet on its way. All its flits point here, so they are small and no payload is copied.
struct Transit {
  VcSet vcs = 0;  ///< those that it may use, on every link
  config::Routing routing = config::Routing::xy;
  config::Attachment target;              ///< of a unicast within one chip
  const config::PortSet* tree = nullptr;  ///< of any other packet, by router
  int source = 0;
  int undelivered = 0;
  Cycle injected = 0;
  Packet packet{};
};

/// One word, so that it moves in a register: its packet's address, plus one for a tail.
class Flit {
 public:
  Flit() = default;
  Flit(Transit& transit, bool tail)
      : address_(reinterpret_cast<std::byte*>(&transit) + static_cast<int>(tail)) {}

  bool tail() const { return (reinterpret_cast<std::uintptr_t>(address_) & 1) != 0; }
  Transit& transit() const {
    return *reinterpret_cast<Transit*>(address_ - static_cast<int>(tail()));
  }

 private:
  std::byte* address_ = nullptr;
};

/// A round-robin arbiter: the first of `requests`, not empty, at or after `pointer`, wrapping.
inline int round_robin(std::uint32_t requests, int pointer) {
  const std::uint32_t ahead = requests >> pointer << pointer;
  return std::countr_zero(ahead != 0 ? ahead : requests);
}

}  // namespace acim::soc
