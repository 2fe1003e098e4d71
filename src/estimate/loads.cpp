#include "estimate/loads.hpp"

#include <algorithm>

#include "acim/perf/bursts.hpp"
#include "acim/perf/cost.hpp"

namespace acim::estimate {
namespace {

/// Below this share of the tightest bound, a station's queue is not worth following.
constexpr double kBusyShare = 0.1;

/// How long a packet keeps the next one out of its virtual channel: while its head is routed and
/// its flits pass, or until the credits for them are back.
double channel_cycles(const config::NocConfig& noc, double flits) {
  const double set_up = noc.routing_cycles + noc.vc_allocation_cycles;
  const double credit_loop = noc.switch_cycles + noc.credit_cycles + 2 * noc.link_cycles;
  const double buffers = flits / noc.buffer_flits;
  return std::max(flits + set_up, buffers * credit_loop + std::min(1.0, buffers) * set_up);
}

}  // namespace

Stations::Stations(const Work& work)
    : router_links_(work.chip.noc.tiles() * config::kPorts),
      links_(of(work.chip.noc.terminals(), kFetchPort)),
      chip_links_(on_link(entry_link(work.chip.noc.terminals()), kWire)),
      arrays_(chip_link(work.chip.noc.chip_links())),
      count_(array(static_cast<int>(work.program.arrays.size()))) {}

Loads::Loads(const Work& costed)
    : work(costed), stations(work), passages_(work.transfers.size()), cycles_(stations.count()) {
  for (std::size_t task = 0; task < work.tasks.size(); ++task)
    add_task(work.program.tasks[task], work.tasks[task]);
  for (int transfer = 0; transfer < std::ssize(work.transfers); ++transfer) {
    add_links(transfer);
    for (const Passage& passage : passages_[transfer])
      cycles_[passage.station] += real(work.transfers[transfer].packets) * passage.cycles;
  }
  most_ = std::max(most_, std::ranges::max(cycles_));
}

void Loads::add_task(const artifact::Task& task, const TaskWork& costed) {
  const double steps = real(costed.cost.steps);
  const perf::StepCost& step = costed.cost.step;
  const bool uses_simd = !costed.memory && !step.product;
  add_access(task.node, Stations::kFetchPort, costed.fetch, steps);
  add_access(task.node, Stations::kReadPort, costed.read, steps);
  add_access(task.node, uses_simd ? Stations::kWritePort : Stations::kEnginePort, costed.write,
             steps);
  cycles_[Stations::of(task.node, Stations::kLanes)] += steps * real(step.simd);
  for (const perf::Firing& firing : costed.cost.firings)
    cycles_[stations.array(firing.array)] += steps * real(firing.time.interval);
  if (step.product) {
    cycles_[Stations::of(task.node, Stations::kSystolicArray)] +=
        steps * real(step.product->work.interval);
    cycles_[Stations::kDram] += steps * step.product->dram_cycles;
  }
  if (const auto& memory = costed.memory) {
    const MemoryTraffic& burst = memory->joined.back();
    const double accesses = steps * real(burst.accesses) / real(std::ssize(memory->joined));
    for (const Passage& passage : memory_passages(work.chip, *memory, burst))
      cycles_[passage.station] += accesses * passage.cycles;
  }
  for (const Message& message : costed.messages) add_message(message);
}

void Loads::add_access(int node, Stations::Part port, const Access& access, double steps) {
  cycles_[Stations::of(node, port)] += steps * access.words;
  cycles_[Stations::of(node, Stations::kBanks)] += steps * access.bank_cycles;
}

void Loads::add_message(const Message& message) {
  const perf::Transfer& transfer = work.transfers[message.transfer];
  if (transfer.credits) return;
  const double packets = real(transfer.packets) / real(transfer.messages);
  std::vector<Passage>& passages = passages_[message.transfer];
  const auto add = [&](int node, Stations::Part port, const Access& access) {
    passages.push_back({Stations::of(node, port), dma_port_cycles(access.words / packets)});
    passages.push_back({Stations::of(node, Stations::kBanks), access.bank_cycles / packets});
  };
  add(transfer.source, Stations::kSendPort, message.read);
  for (std::size_t place = 0; place < message.landings.size(); ++place)
    add(transfer.destinations[place], Stations::kLandPort, message.landings[place]);
}

void Loads::add_links(int position) {
  const config::NocConfig& noc = work.chip.noc;
  const perf::Transfer& transfer = work.transfers[position];
  const double flits = real(transfer.flits) / real(transfer.packets);
  const bool own_wires = transfer.credits && noc.networks > 1;
  const bool own_channels = transfer.credits && (noc.networks > 1 || noc.vcs > 1);
  const double in_channels = channel_cycles(noc, flits) / channels_for(noc, transfer.credits);
  std::vector<Passage>& passages = passages_[position];
  passages.reserve(passages.size() + 2 * work.links[position].size() + 2);
  const auto add = [&](int link, double least) {
    if (!own_wires) passages.push_back({stations.on_link(link, Stations::kWire), flits});
    passages.push_back({stations.on_link(link, own_channels ? Stations::kControlChannels
                                                            : Stations::kDataChannels),
                        std::max({in_channels, least, own_wires ? flits : 0})});
  };
  // An interface sends one packet of each class at a time, however many channels there are.
  add(stations.entry_link(transfer.source), flits + credit_waits(noc, transfer));
  for (const config::Link link : work.links[position]) {
    add(Stations::number(link), 0);
    if (noc.system.chips == 1) continue;
    if (const std::optional<int> crossing = chip_link_under(noc, link)) {
      passages.push_back(
          {stations.chip_link(*crossing), flits * noc.crossing_flit_cycles(work.chip.clock_hz)});
    }
  }
}

bool Loads::has_queue(int station) const { return share(station) >= kBusyShare; }

std::vector<Passage> Loads::worth_following(std::span<const Passage> passages, double pace) const {
  const auto longest = std::ranges::max_element(passages, {}, &Passage::cycles);
  std::vector<Passage> followed;
  for (const Passage& passage : passages) {
    if ((&passage == &*longest && passage.cycles > pace) || has_queue(passage.station))
      followed.push_back(passage);
  }
  return followed;
}

std::array<Passage, 2> memory_passages(const config::Chip& chip, const MemoryWork& memory,
                                       const MemoryTraffic& traffic) {
  const double each = memory.cycles_per_byte / real(traffic.accesses);
  const double inward = real(traffic.inward_bytes) * each;
  const double outward = real(traffic.outward_bytes) * each;
  if (memory.on_host) return {{{Stations::kToChip, inward}, {Stations::kToHost, outward}}};
  const double awake = perf::awake_share(chip.memory.dram);
  return {{{Stations::kDram, inward / awake}, {Stations::kDram, outward / awake}}};
}

double credit_waits(const config::NocConfig& noc, const perf::Transfer& transfer) {
  const Index flits = ceil_div(transfer.flits, transfer.packets);
  return real(noc.zero_load_cycles(0, flits) - noc.zero_load_cycles(0, 1) - (flits - 1));
}

double flight_cycles(const config::Chip& chip, int from, int to, Index flits) {
  return real(chip.noc.zero_load_cycles(config::hops_between(chip.noc, from, to), flits) +
              perf::chip_link_cycles(chip.noc, chip.clock_hz, from, to, flits));
}

int channels_for(const config::NocConfig& noc, bool control) {
  if (noc.networks > 1) return noc.vcs;
  return control ? 1 : std::max(1, noc.vcs - 1);
}

}  // namespace acim::estimate
