#pragma once

#include "acim/config/memory.hpp"
#include "acim/result/counter_kinds.hpp"
#include "acim/soc/memory/memory.hpp"

namespace acim::soc {

/// The host's memory: any address, a fixed latency, and more bandwidth than any link to it.
class HostMemory final : public Memory {
 public:
  HostMemory(const sc_core::sc_module_name& name, Context& context,
             const config::HostConfig& config);

 private:
  void schedule(Payload& request, Cycle now) override { respond(request, now + latency_); }

  const Cycle latency_;
};

/// A full-duplex serial link. The chip binds to `socket`, and `to_host` to the host's memory. Data
/// travels in packets; a read's request and a write's reply are a packet without data.
class HostLink final : public Target {
 public:
  tlm::tlm_initiator_socket<> to_host{"to_host"};

  HostLink(const sc_core::sc_module_name& name, Context& context, const config::HostConfig& config);

 private:
  struct Lane {
    Counter packets;
    Counter bytes;
    Counter occupied;
    double free_at = 0;  ///< in cycles
  };

  void serve(Cycle now) override;
  /// Queues `data_bytes` on a lane, and says when the last has arrived.
  Cycle transmit(Lane& lane, Index data_bytes, Cycle now);
  void b_transport(Payload& payload, sc_core::sc_time& delay) override;
  unsigned transport_dbg(Payload& payload) override { return to_host->transport_dbg(payload); }

  const config::HostConfig config_;
  const double cycles_per_byte_;
  const double latency_;
  InitiatorPort host_{*this, to_host};
  PayloadQueue travelling_{*this};
  BusyTimer busy_{*this};
  Lane up_{{*this, {"to_host_packets", "packets", "Sent from the chip to the host"}},
           {*this, result::kToHostBytes},
           {*this, result::kToHostOccupancy}};
  Lane down_{{*this, {"to_chip_packets", "packets", "Sent from the host to the chip"}},
             {*this, result::kToChipBytes},
             {*this, result::kToChipOccupancy}};
};

}  // namespace acim::soc
