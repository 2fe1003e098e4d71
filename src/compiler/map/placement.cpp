#include "compiler/map/placement.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "acim/base/lists.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/traffic.hpp"

namespace acim::compiler {
namespace {

using perf::Transfer;

constexpr Index kMovesForEachGroup = 300;
/// Links that are busy for less than this share of the interval hardly delay anything.
constexpr double kBusyLink = 0.5;
/// Bounds the time spent on links, in links visited.
constexpr Index kRoutingBudget = 2'000'000;

/// Transfers between the same nodes, as one.
std::vector<Transfer> merged_transfers(std::span<const Transfer> traffic, config::Routing routing) {
  std::map<std::pair<int, std::vector<int>>, Index> flits;
  for (Transfer transfer : traffic) {
    std::ranges::sort(transfer.destinations);
    flits[{transfer.source, std::move(transfer.destinations)}] += transfer.flits;
  }
  std::vector<Transfer> merged;
  merged.reserve(flits.size());
  for (const auto& [ends, count] : flits) {
    merged.push_back({ends.first, ends.second, routing, false, 0, count, 0});
  }
  return merged;
}

/// What crossing to the next chip is worth in hops: more than any route within a chip, and more
/// still if the link is slow.
Index hops_for_crossing(const config::Chip& chip) {
  const config::NocConfig& noc = chip.noc;
  return noc.width + noc.height + noc.crossing_cycles(chip.clock_hz) / noc.hop_cycles() +
         std::llround(noc.width * noc.crossing_flit_cycles(chip.clock_hz));
}

/// Finds a tile for each group: the tasks that the packing put on one node, whose number it bears.
class Placer {
 public:
  Placer(const artifact::Program& program, std::span<const Transfer> traffic,
         const std::vector<int>& fixed, Index seed)
      : noc_(program.chip.noc),
        crossing_flit_cycles_(noc_.crossing_flit_cycles(program.chip.clock_hz)),
        transfers_(merged_transfers(traffic, noc_.routing)),
        tile_of_(noc_.terminals()),
        fixed_(noc_.terminals()),
        neighbours_(noc_.terminals()),
        transfers_of_(noc_.terminals()),
        known_flit_hops_(noc_.terminals()),
        state_(static_cast<std::uint64_t>(seed)) {
    std::iota(tile_of_.begin(), tile_of_.end(), 0);
    group_on_ = tile_of_;
    const Index gap = hops_for_crossing(program.chip);
    for (const int terminal : tile_of_) {
      const config::Node node = attachment_of(noc_, terminal).node;
      spots_.push_back({node, node.y + gap * chip_at(noc_, node)});
    }
    for (const int node : fixed) fixed_[node] = true;
    for (const int tile : program.chip.digital_nodes()) fixed_[tile] = true;
    for (const artifact::Task& task : program.tasks) {
      if (!fixed_[task.node]) add_once(movable_, task.node);
    }
    find_neighbours();
  }

  std::vector<int> place(double interval) && {
    if (movable_.empty()) return std::move(tile_of_);
    gather_around_host();
    shorten_routes();
    relieve_links(interval);
    return std::move(tile_of_);
  }

 private:
  struct Move {
    int group = 0;
    int other = 0;
  };

  struct Spot {
    config::Node node;
    Index depth = 0;  ///< its row, with a gap between chips
  };
  /// The cycles that a transfer takes of each link that it crosses, by place in `link_cycles_`.
  using Route = std::vector<std::pair<int, Index>>;

  void find_neighbours() {
    std::map<std::pair<int, int>, double> weights;
    for (int position = 0; position < std::ssize(transfers_); ++position) {
      const Transfer& transfer = transfers_[position];
      transfers_of_[transfer.source].push_back(position);
      // A multicast's branches share most of their links.
      const double weight = static_cast<double>(transfer.flits) /
                            std::sqrt(static_cast<double>(transfer.destinations.size()));
      for (const int destination : transfer.destinations) {
        transfers_of_[destination].push_back(position);
        weights[{transfer.source, destination}] += weight;
        weights[{destination, transfer.source}] += weight;
      }
    }
    for (const auto& [ends, weight] : weights)
      neighbours_[ends.first].emplace_back(ends.second, weight);
  }

