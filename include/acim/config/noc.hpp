#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

enum class Routing { xy, yx };

struct NocConfig {
  int width = 19;
  int height = 4;
  int vcs = 4;
  int buffer_flits = 8;
  int flit_bytes = 32;
  int header_bytes = 8;
  int packet_bytes = 256;
  Routing routing = Routing::xy;
  int networks = 1;
  int interface_packets = 4;
  int routing_cycles = 0;
  int vc_allocation_cycles = 1;
  int switch_cycles = 2;
  int link_cycles = 1;
  int credit_cycles = 1;

  void describe(Fields& fields);
  /// Throws InputError if the parameters contradict each other.
  void check() const;

  /// Tile (x, y) is terminal x + width * y. The host and the DRAM follow the tiles: they hang on
  /// the spare ports at the middle of the first and the last row.
  int host_terminal() const { return width * height; }
  int dram_terminal() const { return width * height + 1; }
  int terminals() const { return width * height + 2; }
  /// "tile_3_1", "host" or "dram".
  std::string terminal_name(int terminal) const;

  Index flits_for(Index payload_bytes) const;
  /// The most that one packet carries. A multicast packet must fit one virtual channel's buffer.
  Index most_payload_bytes(bool multicast) const;

  /// What each router and the link after it add to a packet's latency.
  Cycle hop_cycles() const {
    return routing_cycles + vc_allocation_cycles + switch_cycles + link_cycles;
  }
  /// From a packet's first flit leaving its interface until the last reaches the other one, with
  /// `hops` links between routers on the way and no other traffic.
  Cycle zero_load_cycles(Index hops, Index flits) const;
};

}  // namespace acim::config
