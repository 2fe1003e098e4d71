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

  /// An input's best bid. Only those of `bidding_inputs` are set.
  struct Choice {
    Buffer* buffer;
    unsigned rank;
    int output;
    unsigned outputs;  ///< that its flit is due on, less those that it has lost
  };
  std::array<Choice, kPorts> choices;
};

Router::Input::Input(Router& router, Port port)
    : number(static_cast<int>(port)),
      most_queued(router, {names_of(port).most_queued, "flits",
                           "High-water mark of a virtual channel's buffer on this input"}),
      link(router, names_of(port).input) {
  const int first_buffer = number << router.vc_bits_;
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
      buffers_(static_cast<std::size_t>(kPorts) << vc_bits_),
      inputs_(for_every_port<Input>(*this)),
      outputs_(for_every_port<Output>(*this)) {
  for (std::size_t number = 0; number < buffers_.size(); ++number) {
    buffers_[number].input = &inputs_[number >> vc_bits_];
    buffers_[number].vc = number % (1U << vc_bits_);
  }
}

void Router::connect(Port port, LinkIn<Flit>& receiver, LinkShape shape) {
  Output& output = outputs_[static_cast<int>(port)];
  output.link.connect(receiver, shape);
  output.free_vcs = (VcSet{1} << shape.channels) - 1;
}

[[gnu::flatten]] void Router::step(Cycle now) {
  Round round(now);
  for (std::size_t word = 0; word < filled_.size(); ++word) {
    if (filled_[word] == 0) continue;
    Buffer* const buffers = &buffers_[64 * word];
    std::uint64_t arrived = 0;
    for_each_bit(filled_[word], [&](int bit) {
      arrived |= static_cast<std::uint64_t>(buffers[bit].arrival() <= now) << bit;
    });
    for_each_bit(arrived, [&](int bit) { serve(round, buffers[bit]); });
  }
  if (!vc_requests_.empty()) grant_vcs(round);
  if (round.bids > 0) allocate_switch(round);
  finish(round);
}

void Router::serve(Round& round, Buffer& buffer) {
  ++round.holding;
  buffer.bidding = 0;
  if ((buffer.assigned | buffer.unassigned) == 0) route(buffer, round.now);
  if (buffer.unassigned != 0) request_vcs(round, buffer);
  for_each_bit(unsigned{buffer.assigned}, [&](int output) { bid(round, buffer, output); });
}

void Router::route(Buffer& buffer, Cycle now) const {
  const Transit& transit = buffer.flit(0).transit();
  for (Branch& branch : buffer.branches) branch.ready = now + routing_cycles_;
  buffer.unassigned =
      transit.tree == nullptr
          ? 1U << static_cast<int>(config::next_port(node_, transit.target, transit.routing))
          : transit.tree[number_];
}

void Router::request_vcs(Round& round, Buffer& buffer) {
  const Cycle routed = buffer.branches[std::countr_zero(buffer.unassigned)].ready;
  if (routed > round.now) {
    round.note(Activity::setup);
    wake_at(routed);
    return;
  }
  round.note(Activity::vc_stall);
  const VcSet allowed = buffer.flit(0).transit().vcs;
  for_each_bit(unsigned{buffer.unassigned}, [&](int output) {
    const VcSet free = outputs_[output].free_vcs & allowed;
    if (free == 0) return;
    // One arbiter spans the virtual channels of all outputs.
    const int pointer = output == buffer.last_output ? buffer.next_output_vc : 0;
    vc_requests_.push_back({&buffer, output, round_robin(free, pointer)});
  });
}

void Router::grant_vcs(Round& round) {
  for (auto request = vc_requests_.begin(); request != vc_requests_.end(); ++request) {
    Output& output = outputs_[request->output];
    if ((output.free_vcs >> request->vc & 1) == 0) {
      wake_at(round.now + 1);  // a loser tries for another virtual channel
      continue;
    }
    Small& pointer = output.next_requester[request->vc];
    Buffer* winner = request->buffer;
    for (auto rival = request + 1; rival != vc_requests_.end(); ++rival) {
      if (rival->output == request->output && rival->vc == request->vc &&
          turn(pointer, rival->buffer->requester()) < turn(pointer, winner->requester())) {
        winner = rival->buffer;
      }
    }
    pointer = winner->requester() + 1;
    output.free_vcs &= ~(VcSet{1} << request->vc);

    winner->unassigned &= ~(1U << request->output);
    winner->assigned |= 1U << request->output;
    winner->last_output = request->output;
    winner->next_output_vc = request->vc + 1;
    Branch& branch = winner->branches[request->output];
    vc_waits_ += round.now - branch.ready;
    output.blocked += round.now - branch.ready;
    branch = {round.now + vc_allocation_cycles_, static_cast<Small>(request->vc)};
    bid(round, *winner, request->output);
  }
  vc_requests_.clear();
}

void Router::bid(Round& round, Buffer& buffer, int output) {
  Branch& branch = buffer.branches[output];
  if (branch.ready > round.now) {
    round.note(Activity::setup);
    wake_at(branch.ready);
    return;
  }
  const Input& input = *buffer.input;
  const Cycle arrived =
      branch.ahead == 0 ? buffer.arrival() : input.link.arrival(buffer.vc, branch.ahead);
  if (arrived > round.now) return;
  Output& port = outputs_[output];
  if (!port.link.can_send(round.now, branch.vc)) {
    round.note(Activity::link_stall);
    return;
  }
  // Waits are added up when they end, so that a blocked router can sleep.
  if (const Cycle waited = round.now - std::max(branch.ready, arrived); waited > 0) {
    link_waits_ += waited;
    port.blocked += waited;
  }
  branch.ready = round.now + 1;
  buffer.bidding |= 1U << output;
  ++round.bids;

  // The input's arbiter over outputs ranks first, then that over virtual channels.
  const unsigned rank = turn(input.next_output, output) << 8 | turn(input.next_vc, buffer.vc);
  Round::Choice& choice = round.choices[input.number];
  if ((round.bidding_inputs >> input.number & 1) == 0 || rank < choice.rank) {
    choice = {&buffer, rank, output, 1U << output};
  }
  round.bidding_inputs |= 1U << input.number;
}

void Router::allocate_switch(Round& round) {
  unsigned wanted = 0;
  unsigned contested = 0;
  for_each_bit(round.bidding_inputs, [&](int input) {
    // The input reads one flit a cycle, which the crossbar copies to every branch that is due it.
    Round::Choice& choice = round.choices[input];
    const auto& branches = choice.buffer->branches;
    for_each_bit(choice.buffer->bidding & ~choice.outputs, [&](int other) {
      const bool due = branches[other].ahead == branches[choice.output].ahead;
      choice.outputs |= static_cast<unsigned>(due) << other;
    });
    contested |= wanted & choice.outputs;
    wanted |= choice.outputs;
  });
  if (contested != 0) arbitrate(round, contested);
  for_each_bit(round.bidding_inputs, [&](int number) {
    const Round::Choice& choice = round.choices[number];
    if (choice.outputs == 0) return;
    if ((choice.outputs >> choice.output & 1) != 0) {
      choice.buffer->input->next_output = choice.output + 1;
      choice.buffer->input->next_vc = choice.buffer->vc + 1;
    }
    traverse(round, *choice.buffer, choice.outputs);
  });
  switch_conflicts_ += round.bids;
  round.activity = Activity::busy;
}

void Router::arbitrate(Round& round, unsigned contested) const {
  for_each_bit(contested, [&](int output) {
    unsigned contenders = 0;
    for_each_bit(round.bidding_inputs, [&](int input) {
      contenders |= (round.choices[input].outputs >> output & 1) << input;
      round.choices[input].outputs &= ~(1U << output);
    });
    round.choices[round_robin(contenders, outputs_[output].next_input)].outputs |= 1U << output;
  });
}

void Router::traverse(Round& round, Buffer& buffer, unsigned outputs) {
  const int position = buffer.branches[std::countr_zero(outputs)].ahead;
  const Flit flit = buffer.flit(position);
  const auto tail = static_cast<unsigned>(flit.tail());
  for_each_bit(outputs, [&](int output) {
    Output& port = outputs_[output];
    const int vc = buffer.branches[output].vc;
    port.link.send(flit, round.now, vc);
    ++port.flits;
    port.next_input = buffer.input->number + 1;
    port.free_vcs |= tail << vc;
    --round.bids;
  });
  const unsigned others = buffer.assigned & ~outputs;
  buffer.assigned &= ~(tail * outputs);

  bool slowest = buffer.unassigned == 0 && position == 0;
  for_each_bit(others, [&](int other) { slowest &= buffer.branches[other].ahead > 0; });
  if (slowest) {
    for_each_bit(others, [&](int other) { --buffer.branches[other].ahead; });
    free_flit(round, buffer);
  } else {
    for_each_bit(outputs, [&](int output) { ++buffer.branches[output].ahead; });
  }
}

void Router::free_flit(Round& round, const Buffer& buffer) {
  Input& port = *buffer.input;
  // A buffer is at its fullest just before a flit leaves it.
  while (port.link.arrival(buffer.vc, port.most_queued.value()) <= round.now) ++port.most_queued;
  port.link.pop(round.now, buffer.vc);
  round.holding -= static_cast<int>(buffer.arrival() > round.now + 1);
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
