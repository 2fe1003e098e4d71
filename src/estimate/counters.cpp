#include "estimate/counters.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "acim/config/routes.hpp"
#include "acim/perf/cost.hpp"
#include "acim/result/counter_kinds.hpp"

namespace acim::estimate {
namespace {

/// What one sample adds to each of a block's counters.
class BlockSums {
 public:
  void add(const result::CounterKind& kind, auto amount) {
    auto sum = std::ranges::find(sums_, kind.name, &Sum::name);
    if (sum == sums_.end()) {
      sum = sums_.insert(std::ranges::lower_bound(sums_, kind.name, {}, &Sum::name), {&kind, 0});
    }
    sum->value += static_cast<double>(amount);
  }

  void read(const std::string& block, Index samples, result::Readings& readings) const {
    for (const Sum& sum : sums_)
      readings.push_back(
          {block, *sum.kind, std::llround(sum.value * static_cast<double>(samples))});
  }

 private:
  struct Sum {
    const result::CounterKind* kind = nullptr;
    double value = 0;

    std::string_view name() const { return kind->name; }
  };

  std::vector<Sum> sums_;  ///< by name
};

class CounterBook {
 public:
  explicit CounterBook(const Work& work)
      : work_(work), noc_(work.chip.noc), link_flits_(noc_.terminals()) {
    for (int node = 0; node < noc_.terminals(); ++node)
      dmas_.push_back(&blocks_[noc_.terminal_name(node) + ".dma"]);
  }

  /// Returns the task's tally for one sample, or for one step of a product on a digital tile.
  result::TaskTally add_task(const artifact::Task& task, const TaskWork& work) {
    const std::string node = noc_.terminal_name(task.node);
    const Index steps = work.cost.steps;
    if (task.node != noc_.host_terminal()) {
      BlockSums& controller = blocks_[node + ".controller"];
      controller.add(result::kInstructions, perf::kCompletionInstructions);
      controller.add(result::kControllerBusy, completion_cycles(work_.chip.controller));
    }
    if (work.memory) {
      add_memory(*work.memory, work.memory->joined.front(), steps);
      add_memory(*work.memory, work.memory->descriptor, 1);
      add_memory(*work.memory, work.memory->status, 1);
      return {};
    }
    if (const auto& product = work.cost.step.product) return add_product(node, *product, steps);
    result::TaskTally tally = add_firings(task, work.cost);
    tally.simd_cycles = steps * work.cost.step.simd;
    BlockSums& simd = blocks_[node + ".simd"];
    simd.add(result::kSimdBusy, *tally.simd_cycles);
    simd.add(result::kOperations,
             steps * perf::simd_operations(work_.program, task) + tally.conversions);
    if (const Index bytes = perf::host_call_bytes(work_.program, task, work_.chip); bytes > 0)
      simd.add(result::kCallBytes, steps * bytes);
    if (!task.regions.empty()) blocks_[node + ".sequencer"].add(result::kSequencerSteps, steps);
    return tally;
  }

  void add_transfer(const perf::Transfer& transfer, std::span<const config::Link> links) {
    BlockSums& source = *dmas_[transfer.source];
    if (!transfer.credits || !transfer.bursts)
      source.add(transfer.credits ? result::kCreditPackets : result::kDataPackets,
                 transfer.packets);
    for (const config::Link link : links) {
      link_flits_[link.router][transfer.credits && noc_.networks > 1]
                 [static_cast<int>(link.port)] += transfer.flits;
      if (const std::optional<int> crossing = chip_link_under(noc_, link)) {
        BlockSums& block = blocks_[result::chip_link_path(*crossing)];
        block.add(result::kCrossedBytes, transfer.flits * noc_.flit_bytes);
        block.add(result::kChipLinkOccupancy, static_cast<double>(transfer.flits) *
                                                  noc_.crossing_flit_cycles(work_.chip.clock_hz));
      }
    }
    if (transfer.credits) return;
    source.add(result::kBytesSent, transfer.payload_bytes);
    for (const int node : transfer.destinations)
      dmas_[node]->add(result::kBytesReceived, transfer.payload_bytes);
  }

  void add_node(int node) {
    const std::string name = noc_.terminal_name(node);
    if (const perf::NodeWords words = work_.words[node]; words.read + words.written > 0) {
      BlockSums& sram = blocks_[name + ".sram"];
      sram.add(result::kWordsRead, words.read);
      sram.add(result::kWordsWritten, words.written);
    }
    for (int network = 0; network < noc_.networks; ++network) {
      BlockSums& router = blocks_[name + kRouters[network]];
      for (int port = 0; port < config::kPorts; ++port) {
        const Index flits = link_flits_[node][network][port];
        if (flits > 0) router.add(result::kLinkFlits[port], flits);
      }
    }
  }

  result::Readings read(Index samples) const {
    result::Readings readings;
    for (const auto& [name, block] : blocks_) block.read(name, samples, readings);
    return readings;
  }

 private:
  static constexpr std::array kRouters{".router", ".control_router"};

