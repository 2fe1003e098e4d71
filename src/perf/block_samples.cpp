#include "acim/perf/block_samples.hpp"

#include <algorithm>
#include <cmath>

#include "acim/perf/bursts.hpp"
#include "acim/perf/work.hpp"

namespace acim::perf {
namespace {

using Way = BlockSample::Way;

constexpr Index kSampledBlocks = 64;

class BlockSampler {
 public:
  BlockSampler(const Program& program, const Task& task)
      : program_(program), task_(task), blocking_(task.blocking.value()), product_(program, task) {}

  std::vector<BlockSample> sample() && {
    const Extents all = blocks_in_step(product_, blocking_);
    const Index blocks =
        artifact::step_count(task_) * all.batches * all.rows * all.columns * all.depth;
    const Index draws = std::min(blocks, kSampledBlocks);
    for (Index draw = 0; draw < draws; ++draw) add_block(drawn_from(blocks, draws, draw));
    return std::move(samples_);
  }

 private:
  void add_block(Index position) {
    const auto part = [&](Index size, Index extent) {
      const Index first = position % ceil_div(extent, size) * size;
      position /= ceil_div(extent, size);
      return Range{first, std::min(first + size, extent)};
    };
    const Extents& all = product_.extents();
    Section block;
    block.depth = part(blocking_.depth, all.depth);
    block.columns = part(blocking_.columns, all.columns);
    block.rows = part(blocking_.rows, all.rows);
    block.batch = part(1, all.batches).first;
    const Index step = position;
    if (product_.loads_inputs(block)) add_operand(task_.operation.inputs[0], step, block);
    if (product_.loads_weights(block)) add_weights(step, block);
    const bool ends_depth = block.depth.end == all.depth;
    block.depth = {0, 1};
    add_results(step, block);
    if (!ends_depth) return;
    for (const kernel::Operand& operand : task_.operation.operands)
      add_operand(operand, step, block);
  }

  Way way_from(int tensor) const {
    return is_in_dram(program_, blocking_, tensor) ? Way::from_dram : Way::from_sram;
  }
  Index image() const {
    return blocking_.dram_address.value_or(blocking_.sram_address.value_or(0));
  }

  void add_weights(Index step, const Section& block) {
    if (!product_.has_constant_weights())
      return add_operand(task_.operation.inputs[1], step, block);
    const Range bytes = product_.weights_in_image(block, blocking_.format);
    if (bytes.empty()) return;
    samples_.push_back({way_from(task_.operation.inputs[1].tensor),
                        {1, bytes.size()},
                        {{image() + bytes.first, image() + bytes.end}}});
  }

  void add_operand(const kernel::Operand& operand, Index step, const Section& block) {
    const kernel::Declaration& tensor = program_.tensors[operand.tensor];
    std::vector<Range> runs;
    product_.runs(operand.address, artifact::nest_step(task_, step), block, runs);
    const Range reach{-tensor.history, element_count(tensor.shape)};
    for (Range& run : runs) run = overlap(run, reach);
    std::erase_if(runs, [](Range run) { return run.empty(); });
    const auto buffer = std::ranges::find(task_.buffers, operand.tensor, &Buffer::tensor);
    if (buffer == task_.buffers.end()) {
      return add(way_from(operand.tensor), operand, block, std::move(runs),
                 image() + product_.offset_in_image(operand.tensor, blocking_.format));
    }
    for (Range& run : runs) run = kept_of(program_, *buffer, run);
    add(way_from(operand.tensor), operand, block, std::move(runs), buffer->address);
  }

  void add_results(Index step, const Section& block) {
    if (!is_in_dram(program_, blocking_, task_.output)) return;
    kernel::Operand results;
    results.tensor = task_.output;
    results.address = product_.stores();
    std::vector<Range> runs;
    product_.runs(results.address, artifact::nest_step(task_, step), block, runs);
    add(Way::to_dram, results, block, std::move(runs), 0);
  }

