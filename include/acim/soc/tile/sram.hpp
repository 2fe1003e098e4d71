#pragma once

#include <array>
#include <memory>

#include "acim/result/counter_kinds.hpp"
#include "acim/soc/control/messages.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/tile/bank_arbiter.hpp"
#include "acim/soc/tile/buffer_table.hpp"
#include "acim/soc/tile/outgoing.hpp"
#include "acim/soc/tile/sram_port.hpp"
#include "acim/soc/tile/step_gate.hpp"

namespace acim::soc {

/// A node's banked memory, and the table of the circular buffers in it.
///
/// An access of w words that arrives in cycle t and meets no conflict moves them in cycles t to
/// t + w - 1, and its reply arrives in cycle t + w + latency_cycles.
class Sram final : public Block {
 public:
  LinkIn<TileOrder> orders{*this, "orders"};
  LinkIn<Effect> updates{*this, "updates"};  ///< credits and ready flags from the network
  Outgoing<Dispatch> dispatches{*this, "dispatches"};

  Sram(const sc_core::sc_module_name& name, Context& context, const config::SramConfig& config,
       Index capacity_bytes, const NodePlan& plan);

  /// Serves an engine's reads, and its writes unless it makes none.
  void serve(SramPort& port, Requester read, std::optional<Requester> write);
  /// Answers an engine's claims.
  void pace(StepGate& gate, artifact::Engine engine);

  std::vector<artifact::Wait> waits() const { return table_.waits(); }

 private:
  enum class State { idle, busy };

  struct Socket {
    LinkIn<Access> requests;
    LinkOut<Access> replies;
    Socket(Sram& owner, const std::string& name);
  };

  struct Gate {
    LinkIn<Step> claims;
    Outgoing<Grant> grants;
    Gate(Sram& owner, const std::string& name);
  };

  struct Port {
    Requester requester;
    Socket* socket;
    AccessChannel channel;
    Access access;
    Cycle began = 0;
    Cycle time = 0;
  };

  void step(Cycle now) override;
  void check_drained() const override { table_.check_drained(); }

  void serve_port(int position, Cycle now);
  void finish(Port& port, Cycle now);
  void load(Access& access) const;
  void store(const Access& access);
  void serve_table(Cycle now);

  const config::SramConfig config_;
  const NodePlan& plan_;
  Bytes bytes_;
  BankArbiter banks_;
  BufferTable table_;
  std::array<Socket, 4> sockets_{{{*this, "0"}, {*this, "1"}, {*this, "2"}, {*this, "3"}}};
  std::size_t sockets_used_ = 0;
  std::vector<Port> ports_;
  std::uint64_t requested_ = 0;  ///< a bit for each port with requests, here or on their way
  std::uint64_t serving_ = 0;    ///< and for each that holds an access
  unsigned paced_ = 0;           ///< a bit for each gate in use
  std::array<Gate, 4> gates_{{{*this, "ace"},
                              {*this, "simd"},
                              {*this, "dma"},
                              {*this, "systolic"}}};  ///< by artifact::Engine

  StateTimer state_{*this,
                    {{"idle_cycles", "No access is under way"},
                     {"busy_cycles", "At least one access is under way"}}};
  Counter words_read_{*this, result::kWordsRead};
  Counter words_written_{*this, result::kWordsWritten};
  Counter conflicts_{
      *this, {"conflicts", "cycles", "Cycles that requesters lost to each other at a bank"}};
  std::array<std::unique_ptr<Counter>, kRequesters> conflicts_by_requester_;
  Counter port_time_{*this,
                     {"busiest_port_time", "cycles",
                      "Time in which the busiest requester was moving words or losing conflicts"}};
  Counter allocated_{*this,
                     {"allocated_bytes", "bytes", "The end of the highest buffer or constant"}};
  Counter high_water_{
      *this, {"high_water_bytes", "bytes", "The most that the circular buffers held at once"}};
};

}  // namespace acim::soc
