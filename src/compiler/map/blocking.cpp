#include "compiler/map/blocking.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "acim/perf/product_cost.hpp"
#include "acim/result/systolic.hpp"

namespace acim::compiler {
namespace {

using artifact::Blocking;

/// The time of the memories and of the array costs energy, even where one hides behind the other.
constexpr double kHiddenWeight = 0.02;
constexpr double kDoesNotFit = std::numeric_limits<double>::infinity();

/// Climbs among blocks whose sides are a unit of the array's own times a power of two.
class BlockSearch {
 public:
  BlockSearch(const artifact::Product& product, const Blocking& start)
      : product_(product), chip_(product.program().chip), start_(start) {
    const artifact::Extents& all = product.extents();
    const config::DigitalConfig& array = chip_.digital;
    extents_ = {all.rows, all.columns, all.depth};
    switch (start.dataflow) {
      case config::Dataflow::input: units_ = {array.columns, array.columns, array.rows}; break;
      case config::Dataflow::row:
        units_ = {product.filter().value_or(digital::Filter{}).line, array.columns, all.depth};
        break;
      default: units_ = {array.rows, array.columns, array.rows};
    }
  }

  /// Cycles, or for the energy objective joules. Infinite for a blocking that does not fit.
  double score(const Blocking& blocking) const {
    if (room_of(product_, blocking).least(chip_.digital) > chip_.digital.scratchpad_bytes)
      return kDoesNotFit;
    const perf::ProductCost cost = perf::cost_of(product_, blocking, chip_);
    if (chip_.mapper.objective == config::MapperConfig::Objective::energy)
      return joules(blocking, cost);
    const auto steps = static_cast<double>(artifact::step_count(product_.task()));
    return static_cast<double>(cost.interval) +
           static_cast<double>(cost.latency - cost.interval) / steps +
           kHiddenWeight *
               (cost.dram_cycles + static_cast<double>(cost.sram_words + cost.work.interval));
  }

  Blocking best() {
    constexpr int kMostHalvings = 32;
    Powers powers{};
    for (int halving = 0; score_at(powers) == kDoesNotFit && halving < kMostHalvings; ++halving) {
      for (int& power : powers) --power;
    }
    for (Powers better = best_neighbour(powers); better != powers; better = best_neighbour(powers))
      powers = better;
    return at(powers);
  }

 private:
  using Powers = std::array<int, 3>;
  using Sides = std::array<Index, 3>;

  /// With the static power that runs meanwhile left to the contest among whole mappings.
  double joules(const Blocking& blocking, const perf::ProductCost& cost) const {
    const result::SystolicPrices engine(chip_, blocking.format,
                                        product_.task().operation.float_sum);
    const config::EnergyConfig& prices = chip_.costs.energy;
    const auto dram_bytes =
        static_cast<double>(cost.loads.granule_bytes + cost.stores.granule_bytes);
    const auto sram_bytes = static_cast<double>(cost.sram_words * chip_.sram.word_bytes);
    return engine.energy_j({cost.work, cost.scratchpad_bytes, 0, cost.operations}).total() +
           1e-12 * (dram_bytes * prices.dram_byte_pj + sram_bytes * prices.sram_byte_pj);
  }

  Blocking at(const Powers& powers) const {
    const auto side = [&](int axis) {
      const int power = powers[axis];
      return std::clamp<Index>(power < 0 ? units_[axis] >> -power : units_[axis] << power, 1,
                               extents_[axis]);
    };
    Blocking blocking = start_;
    blocking.rows = side(0);
    blocking.columns = side(1);
    blocking.depth = side(2);
    return blocking;
  }

  double score_at(const Powers& powers) {
    const Blocking blocking = at(powers);
    const auto [known, added] =
        tried_.try_emplace({blocking.rows, blocking.columns, blocking.depth});
    if (added) known->second = score(blocking);
    return known->second;
  }

  /// Each side may double, halve or stay.
  Powers best_neighbour(const Powers& powers) {
    Powers best = powers;
    for (int move = 0; move < 27; ++move) {
      const Powers trial{powers[0] + move % 3 - 1, powers[1] + move / 3 % 3 - 1,
                         powers[2] + move / 9 - 1};
      if (score_at(trial) < score_at(best)) best = trial;
    }
    return best;
  }

  const artifact::Product& product_;
  const config::Chip& chip_;
  Blocking start_;
  Sides extents_;
  Sides units_;
  std::map<Sides, double> tried_;
};

std::vector<config::Dataflow> dataflows_for(const artifact::Product& product,
                                            const config::ProductConfig& settings) {
  using enum config::Dataflow;
  if (settings.dataflow != automatic) return {settings.dataflow};
  if (product.filter()) return {output, weight, input, row};
  return {output, weight, input};
}

}  // namespace

Blocking choose_blocking(const artifact::Program& program, const artifact::Task& task,
                         const config::ProductConfig& settings, bool weights_in_dram) {
  const artifact::Product product(program, task);
  const artifact::Extents& all = product.extents();
  Blocking start;
  start.format = artifact::format_of(task.operation, program.tensors).value();
  if (product.image_bytes(start.format) > 0)
    (weights_in_dram ? start.dram_address : start.sram_address) = 0;
  if (const std::optional<Index> tile = settings.tile) {
    start.rows = std::min(*tile, all.rows);
    start.columns = std::min(*tile, all.columns);
    start.depth = std::min(*tile, all.depth);
  }
  std::optional<Blocking> best;
  double least = kDoesNotFit;
  for (const config::Dataflow dataflow : dataflows_for(product, settings)) {
    start.dataflow = dataflow;
    BlockSearch search(product, start);
    const Blocking blocking = settings.tile ? start : search.best();
    if (const double score = search.score(blocking); score < least) {
      least = score;
      best = blocking;
    }
  }
  const config::DigitalConfig& array = program.chip.digital;
  require(best.has_value(),
          "layer '{}': blocks of {} x {} x {} take {} bytes, but digital.scratchpad_bytes is {}: "
          "raise it, or lower digital.tile",
          program.layers[task.layer].name, start.rows, start.columns, start.depth,
          room_of(product, start).least(array), array.scratchpad_bytes);
  return *best;
}

}  // namespace acim::compiler