  void add(Way way, const kernel::Operand& operand, const Section& block, std::vector<Range> runs,
           Index start) {
    const Index size = size_of(program_.tensors[operand.tensor].type);
    for (Range& run : runs) run = {start + run.first * size, start + run.end * size};
    const Spread spread = product_.spread(operand.address, block.extents());
    samples_.push_back({way, {spread.runs, spread.run_elements * size}, std::move(runs)});
  }

  const Program& program_;
  const Task& task_;
  const Blocking& blocking_;
  Product product_;
  std::vector<BlockSample> samples_;
};

Index scaled(Index value, Index found, Index nominal) {
  return nominal == 0 ? value : std::llround(real(value) * real(found) / real(nominal));
}

/// Cuts runs of addresses into bursts, as a digital tile does.
class BurstCounter {
 public:
  explicit BurstCounter(const config::Chip& chip)
      : chip_(chip), dram_(chip.memory.dram), most_(artifact::burst_bytes(chip)) {}

  void add(const BlockSample& sample) {
    add_runs(nominal_, chip_, sample.nominal.runs, sample.nominal.run_elements);
    on_channels_.assign(dram_.channels, 0);
    for (const Range run : sample.addresses) add(run);
    on_busiest_ += std::ranges::max(on_channels_);
  }

  /// Returns the cycles that a burst takes of the channel that its block uses most.
  double correct(Bursts& bursts) const {
    if (bursts.count == 0 || found_.count == 0) return 0;
    for (Index Bursts::*sum :
         {&Bursts::count, &Bursts::bytes, &Bursts::granule_bytes, &Bursts::flits})
      bursts.*sum = std::max<Index>(1, scaled(bursts.*sum, found_.*sum, nominal_.*sum));
    return real(on_busiest_) / real(found_.count) * dram_.granule_s() * chip_.clock_hz;
  }

 private:
  void add(Range run) {
    const Index granule = dram_.granule_bytes;
    while (!run.empty()) {
      const Index end = std::min(run.end, run.first - run.first % std::min(granule, most_) + most_);
      ++found_.count;
      found_.bytes += end - run.first;
      found_.flits += chip_.noc.flits_for(end - run.first);
      for (Index place = run.first / granule; place * granule < end; ++place) {
        found_.granule_bytes += granule;
        ++on_channels_[place % dram_.channels];
      }
      run.first = end;
    }
  }

  const config::Chip& chip_;
  const config::DramConfig& dram_;
  Index most_;
  Bursts nominal_;
  Bursts found_;
  std::vector<Index> on_channels_;  ///< granules of one sample
  Index on_busiest_ = 0;
};

}  // namespace

Extents blocks_in_step(const Product& product, const Blocking& blocking) {
  const Extents& all = product.extents();
  return {all.batches, ceil_div(all.rows, blocking.rows), ceil_div(all.columns, blocking.columns),
          ceil_div(all.depth, blocking.depth)};
}

std::vector<BlockSample> sample_blocks(const Program& program, const Task& task) {
  return task.blocking ? BlockSampler(program, task).sample() : std::vector<BlockSample>{};
}

Crowding correct_cost(ProductCost& cost, std::span<const BlockSample> samples,
                      const config::Chip& chip) {
  BurstCounter loads(chip);
  BurstCounter stores(chip);
  Index words = 0;
  Index nominal_words = 0;
  for (const BlockSample& sample : samples) {
    if (sample.way != Way::from_sram) {
      (sample.way == Way::from_dram ? loads : stores).add(sample);
      continue;
    }
    words += words_in(sample.addresses, chip.sram);
    nominal_words +=
        sample.nominal.runs * ceil_div(sample.nominal.run_elements, chip.sram.word_bytes);
  }
  cost.sram_words = scaled(cost.sram_words, words, nominal_words);
  const Crowding crowding{loads.correct(cost.loads), stores.correct(cost.stores)};
  cost.dram_cycles = dram_cycles(cost, chip);
  return crowding;
}

}  // namespace acim::perf