  Index random(Index count) {
    return static_cast<Index>(scramble(++state_ * 0x9e3779b97f4a7c15) % count);
  }

  /// Between two groups, as they now lie.
  Index hops(int from, int to) const {
    return std::abs(spots_[from].node.x - spots_[to].node.x) +
           std::abs(spots_[from].depth - spots_[to].depth);
  }

  void apply(Move move) {
    std::swap(group_on_[tile_of_[move.group]], group_on_[tile_of_[move.other]]);
    std::swap(tile_of_[move.group], tile_of_[move.other]);
    std::swap(spots_[move.group], spots_[move.other]);
  }

  /// Earlier layers start nearer to the host. So far, each group is on the tile of its number.
  void gather_around_host() {
    std::vector<int> tiles;
    for (int tile = 0; tile < noc_.host_terminal(); ++tile) {
      if (!fixed_[tile]) tiles.push_back(tile);
    }
    std::ranges::stable_sort(tiles, {}, [&](int tile) { return hops(noc_.host_terminal(), tile); });
    for (std::size_t rank = 0; rank < movable_.size(); ++rank)
      apply({movable_[rank], group_on_[tiles[rank]]});
  }

  /// Swaps a group with whatever is on a tile near itself or one of its neighbours.
  Move propose() {
    constexpr Index kReach = 2;
    const int group = movable_[random(std::ssize(movable_))];
    const auto& near = neighbours_[group];
    const Index pick = random(std::ssize(near) + 1);
    const config::Node anchor = spots_[pick < std::ssize(near) ? near[pick].first : group].node;
    const auto beside = [&](Index position, Index extent) {
      return std::clamp<Index>(position + random(2 * kReach + 1) - kReach, 0, extent - 1);
    };
    const Index x = beside(anchor.x, noc_.width);
    const Index y = beside(anchor.y, noc_.rows());
    const int other = group_on_[x + y * noc_.width];
    return {group, fixed_[other] ? group : other};
  }

  double flit_hops(int group) const {
    double sum = 0;
    for (const auto& [other, weight] : neighbours_[group]) {
      sum += weight * static_cast<double>(hops(group, other));
    }
    return sum;
  }

  /// Most moves are undone, so a group's sum is kept until it or a neighbour has moved for good.
  double settled_flit_hops(int group) {
    std::optional<double>& known = known_flit_hops_[group];
    if (!known) known = flit_hops(group);
    return *known;
  }

  void forget_flit_hops(int moved) {
    known_flit_hops_[moved].reset();
    for (const auto& neighbour : neighbours_[moved]) known_flit_hops_[neighbour.first].reset();
  }

  /// Threshold accepting: annealing without the exponential, so the same on every machine.
  void shorten_routes() {
    constexpr double kFirstThreshold = 0.1;  // of a group's mean flit-hops
    double total = 0;
    for (const int group : movable_) total += flit_hops(group);
    const Index moves = kMovesForEachGroup * std::ssize(movable_);
    for (Index left = moves; left > 0; --left) {
      const double heat = static_cast<double>(left) / static_cast<double>(moves);
      const double threshold =
          kFirstThreshold * total / static_cast<double>(movable_.size()) * heat * heat * heat;
      const Move move = propose();
      if (move.group == move.other) continue;
      const double before = settled_flit_hops(move.group) + settled_flit_hops(move.other);
      apply(move);
      if (flit_hops(move.group) + flit_hops(move.other) - before > threshold) {
        apply(move);
      } else {
        forget_flit_hops(move.group);
        forget_flit_hops(move.other);
      }
    }
  }

