#include "acim/soc/noc/probe.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "acim/config/routes.hpp"
#include "acim/perf/cost.hpp"
#include "acim/soc/noc/mesh.hpp"

namespace acim::soc {
namespace {

using config::NocConfig;

constexpr double kKneeRatio = 3;
constexpr Cycle kUnstableCycles = 500;  // BookSim's limit on the mean latency
constexpr Cycle kUnstableRatio = 10;    // takes over where the zero-load latency is itself long
constexpr int kHotspotOneIn = 10;
constexpr Cycle kDrainStepCycles = 100;
/// The link between an endpoint and its interface is not part of the network's latency.
constexpr Cycle kEndpointLinkCycles = 1;

/// The gaps between the successes of a trial made every cycle, drawn without making each trial, and
/// without a logarithm, whose last bit differs between machines.
class BernoulliGaps {
 public:
  BernoulliGaps(double probability, Cycle longest) {
    double failure = 1 - probability;
    for (Cycle trials = 1; trials <= longest && failure >= kResolution; trials *= 2) {
      all_fail_.push_back(failure);
      failure *= failure;
    }
  }

  Cycle draw(std::uint64_t bits) const {
    const double uniform = static_cast<double>((bits >> 11) + 1) * kResolution;
    Cycle failures = 0;
    double likelihood = 1;
    for (auto power = std::ssize(all_fail_) - 1; power >= 0; --power) {
      const double longer = likelihood * all_fail_[power];
      const bool fails = longer >= uniform;
      likelihood = fails ? longer : likelihood;
      failures += static_cast<Cycle>(fails) << power;
    }
    return failures + 1;
  }

 private:
  static constexpr double kResolution = 0x1p-53;

  std::vector<double> all_fail_;  ///< the chance that 1, 2, 4, ... trials in a row fail
};

/// What the terminals share.
struct Traffic {
  Traffic(const NocConfig& config, const TrafficExperiment& chosen)
      : noc(config),
        experiment(chosen),
        measured{1 + chosen.warmup_cycles, 1 + chosen.warmup_cycles + chosen.cycles},
        gaps(chosen.rate / static_cast<double>(chosen.packet_flits), 4 * measured.end),
        nodes(config.tiles()) {
    noc.header_bytes = 0;  // a packet's length is given in flits, its header included
    std::iota(nodes.begin(), nodes.end(), 0);
  }

  bool is_measured(Cycle created) const {
    return created >= measured.first && created < measured.end;
  }

  Cycle zero_load_cycles(int source, int destination) const {
    const Index flits = experiment.packet_flits;
    return noc.zero_load_cycles(config::hops_between(noc, source, destination), flits) +
           perf::chip_link_cycles(noc, experiment.clock_hz, source, destination, flits);
  }

  NocConfig noc;
  TrafficExperiment experiment;
  Range measured;
  BernoulliGaps gaps;
  std::vector<int> nodes;  ///< each at its own position, for packets to point at
  bool winding_down = false;
  Cycle last_arrival = 0;

  Index sent = 0;  ///< these count measured packets only
  Index arrived = 0;
  Cycle latency_sum = 0;
  Cycle worst_latency = 0;
  Cycle zero_load_sum = 0;
  Index hop_sum = 0;
};

/// A source and a sink. The source's unbounded queue is implicit: a packet is drawn, with the cycle
/// of its creation, only when the interface has room for it.
class Terminal final : public Block {
 public:
  LinkOut<Packet> out{*this, "out"};
  LinkIn<Packet> in{*this, "in"};

  Terminal(const sc_core::sc_module_name& name, Context& context, Traffic& traffic, int node)
      : Block(name, context),
        traffic_(traffic),
        node_(node),
        random_(scramble(scramble(traffic.experiment.seed) + node)),
        created_(traffic.gaps.draw(random())) {}

  bool has_measured_packets() const { return created_ < traffic_.measured.end; }

 private:
  void step(Cycle now) override {
    while (in.peek(now) != nullptr) receive(in.pop(now), now);
    while (has_measured_packets() || !traffic_.winding_down) {
      if (const Cycle due = created_ - kEndpointLinkCycles; due > now) return wake_at(due);
      if (!out.can_send(now)) return;
      send(now);
    }
  }

  void send(Cycle now) {
    Packet packet;
    packet.source = node_;
    packet.destinations = {&traffic_.nodes[destination()], 1};
    packet.routing = traffic_.noc.routing;
    packet.payload_bytes = traffic_.experiment.packet_flits * traffic_.noc.flit_bytes;
    packet.header.value = created_;
    out.send(std::move(packet), now);
    if (traffic_.is_measured(created_)) ++traffic_.sent;
    created_ += traffic_.gaps.draw(random());
  }

  void receive(const Packet& packet, Cycle now) {
    traffic_.last_arrival = now;
    const Cycle created = packet.header.value;
    if (!traffic_.is_measured(created)) return;
    const Cycle latency = now - kEndpointLinkCycles - created;
    const int hops = config::hops_between(traffic_.noc, packet.source, node_);
    ++traffic_.arrived;
    traffic_.latency_sum += latency;
    traffic_.worst_latency = std::max(traffic_.worst_latency, latency);
    traffic_.zero_load_sum += traffic_.zero_load_cycles(packet.source, node_);
    traffic_.hop_sum += hops;
  }

