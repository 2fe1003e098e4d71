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

  void describe(Fields& fields);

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
};

}  // namespace acim::config
