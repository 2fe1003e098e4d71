#include "acim/perf/loads.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"
#include "acim/perf/bursts.hpp"
#include "acim/perf/cost.hpp"

namespace acim::perf {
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
    : work_(work),
      router_links_(work.chip.noc.tiles() * config::kPorts),
      links_(of(work.chip.noc.terminals(), Resource{})),
      chip_links_(on_link(entry_link(work.chip.noc.terminals()), kWire)),
      arrays_(chip_link(work.chip.noc.chip_links())),
      count_(array(static_cast<int>(work.program.arrays.size()))) {}

std::optional<Load> Stations::identify(int station) const {
  using enum Resource;
  const config::NocConfig& noc = work_.chip.noc;
  if (station >= arrays_)
    return Load{Resource::array,
                array_path(work_.program, work_.program.arrays[station - arrays_])};
  if (station >= chip_links_)
    return Load{Resource::chip_link, config::chip_link_name(station - chip_links_)};
  if (station >= links_) {
    if ((station - links_) % kLanesOfLink != kWire) return std::nullopt;
    return identify_link((station - links_) / kLanesOfLink);
  }
  if (station == kDram) return Load{dram, noc.terminal_name(noc.dram_terminal())};
  if (station < kDram)
    return Load{station == kToChip ? host_link_in : host_link_out,
                noc.terminal_name(noc.host_terminal())};
  const int node = (station - of(0, Resource{})) / (kResources + 1);
  const auto resource = static_cast<Resource>(station - of(node, Resource{}));
  return Load{station == engine_port(node) ? simd_writes : resource, noc.terminal_name(node)};
}

Load Stations::identify_link(int link) const {
  const config::NocConfig& noc = work_.chip.noc;
  if (link >= router_links_) return {Resource::injection, noc.terminal_name(link - router_links_)};
  const config::Link out{link / config::kPorts, static_cast<config::Port>(link % config::kPorts)};
  if (joins_routers(noc, out))
    return {Resource::link,
            fmt::format("{}.{}", noc.terminal_name(out.router), port_name(out.port))};
  if (out.port == config::Port::local) return {Resource::ejection, noc.terminal_name(out.router)};
  const config::Attachment host = config::attachment_of(noc, noc.host_terminal());
  const bool to_host = config::Link{router_at(noc, host.node), host.port} == out;
  return {Resource::ejection,
          noc.terminal_name(to_host ? noc.host_terminal() : noc.dram_terminal())};
}

Loads::Loads(const Work& costed)
    : work(costed),
      stations(work),
      passages_(work.transfers.size()),
      cycles_(stations.count()),
      shares_(stations.count()) {
  for (int task = 0; task < std::ssize(work.tasks); ++task) add_task(task);
  for (int position = 0; position < std::ssize(work.transfers); ++position) {
    const Transfer& transfer = work.transfers[position];
    const std::optional<int> task =
        transfer.credits || transfer.bursts ? std::nullopt : std::optional(transfer.task);
    add_links(position);
    for (const Passage& passage : passages_[position])
      add(passage.station, real(transfer.packets) * passage.cycles, task);
  }
  most_ = std::max(most_, std::ranges::max(cycles_));
}

std::vector<Load> Loads::list() const {
  std::vector<Load> all;
  for (int station = 0; station < stations.count(); ++station) {
    if (cycles_[station] == 0) continue;
    if (std::optional<Load> load = stations.identify(station))
      all.push_back({load->resource, std::move(load->place), cycles_[station], shares_[station]});
  }
  std::ranges::stable_sort(all, {},
                           [](const Load& load) { return std::pair(-load.cycles, load.resource); });
  return all;
}

void Loads::add(int station, double cycles, std::optional<int> task) {
  if (cycles <= 0) return;
  cycles_[station] += cycles;
  if (!task) return;
  std::vector<Share>& shares = shares_[station];
  if (shares.empty() || shares.back().task != *task) shares.push_back({*task, 0});
  shares.back().cycles += cycles;
}

void Loads::add_task(int position) {
  using enum Resource;
  const int node = work.program.tasks[position].node;
  const TaskWork& task = work.tasks[position];
  const StepCost& step = task.cost.step;
  const auto each_step = [&](int station, double cycles) {
    add(station, real(task.cost.steps) * cycles, position);
  };
  const auto access = [&](int port, const Access& words) {
    each_step(port, words.words);
    each_step(Stations::of(node, banks), words.bank_cycles);
  };
  access(Stations::of(node, sequencer_reads), task.fetch);
  access(Stations::of(node, simd_reads), task.read);
  access(
      task.memory || step.product ? Stations::engine_port(node) : Stations::of(node, simd_writes),
      task.write);
  each_step(Stations::of(node, simd), real(step.simd));
  for (const Firing& firing : task.cost.firings)
    each_step(stations.array(firing.array), real(firing.time.interval));
  if (const auto& product = step.product) {
    // Not the step's interval: its waits for operands overlap with other steps.
    each_step(Stations::of(node, systolic),
              std::max(real(product->work.interval),
                       real(product->operations) / work.chip.digital.output_lanes));
    each_step(Stations::kDram, product->dram_cycles);
  }
  if (const auto& memory = task.memory) {
    for (const Passage& passage : memory_passages(work.chip, *memory, memory->least))
      add(passage.station, real(memory->least.accesses) * passage.cycles, position);
  }
  if (node != work.chip.noc.host_terminal())
    add(Stations::of(node, controller), real(completion_cycles(work.chip.controller)), position);
  for (const Message& message : task.messages) add_message(message);
}

void Loads::add_message(const Message& message) {
  const Transfer& transfer = work.transfers[message.transfer];
  if (transfer.credits) return;
  const double packets = real(transfer.packets) / real(transfer.messages);
  std::vector<Passage>& passages = passages_[message.transfer];
  const auto add = [&](int node, Resource port, const Access& access) {
    passages.push_back({Stations::of(node, port), dma_port_cycles(access.words / packets)});
    passages.push_back({Stations::of(node, Resource::banks), access.bank_cycles / packets});
  };
  add(transfer.source, Resource::dma_reads, message.read);
  for (std::size_t place = 0; place < message.landings.size(); ++place)
    add(transfer.destinations[place], Resource::dma_writes, message.landings[place]);
}

void Loads::add_links(int position) {
  const config::NocConfig& noc = work.chip.noc;
  const Transfer& transfer = work.transfers[position];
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
  const double awake = awake_share(chip.memory.dram);
  return {{{Stations::kDram, inward / awake}, {Stations::kDram, outward / awake}}};
}

double credit_waits(const config::NocConfig& noc, const Transfer& transfer) {
  const Index flits = ceil_div(transfer.flits, transfer.packets);
  return real(noc.zero_load_cycles(0, flits) - noc.zero_load_cycles(0, 1) - (flits - 1));
}

double flight_cycles(const config::Chip& chip, int from, int to, Index flits) {
  return real(chip.noc.zero_load_cycles(config::hops_between(chip.noc, from, to), flits) +
              chip_link_cycles(chip.noc, chip.clock_hz, from, to, flits));
}

int channels_for(const config::NocConfig& noc, bool control) {
  if (noc.networks > 1) return noc.vcs;
  return control ? 1 : std::max(1, noc.vcs - 1);
}

}  // namespace acim::perf
