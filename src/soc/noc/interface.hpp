#pragma once

#include <array>
#include <memory>
#include <vector>

#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"
#include "soc/noc/fabric.hpp"

namespace acim::soc {

/// Joins a terminal to its routers: cuts packets into flits, and hands over those that arrive.
/// Each network moves one flit a cycle in each direction, and control flits leave first.
class Interface final : public Block {
 public:
  /// The interface's end of one physical network.
  struct Port {
    Port(Interface& owner, const char* input, const char* output);

    std::uint64_t filled = 0;  ///< virtual channels with flits here or on their way
    VcSet held = 0;            ///< by packets that are being injected
    int next_inject_vc = 0;
    int next_eject_vc = 0;
    Cycle injected = -1;  ///< the last flit
    LinkIn<Flit> from_router;
    LinkOut<Flit> to_router;
  };

  LinkIn<Packet> from_endpoint{*this, "from_endpoint"};
  LinkOut<Packet> to_endpoint{*this, "to_endpoint"};

  Interface(const sc_core::sc_module_name& name, Context& context, Fabric& fabric, int terminal);

  Port& port(int network) { return *ports_[network]; }

 private:
  /// In a cycle that has several of these, the last one counts.
  enum class Activity { idle, network_stall, endpoint_stall, busy };

  /// The packet of one class that is being injected.
  struct Outgoing {
    Transit* transit = nullptr;
    Index flits_left = 0;
    int vc = 0;
  };

  void step(Cycle now) override;
  Activity inject(TrafficClass traffic_class, Cycle now);
  bool begin_packet(TrafficClass traffic_class, Port& port, Cycle now);
  Activity eject(Port& port, Cycle now);
  void deliver(Transit& transit, Cycle now);
  bool has_work(Cycle cycle) const;

  Fabric& fabric_;
  const int terminal_;
  std::uint64_t offered_ = 0;  ///< classes with packets from the endpoint, here or on their way
  std::array<Outgoing, kTrafficClasses> outgoing_;
  std::vector<std::unique_ptr<Port>> ports_;
  Activity activity_ = Activity::idle;

  StateTimer timer_{
      *this,
      {{"idle_cycles", "There was nothing to send or to hand over"},
       {"network_stall_cycles", "No flit moved: one to be sent had no credit from the router"},
       {"endpoint_stall_cycles", "No flit moved: the endpoint had no room for one that arrived"},
       {"busy_cycles", "A flit was sent or received"}}};
  Counter packets_sent_{*this, {"packets_sent", "packets", "Injected; a multicast counts once"}};
  Counter flits_sent_{*this, {"flits_sent", "flits", "Injected, headers included"}};
  Counter bytes_sent_{*this, {"bytes_sent", "bytes", "Payload of the packets injected"}};
  Counter packets_received_{*this, {"packets_received", "packets", "Handed to the endpoint"}};
  Counter flits_received_{*this, {"flits_received", "flits", "Taken from the router"}};
  Counter bytes_received_{*this, {"bytes_received", "bytes", "Payload handed to the endpoint"}};
  Counter latency_sum_{*this,
                       {"latency_sum", "packet-cycles",
                        "From first flit injected to last flit taken, over the packets received"}};
  Counter latency_worst_{*this,
                         {"latency_worst", "packet-cycles", "The largest term of latency_sum"}};
};

}  // namespace acim::soc
