#pragma once

#include <deque>
#include <vector>

#include "acim/soc/noc/mesh.hpp"
#include "soc/noc/flit.hpp"

namespace acim::soc {

/// What the interfaces of one mesh agree on: which network and virtual channels a packet uses, and
/// the records of the packets under way.
class Fabric {
 public:
  /// Throws InputError if there are too few virtual channels for `mix`.
  Fabric(const config::NocConfig& config, TrafficMix mix);

  const config::NocConfig& config() const { return config_; }
  int network_of(TrafficClass traffic_class) const {
    return traffic_class == TrafficClass::control ? config_.networks - 1 : 0;
  }
  VcSet vcs_for(const Packet& packet) const;

  void add_terminal(int terminal);

  /// Checks and routes a packet that `source` injects now.
  Transit& launch(Packet packet, int source, Cycle now);
  /// The packet for one of its destinations. After the last, `transit` is used again.
  Packet land(Transit& transit);

 private:
  /// Kept, since a program sends all its packets on a few routes from each source.
  struct Tree {
    std::vector<int> destinations;
    config::Routing routing = config::Routing::xy;
    std::vector<config::PortSet> ports;
    int reached = 0;
  };

  const Tree& tree_for(int source, std::span<const int> destinations, config::Routing routing);
  config::Routing routing_of(const Packet& packet) const;
  void check(const Packet& packet, int source) const;

  config::NocConfig config_;
  TrafficMix mix_;
  VcSet control_vcs_ = 0;
  VcSet data_vcs_ = 0;
  VcSet other_routing_vcs_ = 0;
  std::vector<bool> attached_;
  std::vector<std::vector<Tree>> trees_;  ///< by source
  std::deque<Transit> transits_;
  std::vector<Transit*> spare_;
};

}  // namespace acim::soc
