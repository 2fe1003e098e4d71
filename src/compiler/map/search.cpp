#include "compiler/map/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {
namespace {

using Objective = config::MapperConfig::Objective;

/// The bisection on the interval stops within this factor.
constexpr double kResolution = 1.03;
/// A finer grain must also gain this much for each time that it adds the best plan's traffic.
constexpr double kGainForTraffic = 0.1;
/// No other choice of cuts would bring buffers that are this many times the SRAM within it.
constexpr double kHopeless = 1.1;
/// Keeps rounding from failing a load that equals the interval.
constexpr double kHair = 1 + 1e-9;

/// From the coarsest to the finest.
constexpr std::array kGrains{
    Grain{true, 1, 1},      Grain{false, 1, 1},      Grain{false, 0.5, 1},    Grain{false, 0.25, 1},
    Grain{false, 0.5, 0.5}, Grain{false, 0.25, 0.5}, Grain{false, 0.25, 0.25}};

std::optional<Packing> pack_somehow(const Plan& plan, const config::Chip& chip, double interval) {
  if (plan.total.largest() > chip.tiles() * kHair) return std::nullopt;
  const bool frugal = chip.mapper.objective == Objective::energy;
  auto packing = pack(plan.pieces, chip, interval, frugal ? Filling::compact : Filling::spread);
  if (packing) return packing;
  return pack(plan.pieces, chip, interval, frugal ? Filling::spread : Filling::compact);
}

double traffic(const Plan& plan) {
  double cycles = 0;
  for (const Piece& piece : plan.pieces) cycles += piece.usage.cycles[Usage::receive];
  return cycles;
}

std::size_t nodes_used(const Packing& packing) {
  return std::set(packing.nodes.begin(), packing.nodes.end()).size();
}

class Search {
 public:
  Search(Planner& planner, double least_interval)
      : planner_(planner),
        chip_(planner.chip()),
        for_latency_(chip_.mapper.objective == Objective::latency),
        worthwhile_(1 + chip_.mapper.tolerance),
        // For throughput, blocks are narrowed to fill the chip better, not to outrun whole ones.
        floor_(std::max(least_interval, planner.least_interval(!for_latency_))),
        ceiling_(std::max(floor_, planner.ample_interval())) {}

  Plan run() && {
    const Grain* last = nullptr;
    for (const Grain& grain : kGrains) {
      const bool would_fail_again = !best_ && last != nullptr && planner_.are_alike(*last, grain);
      last = &grain;
      if (would_fail_again) continue;
      // Tasks that each use little of an array's time end up sharing it, and wait for each other.
      if (best_ && for_latency_ && grain.time < 1) continue;
      if (!best_ || for_latency_) {
        climb(grain);
      } else if (const double target = best_->packing.interval / worthwhile_; target >= floor_) {
        if (const auto reached = attempt(target, grain)) descend(floor_, *reached, grain);
      }
    }
    if (!best_) refuse();
    if (!for_latency_) shed_tiles();
    return std::move(*best_);
  }

 private:
  double score(const Plan& plan) const {
    return for_latency_ ? std::max(plan.latency, plan.packing.interval) : plan.packing.interval;
  }

  double needed_gain(const Plan& plan, const Grain& grain) const {
    const double more_traffic = &grain == best_grain_ ? 0 : traffic(plan) / traffic(*best_) - 1;
    return (plan.tasks.size() > best_->tasks.size() ? worthwhile_ : 1) +
           kGainForTraffic * std::max(0.0, more_traffic);
  }

  std::optional<Plan> packed_plan(double interval, const Grain& grain) {
    std::optional<Plan> plan = planner_.plan(interval * kHair, grain);
    lacks_only_memory_ = plan && plan->total.bytes > chip_.tiles() * kHopeless &&
                         std::max(plan->total.array_time, plan->total.digital_time) < chip_.tiles();
    auto packing = plan ? pack_somehow(*plan, chip_, interval * kHair * kHair) : std::nullopt;
    if (!packing) return std::nullopt;
    plan->packing = std::move(*packing);
    return plan;
  }

  /// Gives the interval that was reached, and keeps the plan if it is clearly the best so far.
  std::optional<double> attempt(double interval, const Grain& grain) {
    std::optional<Plan> plan = packed_plan(interval, grain);
    if (!plan) return std::nullopt;
    shortest_ = std::min(shortest_, plan->packing.interval);
    const double reached = std::min(interval, plan->packing.interval);
    if (!best_ || score(*plan) * needed_gain(*plan, grain) < score(*best_) * kHair * kHair) {
      best_ = std::move(plan);
      best_grain_ = &grain;
    }
    return reached;
  }

