#include "soc/noc/fabric.hpp"

#include <algorithm>
#include <utility>

namespace acim::soc {
namespace {

VcSet first_vcs(int count) { return (VcSet{1} << count) - 1; }

}  // namespace

Fabric::Fabric(const config::NocConfig& config, TrafficMix mix)
    : config_(config), mix_(mix), attached_(config.terminals()), trees_(config.terminals()) {
  config.check();
  ensure(config.vcs >= 1 && config.vcs <= kMostVcs, "a link has 1 to {} virtual channels",
         kMostVcs);
  const bool shared = mix.control && config.networks == 1;
  const int for_data = shared && config.vcs > 1 ? config.vcs - 1 : config.vcs;
  data_vcs_ = first_vcs(for_data);
  control_vcs_ = shared ? VcSet{1} << (config.vcs - 1) : first_vcs(config.vcs);
  other_routing_vcs_ = data_vcs_;

  // Along a single row or column the two routings are the same.
  if (!mix.both_routings || config.width == 1 || config.rows() == 1) return;
  require(for_data >= 2,
          "XY and YX routes can deadlock on one virtual channel, and noc.vcs = {} leaves only one "
          "for data; set noc.vcs to {} or more, or give every stream the same routing",
          config.vcs, shared ? 3 : 2);
  data_vcs_ = first_vcs((for_data + 1) / 2);
  other_routing_vcs_ &= ~data_vcs_;
}

config::Routing Fabric::routing_of(const Packet& packet) const {
  return packet.traffic_class == TrafficClass::control ? config_.routing : packet.routing;
}

VcSet Fabric::vcs_for(const Packet& packet) const {
  VcSet vcs = control_vcs_;
  if (packet.traffic_class == TrafficClass::data) {
    vcs = packet.routing == config_.routing ? data_vcs_ : other_routing_vcs_;
  }
  if (!packet.lane) return vcs;
  // The virtual channels of a set are consecutive.
  const unsigned offset = static_cast<unsigned>(*packet.lane) % std::popcount(vcs);
  return VcSet{1} << (std::countr_zero(vcs) + offset);
}

void Fabric::add_terminal(int terminal) {
  ensure(!attached_[terminal], "{} is attached twice", config_.terminal_name(terminal));
  attached_[terminal] = true;
}

void Fabric::check(const Packet& packet, int source) const {
  const auto insist = [&](bool holds, std::string_view fault) {
    if (!holds) fail<std::logic_error>("{} sent {}", config_.terminal_name(source), fault);
  };
  insist(!packet.destinations.empty(), "a packet with no destination");
  for (const int terminal : packet.destinations) {
    insist(terminal >= 0 && terminal < config_.terminals() && attached_[terminal],
           "a packet to a terminal that is not attached");
  }
  insist(packet.destinations.size() == 1 ||
             config_.flits_for(packet.payload_bytes) <= config_.buffer_flits,
         "a multicast packet that does not fit a virtual channel's buffer");
  insist(mix_.control || packet.traffic_class == TrafficClass::data,
         "a control packet into a mesh that was built without TrafficMix::control");
  insist(mix_.both_routings || routing_of(packet) == config_.routing,
         "a packet against noc.routing into a mesh built without TrafficMix::both_routings");
}

const Fabric::Tree& Fabric::tree_for(int source, std::span<const int> destinations,
                                     config::Routing routing) {
  for (const Tree& tree : trees_[source]) {
    if (tree.routing == routing && std::ranges::equal(tree.destinations, destinations)) return tree;
  }
  Tree& tree = trees_[source].emplace_back();
  tree.destinations.assign(destinations.begin(), destinations.end());
  tree.routing = routing;
  tree.reached = config::route_tree(config_, source, destinations, routing, tree.ports);
  return tree;
}

Transit& Fabric::launch(Packet packet, int source, Cycle now) {
  check(packet, source);
  if (spare_.empty()) spare_.push_back(&transits_.emplace_back());
  Transit& transit = *spare_.back();
  spare_.pop_back();
  transit.vcs = vcs_for(packet);
  transit.routing = routing_of(packet);
  transit.injected = now;
  if (packet.destinations.size() == 1 &&
      config::crossings_between(config_, source, packet.destinations.front()) == 0) {
    transit.target = config::attachment_of(config_, packet.destinations.front());
    transit.tree = nullptr;
    transit.undelivered = 1;
  } else {
    const Tree& tree = tree_for(source, packet.destinations, transit.routing);
    transit.tree = tree.ports.data();
    transit.undelivered = tree.reached;
  }
  transit.source = source;
  transit.packet = std::move(packet);
  return transit;
}

Packet Fabric::land(Transit& transit) {
  if (--transit.undelivered > 0) return transit.packet;
  spare_.push_back(&transit);
  return std::move(transit.packet);
}

}  // namespace acim::soc
