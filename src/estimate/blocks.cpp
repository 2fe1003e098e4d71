#include "estimate/blocks.hpp"

#include <algorithm>

#include "acim/perf/bursts.hpp"

namespace acim::estimate {
namespace {

BurstRoute route_of(const Loads& loads, const TaskWork& task, const perf::Bursts& bursts,
                    bool loading) {
  if (bursts.count == 0) return {};
  const config::Chip& chip = loads.work.chip;
  const config::DramConfig& dram = chip.memory.dram;
  const double bytes = real(bursts.granule_bytes) / real(bursts.count);
  std::vector<Passage> passages{
      {Stations::kDram, bytes * chip.clock_hz / dram.bytes_per_s / perf::awake_share(dram)}};
  double round_trip = perf::dram_latency(chip) + perf::kBurstHandovers;
  for (const int position : task.bursts) {
    const perf::Transfer& leg = loads.work.transfers[position];
    if (is_of_loads(leg, chip.noc) != loading) continue;
    const std::vector<Passage>& on_leg = loads.passages(position);
    passages.insert(passages.end(), on_leg.begin(), on_leg.end());
    round_trip +=
        flight_cycles(chip, leg.source, leg.destinations.front(), ceil_div(leg.flits, leg.packets));
  }
  return {bursts.count, 1, loads.worth_following(passages, 0), round_trip,
          loading ? task.crowding.loads : task.crowding.stores};
}

/// How many of a step's blocks wait for the DRAM. The others have their operands from the SRAM, or
/// from the block before.
Index blocks_from_dram(const artifact::Product& product, const artifact::Extents& blocks) {
  const kernel::Operation& operation = product.task().operation;
  const auto in_dram = [&](const kernel::Operand& operand) {
    return is_in_dram(product.program(), product.task().blocking.value(), operand.tensor);
  };
  const Index results = blocks.batches * blocks.rows * blocks.columns;
  const bool inputs = in_dram(operation.inputs[0]);
  const bool weights = in_dram(operation.inputs[1]);
  if (blocks.depth > 1 && (inputs || weights)) return results * blocks.depth;
  if ((weights && blocks.columns > 1) || std::ranges::any_of(operation.operands, in_dram))
    return results;
  return inputs ? blocks.batches * blocks.rows : blocks.batches;
}

}  // namespace

Blocks::Blocks(const Loads& loaded, int task, Index most) {
  const config::Chip& chip = loaded.work.chip;
  const TaskWork& work = loaded.work.tasks[task];
  const perf::ProductCost& cost = work.cost.step.product.value();
  const artifact::Product product(loaded.work.program, loaded.work.program.tasks[task]);
  const artifact::Blocking& blocking = product.task().blocking.value();
  const artifact::Extents all = perf::blocks_in_step(product, blocking);
  const Index all_results = all.batches * all.rows * all.columns;
  depth = std::min(all.depth, std::max<Index>(2, most / all_results));
  results = std::min(all_results, most / depth);
  const double count = real(results * depth);
  const double result_weight = real(all_results) / real(results);
  const double weight = result_weight * real(all.depth) / real(depth);

  const digital::Work first =
      product.work_on(product.first(blocking), blocking.dataflow, chip.digital);
  array_cycles = real(cost.work.interval) / count;
  tail_cycles = real(first.latency - first.interval);
  output_cycles =
      result_weight * real(ceil_div(cost.operations, all_results * chip.digital.output_lanes));
  fetch = {work.fetch.words / count, work.fetch.bank_cycles / count};
  room = room_of(product, blocking);
  sum_reserve = room.sum_blocks(chip.digital) * room.sums;
  loads = route_of(loaded, work, cost.loads, true);
  stores = route_of(loaded, work, cost.stores, false);
  const Index from_dram = blocks_from_dram(product, all);
  loads.blocks = std::min(results * depth, from_dram);
  stores.blocks = results;
  operands_linger = std::max((weight - 1) * (chip.sram.latency_cycles + 1),
                             (real(from_dram) / count - 1) * loads.round_trip);
  sums_linger = (result_weight - 1) * (tail_cycles + stores.round_trip);
}

}  // namespace acim::estimate
