#include "compiler/map/candidates.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "compiler/map/enumerate.hpp"
#include "compiler/map/families.hpp"
#include "compiler/map/homes.hpp"
#include "compiler/map/partition.hpp"
#include "compiler/map/relays.hpp"

namespace acim::compiler {
namespace {

using Objective = config::MapperConfig::Objective;

/// Within this factor of the least interval, SRAM is not worth saving by other means.
constexpr double kUnhindered = 1.12;
/// What shallow buffers cost at the least, for deciding whether to look further.
constexpr double kOneSampleLoss = 1.15;
constexpr double kLeastBuffersLoss = 1.6;

Sharing sharing_for(const config::Chip& chip, Concessions concessions) {
  if (chip.mapper.objective == Objective::plain) return Sharing::none;
  if (chip.analog.wires.resistive() && !concessions.shares) return Sharing::none;
  return chip.mapper.share_arrays ? Sharing::any : Sharing::within_task;
}

int most_phases(const config::Chip& chip) {
  const bool is_builtin = chip.controller.firmware == config::ControllerConfig::kBuiltinFirmware;
  return chip.mapper.max_phases.value_or(is_builtin ? INT32_MAX : 1);
}

class Lister {
 public:
  Lister(const config::Chip& chip, Concessions concessions, bool any_will_do)
      : chip_(chip),
        most_task_bytes_(concessions.offloads ? chip.sram.bytes / 2 : chip.sram.bytes),
        any_will_do_(any_will_do) {}

  void add_homes(Dataflow dataflow) {
    enumerate_options(dataflow, most_task_bytes_);
    options_ = dataflow.options;
    least_ = IntervalSearch(std::make_shared<Dataflow>(dataflow)).least_interval();
    listed_.least_interval =
        listed_.found.empty() ? least_ : std::min(listed_.least_interval, least_);
    lacked_sram_ = false;
    tried_.clear();
    if (!has_room_to_gain()) return;
    const Index sram = chip_.sram.bytes;
    const bool has_dram = chip_.memory.dram.attached;
    add_form(dataflow, sram, false);
    if (is_hindered()) add_form(dataflow, sram / 8, false);
    if (is_hindered() && has_dram) add_form(dataflow, sram / 4, true);
    for (const Index batch : {1, 4, 2}) {
      for (const double share : {0.7, 0.5, 0.3, 1.0}) {
        if (!is_hindered() || most_phases(chip_) == 1 || (share == 1 && !listed_.found.empty()))
          break;
        Dataflow phased = dataflow;
        const bool spills = has_dram && !partition(phased, batch, share, false, most_phases(chip_));
        if (phased.phases() == 1 && !partition(phased, batch, share, spills, most_phases(chip_)))
          continue;
        if (add_form(phased, sram / 8, spills) && !lacked_sram_here_) break;
      }
    }
  }

  std::shared_ptr<KnownOptions> options() const { return options_; }
  Candidates take() && { return std::move(listed_); }

 private:
  bool has_room_to_gain() const {
    return listed_.found.empty() || (!any_will_do_ && best_ > kUnhindered * least_);
  }
  bool is_hindered() const { return lacked_sram_ && has_room_to_gain(); }

  /// Returns whether it fits.
  bool add_form(Dataflow dataflow, Index relayed_bytes, bool in_dram) {
    add_relays(dataflow, relayed_bytes, in_dram);
    std::vector<Index> outline{dataflow.batch};
    for (const Stage& stage : dataflow.stages)
      outline.push_back(2 * stage.phase + (stage.is_relay ? 1 : 0));
    if (!tried_.insert(std::move(outline)).second) return false;
    enumerate_options(dataflow, most_task_bytes_);
    form_families(dataflow);
    const bool has_phases = dataflow.phases() > 1;
    IntervalSearch search(std::make_shared<Dataflow>(std::move(dataflow)));
    if (!listed_.found.empty() && search.least_interval() > best_) return false;

    const std::size_t before = listed_.found.size();
    add_depth(search, {}, 1);
    lacked_sram_here_ = search.lacked_sram();
    lacked_sram_ = lacked_sram_ || lacked_sram_here_;
    const auto is_worth = [&](double loss) {
      return lacked_sram_here_ &&
             (listed_.found.empty() ||
              (!any_will_do_ && best_ > loss * kUnhindered * search.least_interval()));
    };
    if (is_worth(kOneSampleLoss))
      add_depth(search, {has_phases ? 0.5 : 1, !has_phases}, kOneSampleLoss);
    if (is_worth(kLeastBuffersLoss)) add_depth(search, {0, true}, kLeastBuffersLoss);
    const Shortfall& lacked = search.shortfall();
    if (lacked.kind != Shortfall::Kind::time &&
        (listed_.shortfall.amount == 0 ||
         (lacked.kind == listed_.shortfall.kind && lacked.amount < listed_.shortfall.amount)))
      listed_.shortfall = lacked;
    return listed_.found.size() > before;
  }