  Route route_of(const Transfer& transfer) const {
    std::vector<int> tiles;
    tiles.reserve(transfer.destinations.size());
    for (const int group : transfer.destinations) tiles.push_back(tile_of_[group]);
    const std::vector<config::Link> links =
        route_links(noc_, tile_of_[transfer.source], tiles, transfer.routing);
    Route route;
    route.reserve(links.size());
    for (const config::Link link : links) {
      if (!joins_routers(noc_, link)) continue;
      route.emplace_back(link.router * config::kPorts + static_cast<int>(link.port),
                         transfer.flits);
      if (const std::optional<int> crossing = chip_link_under(noc_, link)) {
        route.emplace_back(
            config::kPorts * noc_.tiles() + *crossing,
            std::llround(static_cast<double>(transfer.flits) * crossing_flit_cycles_));
      }
    }
    return route;
  }

  /// Adds a route of the transfer to the links, `times` over.
  void load(const Transfer& transfer, const Route& route, Index times) {
    for (const auto& [link, cycles] : route) link_cycles_[link] += times * cycles;
    visited_ += std::ssize(transfer.destinations) * (noc_.width + noc_.rows()) /
                3;  // a route's mean length
  }

  /// Grows so steeply with each link's load that the busiest decide it.
  double strain() {
    double sum = 0;
    for (const Index cycles : link_cycles_) {
      const double square = static_cast<double>(cycles) * static_cast<double>(cycles);
      sum += square * square * square;
    }
    visited_ += std::ssize(link_cycles_) / 8;
    return sum;
  }

  void relieve_links(double interval) {
    link_cycles_.assign(config::kPorts * noc_.tiles() + noc_.chip_links(), 0);
    std::vector<Route> routes;
    for (const Transfer& transfer : transfers_)
      load(transfer, routes.emplace_back(route_of(transfer)), 1);
    const auto congested = [&] {
      return static_cast<double>(std::ranges::max(link_cycles_)) > kBusyLink * interval;
    };
    double least = strain();
    std::vector<int> touched;
    for (Index left = kMovesForEachGroup * std::ssize(movable_) / 4;
         left > 0 && visited_ < kRoutingBudget && congested(); --left) {
      const Move move = propose();
      touched.clear();
      std::ranges::set_union(transfers_of_[move.group], transfers_of_[move.other],
                             std::back_inserter(touched));
      std::vector<Index> before = link_cycles_;
      apply(move);
      std::vector<Route> trials;
      for (const int position : touched) {
        const Transfer& transfer = transfers_[position];
        load(transfer, routes[position], -1);
        load(transfer, trials.emplace_back(route_of(transfer)), 1);
      }
      if (const double now = strain(); now < least) {
        least = now;
        for (std::size_t at = 0; at < touched.size(); ++at)
          routes[touched[at]] = std::move(trials[at]);
      } else {
        apply(move);
        link_cycles_ = std::move(before);
      }
    }
  }

  const config::NocConfig& noc_;
  double crossing_flit_cycles_;
  std::vector<Transfer> transfers_;
  std::vector<Spot> spots_;  ///< of each group
  std::vector<int> tile_of_;
  std::vector<int> group_on_;
  std::vector<bool> fixed_;
  std::vector<int> movable_;
  std::vector<std::vector<std::pair<int, double>>> neighbours_;
  std::vector<std::vector<int>> transfers_of_;
  std::vector<std::optional<double>> known_flit_hops_;
  std::uint64_t state_;
  std::vector<Index> link_cycles_;  ///< the chip links come last
  Index visited_ = 0;
};

}  // namespace

void place(artifact::Program& program, std::span<Transfer> traffic, const std::vector<int>& fixed,
           double interval, Index seed) {
  const std::vector<int> tile_of = Placer(program, traffic, fixed, seed).place(interval);
  for (artifact::Task& task : program.tasks) task.node = tile_of[task.node];
  for (artifact::ArraySite& array : program.arrays) array.tile = tile_of[array.tile];
  for (Transfer& transfer : traffic) {
    transfer.source = tile_of[transfer.source];
    for (int& node : transfer.destinations) node = tile_of[node];
  }
}

}  // namespace acim::compiler
