#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "acim/base/integers.hpp"
#include "acim/config/noc.hpp"

namespace acim::soc {

/// Control packets have their own virtual channel, or network, so data never holds them up.
enum class TrafficClass { data, control };
constexpr int kTrafficClasses = 2;

/// What the endpoints tell each other. The network carries it and never looks inside.
struct Header {
  int kind = 0;
  int subject = 0;
  Index value = 0;
};

/// Terminals are numbered as in config::NocConfig: tiles first, then the nodes beyond the edge.
struct Packet {
  int source = 0;
  std::span<const int> destinations;  ///< several make a multicast; outlives the packet
  TrafficClass traffic_class = TrafficClass::data;
  config::Routing routing = config::Routing::xy;
  /// Packets with the same source, destinations, class, routing and lane arrive in order, because
  /// they stay on one virtual channel. Without a lane a packet takes any free one of its class.
  std::optional<int> lane;
  Index payload_bytes = 0;
  Header header;
  std::shared_ptr<const std::vector<std::byte>> payload;  ///< null when values are not simulated
};

}  // namespace acim::soc