  /// Lengthens the interval until a plan fits, and then shortens it as far as it will go.
  void climb(const Grain& grain) {
    double failed = floor_;
    bool may_fit = false;
    for (double interval = floor_; failed <= ceiling_; interval *= 2) {
      if (const auto reached = attempt(interval, grain)) return descend(failed, *reached, grain);
      failed = interval;
      if (may_fit || !lacks_only_memory_) continue;
      // Buffers are least at the longest interval, so one look there spares the rest of the climb.
      const std::optional<Plan> slowest = planner_.plan(ceiling_, grain);
      if (slowest && slowest->total.bytes > chip_.tiles() * kHopeless) return;
      may_fit = true;
    }
  }

  void descend(double failed, double reached, const Grain& grain) {
    while (reached > failed * kResolution) {
      const double middle = std::sqrt(failed * reached);
      if (const auto better = attempt(middle, grain)) {
        reached = *better;
      } else {
        failed = middle;
      }
    }
  }

  /// Spends what is left of the tolerance, if that frees a tile.
  void shed_tiles() {
    const double allowed = shortest_ * worthwhile_;
    if (allowed <= best_->packing.interval) return;
    std::optional<Plan> plan = packed_plan(allowed, *best_grain_);
    if (plan && nodes_used(plan->packing) < nodes_used(best_->packing)) best_ = std::move(plan);
  }

  std::string dram_advice() const {
    return chip_.memory.dram.attached ? "" : ", or set dram.attached";
  }

  [[noreturn]] void refuse_for_shared_nodes(const std::vector<Piece>& pieces) const {
    std::map<int, Index> bytes_on;
    for (const Piece& piece : pieces) {
      if (piece.allowed.size() == 1) bytes_on[piece.allowed.front()] += piece.bytes;
    }
    for (const auto& [node, bytes] : bytes_on) {
      const Index capacity = artifact::sram_bytes(chip_, node);
      if (bytes <= capacity) continue;
      const bool on_host = node == chip_.noc.host_terminal();
      fail<Shortfall>(
          "the model's tasks do not fit the nodes that they must share: those on {} need {} bytes "
          "of buffers, and it has {}. Raise {}{}",
          chip_.noc.terminal_name(node), bytes, capacity, sram_setting(chip_, node),
          on_host ? ". Layers go to the host when the tiles have no room for them, so it is "
                    "better to raise sram.bytes" +
                        dram_advice()
                  : "");
    }
    fail<Shortfall>(
        "the model's tasks do not fit the nodes that they must share: raise sram.bytes{}, or give "
        "pinned layers more tiles",
        dram_advice());
  }

  [[noreturn]] void refuse() {
    const std::optional<Plan> plan = planner_.plan(ceiling_, Grain{});
    if (const Stage* stage = planner_.misfit(); !plan && stage != nullptr) {
      fail<Shortfall>("the buffers of layer '{}' fit no node, however it is cut: raise {}",
                      stage->name,
                      sram_setting(chip_, stage->nodes.empty() ? 0 : stage->nodes.front()));
    }
    config::Chip larger = chip_;
    larger.digital = {};
    larger.noc.height += plan ? static_cast<int>(plan->pieces.size()) : 0;
    std::vector<Piece> pieces = plan ? plan->pieces : std::vector<Piece>{};
    std::erase_if(pieces, [](const Piece& piece) { return !piece.allowed.empty(); });
    for (Piece& piece : pieces) piece.sources.clear();  // they count the pieces that are gone
    const auto packing = pack(pieces, larger, ceiling_, Filling::compact);
    const int tiles = packing && !pieces.empty() ? std::ranges::max(packing->nodes) + 1 : 0;
    if (tiles <= chip_.analog_tiles() || chip_.analog_tiles() == 0) {
      refuse_for_shared_nodes(plan ? plan->pieces : pieces);
    }
    const Footprint& total = plan->total;
    const bool cells = total.cells >= total.bytes;
    throw Shortfall(
        fmt::format(
            "the model needs {} tiles and there are {}, {} too few: its weights alone fill {:.1f} "
            "tiles' arrays, and its buffers {:.1f} tiles' SRAM. Raise noc.width, noc.height or {}",
            tiles, chip_.analog_tiles(), tiles - chip_.analog_tiles(), total.cells, total.bytes,
            cells ? "array.count" : "sram.bytes" + dram_advice()),
        tiles);
  }

  Planner& planner_;
  const config::Chip& chip_;
  bool for_latency_;
  double worthwhile_;  ///< a smaller gain is not worth more tasks
  double floor_;
  double ceiling_;
  double shortest_ = std::numeric_limits<double>::infinity();  ///< of all plans that fitted
  bool lacks_only_memory_ = false;                             ///< the latest plan
  std::optional<Plan> best_;
  const Grain* best_grain_ = nullptr;
};

}  // namespace

Plan search(Planner& planner, double least_interval) {
  return Search(planner, least_interval).run();
}

}  // namespace acim::compiler
