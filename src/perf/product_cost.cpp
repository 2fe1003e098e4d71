#include "acim/perf/product_cost.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/geometry.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/bursts.hpp"

namespace acim::perf {
namespace {

/// `count` consecutive blocks of one size, along one side of a product.
struct Stretch {
  Range first;
  Index count = 0;
};

/// The first block, the other whole ones, and the ragged one.
std::array<Stretch, 3> stretches(Index extent, Index size) {
  size = std::min(size, extent);
  const Index rest = extent % size;
  return {{{{0, size}, 1},
           {{size, 2 * size}, extent / size - 1},
           {{extent - rest, extent}, rest > 0 ? 1 : 0}}};
}

class ProductCoster {
 public:
  ProductCoster(const Product& product, const Blocking& blocking, const config::Chip& chip)
      : product_(product),
        program_(product.program()),
        operation_(product.task().operation),
        blocking_(blocking),
        chip_(chip) {}

  ProductCost cost() && {
    const Extents& all = product_.extents();
    for (const Stretch rows : stretches(all.rows, blocking_.rows)) {
      for (const Stretch columns : stretches(all.columns, blocking_.columns)) {
        const Index times = all.batches * rows.count * columns.count;
        if (times == 0) continue;
        for (const Stretch depth : stretches(all.depth, blocking_.depth)) {
          if (depth.count > 0)
            add_blocks({0, rows.first, columns.first, depth.first}, times * depth.count);
        }
        add_results({1, rows.first.size(), columns.first.size(), 1}, times);
      }
    }
    cost_.scratchpad_bytes += product_.array_bytes(cost_.work, blocking_.format);
    cost_.dram_cycles = dram_cycles(cost_, chip_);
    add_up_time();
    return cost_;
  }

 private:
  void add_blocks(const Section& section, Index times) {
    const Extents block = section.extents();
    const digital::Work work = product_.work_on(section, blocking_.dataflow, chip_.digital);
    cost_.work += artifact::repeated(work, times);
    tail_ = work.latency - work.interval;
    blocks_ += times;
    if (product_.loads_inputs(section)) load(operation_.inputs[0], block, times);
    if (!product_.loads_weights(section)) return;
    if (!product_.has_constant_weights()) return load(operation_.inputs[1], block, times);
    load(operation_.inputs[1].tensor, times,
         product_.weights_in_image(section, blocking_.format).size());
  }

  void add_results(const Extents& block, Index times) {
    for (const kernel::Operand& operand : operation_.operands) load(operand, block, times);
    const Index operations = product_.output_operations(block);
    cost_.operations += times * operations;
    cost_.scratchpad_bytes += times * product_.sum_bytes(block);
    output_cycles_ += times * ceil_div(operations, chip_.digital.output_lanes);
    result_blocks_ += times;
    const int output = product_.task().output;
    if (!is_in_dram(program_, blocking_, output)) return;
    const Spread spread = product_.spread(product_.stores(), block);
    add_runs(cost_.stores, chip_, times * spread.runs, spread.run_elements * element_bytes(output));
  }

  Index element_bytes(int tensor) const { return size_of(program_.tensors[tensor].type); }

  void load(const kernel::Operand& operand, const Extents& block, Index times) {
    const Spread spread = product_.spread(operand.address, block);
    load(operand.tensor, times * spread.runs, spread.run_elements * element_bytes(operand.tensor));
  }

  void load(int tensor, Index runs, Index bytes) {
    cost_.scratchpad_bytes += runs * bytes;
    if (is_in_dram(program_, blocking_, tensor)) return add_runs(cost_.loads, chip_, runs, bytes);
    cost_.sram_words += runs * ceil_div(bytes, chip_.sram.word_bytes);
  }

  /// Of one burst, between the tile and an idle DRAM.
  double round_trip() const {
    const config::NocConfig& noc = chip_.noc;
    const Index hops = config::hops_between(noc, product_.task().node, noc.dram_terminal());
    const Cycle travel = noc.zero_load_cycles(hops, noc.flits_for(0)) +
                         noc.zero_load_cycles(hops, noc.flits_for(artifact::burst_bytes(chip_)));
    return dram_latency(chip_) + real(travel + kBurstHandovers);
  }

