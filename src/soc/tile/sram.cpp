#include "acim/soc/tile/sram.hpp"

#include <cstring>

#include "acim/soc/filled_links.hpp"

namespace acim::soc {
namespace {

constexpr int kAccessesInFlight = 2;  // one moves while the next waits, so a port has no gaps
constexpr int kNoticesInFlight = 8;

constexpr std::array<result::CounterKind, kRequesters> kConflictKinds{{
    {"conflicts_sequencer", "cycles", "Cycles that the sequencer's reads lost at a bank"},
    {"conflicts_simd_read", "cycles", "Cycles that the SIMD unit's reads lost at a bank"},
    {"conflicts_simd_write", "cycles", "Cycles that the SIMD unit's writes lost at a bank"},
    {"conflicts_dma_write", "cycles", "Cycles that arriving packets lost at a bank"},
    {"conflicts_dma_read", "cycles", "Cycles that departing packets lost at a bank"},
    {"conflicts_tensor_dma_write", "cycles", "Cycles that loads from memory lost at a bank"},
    {"conflicts_tensor_dma_read", "cycles", "Cycles that stores to memory lost at a bank"},
    {"conflicts_systolic_write", "cycles",
     "Cycles that the systolic array's results lost at a bank"},
}};

}  // namespace

Sram::Socket::Socket(Sram& owner, const std::string& name)
    : requests(owner, ("requests_" + name).c_str()), replies(owner, ("replies_" + name).c_str()) {}

Sram::Gate::Gate(Sram& owner, const std::string& name)
    : claims(owner, ("claims_" + name).c_str()), grants(owner, ("grants_" + name).c_str()) {}

Sram::Sram(const sc_core::sc_module_name& name, Context& context, const config::SramConfig& config,
           Index capacity_bytes, const NodePlan& plan)
    : Block(name, context),
      config_(config),
      plan_(plan),
      banks_(config, capacity_bytes),
      table_(plan) {
  allocated_ += plan.sram_bytes_used;
  if (!plan.has_values) return;
  bytes_.resize(plan.sram_bytes_used);
  for (const artifact::Resident& resident : plan.residents) {
    std::ranges::copy(plan.program->tensors[resident.tensor].constant->bytes(),
                      bytes_.begin() + resident.address);
  }
}

void Sram::serve(SramPort& port, Requester read, std::optional<Requester> write) {
  Socket& socket = sockets_.at(sockets_used_++);
  socket.requests.flag_items_in(requested_, static_cast<int>(ports_.size()));
  port.requests.connect(socket.requests, {kAccessesInFlight, kAccessChannels});
  // Replies that are on their way back take no room from those that the engine has yet to take.
  socket.replies.connect(port.replies,
                         {kAccessesInFlight + config_.latency_cycles, kAccessChannels});
  const auto open = [&](Requester requester, AccessChannel channel) {
    ports_.push_back({requester, &socket, channel, {}});
    conflicts_by_requester_[requester] =
        std::make_unique<Counter>(*this, kConflictKinds[requester]);
  };
  open(read, kRead);
  if (write) open(*write, kWrite);
}

void Sram::pace(StepGate& gate, artifact::Engine engine) {
  Gate& own = gates_[static_cast<std::size_t>(engine)];
  gate.claims.connect(own.claims, {kNoticesInFlight});
  own.grants.connect(gate.grants, {kNoticesInFlight});
  paced_ |= 1U << static_cast<int>(engine);
}

void Sram::step(Cycle now) {
  banks_.advance_to(now);
  for_each_bit(requested_ | serving_, [&](int position) { serve_port(position, now); });
  if (banks_.any_moving()) wake_at(banks_.next_finish());
  state_.enter(banks_.any_moving() ? State::busy : State::idle, now);
  serve_table(now);
}

void Sram::serve_port(int position, Cycle now) {
  Port& port = ports_[position];
  const std::uint64_t bit = std::uint64_t{1} << position;
  while (!banks_.moving(port.requester)) {
    if ((serving_ & bit) != 0) finish(port, now);
    serving_ &= ~bit;
    Socket& socket = *port.socket;
    if (socket.requests.peek(now, port.channel) == nullptr ||
        !socket.replies.can_send(now, port.channel)) {
      return;
    }
    port.access = socket.requests.take(port.channel);
    port.began = now;
    serving_ |= bit;
    (port.channel == kRead ? words_read_ : words_written_) +=
        banks_.start(port.requester, port.access.addresses);
  }
}

void Sram::finish(Port& port, Cycle now) {
  Access& access = port.access;
  for (const Effect& effect : access.effects) table_.apply(effect);
  high_water_.raise_to(table_.bytes_held());
  if (plan_.has_values && port.channel == kRead) load(access);
  if (plan_.has_values && port.channel == kWrite) store(access);
  const Cycle lost = banks_.take_lost_cycles(port.requester);
  port.time += now - port.began;
  port_time_.raise_to(port.time);
  conflicts_ += lost;
  *conflicts_by_requester_[port.requester] += lost;
  port.socket->requests.release(now, port.channel);
  port.socket->replies.send_at(std::move(access), now, now + config_.latency_cycles - 1,
                               port.channel);
}

void Sram::load(Access& access) const {
  Index total = 0;
  for (const Range run : access.addresses) total += run.size();
  access.data.reserve(total);
  for (const Range run : access.addresses) {
    access.data.insert(access.data.end(), bytes_.begin() + run.first, bytes_.begin() + run.end);
  }
}

void Sram::store(const Access& access) {
  const std::byte* next = access.data.data();
  for (const Effect& effect : access.effects) {
    if (effect.kind != Effect::Kind::land || plan_.rings[effect.subject].in_dram) continue;
    const Range wanted = table_.wanted(effect.subject, effect.range);
    next += wanted.first - effect.range.first;
    plan_.rings[effect.subject].for_each_address(wanted, [&](Range run) {
      std::memcpy(&bytes_[run.first], next, run.size());
      next += run.size();
    });
  }
}

void Sram::serve_table(Cycle now) {
  while (updates.peek(now) != nullptr) table_.apply(updates.pop(now));
  while (orders.peek(now) != nullptr) {
    const TileOrder order = orders.pop(now);
    if (order.kind == TileOrder::Kind::cancel) {
      table_.cancel();
    } else if (order.kind == TileOrder::Kind::enter) {
      table_.enter(order.phase, order.sample);
    } else {
      table_.reset(order.sample);
      dispatches.post({Dispatch::Kind::reset}, now);
    }
  }
  for_each_bit(paced_, [&](int engine) {
    Gate& gate = gates_[engine];
    gate.grants.flush(now);
    while (gate.claims.peek(now) != nullptr) table_.claim(gate.claims.pop(now));
  });
  table_.answer_claims();
  for (const Grant& grant : table_.grants) {
    const artifact::Engine engine = plan_.tasks[grant.step.task].task->engine;
    gates_[static_cast<std::size_t>(engine)].grants.post(grant, now);
  }
  table_.grants.clear();
  dispatches.flush(now);
  for (const Dispatch& dispatch : table_.dispatches) dispatches.post(dispatch, now);
  table_.dispatches.clear();
}

}  // namespace acim::soc