  result::TaskTally add_firings(const artifact::Task& task, const perf::TaskCost& cost) {
    const artifact::Program& program = work_.program;
    const Index steps = cost.steps;
    result::TaskTally tally;
    std::map<int, Cycle> on_array;
    for (std::size_t region = 0; region < cost.firings.size(); ++region) {
      const perf::Firing& firing = cost.firings[region];
      const analog::FiringTime& time = firing.time;
      const std::string site = artifact::array_path(program, program.arrays[firing.array]);
      const Index cells = element_count(program.tensors[task.regions[region].weights].shape);
      BlockSums& array = blocks_[site + ".array"];
      BlockSums& adc = blocks_[site + ".adc"];
      array.add(result::kFirings, steps);
      array.add(result::kArrayBusy, steps * time.interval);
      array.add(result::kRowDriveTime, steps * time.drive_cycles);
      array.add(result::kRowDrives, steps * firing.rows.size() * time.phases);
      array.add(result::kArrayMacs, steps * cells);
      adc.add(result::kConversions, steps * time.conversions);
      adc.add(result::kRounds, steps * time.rounds);
      adc.add(result::kAdcBusy,
              steps * std::min(time.interval - 1, time.rounds * time.round_cycles));
      tally.firings += steps;
      tally.conversions += steps * time.conversions;
      tally.array_cycles =
          std::max(tally.array_cycles.value_or(0), on_array[firing.array] += steps * time.interval);
    }
    return tally;
  }

  result::TaskTally add_product(const std::string& node, const perf::ProductCost& cost,
                                Index steps) {
    BlockSums& engine = blocks_[node + ".systolic"];
    engine.add(result::kFeedTime, steps * cost.work.interval);
    engine.add(result::kSystolicMacs, steps * cost.work.macs);
    engine.add(result::kClockedCells, steps * cost.work.clocked_cell_cycles);
    engine.add(result::kScratchpadBytes, steps * cost.scratchpad_bytes);
    engine.add(result::kOutputOperations, steps * cost.operations);
    engine.add(result::kLoadedBytes, steps * cost.loads.bytes);
    engine.add(result::kStoredBytes, steps * cost.stores.bytes);
    if (cost.dram_cycles > 0) {
      BlockSums& channels = blocks_["dram_channels"];
      channels.add(result::kDramBytes,
                   steps * (cost.loads.granule_bytes + cost.stores.granule_bytes));
      channels.add(result::kDramOccupancy, static_cast<double>(steps) * cost.dram_cycles);
    }
    result::TaskTally tally;
    tally.systolic = {cost.work, cost.scratchpad_bytes, cost.loads.bytes + cost.stores.bytes,
                      cost.operations};
    return tally;
  }

  void add_memory(const MemoryWork& memory, const MemoryTraffic& traffic, Index times) {
    const auto inward = static_cast<double>(times * traffic.inward_bytes);
    const auto outward = static_cast<double>(times * traffic.outward_bytes);
    if (!memory.on_host) {
      BlockSums& channels = blocks_["dram_channels"];
      channels.add(result::kDramBytes, inward + outward);
      channels.add(result::kDramOccupancy, (inward + outward) * memory.cycles_per_byte);
      return;
    }
    BlockSums& link = blocks_["host.link"];
    link.add(result::kToChipBytes, inward);
    link.add(result::kToChipOccupancy, inward * memory.cycles_per_byte);
    link.add(result::kToHostBytes, outward);
    link.add(result::kToHostOccupancy, outward * memory.cycles_per_byte);
  }

  const Work& work_;
  const config::NocConfig& noc_;
  std::vector<std::array<std::array<Index, config::kPorts>, 2>> link_flits_;
  std::map<std::string, BlockSums> blocks_;
  std::vector<BlockSums*> dmas_;  ///< by node
};

}  // namespace

result::Measurement count_work(const Work& work, Index samples) {
  CounterBook book(work);
  result::Measurement measurement;
  for (std::size_t task = 0; task < work.tasks.size(); ++task) {
    result::TaskTally tally = book.add_task(work.program.tasks[task], work.tasks[task]);
    tally.firings *= samples;
    tally.conversions *= samples;
    if (tally.array_cycles) *tally.array_cycles *= samples;
    if (tally.simd_cycles) *tally.simd_cycles *= samples;
    if (auto& step = tally.systolic) {
      const Index steps = samples * work.tasks[task].cost.steps;
      step = {artifact::repeated(step->work, steps), steps * step->scratchpad_bytes,
              steps * step->dram_bytes, steps * step->operations};
    }
    measurement.tasks.push_back(tally);
  }
  for (std::size_t transfer = 0; transfer < work.transfers.size(); ++transfer)
    book.add_transfer(work.transfers[transfer], work.links[transfer]);
  for (int node = 0; node < work.chip.noc.terminals(); ++node) book.add_node(node);
  measurement.counters = book.read(samples);
  return measurement;
}

}  // namespace acim::estimate
