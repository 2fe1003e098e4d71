#include "acim/soc/memory/host.hpp"

#include <algorithm>

#include "acim/perf/cost.hpp"

namespace acim::soc {
namespace {

Cycle memory_latency(const Context& context, const config::HostConfig& config) {
  return whole_cycles(config.memory_latency_s * context.clock_hz());
}

Index data_up(const Payload& payload) { return payload.is_write() ? payload.get_data_length() : 0; }
Index data_down(const Payload& payload) {
  return payload.is_read() ? payload.get_data_length() : 0;
}

}  // namespace

HostMemory::HostMemory(const sc_core::sc_module_name& name, Context& context,
                       const config::HostConfig& config)
    : Memory(name, context, std::numeric_limits<Index>::max(), memory_latency(context, config)),
      latency_(memory_latency(context, config)) {}

HostLink::HostLink(const sc_core::sc_module_name& name, Context& context,
                   const config::HostConfig& config)
    : Target(name, context),
      config_(config),
      cycles_per_byte_(context.clock_hz() / config.link_bytes_per_s),
      latency_(config.link_latency_s * context.clock_hz()) {}

void HostLink::serve(Cycle now) {
  busy_.catch_up(now);
  while (Payload* request = take_request(now)) {
    travelling_.push(*request, transmit(up_, data_up(*request), now));
  }
  while (travelling_.has_due(now) && host_.can_send(now)) host_.send(*travelling_.take(now), now);
  while (Payload* reply = host_.take_response(now)) {
    respond(*reply, transmit(down_, data_down(*reply), now));
  }
}

Cycle HostLink::transmit(Lane& lane, Index data_bytes, Cycle now) {
  const Index bytes = perf::host_wire_bytes(config_, data_bytes);
  lane.packets += perf::host_packets(config_, data_bytes);
  lane.bytes += bytes;
  lane.occupied.raise_to(whole_cycles(static_cast<double>(lane.bytes.value()) * cycles_per_byte_));
  lane.free_at = std::max(lane.free_at, static_cast<double>(now)) +
                 static_cast<double>(bytes) * cycles_per_byte_;
  busy_.occupy(now, whole_cycles(lane.free_at));
  return whole_cycles(lane.free_at + latency_);
}

void HostLink::b_transport(Payload& payload, sc_core::sc_time& delay) {
  const auto crossing = [&](Index data_bytes) {
    return context().time_of(whole_cycles(
        static_cast<double>(perf::host_wire_bytes(config_, data_bytes)) * cycles_per_byte_ +
        latency_));
  };
  delay += crossing(data_up(payload));
  to_host->b_transport(payload, delay);
  delay += crossing(data_down(payload));
}

}  // namespace acim::soc
