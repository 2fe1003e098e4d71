#pragma once

#include <array>
#include <string>
#include <vector>

#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"
#include "soc/noc/flit.hpp"

namespace acim::soc {

/// An input-queued wormhole router with virtual channels and credits. Both allocators are separable
/// and input-first, with round-robin arbiters whose pointers move only on a final grant.
///
/// Each branch of a multicast gets its virtual channel and reads the input buffer by itself, and a
/// flit is freed when the slowest branch has sent it. The whole packet fits the buffer, so no
/// branch ever waits for another, and a tree adds no dependency that its single routes lack.
class Router final : public Block {
 public:
  Router(const sc_core::sc_module_name& name, Context& context, std::string path,
         const config::NocConfig& config, int number);

  LinkIn<Flit>& input(config::Port port) { return inputs_[static_cast<int>(port)].link; }
  void connect(config::Port port, LinkIn<Flit>& receiver, LinkShape shape);

 private:
  static constexpr int kPorts = config::kPorts;

  /// In a cycle that has several of these, the last one counts.
  enum class Activity { idle, vc_stall, link_stall, setup, busy };

  /// Wider than it need be: a store to a byte makes the compiler load everything again.
  using Small = std::uint16_t;

  struct Input;

  /// The front packet's way out through one output.
  struct Branch {
    Cycle ready = 0;  ///< for its next request or bid
    Small vc = 0;
    Small ahead = 0;  ///< flits sent, but held for slower branches
  };

  /// One virtual channel of an input, and the packet at its front. There is none while the first
  /// two sets of outputs are empty.
  struct alignas(64) Buffer {
    Input* input = nullptr;
    Small vc = 0;
    Small unassigned = 0;  ///< on which it still needs a virtual channel
    Small assigned = 0;
    Small bidding = 0;  ///< in this cycle
    Small last_output = 0;
    Small next_output_vc = 0;  ///< with `last_output`, its arbiter's pointer
    std::array<Branch, kPorts> branches;

    Cycle arrival() const { return input->link.arrival(vc); }
    const Flit& flit(int position) const { return input->link.at(vc, position); }
    int requester() const { return input->number * kMostVcs + vc; }
  };

  struct Input {
    Input(Router& router, config::Port port);

    int number;
    int next_vc = 0;
    int next_output = 0;
    Counter most_queued;
    LinkIn<Flit> link;
  };

  struct Output {
    Output(Router& router, config::Port port);

    VcSet free_vcs = 0;
    int next_input = 0;
    Counter flits;
    Counter blocked;
    LinkOut<Flit> link;
    std::array<Small, kMostVcs> next_requester{};
  };

  struct VcRequest {
    Buffer* buffer;
    int output;
    int vc;
  };

  struct Round;

  void step(Cycle now) override;
  void serve(Round& round, Buffer& buffer);
  void route(Buffer& buffer, Cycle now) const;
  void request_vcs(Round& round, Buffer& buffer);
  void grant_vcs(Round& round);
  void bid(Round& round, Buffer& buffer, int output);
  void allocate_switch(Round& round);
  void arbitrate(Round& round, unsigned contested) const;
  void traverse(Round& round, Buffer& buffer, unsigned outputs);
  void free_flit(Round& round, const Buffer& buffer);
  void finish(const Round& round);

  const config::Node node_;
  const int number_;
  const int vc_bits_;  ///< a buffer's number is its input, then this many bits of virtual channel
  const int routing_cycles_;
  const int vc_allocation_cycles_;

  /// A bit for each input buffer with flits in it or on their way, by its number.
  std::array<std::uint64_t, 2> filled_{};
  std::vector<Buffer> buffers_;
  std::vector<VcRequest> vc_requests_;
  Activity activity_ = Activity::idle;

  StateTimer timer_{
      *this,
      {{"idle_cycles", "No flit was in the router"},
       {"vc_stall_cycles", "No flit moved: those present found no free virtual channel"},
       {"link_stall_cycles", "No flit moved: one had its virtual channel, but no credit"},
       {"setup_cycles", "No flit moved: a head flit was in routing or virtual-channel allocation"},
       {"busy_cycles", "At least one flit won the switch"}}};
  Counter switch_conflicts_{
      *this, {"switch_conflicts", "bids", "Bids for the switch that lost to another flit's"}};
  Counter vc_waits_{
      *this, {"vc_waits", "flit-cycles", "Time that head flits waited for a virtual channel"}};
  Counter link_waits_{
      *this,
      {"link_waits", "flit-cycles", "Time that the next flit of a packet waited for a credit"}};
  std::array<Input, kPorts> inputs_;
  std::array<Output, kPorts> outputs_;
};

}  // namespace acim::soc
