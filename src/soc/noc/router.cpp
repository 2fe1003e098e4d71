#include "soc/noc/router.hpp"

#include <algorithm>
#include <utility>

#include "acim/result/counter_kinds.hpp"

namespace acim::soc {
namespace {

using config::Port;

struct PortNames {
  const char* input;
  const char* output;
  std::string_view blocked;
  std::string_view most_queued;
};

const PortNames& names_of(Port port) {
  static constexpr std::array<PortNames, config::kPorts> kNames{{
      {"from_east", "to_east", "blocked_east", "most_queued_east"},
      {"from_west", "to_west", "blocked_west", "most_queued_west"},
      {"from_south", "to_south", "blocked_south", "most_queued_south"},
      {"from_north", "to_north", "blocked_north", "most_queued_north"},
      {"from_local", "to_local", "blocked_local", "most_queued_local"},
  }};
  return kNames[static_cast<int>(port)];
}

template <class End>
std::array<End, config::kPorts> for_every_port(Router& router) {
  return {End(router, Port::east), End(router, Port::west), End(router, Port::south),
          End(router, Port::north), End(router, Port::local)};
}

/// How far a round-robin arbiter at `pointer` must turn to reach `position`, as an order.
unsigned turn(int pointer, int position) {
  return static_cast<unsigned>(position - pointer) & 0xff;
}

}  // namespace

/// What the stages of one cycle tell each other.
struct Router::Round {
  explicit Round(Cycle cycle) : now(cycle) {}

  void note(Activity seen) { activity = std::max(activity, seen); }

  const Cycle now;
  Activity activity = Activity::idle;
  int holding = 0;  ///< input buffers that have a flit at the front
  int bids = 0;     ///< that have not won
  unsigned bidding_inputs = 0;
  /// Each input's best bid. Its arbiter over outputs ranks first, then that over virtual channels:
  /// the four bytes are those two turns, the output and the virtual channel.
  std::array<std::uint32_t, kPorts> best_bid{~0U, ~0U, ~0U, ~0U, ~0U};