  void add_depth(IntervalSearch& search, Buffering buffering, double loss) {
    Target target{{}, buffering};
    double shortest = std::numeric_limits<double>::infinity();
    const auto add = [&](std::vector<Candidate> found) {
      for (Candidate& candidate : found) {
        shortest = std::min(shortest, candidate.interval);
        candidate.interval *= loss;
        best_ = std::min(best_, candidate.interval);
        listed_.found.push_back(std::move(candidate));
      }
      return !found.empty();
    };
    // Pieces may pack below the interval that they were chosen for, but not by much.
    constexpr double kHope = 1.2;
    if (!add(search.scan(target, kHope * best_ / loss)) || any_will_do_) return;
    for (const double grain : {0.5, 0.2}) {
      if (shortest < kNearEnough * search.least_interval() || shortest * loss > kHope * best_)
        break;
      target.grain = grain;
      add(search.scan(target, shortest));
    }
    if (shortest * loss > 1.1 * best_) return;
    target = std::ranges::min_element(listed_.found, {}, &Candidate::interval)->mapping.target;
    target.buffering = buffering;
    add_variations(search, target, shortest / search.least_interval(), add);
  }

  /// Others that only a simulation can rank, or that serve another objective.
  void add_variations(IntervalSearch& search, const Target& best, double scale, auto&& add) const {
    const auto attempt = [&](const Target& target, double slower, Filling filling) {
      if (std::optional<Candidate> candidate = search.attempt(target, scale * slower, filling))
        add({std::move(*candidate)});
    };
    Target target = best;
    if (chip_.noc.system.chips > 1) {
      target.by_chip = true;
      add(search.scan(target));
    }
    target = best;
    target.grain = 1;
    if (chip_.mapper.tolerance > 0)
      attempt(target, 1 + 0.9 * chip_.mapper.tolerance, Filling::compact);
    for (const double slower : {1.1, 1.3, 1.7}) attempt(target, slower, Filling::spread);
    if (chip_.mapper.objective == Objective::latency) {
      for (const auto& [weight, grain] : {std::pair(0.3, 0.5), {1.0, 0.2}, {4.0, 0.05}}) {
        target.latency_weight = weight;
        target.grain = grain;
        add(search.scan(target));
      }
    }
    if (chip_.mapper.objective == Objective::energy) {
      target.energy_weight = 2;
      for (const double slower : {1.0, 1.2, 2.0, 4.0, 16.0, 256.0}) {
        attempt(target, slower, Filling::compact);
      }
    }
  }

  const config::Chip& chip_;
  Index most_task_bytes_;
  bool any_will_do_;
  Candidates listed_;
  std::shared_ptr<KnownOptions> options_;
  double best_ = std::numeric_limits<double>::infinity();
  // For the present homes:
  double least_ = 0;
  bool lacked_sram_ = false;
  bool lacked_sram_here_ = false;  ///< in the latest form
  std::set<std::vector<Index>> tried_;
};

}  // namespace

Candidates list_candidates(const QuantisedGraph& network, const config::Chip& chip,
                           Concessions concessions, bool any_will_do) {
  Dataflow dataflow = make_dataflow(network, chip);
  require(!dataflow.stages.empty(), "the model has no operator for the chip to run");
  if (const Index lacking = count_array_weights(dataflow) - array_capacity(chip); lacking > 0) {
    const auto largest = std::ranges::max_element(dataflow.stages, {}, [](const Stage& stage) {
      return stage.engine == artifact::Engine::ace ? stage.weights() : 0;
    });
    return {{}, {Shortfall::Kind::cells, largest->name, 0, lacking}};
  }
  dataflow.sharing = sharing_for(chip, concessions);
  Lister lister(chip, concessions, any_will_do);
  for (const Homes& homes : list_homes(dataflow)) {
    Dataflow settled = dataflow;
    settled.options = lister.options();
    settle_homes(settled, homes);
    lister.add_homes(std::move(settled));
  }
  return std::move(lister).take();
}

}  // namespace acim::compiler
