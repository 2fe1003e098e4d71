#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

enum class Routing { xy, yx };

/// Copies of the chip in a column, north to south, whose meshes join into one. All the mesh's links
/// between two chips share one chip link in each direction.
struct SystemConfig {
  int chips = 1;
  double link_bytes_per_s = 16e9;
  double link_latency_s = 100e-9;

  void describe(Fields& fields);
};

struct NocConfig {
  int width = 19;
  int height = 4;
  int vcs = 4;
  int buffer_flits = 9;  ///< one whole packet with its header, so that a multicast need not be cut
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
  SystemConfig system = {};  ///< a section of its own in the description

  void describe(Fields& fields);
  /// Throws InputError if the parameters contradict each other.
  void check() const;

  /// `height` is one chip's; these count all chips.
  int rows() const { return height * system.chips; }
  int tiles() const { return width * rows(); }
  int chip_links() const { return 2 * (system.chips - 1); }

  /// Tile (x, y) is terminal x + width * y. The host and the DRAM follow the tiles: they hang on
  /// the spare ports at the middle of the first and the last row.
  int host_terminal() const { return tiles(); }
  int dram_terminal() const { return tiles() + 1; }
  int terminals() const { return tiles() + 2; }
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

  /// How long a flit occupies a chip link. It may be a fraction of a cycle.
  double crossing_flit_cycles(double clock_hz) const;
  /// From a flit's last byte entering a chip link until the next router has it.
  Cycle crossing_cycles(double clock_hz) const;
};

}  // namespace acim::config
