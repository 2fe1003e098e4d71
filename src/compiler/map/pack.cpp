#include "compiler/map/pack.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/map/balance.hpp"

namespace acim::compiler {
namespace {

double cube(double value) { return value * value * value; }

/// Gives each piece a node, the largest first.
class Dealer {
 public:
  Dealer(const Mapping& mapping, Nodes& nodes, Filling filling)
      : dataflow_(*mapping.dataflow),
        chip_(dataflow_.chip()),
        target_(mapping.target),
        placed_(mapping.packing.nodes),
        nodes_(nodes),
        pieces_(nodes.pieces()),
        filling_(filling),
        each_chip_(chip_.tiles() / chip_.noc.system.chips),
        unused_(chip_.noc.system.chips) {}

  std::optional<Shortfall> run() && {
    for (const int piece : dealing_order()) {
      if (!deal(piece)) return shortfall_for(pieces_[piece]);
    }
    return std::nullopt;
  }

 private:
  double size_of(int piece) const {
    return std::max({nodes_.time_of(piece).most(), nodes_.area_of(piece),
                     ratio(pieces_[piece].usage.bytes(), chip_.sram.bytes)});
  }

  std::vector<int> dealing_order() const {
    std::vector<int> order(pieces_.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> ranks;
    for (const int piece : order) {
      const Piece& dealt = pieces_[piece];
      double rank = nodes_.is_light(piece) ? 0 : size_of(piece);
      if (target_.shuffle != 0)
        rank *= 1 + static_cast<double>(scramble(target_.shuffle + piece) % 256) / 512;
      // Tall blocks first leave gaps that low ones fit.
      if (filling_ == Filling::compact && dataflow_.is_short_of_cells &&
          !dealt.part->blocks.empty())
        rank += 4 * ratio(dealt.part->blocks.front().rows.size(), chip_.analog.array.rows);
      ranks.push_back(rank + (dealt.stage->nodes.empty() ? 0 : 8));
    }
    std::ranges::stable_sort(order, std::greater<>(), [&](int piece) { return ranks[piece]; });
    return order;
  }

  std::optional<int> unused_tile(int chip) {
    int& next = unused_[chip];
    while (next < each_chip_ && nodes_.open().contains(chip * each_chip_ + next)) ++next;
    return next < each_chip_ ? std::optional(chip * each_chip_ + next) : std::nullopt;
  }

  bool deal(int piece) {
    const Piece& dealt = pieces_[piece];
    if (!dealt.stage->nodes.empty()) return deal_among(piece, dealt.stage->nodes, false);
    if (dealt.part->blocks.empty() && nodes_.time_of(piece).most() < kLightShare) {
      std::vector<int> tiles;
      for (const int source : dealt.sources) {
        if (placed_[source] != kNone && placed_[source] < chip_.tiles())
          tiles.push_back(placed_[source]);
      }
      if (deal_among(piece, tiles, true)) return true;
    }
    return (target_.by_chip && deal_on(piece, {dealt.chip, dealt.chip + 1})) ||
           deal_on(piece, {0, chip_.noc.system.chips});
  }

  bool deal_on(int piece, Range chips) {
    std::optional<int> unused;
    for (Index chip = chips.first; chip < chips.end && !unused; ++chip)
      unused = unused_tile(static_cast<int>(chip));
    if (filling_ == Filling::spread && unused) return nodes_.put(piece, *unused, filling_);
    std::vector<int> tiles;
    for (const int tile : nodes_.open_tiles()) {
      if (tile / each_chip_ >= chips.first && tile / each_chip_ < chips.end) tiles.push_back(tile);
    }
    if (filling_ == Filling::compact && deal_among(piece, tiles, true)) return true;
    return unused ? nodes_.put(piece, *unused, filling_) : deal_among(piece, tiles, false);
  }

  /// Tries the nodes from the least competition on. As a rule the first one takes the piece.
  bool deal_among(int piece, std::span<const int> positions, bool in_time) {
    std::vector<std::pair<double, int>> ranked;
    for (const int position : positions) {
      const Node& node = nodes_.at(position);
      if (!nodes_.has_room(node, piece, kNone) ||
          (in_time && nodes_.time_with(node, piece, kNone) > 1))
        continue;
      ranked.emplace_back(filling_ == Filling::compact && in_time ? 0 : competition(node, piece),
                          position);
    }
    if (ranked.empty()) return false;
    const auto takes = [&](const auto& entry) { return nodes_.put(piece, entry.second, filling_); };
    if (takes(std::ranges::min(ranked))) return true;
    std::ranges::sort(ranked);
    if (std::any_of(ranked.begin() + 1, ranked.end(), takes)) return true;
    return !in_time && std::ranges::any_of(ranked, [&](const auto& entry) {
      return nodes_.squeeze_in(piece, entry.second);
    });
  }

  /// How much a piece would add to the sum of the cubes of a node's shares.
  double competition(const Node& node, int piece) const {
    const int phase = pieces_[piece].stage->phase;
    const auto growth = [](double before, double more) {
      return cube(before + more) - cube(before);
    };
    double sum = growth(node.area, nodes_.area_of(piece));
    sum += growth(ratio(node.lasting_bytes + node.live_bytes[phase], node.capacity),
                  ratio(pieces_[piece].usage.bytes(), node.capacity));
    for (int kind = 0; kind < perf::kResources; ++kind)
      sum += growth(node.time[phase].of[kind], nodes_.time_of(piece).of[kind]);
    return sum;
  }

  /// Blames the cells if some node had the SRAM.
  Shortfall shortfall_for(const Piece& piece) const {
    const std::vector<int>& allowed =
        piece.stage->nodes.empty() ? nodes_.open_tiles() : piece.stage->nodes;
    Index least_lacking = INT64_MAX;
    for (const int position : allowed) {
      const Node& node = nodes_.at(position);
      if (!node.has_arrays && !piece.part->blocks.empty()) continue;
      const Index used = node.lasting_bytes + std::ranges::max(node.live_bytes);
      least_lacking = std::min(least_lacking, used + piece.usage.bytes() - node.capacity);
    }
    if (least_lacking > 0 || piece.part->blocks.empty())
      return {Shortfall::Kind::total_sram, piece.stage->name, allowed.front(),
              std::max<Index>(1, least_lacking)};
    Index cells = 0;
    for (std::size_t left = 0; left < pieces_.size(); ++left) {
      for (const Block& block : pieces_[left].part->blocks)
        cells += placed_[left] == kNone ? block.cells() : 0;
    }
    return {Shortfall::Kind::cells, piece.stage->name, 0, cells};
  }

  const Dataflow& dataflow_;
  const config::Chip& chip_;
  const Target& target_;
  const std::vector<int>& placed_;  ///< each piece's node so far
  Nodes& nodes_;
  const std::vector<Piece>& pieces_;
  Filling filling_;
  int each_chip_;
  std::vector<int> unused_;  ///< on each chip, the tiles before the first that may be unused
};

}  // namespace

std::optional<Shortfall> pack(Mapping& mapping, Filling filling) {
  Nodes nodes(mapping);
  if (std::optional<Shortfall> shortfall = Dealer(mapping, nodes, filling).run()) return shortfall;
  balance(mapping, nodes, filling);
  nodes.sum_up();
  return std::nullopt;
}

}  // namespace acim::compiler
