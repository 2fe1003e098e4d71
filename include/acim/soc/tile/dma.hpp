#pragma once

#include <array>
#include <list>

#include "acim/result/counter_kinds.hpp"
#include "acim/soc/control/messages.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/noc/packet.hpp"
#include "acim/soc/tile/outgoing.hpp"
#include "acim/soc/tile/sram_port.hpp"

namespace acim::soc {

/// A node's stream DMA. It cuts the steps in the outboxes into packets, gathering with a stride
/// what each receiver keeps, and lands arriving packets in their buffers. It also carries the
/// credits, ready flags and mail, and the bursts between digital tiles and the DRAM. Every packet
/// was given room before it was sent, so none is refused.
class Dma final : public Block {
 public:
  LinkIn<Dispatch> dispatches{*this, "dispatches"};
  Outgoing<Effect> updates{*this, "updates"};
  SramPort sram{*this};
  LinkIn<Mail> mail_out{*this, "mail_out"};
  Outgoing<Mail> mail_in{*this, "mail_in"};
  LinkIn<BurstMessage> bursts_out{*this, "bursts_out"};
  Outgoing<BurstMessage> bursts_in{*this, "bursts_in"};
  LinkOut<Packet> to_network{*this, "to_network"};
  LinkIn<Packet> from_network{*this, "from_network"};

  Dma(const sc_core::sc_module_name& name, Context& context, const config::Chip& chip,
      const NodePlan& plan);

 private:
  enum class State { idle, noc_stall, busy };
  /// `stored` says that a step is in DRAM. A burst's own kind is added to `burst`.
  enum class Kind { data, flag, acknowledge, credit, mail, stored, burst };

  /// What is left to send of one step on one route.
  struct Transfer {
    const RoutePlan* route = nullptr;
    int outbox = 0;
    Step step;
    Range bytes;             ///< among those of the step that the route keeps
    bool ends_step = false;  ///< no other route has any of the step left
    bool ends_route = false;
  };

  /// A packet that is being written to the SRAM.
  struct Landing {
    const RoutePlan* route = nullptr;
    Index label = 0;
  };

  /// A step whose ready flag awaits the receivers' acknowledgements.
  struct Barrier {
    Transfer whole;
    Index unacknowledged = 0;
  };

  void step(Cycle now) override;
  void check_drained() const override;

  /// Names a packet by its step, and by the bytes of that step which went before it on its route.
  Index label_of(const Transfer& part) const;
  void queue_results(int outbox, Index step);
  void announce_stored(int outbox, Index step, Cycle now);
  Packet burst_packet(BurstMessage message);
  void receive_burst(Packet packet, Cycle now);
  void read_outbox(Cycle now);
  void send_data(Cycle now);
  void send_control(Cycle now);
  void receive_data(Cycle now);
  void receive_control(const Packet& packet, Cycle now);
  void acknowledge(const Header& header);
  /// For each ring that keeps the step which a header names.
  void add_effects(Effect::Kind kind, const Header& flag, std::vector<Effect>& effects) const;
  void post(Kind kind, int subject, Index value, std::span<const int> destinations);
  Packet packet_on(const RoutePlan& route, Kind kind, Index value) const;
  std::span<const int> only(int terminal) const { return {&terminals_[terminal], 1}; }
  Index packet_limit(const RoutePlan& route) const;
  bool loses(const std::optional<Index>& nth, const Counter& sent) const;

  const config::NocConfig noc_;
  const config::StressConfig stress_;
  const NodePlan& plan_;
  std::span<const int> terminals_;  ///< 0, 1, 2 and so on, for packets to point into
  Fifo<Transfer> transfers_;
  Fifo<Transfer> reading_;  ///< one packet each
  Fifo<Packet> data_;
  Fifo<Packet> control_;
  Fifo<Landing> landing_;
  std::list<Barrier> barriers_;
  const bool carries_bursts_;
  bool bursts_turn_ = false;  ///< they take turns with the outboxes

  StateTimer state_{*this,
                    {{"idle_cycles", "Nothing to send or land"},
                     {"noc_stall_cycles", "A data packet waits for the network to take it"},
                     {"busy_cycles", "Reading an outbox or landing a packet"}}};
  Counter bytes_sent_{*this, result::kBytesSent};
  Counter bytes_addressed_{
      *this, {"bytes_addressed", "bytes", "Payload handed to the network, once for each receiver"}};
  Counter bytes_received_{*this, result::kBytesReceived};
  Counter data_packets_{*this, result::kDataPackets};
  Counter credit_packets_{*this, result::kCreditPackets};
  Counter other_packets_{
      *this, {"event_packets", "packets", "Ready flags, acknowledgements and mail sent"}};
  Counter high_water_{*this,
                      {"queue_high_water", "transfers", "The most transfers waiting to be sent"}};
};

}  // namespace acim::soc