  /// The time that a step's bursts take of the DRAM, the network and the tags, whichever is most.
  double burst_cycles() const {
    const Bursts& loads = cost_.loads;
    const Bursts& stores = cost_.stores;
    const Index header = chip_.noc.flits_for(0);
    return std::max({cost_.dram_cycles / awake_share(chip_.memory.dram),
                     real(loads.flits + stores.count * header),
                     real(stores.flits + loads.count * header),
                     real(loads.count + stores.count) * round_trip() / chip_.memory.dma.tags});
  }

  void add_up_time() {
    const config::DigitalConfig& array = chip_.digital;
    const Room room = room_of(product_, blocking_);
    const Index sum_blocks = room.sum_blocks(array);
    const double loading = std::max(burst_cycles(), real(cost_.sram_words));
    const double wait = cost_.loads.count > 0 ? round_trip() : chip_.sram.latency_cycles + 2.0;
    const double draining = real(output_cycles_ + result_blocks_ * tail_) +
                            (cost_.stores.count > 0 ? real(result_blocks_) * round_trip() : 0);

    // A set of operands holds its room from its first request until the array has read it.
    const Index sets =
        array.double_buffer ? (array.scratchpad_bytes - sum_blocks * room.sums) / room.operands : 1;
    const double held = real(blocks_) * wait + loading + real(cost_.work.interval);
    // What the steps under way leave of the scratchpad takes more blocks of sums.
    const Index spare = array.scratchpad_bytes -
                        std::min(sets, artifact::kMostSystolicSteps * blocks_) * room.operands;
    const double summing =
        (real(cost_.work.interval) + draining) / real(std::max(sum_blocks, spare / room.sums));
    const double interval = std::max(
        {real(cost_.work.interval), loading, real(output_cycles_), held / real(sets), summing});
    cost_.interval = std::llround(interval);

    const double each = real(blocks_);
    const double first_and_last = wait + loading / each + real(cost_.work.interval) / each +
                                  draining / real(result_blocks_) + chip_.simd.pipeline_cycles;
    cost_.latency = std::llround(first_and_last + interval * (each - 1) / each);
  }

  const Product& product_;
  const Program& program_;
  const kernel::Operation& operation_;
  const Blocking& blocking_;
  const config::Chip& chip_;
  ProductCost cost_;
  Index blocks_ = 0;
  Index result_blocks_ = 0;
  Cycle output_cycles_ = 0;
  Cycle tail_ = 0;  ///< for which a block's sums are still draining once the next could start
};

}  // namespace

void add_runs(Bursts& bursts, const config::Chip& chip, Index runs, Index bytes) {
  const Index most = artifact::burst_bytes(chip);
  const Index rest = bytes % most;
  bursts.count += runs * ceil_div(bytes, most);
  bursts.bytes += runs * bytes;
  bursts.granule_bytes += runs * round_up(bytes, chip.memory.dram.granule_bytes);
  bursts.flits +=
      runs * (bytes / most * chip.noc.flits_for(most) + (rest > 0 ? chip.noc.flits_for(rest) : 0));
}

double dram_cycles(const ProductCost& cost, const config::Chip& chip) {
  return static_cast<double>(cost.loads.granule_bytes + cost.stores.granule_bytes) * chip.clock_hz /
         chip.memory.dram.bytes_per_s;
}

double dram_latency(const config::Chip& chip) {
  return (chip.memory.dram.latency_s + chip.memory.dram.activate_s) * chip.clock_hz;
}

double awake_share(const config::DramConfig& dram) {
  return 1 - (dram.refresh_interval_s ? dram.refresh_s / *dram.refresh_interval_s : 0);
}

ProductCost cost_of(const Product& product, const Blocking& blocking, const config::Chip& chip) {
  return ProductCoster(product, blocking, chip).cost();
}

}  // namespace acim::perf