  int chosen_output(int input) const { return static_cast<int>(best_bid[input] >> 8 & 0xff); }
  int chosen_vc(int input) const { return static_cast<int>(best_bid[input] & 0xff); }
};

Router::Input::Input(Router& router, Port port)
    : most_queued(router, {names_of(port).most_queued, "flits",
                           "High-water mark of a virtual channel's buffer on this input"}),
      link(router, names_of(port).input) {
  const int first_buffer = static_cast<int>(port) << router.vc_bits_;
  link.flag_items_in(router.filled_[first_buffer / 64], first_buffer % 64);
}

Router::Output::Output(Router& router, Port port)
    : flits(router, result::kLinkFlits[static_cast<int>(port)]),
      blocked(router, {names_of(port).blocked, "flit-cycles",
                       "The part of vc_waits and link_waits that was spent on this output"}),
      link(router, names_of(port).output) {}

Router::Router(const sc_core::sc_module_name& name, Context& context, std::string path,
               const config::NocConfig& config, int number)
    : Block(name, context, std::move(path)),
      node_(config::node_of(config, number)),
      number_(number),
      vc_bits_(std::bit_width(static_cast<unsigned>(config.vcs - 1))),
      routing_cycles_(config.routing_cycles),
      vc_allocation_cycles_(config.vc_allocation_cycles),
      input_vcs_(static_cast<std::size_t>(kPorts) << vc_bits_),
      inputs_(for_every_port<Input>(*this)),
      outputs_(for_every_port<Output>(*this)) {}

void Router::connect(Port port, LinkIn<Flit>& receiver, LinkShape shape) {
  Output& output = outputs_[static_cast<int>(port)];
  output.link.connect(receiver, shape);
  output.free_vcs = (VcSet{1} << shape.channels) - 1;
}

[[gnu::flatten]] void Router::step(Cycle now) {
  Round round(now);
  const int vc_mask = (1 << vc_bits_) - 1;
  for (int word = 0; word < std::ssize(filled_); ++word) {
    std::uint64_t arrived = 0;
    for_each_bit(filled_[word], [&](int bit) {
      const int buffer = 64 * word + bit;
      const bool here = inputs_[buffer >> vc_bits_].link.arrival(buffer & vc_mask) <= now;
      arrived |= static_cast<std::uint64_t>(here) << bit;
    });
    for_each_bit(arrived,
                 [&](int bit) { serve(round, (64 * word + bit) >> vc_bits_, bit & vc_mask); });
  }
  if (!vc_requests_.empty()) grant_vcs(round);
  if (round.bids > 0) allocate_switch(round);
  finish(round);
}

void Router::serve(Round& round, int input, int vc) {
  ++round.holding;
  InputVc& state = input_vc(input, vc);
  state.bidding = 0;
  if ((state.assigned | state.unassigned) == 0) {
    route(state, inputs_[input].link.at(vc, 0).transit(), round.now);
  }
  if (state.unassigned != 0) request_vcs(round, input, vc);
  for_each_bit(unsigned{state.assigned}, [&](int output) { bid(round, input, vc, output); });
}

void Router::route(InputVc& state, const Transit& transit, Cycle now) const {
  state.ready.fill(now + routing_cycles_);
  state.unassigned =
      transit.tree == nullptr
          ? 1U << static_cast<int>(config::next_port(node_, transit.target, transit.routing))
          : transit.tree[number_];
}

void Router::request_vcs(Round& round, int input, int vc) {
  const InputVc& state = input_vc(input, vc);
  if (const Cycle routed = state.ready[std::countr_zero(state.unassigned)]; routed > round.now) {
    round.note(Activity::setup);
    wake_at(routed);
    return;
  }
  round.note(Activity::vc_stall);
  const VcSet allowed = inputs_[input].link.at(vc, 0).transit().vcs;
  for_each_bit(unsigned{state.unassigned}, [&](int output) {
    const VcSet free = outputs_[output].free_vcs & allowed;
    if (free == 0) return;
    // One arbiter spans the virtual channels of all outputs.
    const int pointer = output == state.last_output ? state.next_output_vc : 0;
    vc_requests_.push_back({input * kMostVcs + vc, output, round_robin(free, pointer)});
  });
}

void Router::grant_vcs(Round& round) {
  for (auto request = vc_requests_.begin(); request != vc_requests_.end(); ++request) {
    Output& output = outputs_[request->output];
    if ((output.free_vcs >> request->vc & 1) == 0) {
      wake_at(round.now + 1);  // a loser tries for another virtual channel
      continue;
    }
    std::uint8_t& pointer = output.next_requester[request->vc];
    int winner = request->requester;
    for (auto rival = request + 1; rival != vc_requests_.end(); ++rival) {
      if (rival->output == request->output && rival->vc == request->vc &&
          turn(pointer, rival->requester) < turn(pointer, winner)) {
        winner = rival->requester;
      }
    }
    pointer = winner + 1;
    output.free_vcs &= ~(VcSet{1} << request->vc);

    InputVc& state = input_vc(winner / kMostVcs, winner % kMostVcs);
    state.unassigned &= ~(1U << request->output);
    state.assigned |= 1U << request->output;
    state.last_output = request->output;
    state.next_output_vc = request->vc + 1;
    state.output_vc[request->output] = request->vc;
    state.ahead[request->output] = 0;
    Cycle& ready = state.ready[request->output];
    vc_waits_ += round.now - ready;
    output.blocked += round.now - ready;
    ready = round.now + vc_allocation_cycles_;
    bid(round, winner / kMostVcs, winner % kMostVcs, request->output);
  }
  vc_requests_.clear();
}

void Router::bid(Round& round, int input, int vc, int output) {
  InputVc& state = input_vc(input, vc);
  if (state.ready[output] > round.now) {
    round.note(Activity::setup);
    wake_at(state.ready[output]);
    return;
  }
  const LinkIn<Flit>& buffers = inputs_[input].link;
  const Cycle arrived =
      state.ahead[output] == 0 ? buffers.arrival(vc) : buffers.arrival(vc, state.ahead[output]);
  if (arrived > round.now) return;
  Output& port = outputs_[output];
  if (!port.link.can_send(round.now, state.output_vc[output])) {
    round.note(Activity::link_stall);
    return;
  }
  // Waits are added up when they end, so that a blocked router can sleep.
  const Cycle waited = round.now - std::max(state.ready[output], arrived);
  link_waits_ += waited;
  port.blocked += waited;
  state.ready[output] = round.now + 1;

  const std::uint32_t rank = turn(inputs_[input].next_output, output) << 24 |
                             turn(inputs_[input].next_vc, vc) << 16 | output << 8 | vc;
  round.best_bid[input] = std::min(round.best_bid[input], rank);
  state.bidding |= 1U << output;
  round.bidding_inputs |= 1U << input;
  ++round.bids;
}

void Router::allocate_switch(Round& round) {
  std::array<config::PortSet, kPorts> contenders{};  // by output
  unsigned contested = 0;
  for_each_bit(round.bidding_inputs, [&](int input) {
    const int output = round.chosen_output(input);
    contenders[output] |= 1U << input;
    contested |= 1U << output;
    // The input reads one flit a cycle, which the crossbar copies to every branch that is due it.
    const InputVc& state = input_vc(input, round.chosen_vc(input));
    for_each_bit(state.bidding & ~(1U << output), [&](int other) {
      if (state.ahead[other] != state.ahead[output]) return;
      contenders[other] |= 1U << input;
      contested |= 1U << other;
    });
  });
  for_each_bit(contested, [&](int output) {
    const int input = round_robin(contenders[output], outputs_[output].next_input);
    const int vc = round.chosen_vc(input);
    outputs_[output].next_input = input + 1;
    if (output == round.chosen_output(input)) {
      inputs_[input].next_output = output + 1;
      inputs_[input].next_vc = vc + 1;
    }
    traverse(round, input, vc, output);
    --round.bids;
  });
  switch_conflicts_ += round.bids;
  round.activity = Activity::busy;
}

void Router::traverse(Round& round, int input, int vc, int output) {
  InputVc& state = input_vc(input, vc);
  Output& port = outputs_[output];
  const Flit flit = inputs_[input].link.at(vc, state.ahead[output]);
  port.link.send(flit, round.now, state.output_vc[output]);
  ++port.flits;

  const unsigned others = state.assigned & ~(1U << output);
  const auto tail = static_cast<unsigned>(flit.tail());
  port.free_vcs |= tail << state.output_vc[output];
  state.assigned &= ~(tail << output);

  bool slowest = state.unassigned == 0 && state.ahead[output] == 0;
  for_each_bit(others, [&](int other) { slowest = slowest && state.ahead[other] > 0; });
  if (!slowest) {
    ++state.ahead[output];
    return;
  }
  for_each_bit(others, [&](int other) { --state.ahead[other]; });
  free_flit(round, input, vc);
}

void Router::free_flit(Round& round, int input, int vc) {
  Input& port = inputs_[input];
  // A buffer is at its fullest just before a flit leaves it.
  while (port.link.arrival(vc, port.most_queued.value()) <= round.now) ++port.most_queued;
  port.link.pop(round.now, vc);
  round.holding -= static_cast<int>(port.link.arrival(vc) > round.now + 1);
}

void Router::finish(const Round& round) {
  if (round.activity != activity_) timer_.enter(round.activity, round.now);
  activity_ = round.activity;
  // A router that moved nothing has already asked to be woken by whatever it waits for.
  if (activity_ != Activity::busy) return;
  if (round.holding > 0) {
    wake_at(round.now + 1);
  } else {
    activity_ = Activity::idle;
    timer_.enter(activity_, round.now + 1);
  }
}

}  // namespace acim::soc
