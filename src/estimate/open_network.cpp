#include "estimate/open_network.hpp"

namespace acim::estimate {
namespace {

/// The links among the SRAM, the DMA and the network interface, at both ends of a route.
constexpr double kDataHandovers = 5;
constexpr double kControlHandovers = 4;
/// Results that are written this soon join the queues at once, which saves a wake-up.
constexpr double kSoonResults = 64;

double control_cycles(const config::Chip& chip, int from, int to) {
  return flight_cycles(chip, from, to, chip.noc.flits_for(0)) + kControlHandovers;
}

}  // namespace

double notice_cycles(const Work& work, int task, int node) {
  const artifact::Task& writer = work.program.tasks[task];
  const bool acknowledged = work.program.flows[writer.output].notice == artifact::Notice::barrier;
  return acknowledged ? 2 * control_cycles(work.chip, writer.node, node) : 0;
}

/// Holds a node's results back until they are written.
class OpenNetwork::Sender final : public Unit {
 public:
  explicit Sender(OpenNetwork& network) : Unit(network.machine_.agenda), network_(network) {}

  void add(Source& task, Index step, double written) {
    if (waiting_.empty() && written < network_.machine_.now() + kSoonResults)
      return network_.pass(task, step, written);
    waiting_.insert(std::ranges::upper_bound(waiting_, written, {}, &Results::written),
                    {written, &task, step});
    wake_at(written);
  }

  void act(double now) override {
    network_.pass(*waiting_.front().task, waiting_.front().step, now);
    waiting_.pop_front();
    if (!waiting_.empty()) wake_at(waiting_.front().written);
  }

 private:
  struct Results {
    double written = 0;
    Source* task = nullptr;
    Index step = 0;
  };

  OpenNetwork& network_;
  std::deque<Results> waiting_;
};

OpenNetwork::OpenNetwork(Machine& machine)
    : machine_(machine), tasks_(machine.work.tasks.size()), senders_(machine.work.words.size()) {
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    const TaskWork& work = machine.work.tasks[task];
    std::unique_ptr<Sender>& sender = senders_[machine.work.program.tasks[task].node];
    if (!sender) sender = std::make_unique<Sender>(*this);
    Source& source = tasks_[task];
    source.sender = sender.get();
    source.node = machine.work.program.tasks[task].node;
    for (const Message& message : work.messages) {
      const perf::StepBytes& bytes =
          machine.work.outline.tasks[task].route_bytes[source.routes.size()];
      source.routes.push_back(route_of(message));
      if (machine.work.transfers[message.transfer].messages < work.cost.steps)
        source.routes.back().bytes = &bytes;
    }
    for (const int transfer : work.credits) {
      const double packets = real(machine.work.transfers[transfer].packets) / real(work.cost.steps);
      for (const Passage& passage : machine.loads.passages(transfer)) {
        if (machine.loads.has_queue(passage.station))
          source.credits.push_back({passage.station, packets * passage.cycles});
      }
    }
  }
}

OpenNetwork::~OpenNetwork() = default;

OpenNetwork::Route OpenNetwork::route_of(const Message& message) const {
  const Loads& loads = machine_.loads;
  const perf::Transfer& transfer = loads.work.transfers[message.transfer];
  const double packets = real(transfer.packets) / real(transfer.messages);
  Route route;
  std::vector<Passage> beyond;
  for (Passage passage : loads.passages(message.transfer)) {
    passage.cycles *= packets;
    if (passage.station == Stations::of(transfer.source, Resource::dma_reads)) {
      route.read = {passage.cycles, message.read.bank_cycles};
    } else if (passage.station == entry_of(transfer.source)) {
      route.entry_cycles = passage.cycles;
    } else if (passage.station != Stations::of(transfer.source, Resource::banks)) {
      beyond.push_back(passage);
    }
  }
  route.passages = loads.worth_following(beyond, std::max(route.read.words, route.entry_cycles));
  return route;
}

int OpenNetwork::entry_of(int node) const {
  const Stations& stations = machine_.loads.stations;
  return stations.on_link(stations.entry_link(node), Stations::kDataChannels);
}

void OpenNetwork::send(int task, Index step, double written) {
  Source& source = tasks_[task];
  if (!source.routes.empty()) source.sender->add(source, step, written);
  charge_credits(task);
}

void OpenNetwork::charge_credits(int task) {
  for (const Passage& passage : tasks_[task].credits)
    machine_.pass(passage.station, machine_.now(), passage.cycles);
}

/// Stations beyond the node do not stand idle until `time`: they would serve other nodes first.
void OpenNetwork::pass(Source& task, Index step, double time) {
  const double now = machine_.now();
  double read = time;
  for (Route& route : task.routes) {
    if (route.bytes != nullptr && route.bytes->of(step) == 0) continue;
    read = machine_.move(task.node, Resource::dma_reads, time, route.read);
    double passed = std::max(read, machine_.pass(entry_of(task.node), time, route.entry_cycles));
    for (const Passage& passage : route.passages) {
      passed = std::max(
          {passed, time + passage.cycles, machine_.pass(passage.station, now, passage.cycles)});
    }
    route.passed.add(passed, now);
  }
  task.departures.add(read + kClaimCycles, now);
}

/// A message's packets overlap, so only the slowest station sees them all. One of them has the
/// rest of the way to go.
Signal OpenNetwork::arrivals(int task, int route, int node) {
  const Work& work = machine_.work;
  const Message& message = work.tasks[task].messages[route];
  const perf::Transfer& transfer = work.transfers[message.transfer];
  const double packets = real(transfer.packets) / real(transfer.messages);
  const auto place = std::ranges::find(transfer.destinations, node) - transfer.destinations.begin();
  const double slowest =
      std::ranges::max(machine_.loads.passages(message.transfer), {}, &Passage::cycles).cycles;
  double delay =
      flight_cycles(work.chip, transfer.source, node, ceil_div(transfer.flits, transfer.packets));
  delay += transfer.credits ? kControlHandovers
                            : kDataHandovers + work.chip.sram.latency_cycles +
                                  (message.read.words + message.landings[place].words) / packets;
  delay += notice_cycles(work, task, node);
  return {&tasks_[task].routes[route].passed, std::max(0.0, delay - slowest)};
}

Signal OpenNetwork::credits(artifact::BufferRef buffer, Series& releases, int node) {
  const int reader = machine_.work.program.tasks[buffer.task].node;
  return {&releases, control_cycles(machine_.chip, reader, node)};
}

}  // namespace acim::estimate
