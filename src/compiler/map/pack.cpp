#include "compiler/map/pack.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/pieces.hpp"

namespace acim::compiler {
namespace {

using perf::Cycles;
using perf::Resource;

/// Work on the lanes below this share of a tile comes last, and joins the tasks that feed it.
constexpr double kLightShare = 0.3;
/// How many of the likeliest exchanges are tried, to relieve the busiest node.
constexpr std::size_t kExchangesTried = 12;
/// Bounds the time spent on exchanges, in pairs of pieces looked at and blocks arranged.
constexpr Index kExchangeBudget = 1'500'000;
constexpr Index kPairsForBlock = 20;

double cube(double value) { return value * value * value; }

/// What lies on one node.
struct Node {
  TileArrays arrays;
  Index capacity = 0;
  bool has_arrays = true;
  std::vector<int> pieces{};
  std::vector<Cycles> time{};       ///< for each phase, in shares of its interval
  std::vector<Index> live_bytes{};  ///< for each phase
  Index lasting_bytes = 0;
  double area = 0;
};

class Packer {
 public:
  Packer(Mapping& mapping, Filling filling)
      : dataflow_(*mapping.dataflow),
        chip_(dataflow_.chip()),
        target_(mapping.target),
        packing_(mapping.packing),
        filling_(filling),
        pieces_(list_pieces(mapping)),
        each_chip_(chip_.tiles() / chip_.noc.system.chips),
        unused_(chip_.noc.system.chips) {
    packing_.nodes.assign(pieces_.size(), kNowhere);
    packing_.sites.assign(pieces_.size(), {});
    for (int kind = 0; kind < perf::kResources; ++kind)
      weights_.of[kind] =
          is_shared(static_cast<Resource>(kind)) ? 0 : 1 / comfortable_shares().of[kind];
    weights_[Resource::array] = 1.0 / chip_.analog.array.count;
    for (const Piece& piece : pieces_) {
      Cycles& time = times_.emplace_back();
      for (int kind = 0; kind < perf::kResources; ++kind)
        time.of[kind] =
            piece.usage.cycles.of[kind] * weights_.of[kind] / target_.intervals[piece.stage->phase];
    }
    for (const int tile : chip_.digital_nodes()) node_at(tile).has_arrays = false;
  }

  std::optional<Shortfall> pack() && {
    for (const int piece : dealing_order()) {
      if (!deal(piece)) return shortfall_for(pieces_[piece]);
    }
    for (auto& [position, node] : nodes_) {
      if (chip_.analog.array.count > 1 && filling_ == Filling::spread) rearrange(node);
    }
    for (int phase = 0; phase < dataflow_.phases(); ++phase) {
      budget_ = kExchangeBudget / dataflow_.phases();
      while (budget_ > 0 && relieve_busiest(phase)) {
      }
    }
    sum_up();
    return std::nullopt;
  }

 private:
  static constexpr int kNowhere = -1;

  double area_of(int piece) const {
    return pieces_[piece].part->cells.area / chip_.analog.array.count;
  }
  double size_of(int piece) const {
    return std::max({times_[piece].most(), area_of(piece),
                     ratio(pieces_[piece].usage.bytes(), chip_.sram.bytes)});
  }
  bool is_light(int piece) const {
    const Piece& light = pieces_[piece];
    return light.part->blocks.empty() && light.stage->engine != artifact::Engine::systolic &&
           times_[piece].most() < kLightShare &&
           ratio(light.usage.bytes(), chip_.sram.bytes) < kLightShare / 4;
  }

