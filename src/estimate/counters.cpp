#include "estimate/counters.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "acim/artifact/cost.hpp"
#include "acim/config/routes.hpp"
#include "acim/result/counter_kinds.hpp"

namespace acim::estimate {
namespace {

/// Sums what one sample adds to each counter.
class CounterBook {
 public:
  explicit CounterBook(const Work& work)
      : work_(work), noc_(work.chip.noc), link_flits_(noc_.terminals()) {}

  /// Returns the task's tally for one sample.
  result::TaskTally add_task(const artifact::Task& task, const TaskWork& work) {
    const std::string node = noc_.terminal_name(task.node);
    const Index steps = work.cost.steps;
    if (task.node != noc_.host_terminal()) {
      add(node + ".controller", result::kInstructions, kCompletionInstructions);
      add(node + ".controller", result::kControllerBusy, completion_cycles(work_.chip.controller));
    }
    if (work.memory) {
      add_memory(*work.memory, work.memory->step, steps);
      add_memory(*work.memory, work.memory->sample, 1);
      return {};
    }
    result::TaskTally tally = add_firings(task, work.cost);
    tally.simd_cycles = steps * work.cost.step.simd;
    add(node + ".simd", result::kSimdBusy, *tally.simd_cycles);
    add(node + ".simd", result::kOperations,
        steps * artifact::simd_operations(work_.program, task) + tally.conversions);
    if (const Index bytes = artifact::host_call_bytes(work_.program, task, work_.chip); bytes > 0)
      add(node + ".simd", result::kCallBytes, steps * bytes);
    if (!task.regions.empty()) add(node + ".sequencer", result::kSequencerSteps, steps);
    return tally;
  }

  void add_transfer(const artifact::Transfer& transfer) {
    const std::string source = noc_.terminal_name(transfer.source);
    add(source + ".dma", transfer.credits ? result::kCreditPackets : result::kDataPackets,
        transfer.packets);
    for (const config::Link link :
         route_links(noc_, transfer.source, transfer.destinations, transfer.routing)) {
      link_flits_[link.router][transfer.credits && noc_.networks > 1]
                 [static_cast<int>(link.port)] += transfer.flits;
      if (const std::optional<int> crossing = chip_link_under(noc_, link)) {
        const std::string block = result::chip_link_path(*crossing);
        add(block, result::kCrossedBytes, transfer.flits * noc_.flit_bytes);
        add(block, result::kChipLinkOccupancy,
            static_cast<double>(transfer.flits) * noc_.crossing_flit_cycles(work_.chip.clock_hz));
      }
    }
    if (transfer.credits) return;
    add(source + ".dma", result::kBytesSent, transfer.payload_bytes);
    for (const int node : transfer.destinations)
      add(noc_.terminal_name(node) + ".dma", result::kBytesReceived, transfer.payload_bytes);
  }

  void add_node(int node) {
    const std::string name = noc_.terminal_name(node);
    if (const NodeWords words = work_.words[node]; words.read + words.written > 0) {
      add(name + ".sram", result::kWordsRead, words.read);
      add(name + ".sram", result::kWordsWritten, words.written);
    }
    for (int network = 0; network < noc_.networks; ++network) {
      for (int port = 0; port < config::kPorts; ++port) {
        const Index flits = link_flits_[node][network][port];
        if (flits > 0) add(name + kRouters[network], result::kLinkFlits[port], flits);
      }
    }
  }

  result::Readings read(Index samples) const {
    result::Readings readings;
    for (const auto& [key, sum] : sums_) {
      readings.push_back(
          {key.first, *sum.kind, std::llround(sum.value * static_cast<double>(samples))});
    }
    return readings;
  }

 private:
  static constexpr std::array kRouters{".router", ".control_router"};

  struct Sum {
    const result::CounterKind* kind = nullptr;
    double value = 0;
  };

  void add(std::string block, const result::CounterKind& kind, auto amount) {
    Sum& sum = sums_[{std::move(block), kind.name}];
    sum = {&kind, sum.value + static_cast<double>(amount)};
  }

  result::TaskTally add_firings(const artifact::Task& task, const artifact::TaskCost& cost) {
    const artifact::Program& program = work_.program;
    const Index steps = cost.steps;
    result::TaskTally tally;
    std::map<int, Cycle> on_array;
    for (std::size_t region = 0; region < cost.firings.size(); ++region) {
      const artifact::Firing& firing = cost.firings[region];
      const analog::FiringTime& time = firing.time;
      const std::string site = artifact::array_path(program, program.arrays[firing.array]);
      const Index cells = element_count(program.tensors[task.regions[region].weights].shape);
      add(site + ".array", result::kFirings, steps);
      add(site + ".array", result::kArrayBusy, steps * time.interval);
      add(site + ".array", result::kRowDriveTime, steps * time.drive_cycles);
      add(site + ".array", result::kRowDrives, steps * firing.rows.size() * time.phases);
      add(site + ".array", result::kArrayMacs, steps * cells);
      add(site + ".adc", result::kConversions, steps * time.conversions);
      add(site + ".adc", result::kRounds, steps * time.rounds);
      add(site + ".adc", result::kAdcBusy,
          steps * std::min(time.interval - 1, time.rounds * time.round_cycles));
      tally.firings += steps;
      tally.conversions += steps * time.conversions;
      tally.array_cycles =
          std::max(tally.array_cycles.value_or(0), on_array[firing.array] += steps * time.interval);
    }
    return tally;
  }

  void add_memory(const MemoryWork& memory, const MemoryTraffic& traffic, Index times) {
    const auto inward = static_cast<double>(times * traffic.inward_bytes);
    const auto outward = static_cast<double>(times * traffic.outward_bytes);
    if (!memory.on_host) {
      add("dram_channels", result::kDramBytes, inward + outward);
      add("dram_channels", result::kDramOccupancy, (inward + outward) * memory.cycles_per_byte);
      return;
    }
    add("host.link", result::kToChipBytes, inward);
    add("host.link", result::kToChipOccupancy, inward * memory.cycles_per_byte);
    add("host.link", result::kToHostBytes, outward);
    add("host.link", result::kToHostOccupancy, outward * memory.cycles_per_byte);
  }

  const Work& work_;
  const config::NocConfig& noc_;
  std::vector<std::array<std::array<Index, config::kPorts>, 2>> link_flits_;
  std::map<std::pair<std::string, std::string_view>, Sum> sums_;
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
    measurement.tasks.push_back(tally);
  }
  for (const artifact::Transfer& transfer : work.transfers) book.add_transfer(transfer);
  for (int node = 0; node < work.chip.noc.terminals(); ++node) book.add_node(node);
  measurement.counters = book.read(samples);
  return measurement;
}

}  // namespace acim::estimate