  int destination() {
    const NocConfig& noc = traffic_.noc;
    const int nodes = noc.tiles();
    const TrafficPattern pattern = traffic_.experiment.pattern;
    if (pattern == TrafficPattern::bitcomp) return nodes - 1 - node_;
    if (pattern == TrafficPattern::transpose) {
      const config::Node here = config::node_of(noc, node_);
      return config::router_at(noc, {here.y, here.x});
    }
    if (pattern == TrafficPattern::hotspot && random() % kHotspotOneIn == 0) {
      return config::router_at(noc, {(noc.width - 1) / 2, (noc.rows() - 1) / 2});
    }
    return static_cast<int>(random() % nodes);
  }

  /// SplitMix64.
  std::uint64_t random() { return scramble(random_ += 0x9e3779b97f4a7c15); }

  Traffic& traffic_;
  const int node_;
  std::uint64_t random_;
  Cycle created_;  ///< of the next packet
};

struct FlitCounts {
  Index hops = 0;
  Index delivered = 0;
};

FlitCounts count_flits(const Context& context) {
  // No terminal hangs on the mesh's edge, so these four ports lead only to routers.
  FlitCounts counts{.delivered = context.total("flits_received")};
  for (const char* name : {"flits_east", "flits_west", "flits_south", "flits_north"}) {
    counts.hops += context.total(name);
  }
  return counts;
}

void check(const NocConfig& noc, const TrafficExperiment& experiment) {
  require(experiment.rate > 0 && experiment.rate <= 1,
          "the rate is {}, but must be above 0 and at most 1 flit a node and cycle",
          experiment.rate);
  require(experiment.packet_flits >= 1 && experiment.cycles >= 1 && experiment.warmup_cycles >= 0,
          "a packet needs at least one flit, and the measurement at least one cycle");
  require(experiment.pattern != TrafficPattern::transpose || noc.width == noc.rows(),
          "transpose traffic needs a square mesh, not {}x{}; set noc.width and noc.height alike",
          noc.width, noc.rows());
}

double unstable_latency(double zero_load_cycles) {
  return std::max<double>(kUnstableCycles, kUnstableRatio * zero_load_cycles);
}

/// Keeps the load on until the measured packets are home, then lets the network empty. An overload
/// can starve some nodes almost for ever, so after a while only measured packets are sent.
void drain(Context& context, Traffic& traffic,
           const std::vector<std::unique_ptr<Terminal>>& terminals) {
  const Cycle longest = traffic.zero_load_cycles(0, traffic.nodes.back());
  const Cycle give_up =
      2 * traffic.measured.end + static_cast<Cycle>(unstable_latency(static_cast<double>(longest)));
  const auto pending = [&] {
    return traffic.arrived < traffic.sent ||
           std::ranges::any_of(terminals, &Terminal::has_measured_packets);
  };
  while (pending() && context.now() < give_up) context.run_until(context.now() + kDrainStepCycles);
  traffic.winding_down = true;
  context.run();
  context.check_drained();
}

TrafficFindings summarise(const Traffic& traffic, FlitCounts in_window) {
  const TrafficExperiment& experiment = traffic.experiment;
  require(traffic.arrived > 0,
          "no packet was made in the {} measured cycles; raise the rate or the cycles",
          experiment.cycles);
  const auto ratio = [](Index sum, Index count) {
    return static_cast<double>(sum) / static_cast<double>(count);
  };
  const Index node_cycles = std::ssize(traffic.nodes) * experiment.cycles;
  TrafficFindings findings{
      .packets = traffic.arrived,
      .latency_cycles = ratio(traffic.latency_sum, traffic.arrived),
      .worst_latency_cycles = traffic.worst_latency,
      .zero_load_cycles = ratio(traffic.zero_load_sum, traffic.arrived),
      .mean_hops = ratio(traffic.hop_sum, traffic.arrived),
      .offered_rate = ratio(traffic.arrived * experiment.packet_flits, node_cycles),
      .accepted_rate = ratio(in_window.delivered, node_cycles),
      .flit_hops = in_window.hops};
  if (findings.latency_cycles > unstable_latency(findings.zero_load_cycles)) {
    findings.status = LoadStatus::unstable;
  } else if (findings.latency_cycles > kKneeRatio * findings.zero_load_cycles) {
    findings.status = LoadStatus::past_knee;
  }
  return findings;
}

}  // namespace

TrafficFindings probe_noc(const NocConfig& config, const TrafficExperiment& experiment) {
  check(config, experiment);
  Traffic traffic(config, experiment);
  Context context(experiment.clock_hz);
  context.stress_cycles = experiment.stress_cycles;
  context.seed = experiment.seed;
  Mesh mesh("mesh", context, traffic.noc, {.control = false});
  std::vector<std::unique_ptr<Terminal>> terminals;
  for (const int node : traffic.nodes) {
    terminals.push_back(
        std::make_unique<Terminal>(config.terminal_name(node).c_str(), context, traffic, node));
    mesh.attach(node, terminals.back()->out, terminals.back()->in);
  }

  context.run_until(traffic.measured.first);
  const FlitCounts before = count_flits(context);
  context.run_until(traffic.measured.end);
  const FlitCounts after = count_flits(context);
  drain(context, traffic, terminals);

  TrafficFindings findings =
      summarise(traffic, {after.hops - before.hops, after.delivered - before.delivered});
  findings.total_cycles = std::max(traffic.measured.end, traffic.last_arrival + 1);
  findings.total_flit_hops = count_flits(context).hops;
  return findings;
}

}  // namespace acim::soc
