#include "soc/noc/interface.hpp"

#include <algorithm>

#include "acim/base/trace.hpp"

namespace acim::soc {
namespace {

std::string path_of(const config::NocConfig& config, int terminal) {
  return config.terminal_name(terminal) + ".interface";
}

std::string describe(const Packet& packet) {
  return packet.traffic_class == TrafficClass::control
             ? "control"
             : fmt::format("data, {} B", packet.payload_bytes);
}

}  // namespace

Interface::Port::Port(Interface& owner, const char* input, const char* output)
    : from_router(owner, input), to_router(owner, output) {
  from_router.flag_items_in(filled, 0);
}

Interface::Interface(const sc_core::sc_module_name& name, Context& context, Fabric& fabric,
                     int terminal)
    : Block(name, context, path_of(fabric.config(), terminal)),
      fabric_(fabric),
      terminal_(terminal) {
  from_endpoint.flag_items_in(offered_, 0);
  ports_.push_back(std::make_unique<Port>(*this, "from_router", "to_router"));
  if (fabric.config().networks == 2) {
    ports_.push_back(std::make_unique<Port>(*this, "from_control_router", "to_control_router"));
  }
}

void Interface::step(Cycle now) {
  Activity activity = inject(TrafficClass::control, now);
  activity = std::max(activity, inject(TrafficClass::data, now));
  for (const auto& port : ports_) {
    if (port->filled != 0) activity = std::max(activity, eject(*port, now));
  }

  if (activity != activity_) timer_.enter(activity, now);
  activity_ = activity;
  if (activity != Activity::busy) return;  // the link that it waits for wakes it
  if (has_work(now + 1)) {
    wake_at(now + 1);
  } else {
    activity_ = Activity::idle;
    timer_.enter(activity_, now + 1);
  }
}

bool Interface::has_work(Cycle cycle) const {
  bool found = outgoing_[0].flits_left + outgoing_[1].flits_left > 0;
  for_each_bit(offered_, [&](int channel) { found |= from_endpoint.arrival(channel) <= cycle; });
  for (const auto& port : ports_) {
    for_each_bit(port->filled, [&](int vc) { found |= port->from_router.arrival(vc) <= cycle; });
  }
  return found;
}

inline Interface::Activity Interface::inject(TrafficClass traffic_class, Cycle now) {
  const int channel = static_cast<int>(traffic_class);
  Outgoing& outgoing = outgoing_[channel];
  const bool between_packets = outgoing.flits_left == 0;
  if (between_packets && ((offered_ >> channel & 1) == 0 || from_endpoint.arrival(channel) > now)) {
    return Activity::idle;
  }
  Port& port = *ports_[fabric_.network_of(traffic_class)];
  if (port.injected == now) return Activity::busy;
  if (between_packets ? !begin_packet(traffic_class, port, now)
                      : !port.to_router.can_send(now, outgoing.vc)) {
    return Activity::network_stall;
  }
  const bool tail = --outgoing.flits_left == 0;
  port.to_router.send({*outgoing.transit, tail}, now, outgoing.vc);
  port.injected = now;
  port.held &= ~(static_cast<VcSet>(tail) << outgoing.vc);
  ++flits_sent_;
  return Activity::busy;
}

bool Interface::begin_packet(TrafficClass traffic_class, Port& port, Cycle now) {
  const int channel = static_cast<int>(traffic_class);
  const Packet& packet = from_endpoint.at(channel, 0);
  ensure(packet.traffic_class == traffic_class, "{}: a packet came on another class's channel",
         path());
  VcSet untried = fabric_.vcs_for(packet) & ~port.held;
  int vc = 0;
  do {
    if (untried == 0) return false;
    vc = round_robin(untried, port.next_inject_vc);
    untried &= ~(VcSet{1} << vc);
  } while (!port.to_router.can_send(now, vc));

  port.next_inject_vc = vc + 1;
  port.held |= VcSet{1} << vc;
  ++packets_sent_;
  bytes_sent_ += packet.payload_bytes;
  if (trace() != nullptr) trace()->mark(path(), "sent", now, describe(packet));
  const Index flits = fabric_.config().flits_for(packet.payload_bytes);
  outgoing_[channel] = {&fabric_.launch(from_endpoint.pop(now, channel), terminal_, now), flits,
                        vc};
  return true;
}

inline Interface::Activity Interface::eject(Port& port, Cycle now) {
  Activity activity = Activity::idle;
  VcSet ready = 0;
  for_each_bit(port.filled, [&](int vc) {
    const Flit* flit = port.from_router.peek(now, vc);
    if (flit == nullptr) return;
    activity = Activity::endpoint_stall;
    const int channel = static_cast<int>(flit->transit().packet.traffic_class);
    if (to_endpoint.can_send(now, channel)) ready |= VcSet{1} << vc;
  });
  if (ready == 0) return activity;

  const int vc = round_robin(ready, port.next_eject_vc);
  port.next_eject_vc = vc + 1;
  const Flit flit = port.from_router.pop(now, vc);
  ++flits_received_;
  if (flit.tail()) deliver(flit.transit(), now);
  return Activity::busy;
}

void Interface::deliver(Transit& transit, Cycle now) {
  const Packet& packet = transit.packet;
  ++packets_received_;
  bytes_received_ += packet.payload_bytes;
  latency_sum_ += now - transit.injected;
  latency_worst_.raise_to(now - transit.injected);
  if (trace() != nullptr) {
    trace()->mark(path(), "received", now, describe(packet));
    trace()->flow({path_of(fabric_.config(), transit.source), "sent", transit.injected},
                  {path(), "received", now});
  }
  const int channel = static_cast<int>(packet.traffic_class);
  to_endpoint.send(fabric_.land(transit), now, channel);
}

}  // namespace acim::soc
