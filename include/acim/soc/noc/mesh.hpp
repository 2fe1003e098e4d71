#pragma once

#include <memory>

#include "acim/config/noc.hpp"
#include "acim/soc/link.hpp"
#include "acim/soc/noc/packet.hpp"

namespace acim::soc {

/// What will cross a mesh, which decides how its virtual channels are shared out.
struct TrafficMix {
  /// Without control packets, data gets every virtual channel.
  bool control = true;
  /// Whether some data packets take the other routing than the chip's `noc.routing`.
  bool both_routings = false;
};

/// The network on chip: a router on every node, and an interface for each attached terminal.
/// Their counters are named after the terminal: "tile_3_1.router", "host.interface".
class Mesh : public sc_core::sc_module {
 public:
  /// Throws InputError if the virtual channels cannot carry `mix` without risk of deadlock.
  Mesh(const sc_core::sc_module_name& name, Context& context, const config::NocConfig& config,
       TrafficMix mix = {});
  ~Mesh() override;

  /// Connects an endpoint, before the simulation starts. Both links get one channel for each
  /// TrafficClass, numbered as the enumeration. The endpoint receives each packet whole, after its
  /// last flit; while it keeps a packet's room, later flits of that class back up in the network.
  /// Control packets always follow the chip's `noc.routing`.
  void attach(int terminal, LinkOut<Packet>& from_endpoint, LinkIn<Packet>& to_endpoint);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace acim::soc
