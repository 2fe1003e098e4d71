#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/map/arrays.hpp"

namespace acim::compiler {

/// What must go on one node: a task, or several that fire the same cells.
struct Piece {
  std::span<const Block> blocks;
  Bulk bulk;
  double firings = 0;  ///< of each block, in a sample
  Usage usage;
  Index bytes = 0;
  std::vector<int> allowed;  ///< the nodes that it may go on; if none are named, any tile
  std::vector<int> sources;  ///< the pieces that write what it reads
};

/// Amounts of what tiles run out of, counted in tiles.
struct Footprint {
  double array_time = 0;
  double cells = 0;
  double bytes = 0;
  double digital_time = 0;

  static Footprint of(const Piece& piece, const config::Chip& chip, double interval);
  Footprint& operator+=(const Footprint& other);
  Footprint times(double count) const;
  double dot(const Footprint& other) const;
  double largest() const;
};

struct Packing {
  /// For each piece. Tiles that no piece insists on are only numbered so far, not placed.
  std::vector<int> nodes;
  std::vector<std::vector<Site>> sites;  ///< for each piece's blocks
  double interval = 0;                   ///< the busiest part's cycles in a sample
};

enum class Filling {
  spread,   ///< each piece where it meets the least competition
  compact,  ///< each piece on the first tile with room
};

/// Deals the pieces to nodes, so that none is busy for longer than `interval` or out of memory.
std::optional<Packing> pack(std::span<const Piece> pieces, const config::Chip& chip,
                            double interval, Filling filling);

}  // namespace acim::compiler
