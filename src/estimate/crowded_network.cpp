#include "estimate/crowded_network.hpp"

namespace acim::estimate {
namespace {

/// The share of the tightest bound from which a link makes packets block each other.
constexpr double kCrowdedShare = 0.65;
/// Accesses that the DMA has with the SRAM, each way.
constexpr Index kDmaAccesses = 2;

Access one_of(Index packets, const Access& all) {
  return {dma_port_cycles(all.words / real(packets)), all.bank_cycles / real(packets)};
}

}  // namespace

Index crowded_hops(const Loads& loads) {
  const Work& work = loads.work;
  Index hops = 0;
  bool crowded = false;
  for (int position = 0; position < std::ssize(work.transfers); ++position) {
    const perf::Transfer& transfer = work.transfers[position];
    if (transfer.credits || transfer.bursts) continue;
    // Two routings would each need virtual channels of their own.
    if (transfer.routing != work.chip.noc.routing) return 0;
    hops += transfer.packets * std::ssize(work.links[position]);
    crowded = crowded || std::ranges::any_of(loads.passages(position), [&](const Passage& passage) {
                return loads.stations.is_in_network(passage.station) &&
                       loads.share(passage.station) >= kCrowdedShare;
              });
  }
  return crowded ? hops : 0;
}

/// Cuts a node's results into packets, and lands those that arrive.
class CrowdedNetwork::Dma final : public Unit {
 public:
  Dma(CrowdedNetwork& network, int node)
      : Unit(network.machine_.agenda),
        machine_(network.machine_),
        mesh_(network.mesh_),
        node_(node) {
    mesh_.watch(node, *this);
  }

  void send(Source& task, Index step, double written) {
    steps_.insert(std::ranges::upper_bound(steps_, written, {}, &Step::written),
                  {written, &task, step});
    wake_at(written);
  }

  void act(double now) override {
    const config::Chip& chip = machine_.chip;
    const Index ahead = chip.noc.interface_packets + kDmaAccesses + chip.sram.latency_cycles;
    while (!steps_.empty() && mesh_.backlog(node_) < ahead) {
      const Step step = steps_.front();
      if (step.written > now) return wake_at(step.written);
      Source& task = *step.task;
      if (const Route& route = task.routes[route_]; route.bytes->of(step.number) > 0) {
        read_ = machine_.move(node_, Resource::dma_reads, now + kClaimCycles, route.packet);
        mesh_.inject(*route.tree, read_ + chip.sram.latency_cycles + 1);
        if (++packet_ < route.packets) continue;
      }
      packet_ = 0;
      if (++route_ < task.routes.size()) continue;
      route_ = 0;
      steps_.pop_front();
      task.departures.add(std::max(read_, now), now);
    }
  }

  /// Returns when the interface had room for the packet.
  double land(Landing& landing, Index packets, double time) {
    const double room =
        landed_.known(landed_.count() + 1 - machine_.chip.noc.interface_packets - kDmaAccesses);
    const double landed = machine_.move(node_, Resource::dma_writes, time + 1, landing.packet);
    landed_.add(landed, machine_.now());
    if (--landing.awaited == 0) {
      landing.awaited = packets;
      landing.steps.add(landed, machine_.now());
    }
    return room;
  }

 private:
  struct Step {
    double written = 0;
    Source* task = nullptr;
    Index number = 0;
  };

  Machine& machine_;
  PacketMesh& mesh_;
  int node_;
  std::deque<Step> steps_;
  std::size_t route_ = 0;  ///< of the first step, as is the packet
  Index packet_ = 0;
  double read_ = 0;  ///< the latest packet
  Series landed_;
};

CrowdedNetwork::CrowdedNetwork(Machine& machine)
    : machine_(machine),
      open_(machine),
      mesh_(machine),
      tasks_(machine.work.tasks.size()),
      dmas_(machine.work.words.size()) {
  const Work& all = machine.work;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    const std::vector<Message>& messages = all.tasks[task].messages;
    if (messages.empty() || all.transfers[messages.front().transfer].credits) continue;
    Source& source = tasks_[task];
    source.dma = &dma_of(all.program.tasks[task].node);
    source.routes.resize(messages.size());
    for (std::size_t route = 0; route < messages.size(); ++route) {
      source.routes[route].bytes = &all.outline.tasks[task].route_bytes[route];
      lay_route(source.routes[route], messages[route]);
    }
  }
}

CrowdedNetwork::~CrowdedNetwork() = default;

CrowdedNetwork::Dma& CrowdedNetwork::dma_of(int node) {
  if (!dmas_[node]) dmas_[node] = std::make_unique<Dma>(*this, node);
  return *dmas_[node];
}

void CrowdedNetwork::lay_route(Route& route, const Message& message) {
  const perf::Transfer& transfer = machine_.work.transfers[message.transfer];
  const Index packets = route.packets =
      (transfer.packets + transfer.messages / 2) / transfer.messages;
  route.packet = one_of(packets, message.read);
  route.landings.reserve(message.landings.size());  // the receivers point into it
  std::vector<PacketMesh::Receiver> receivers;
  for (const Access& access : message.landings) {
    Dma& dma = dma_of(transfer.destinations[receivers.size()]);
    Landing& landing = route.landings.emplace_back(Landing{one_of(packets, access), packets, {}});
    receivers.emplace_back(
        [&dma, &landing, packets](double time) { return dma.land(landing, packets, time); });
  }
  route.tree = &mesh_.add_tree(message.transfer, std::move(receivers));
}

void CrowdedNetwork::send(int task, Index step, double written) {
  Source& source = tasks_[task];
  if (source.dma == nullptr) return open_.send(task, step, written);
  source.dma->send(source, step, written);
  open_.charge_credits(task);
}

Series& CrowdedNetwork::departures(int task) {
  return tasks_[task].dma != nullptr ? tasks_[task].departures : open_.departures(task);
}

Signal CrowdedNetwork::arrivals(int task, int route, int node) {
  if (tasks_[task].dma == nullptr) return open_.arrivals(task, route, node);
  const std::vector<int>& nodes = machine_.work.outline.tasks[task].routes[route].destinations;
  Landing& landing =
      tasks_[task].routes[route].landings[std::ranges::find(nodes, node) - nodes.begin()];
  return {&landing.steps, notice_cycles(machine_.work, task, node)};
}

}  // namespace acim::estimate
