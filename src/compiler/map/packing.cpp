#include "compiler/map/packing.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {
namespace {

/// Digital work below this share of a tile comes last, and joins the tasks that feed it.
constexpr double kLightShare = 0.3;

class Packer {
 public:
  Packer(std::span<const Piece> pieces, const config::Chip& chip, double interval, Filling filling)
      : pieces_(pieces),
        chip_(chip),
        rules_{interval, filling == Filling::spread, chip.mapper.share_arrays},
        nodes_(chip.noc.terminals()) {
    packing_.nodes.assign(pieces.size(), kNowhere);
    packing_.sites.resize(pieces.size());
    for (const Piece& piece : pieces) sizes_.push_back(Footprint::of(piece, chip, interval));
    for (const int tile : chip.digital_nodes()) node_at(tile).has_arrays = false;
  }

  std::optional<Packing> pack() && {
    for (const Piece& piece : pieces_) packing_.interval += piece.usage.cycles[Usage::dram];
    if (packing_.interval > rules_.most_cycles) return std::nullopt;
    std::vector<int> order(pieces_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>(), [&](int piece) {
      if (!pieces_[piece].allowed.empty()) return 2 + sizes_[piece].largest();
      return is_light(piece) ? 0 : sizes_[piece].largest();
    });
    if (!std::ranges::all_of(order, [&](int piece) { return deal(piece); })) return std::nullopt;
    for (const std::unique_ptr<Node>& node : nodes_) {
      if (!node) continue;
      packing_.interval =
          std::max({packing_.interval, node->usage.busiest(), node->arrays.busiest_cycles()});
    }
    return std::move(packing_);
  }

 private:
  static constexpr int kNowhere = -1;

  struct Node {
    TileArrays arrays;
    Index free_bytes = 0;
    Usage usage = {};
    Footprint taken = {};
    bool has_arrays = true;
  };

  bool is_light(int piece) const {
    return pieces_[piece].blocks.empty() && sizes_[piece].largest() < kLightShare;
  }

  Node& node_at(int position) {
    std::unique_ptr<Node>& node = nodes_[position];
    if (!node) {
      node = std::make_unique<Node>(
          Node{TileArrays(chip_.analog.array), artifact::sram_bytes(chip_, position)});
      if (position < chip_.tiles()) open_tiles_.push_back(position);
    }
    return *node;
  }

  bool deal(int piece) {
    if (!pieces_[piece].allowed.empty()) return deal_among(piece, pieces_[piece].allowed);
    if (pieces_[piece].blocks.empty() && sizes_[piece].digital_time < kLightShare) {
      std::vector<int> tiles;
      for (const int source : pieces_[piece].sources) {
        const int node = packing_.nodes[source];
        if (node != kNowhere && node < chip_.tiles()) tiles.push_back(node);
      }
      if (deal_among(piece, tiles)) return true;
    }
    while (unused_tile_ < chip_.tiles() && nodes_[unused_tile_]) ++unused_tile_;
    const bool any_unused = unused_tile_ < chip_.tiles();
    if (rules_.spread && any_unused && put(piece, unused_tile_)) return true;
    return deal_among(piece, open_tiles_) || (any_unused && put(piece, unused_tile_));
  }

  /// Tries the nodes from the least competition on. As a rule the first one takes the piece.
  bool deal_among(int piece, std::span<const int> positions) {
    ranked_.clear();
    for (const int position : positions) {
      const double competition = rules_.spread ? node_at(position).taken.dot(sizes_[piece]) : 0;
      const bool is_new = !nodes_[position];
      if (is_new || has_room(piece, *nodes_[position])) ranked_.emplace_back(competition, position);
    }
    if (ranked_.empty()) return false;
    if (put(piece, std::ranges::min(ranked_).second)) return true;
    std::ranges::sort(ranked_);
    return std::any_of(ranked_.begin() + 1, ranked_.end(),
                       [&](const auto& entry) { return put(piece, entry.second); });
  }

  /// All that can be told without fitting the rectangles.
  bool has_room(int piece, const Node& node) const {
    constexpr double kFull = 1 + 1e-9;
    const Piece& wanted = pieces_[piece];
    return node.taken.array_time + sizes_[piece].array_time <= kFull &&
           node.taken.cells + sizes_[piece].cells <= kFull && wanted.bytes <= node.free_bytes &&
           (node.has_arrays || wanted.blocks.empty()) &&
           (Usage(node.usage) += wanted.usage).busiest() <= rules_.most_cycles;
  }

  bool put(int piece, int position) {
    Node& node = node_at(position);
    if (!has_room(piece, node)) return false;
    auto sites = node.arrays.add(pieces_[piece].blocks, pieces_[piece].firings, rules_);
    if (!sites) return false;
    node.usage += pieces_[piece].usage;
    node.free_bytes -= pieces_[piece].bytes;
    node.taken += sizes_[piece];
    packing_.nodes[piece] = position;
    packing_.sites[piece] = std::move(*sites);
    return true;
  }

  std::span<const Piece> pieces_;
  const config::Chip& chip_;
  TileArrays::Rules rules_;
  std::vector<Footprint> sizes_;
  std::vector<std::unique_ptr<Node>> nodes_;  ///< null until a piece is offered to it
  std::vector<int> open_tiles_;
  std::vector<std::pair<double, int>> ranked_;
  int unused_tile_ = 0;
  Packing packing_;
};

}  // namespace

Footprint Footprint::of(const Piece& piece, const config::Chip& chip, double interval) {
  const config::ArrayConfig& array = chip.analog.array;
  const Index array_cells = Index{array.rows} * array.columns;
  const Index cells =
      chip.mapper.share_arrays ? piece.bulk.cells : round_up(piece.bulk.cells, array_cells);
  return {piece.firings * static_cast<double>(piece.bulk.cycles) / (interval * array.count),
          static_cast<double>(cells) / static_cast<double>(array_cells * array.count),
          static_cast<double>(piece.bytes) / static_cast<double>(chip.sram.bytes),
          piece.usage.busiest() / interval};
}

Footprint& Footprint::operator+=(const Footprint& other) {
  array_time += other.array_time;
  cells += other.cells;
  bytes += other.bytes;
  digital_time += other.digital_time;
  return *this;
}

Footprint Footprint::times(double count) const {
  return {array_time * count, cells * count, bytes * count, digital_time * count};
}

double Footprint::dot(const Footprint& other) const {
  return array_time * other.array_time + cells * other.cells + bytes * other.bytes +
         digital_time * other.digital_time;
}

double Footprint::largest() const { return std::max({array_time, cells, bytes, digital_time}); }

std::optional<Packing> pack(std::span<const Piece> pieces, const config::Chip& chip,
                            double interval, Filling filling) {
  return Packer(pieces, chip, interval, filling).pack();
}

}  // namespace acim::compiler