  std::vector<int> dealing_order() const {
    std::vector<int> order(pieces_.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> ranks;
    for (const int piece : order) {
      const Piece& dealt = pieces_[piece];
      double rank = is_light(piece) ? 0 : size_of(piece);
      // Tall blocks first leave gaps that low ones fit.
      if (filling_ == Filling::compact && dataflow_.is_short_of_cells &&
          !dealt.part->blocks.empty())
        rank += 4 * ratio(dealt.part->blocks.front().rows.size(), chip_.analog.array.rows);
      ranks.push_back(rank + (dealt.stage->nodes.empty() ? 0 : 8));
    }
    std::ranges::stable_sort(order, std::greater<>(), [&](int piece) { return ranks[piece]; });
    return order;
  }

  Node& node_at(int position) {
    const auto [entry, is_new] =
        nodes_.try_emplace(position, Node{TileArrays(chip_.analog.array, dataflow_.sharing)});
    Node& node = entry->second;
    if (!is_new) return node;
    node.capacity = artifact::sram_bytes(chip_, position);
    node.time.resize(dataflow_.phases());
    node.live_bytes.resize(dataflow_.phases());
    if (position < chip_.tiles()) open_tiles_.push_back(position);
    return node;
  }

  std::optional<int> unused_tile(int chip) {
    int& next = unused_[chip];
    while (next < each_chip_ && nodes_.contains(chip * each_chip_ + next)) ++next;
    return next < each_chip_ ? std::optional(chip * each_chip_ + next) : std::nullopt;
  }

  bool deal(int piece) {
    const Piece& dealt = pieces_[piece];
    if (!dealt.stage->nodes.empty()) return deal_among(piece, dealt.stage->nodes, false);
    std::vector<int> tiles;
    if (dealt.part->blocks.empty() && times_[piece].most() < kLightShare) {
      for (const int source : dealt.sources) {
        const int node = packing_.nodes[source];
        if (node != kNowhere && node < chip_.tiles()) tiles.push_back(node);
      }
      if (deal_among(piece, tiles, true)) return true;
    }
    if (!target_.by_chip) return deal_on(piece, {0, chip_.noc.system.chips});
    return deal_on(piece, {dealt.chip, dealt.chip + 1}) ||
           deal_on(piece, {0, chip_.noc.system.chips});
  }

  bool deal_on(int piece, Range chips) {
    std::optional<int> unused;
    for (Index chip = chips.first; chip < chips.end && !unused; ++chip)
      unused = unused_tile(static_cast<int>(chip));
    if (filling_ == Filling::spread && unused) return put(piece, *unused);
    std::vector<int> tiles;
    for (const int tile : open_tiles_) {
      if (tile / each_chip_ >= chips.first && tile / each_chip_ < chips.end) tiles.push_back(tile);
    }
    if (filling_ == Filling::compact && deal_among(piece, tiles, true)) return true;
    return unused ? put(piece, *unused) : deal_among(piece, tiles, false);
  }

  /// Tries the nodes from the least competition on. As a rule the first one takes the piece.
  bool deal_among(int piece, std::span<const int> positions, bool in_time) {
    std::vector<std::pair<double, int>> ranked;
    for (const int position : positions) {
      const Node& node = node_at(position);
      if (!has_room(node, piece, kNowhere) || (in_time && time_with(node, piece, kNowhere) > 1))
        continue;
      ranked.emplace_back(filling_ == Filling::compact && in_time ? 0 : competition(node, piece),
                          position);
    }
    if (ranked.empty()) return false;
    if (put(piece, std::ranges::min(ranked).second)) return true;
    std::ranges::sort(ranked);
    if (std::any_of(ranked.begin() + 1, ranked.end(),
                    [&](const auto& entry) { return put(piece, entry.second); }))
      return true;
    return !in_time && std::ranges::any_of(ranked, [&](const auto& entry) {
      return squeeze_in(piece, entry.second);
    });
  }

  /// How much a piece would add to the sum of the cubes of a node's shares.
  double competition(const Node& node, int piece) const {
    const int phase = pieces_[piece].stage->phase;
    const auto growth = [](double before, double more) {
      return cube(before + more) - cube(before);
    };
    double sum = growth(node.area, area_of(piece));
    sum += growth(ratio(node.lasting_bytes + node.live_bytes[phase], node.capacity),
                  ratio(pieces_[piece].usage.bytes(), node.capacity));
    for (int kind = 0; kind < perf::kResources; ++kind)
      sum += growth(node.time[phase].of[kind], times_[piece].of[kind]);
    return sum;
  }

  /// The busiest resource's share, with the arrays evened out, if one piece came and another went.
  double time_with(const Node& node, int comes, int goes) const {
    const int phase = pieces_[comes == kNowhere ? goes : comes].stage->phase;
    Cycles time = node.time[phase];
    if (comes != kNowhere) time.add(times_[comes], 1);
    if (goes != kNowhere) time.add(times_[goes], -1);
    return time.most();
  }

  /// Calls `visit(phases, bytes)` for each part of a piece's SRAM that is not always live.
  template <class Visit>
  void for_each_live(int piece, Visit&& visit) const {
    const Piece& held = pieces_[piece];
    visit(Range{held.stage->phase, held.stage->phase + 1}, held.usage.local_bytes);
    for (const auto& [first, bytes] : held.usage.early_bytes)
      visit(Range{first, held.stage->phase + 1}, bytes);
  }

  /// All that can be told without fitting the rectangles.
  bool has_room(const Node& node, int comes, int goes) const {
    if (comes == kNowhere) return true;
    const double area = node.area + area_of(comes) - (goes == kNowhere ? 0 : area_of(goes));
    if (area > 1 + 1e-9 || (!node.has_arrays && !pieces_[comes].part->blocks.empty())) return false;
    Index lasting = node.lasting_bytes + pieces_[comes].usage.lasting_bytes;
    if (goes != kNowhere) lasting -= pieces_[goes].usage.lasting_bytes;
    live_ = node.live_bytes;
    const auto apply = [&](int piece, Index sign) {
      for_each_live(piece, [&](Range phases, Index bytes) {
        for (Index phase = phases.first; phase < phases.end; ++phase) live_[phase] += sign * bytes;
      });
    };
    apply(comes, 1);
    if (goes != kNowhere) apply(goes, -1);
    return lasting + std::ranges::max(live_) <= node.capacity;
  }

  void add_tenants(int piece, std::vector<Tenant>& tenants) const {
    const Piece& owner = pieces_[piece];
    const int phase = owner.stage->phase;
    for (const Block& block : owner.part->blocks)
      tenants.push_back({&block,
                         real(owner.usage.steps * block.time.interval) / target_.intervals[phase],
                         phase, piece});
  }

  void note_sites(std::span<const Tenant> tenants) {
    for (const Tenant& tenant : tenants) {
      const std::vector<Block>& blocks = pieces_[tenant.owner].part->blocks;
      packing_.sites[tenant.owner].resize(blocks.size());
      packing_.sites[tenant.owner][tenant.block - blocks.data()] = tenant.site;
    }
  }

  /// Counts a piece in, or with a sign of -1 out.
  void book(int piece, int position, Index sign) {
    Node& node = node_at(position);
    node.time[pieces_[piece].stage->phase].add(times_[piece], real(sign));
    node.area += real(sign) * area_of(piece);
    node.lasting_bytes += sign * pieces_[piece].usage.lasting_bytes;
    for_each_live(piece, [&](Range phases, Index bytes) {
      for (Index phase = phases.first; phase < phases.end; ++phase)
        node.live_bytes[phase] += sign * bytes;
    });
    if (sign < 0) {
      std::erase(node.pieces, piece);
    } else {
      node.pieces.push_back(piece);
      packing_.nodes[piece] = position;
    }
  }

  bool put(int piece, int position) {
    Node& node = node_at(position);
    if (!has_room(node, piece, kNowhere)) return false;
    std::vector<Tenant> tenants;
    add_tenants(piece, tenants);
    std::ranges::stable_sort(tenants, std::greater<>(),
                             [](const Tenant& tenant) { return tenant.block->cells(); });
    if (!node.arrays.add(tenants, filling_)) return node.area == 0 && squeeze_in(piece, position);
    note_sites(tenants);
    book(piece, position, 1);
    return true;
  }

  /// A node's blocks laid out afresh, with one piece more and one less.
  struct Layout {
    TileArrays arrays;
    std::vector<Tenant> tenants;
  };
  std::optional<Layout> lay_out(const Node& node, int comes, int goes) {
    Layout layout{TileArrays(chip_.analog.array, dataflow_.sharing), {}};
    for (const int piece : node.pieces) {
      if (piece != goes) add_tenants(piece, layout.tenants);
    }
    if (comes != kNowhere) add_tenants(comes, layout.tenants);
    budget_ -= kPairsForBlock * std::ssize(layout.tenants);
    if (!layout.arrays.arrange(layout.tenants)) return std::nullopt;
    return layout;
  }
  void adopt(Node& node, Layout layout) {
    node.arrays = std::move(layout.arrays);
    note_sites(layout.tenants);
  }

  bool squeeze_in(int piece, int position) {
    Node& node = node_at(position);
    std::optional<Layout> layout = lay_out(node, piece, kNowhere);
    if (!layout) return false;
    adopt(node, std::move(*layout));
    book(piece, position, 1);
    return true;
  }

  void rearrange(Node& node) {
    std::optional<Layout> layout = lay_out(node, kNowhere, kNowhere);
    double gain = 0;
    for (int phase = 0; layout && phase < dataflow_.phases(); ++phase)
      gain += node.arrays.busiest(phase) - layout->arrays.busiest(phase);
    if (gain > 0) adopt(node, std::move(*layout));
  }

  double load_of(const Node& node, int phase) const {
    return std::max(node.time[phase].most(), node.arrays.busiest(phase));
  }

  bool may_go(int piece, int position) const {
    const std::vector<int>& allowed = pieces_[piece].stage->nodes;
    if (!allowed.empty()) return std::ranges::count(allowed, position) > 0;
    return !target_.by_chip || position / each_chip_ == packing_.nodes[piece] / each_chip_;
  }

  struct Exchange {
    double load = 0;  ///< of the busier of the two nodes afterwards, with the arrays evened out
    int goes = 0;
    int comes = kNowhere;
    int other = 0;
  };

  std::vector<Exchange> list_exchanges(int position, int phase, double load) {
    const Node& busiest = nodes_.at(position);
    std::vector<Exchange> found;
    const auto consider = [&](int goes, int comes, int other, const Node& node) {
      --budget_;
      const double there = time_with(node, goes, comes);
      if (there >= load) return;
      const double after = std::max(there, time_with(busiest, comes, goes));
      if (after < load && has_room(node, goes, comes) && has_room(busiest, comes, goes))
        found.push_back({after, goes, comes, other});
    };
    for (const int goes : busiest.pieces) {
      if (pieces_[goes].stage->phase != phase || times_[goes].most() < 1e-3) continue;
      for (const auto& [other, node] : nodes_) {
        if (other == position || other >= chip_.tiles() || !may_go(goes, other)) continue;
        consider(goes, kNowhere, other, node);
        for (const int comes : node.pieces) {
          if (pieces_[comes].stage->phase == phase && !is_light(comes) && may_go(comes, position))
            consider(goes, comes, other, node);
        }
      }
    }
    const auto tried =
        found.begin() + std::ssize(std::span(found).first(std::min(found.size(), kExchangesTried)));
    std::ranges::partial_sort(found, tried, {}, [](const Exchange& exchange) {
      return std::tuple(exchange.load, exchange.goes, exchange.other, exchange.comes);
    });
    found.erase(tried, found.end());
    return found;
  }

  /// Moves one of the busiest tile's pieces to another, or exchanges it for one from there.
  bool relieve_busiest(int phase) {
    if (open_tiles_.empty()) return false;
    const int position = std::ranges::max(
        open_tiles_, {}, [&](int tile) { return load_of(nodes_.at(tile), phase); });
    Node& busiest = nodes_.at(position);
    const double load = load_of(busiest, phase) * (1 - 1e-4);
    if (filling_ == Filling::compact && load <= 1) return false;
    for (const auto& [evened, goes, comes, other] : list_exchanges(position, phase, load)) {
      Node& node = nodes_.at(other);
      std::optional<Layout> there = lay_out(node, goes, comes);
      if (!there || there->arrays.busiest(phase) >= load || !spares_others(*there, node, phase))
        continue;
      std::optional<Layout> here = lay_out(busiest, comes, goes);
      if (!here || here->arrays.busiest(phase) >= load || !spares_others(*here, busiest, phase))
        continue;
      adopt(node, std::move(*there));
      adopt(busiest, std::move(*here));
      book(goes, position, -1);
      book(goes, other, 1);
      if (comes == kNowhere) return true;
      book(comes, other, -1);
      book(comes, position, 1);
      return true;
    }
    return false;
  }

  /// Whether a new layout keeps what the exchanges in earlier phases gained.
  static bool spares_others(const Layout& layout, const Node& node, int phase) {
    for (int earlier = 0; earlier < phase; ++earlier) {
      if (layout.arrays.busiest(earlier) > std::max(1.0, node.arrays.busiest(earlier)))
        return false;
    }
    return true;
  }

  void sum_up() {
    std::vector<Cycles> shared(dataflow_.phases());
    for (const Piece& piece : pieces_) shared[piece.stage->phase].add(piece.usage.cycles, 1);
    packing_.intervals.clear();
    for (int phase = 0; phase < dataflow_.phases(); ++phase) {
      double most = 0;
      for (const auto& [position, node] : nodes_) {
        most = std::max(most, node.arrays.busiest(phase));
        for (int kind = 0; kind < perf::kResources; ++kind)
          most = std::max(most, node.time[phase].of[kind] * comfortable_shares().of[kind]);
      }
      const Cycles& all = shared[phase];
      packing_.intervals.push_back(
          std::max({most * target_.intervals[phase], all[Resource::dram],
                    all[Resource::host_link_in], all[Resource::host_link_out]}));
    }
    packing_.tiles = std::ranges::count_if(
        open_tiles_, [&](int tile) { return !nodes_.at(tile).pieces.empty(); });
    packing_.fixed_nodes = {chip_.noc.host_terminal(), chip_.noc.dram_terminal()};
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
      if (!pieces_[piece].stage->nodes.empty())
        packing_.fixed_nodes.push_back(packing_.nodes[piece]);
    }
  }

  /// Blames the cells if some node had the SRAM.
  Shortfall shortfall_for(const Piece& piece) const {
    const std::vector<int>& allowed = piece.stage->nodes.empty() ? open_tiles_ : piece.stage->nodes;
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
        cells += packing_.nodes[left] == kNowhere ? block.cells() : 0;
    }
    return {Shortfall::Kind::cells, piece.stage->name, 0, cells};
  }

  const Dataflow& dataflow_;
  const config::Chip& chip_;
  const Target& target_;
  Packing& packing_;
  Filling filling_;
  std::vector<Piece> pieces_;
  Cycles weights_;
  std::vector<Cycles> times_;  ///< of each piece, in shares of what a node is comfortable with
  std::map<int, Node> nodes_;  ///< those that have been offered a piece
  std::vector<int> open_tiles_;
  int each_chip_;
  std::vector<int> unused_;  ///< on each chip, the tiles before the first that may be unused
  Index budget_ = 0;
  mutable std::vector<Index> live_;
};

}  // namespace

std::optional<Shortfall> pack(Mapping& mapping, Filling filling) {
  return Packer(mapping, filling).pack();
}

}  // namespace acim::compiler
