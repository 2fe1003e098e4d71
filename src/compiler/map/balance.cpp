#include "compiler/map/balance.hpp"

#include <algorithm>

namespace acim::compiler {
namespace {

/// How many of the likeliest exchanges are tried, to relieve the busiest node.
constexpr std::size_t kExchangesTried = 12;
/// Bounds the time spent on exchanges, in pairs of pieces looked at and blocks arranged.
constexpr Index kExchangeBudget = 600'000;
constexpr Index kPairsForBlock = 20;

class Balancer {
 public:
  Balancer(const Mapping& mapping, Nodes& nodes, Filling filling)
      : mapping_(mapping),
        chip_(mapping.dataflow->chip()),
        phases_(mapping.dataflow->phases()),
        nodes_(nodes),
        pieces_(nodes.pieces()),
        filling_(filling) {}

  void run() && {
    if (nodes_.open_tiles().empty()) return;
    if (chip_.analog.array.count > 1 && filling_ == Filling::spread) {
      for (const int tile : nodes_.open_tiles()) rearrange(nodes_.at(tile));
    }
    for (int phase = 0; phase < phases_; ++phase) {
      budget_ = kExchangeBudget / phases_;
      while (budget_ > 0 && relieve_busiest(phase)) {
      }
    }
  }

 private:
  struct Exchange {
    double load = 0;  ///< of the busier of the two nodes afterwards, with the arrays evened out
    int goes = 0;
    int comes = kNone;
    int other = 0;
  };

  void rearrange(Node& node) {
    std::optional<Arrangement> afresh = nodes_.arrange(node, kNone, kNone);
    if (!afresh) return;
    double gain = 0;
    for (int phase = 0; phase < phases_; ++phase)
      gain += node.arrays.busiest(phase) - afresh->arrays.busiest(phase);
    if (gain > 0) nodes_.adopt(node, std::move(*afresh));
  }

  bool may_go(int piece, int position) const {
    const std::vector<int>& allowed = pieces_[piece].stage->nodes;
    if (!allowed.empty()) return std::ranges::count(allowed, position) > 0;
    const int each_chip = chip_.tiles() / chip_.noc.system.chips;
    return !mapping_.target.by_chip ||
           position / each_chip == mapping_.packing.nodes[piece] / each_chip;
  }

  std::vector<Exchange> list_exchanges(int position, int phase, double load) {
    const Node& busiest = nodes_.at(position);
    std::vector<Exchange> found;
    const auto consider = [&](int goes, int comes, int other, const Node& node) {
      --budget_;
      const double there = nodes_.time_with(node, goes, comes);
      if (there >= load) return;
      const double after = std::max(there, nodes_.time_with(busiest, comes, goes));
      if (after < load && nodes_.has_room(node, goes, comes) &&
          nodes_.has_room(busiest, comes, goes))
        found.push_back({after, goes, comes, other});
    };
    for (const int goes : busiest.pieces) {
      if (pieces_[goes].stage->phase != phase || nodes_.time_of(goes).most() < 1e-3) continue;
      for (const auto& [other, node] : nodes_.open()) {
        if (other == position || other >= chip_.tiles() || !may_go(goes, other)) continue;
        consider(goes, kNone, other, node);
        for (const int comes : node.pieces) {
          if (pieces_[comes].stage->phase == phase && !nodes_.is_light(comes) &&
              may_go(comes, position))
            consider(goes, comes, other, node);
        }
      }
    }
    const auto tried = found.begin() + static_cast<Index>(std::min(found.size(), kExchangesTried));
    std::ranges::partial_sort(found, tried, {}, [](const Exchange& exchange) {
      return std::tuple(exchange.load, exchange.goes, exchange.other, exchange.comes);
    });
    found.erase(tried, found.end());
    return found;
  }

  /// None unless it stays below `load`, and keeps what the exchanges in earlier phases gained.
  std::optional<Arrangement> arrange_below(const Node& node, int comes, int goes, int phase,
                                           double load) {
    for (const int piece : node.pieces)
      budget_ -= kPairsForBlock * std::ssize(pieces_[piece].part->blocks);
    std::optional<Arrangement> made = nodes_.arrange(node, comes, goes);
    if (!made || made->arrays.busiest(phase) >= load) return std::nullopt;
    for (int earlier = 0; earlier < phase; ++earlier) {
      if (made->arrays.busiest(earlier) > std::max(1.0, node.arrays.busiest(earlier)))
        return std::nullopt;
    }
    return made;
  }

  bool relieve_busiest(int phase) {
    const int position = std::ranges::max(nodes_.open_tiles(), {},
                                          [&](int tile) { return nodes_.at(tile).load(phase); });
    Node& busiest = nodes_.at(position);
    const double load = busiest.load(phase) * (1 - 1e-4);
    if (filling_ == Filling::compact && load <= 1) return false;
    for (const auto& [evened, goes, comes, other] : list_exchanges(position, phase, load)) {
      Node& node = nodes_.at(other);
      std::optional<Arrangement> there = arrange_below(node, goes, comes, phase, load);
      if (!there) continue;
      std::optional<Arrangement> here = arrange_below(busiest, comes, goes, phase, load);
      if (!here) continue;
      nodes_.adopt(node, std::move(*there));
      nodes_.adopt(busiest, std::move(*here));
      nodes_.book(goes, position, -1);
      nodes_.book(goes, other, 1);
      if (comes == kNone) return true;
      nodes_.book(comes, other, -1);
      nodes_.book(comes, position, 1);
      return true;
    }
    return false;
  }

  const Mapping& mapping_;
  const config::Chip& chip_;
  int phases_;
  Nodes& nodes_;
  const std::vector<Piece>& pieces_;
  Filling filling_;
  Index budget_ = 0;
};

}  // namespace

void balance(const Mapping& mapping, Nodes& nodes, Filling filling) {
  Balancer(mapping, nodes, filling).run();
}

}  // namespace acim::compiler
