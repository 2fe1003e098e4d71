#include "acim/soc/tile/dma.hpp"

#include <numeric>

namespace acim::soc {
namespace {

using artifact::Notice;

constexpr int kData = static_cast<int>(TrafficClass::data);
constexpr int kControl = static_cast<int>(TrafficClass::control);

/// A burst's header holds its address above its length.
constexpr int kBurstLengthBits = 16;

std::span<const int> all_terminals() {
  static const std::vector<int> terminals = [] {
    std::vector<int> numbers(256 * 256 + 2);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }();
  return terminals;
}

}  // namespace

Dma::Dma(const sc_core::sc_module_name& name, Context& context, const config::Chip& chip,
         const NodePlan& plan)
    : Block(name, context),
      noc_(chip.noc),
      stress_(chip.stress),
      plan_(plan),
      terminals_(all_terminals()),
      carries_bursts_(plan.serves_bursts ||
                      std::ranges::any_of(plan.tasks, [](const TaskPlan& task) {
                        return task.task->blocking.has_value();
                      })) {}

void Dma::step(Cycle now) {
  updates.flush(now);
  mail_in.flush(now);
  bursts_in.flush(now);
  while (dispatches.peek(now) != nullptr) {
    const Dispatch dispatch = dispatches.pop(now);
    if (dispatch.kind == Dispatch::Kind::results && plan_.rings[dispatch.ring].in_dram) {
      announce_stored(dispatch.ring, dispatch.value, now);
    } else if (dispatch.kind == Dispatch::Kind::results) {
      queue_results(dispatch.ring, dispatch.value);
    } else if (dispatch.kind == Dispatch::Kind::reset) {
      barriers_.clear();
    } else {
      const RingPlan& ring = plan_.rings[dispatch.ring];
      post(Kind::credit, ring.id, dispatch.value, ring.remote_writers);
    }
  }
  while (from_network.peek(now, kControl) != nullptr) {
    receive_control(from_network.pop(now, kControl), now);
  }
  receive_data(now);
  send_data(now);
  read_outbox(now);
  send_control(now);
  const bool moving = !reading_.empty() || !landing_.empty();
  state_.enter(!data_.empty() ? State::noc_stall : moving ? State::busy : State::idle, now);
}

Index Dma::label_of(const Transfer& part) const {
  return part.step.index * plan_.tasks[part.step.task].step_bytes + part.bytes.first;
}

void Dma::queue_results(int outbox, Index step) {
  const int position = plan_.rings[outbox].task;
  const TaskPlan& task = plan_.tasks[position];
  const std::size_t before = transfers_.size();
  for (const RoutePlan& route : task.routes) {
    const Index bytes = task.scatter.kept(task.nest_step(step).first, route.window).size;
    if (bytes == 0) continue;
    transfers_.push({&route, outbox, {position, step}, {0, bytes}});
    if (route.notice != Notice::barrier) continue;
    const Index packets = ceil_div(bytes, packet_limit(route));
    barriers_.push_back({transfers_.back(), packets * std::ssize(route.destinations)});
  }
  // A step that no receiver keeps any of must still free its slot, and in its turn.
  if (transfers_.size() == before) transfers_.push({nullptr, outbox, {position, step}, {}});
  transfers_.back().ends_step = true;
  high_water_.raise_to(static_cast<Index>(transfers_.size()));
}

void Dma::announce_stored(int outbox, Index step, Cycle now) {
  for (const RoutePlan& route : plan_.tasks[plan_.rings[outbox].task].routes)
    post(Kind::stored, route.id, step, route.destinations);
  updates.post({Effect::Kind::release, outbox, {0, step + 1}}, now);
}

Packet Dma::burst_packet(BurstMessage message) {
  Packet packet;
  packet.source = plan_.node;
  packet.destinations = only(message.terminal);
  packet.traffic_class = static_cast<TrafficClass>(message.channel());
  packet.routing = noc_.routing;
  packet.header = {static_cast<int>(Kind::burst) + static_cast<int>(message.kind), message.tag,
                   message.addresses.first << kBurstLengthBits | message.addresses.size()};
  packet.payload = std::move(message.data);
  if (message.has_payload()) packet.payload_bytes = message.addresses.size();
  ++(message.has_payload() ? data_packets_ : other_packets_);
  bytes_sent_ += packet.payload_bytes;
  bytes_addressed_ += packet.payload_bytes;
  return packet;
}

void Dma::receive_burst(Packet packet, Cycle now) {
  const Header& header = packet.header;
  const Index address = header.value >> kBurstLengthBits;
  const Index bytes = header.value - (address << kBurstLengthBits);
  bytes_received_ += packet.payload_bytes;
  bursts_in.post({static_cast<BurstMessage::Kind>(header.kind - static_cast<int>(Kind::burst)),
                  packet.source,
                  header.subject,
                  {address, address + bytes},
                  std::move(packet.payload)},
                 now);
}

void Dma::read_outbox(Cycle now) {
  while (!transfers_.empty() && sram.requests.can_send(now, kRead)) {
    Transfer& left = transfers_.front();
    Transfer part = left;
    Access access;
    if (left.route != nullptr) {
      part.bytes.end = std::min(left.bytes.end, left.bytes.first + packet_limit(*left.route));
      const TaskPlan& task = plan_.tasks[left.step.task];
      const Window& window = left.route->window;
      const Index slot = left.step.index * task.step_bytes;
      task.for_each_kept(left.step.index, window, part.bytes, [&](Range positions, Index shift) {
        window.for_each_source(positions, [&](Range bytes) {
          add_addresses(plan_.rings[left.outbox], shifted(bytes, slot + shift), access.addresses);
        });
      });
    }
    left.bytes.first = part.bytes.end;
    part.ends_route = left.bytes.empty();
    if (part.ends_route && part.ends_step) {
      access.effects.push_back({Effect::Kind::release, part.outbox, {0, part.step.index + 1}});
    }
    if (part.ends_route) transfers_.pop();
    reading_.push(part);
    sram.requests.send(std::move(access), now, kRead);
  }
}

void Dma::send_data(Cycle now) {
  while (true) {
    while (!data_.empty() && to_network.can_send(now, kData))
      to_network.send(data_.pop(), now, kData);
    if (!data_.empty()) return;
    const bool has_results = sram.replies.peek(now, kRead) != nullptr;
    if (carries_bursts_ && (bursts_turn_ || !has_results) &&
        bursts_out.peek(now, kData) != nullptr) {
      data_.push(burst_packet(bursts_out.pop(now, kData)));
      bursts_turn_ = false;
      continue;
    }
    if (!has_results) return;
    bursts_turn_ = true;

    Access reply = sram.replies.pop(now, kRead);
    const Transfer part = reading_.pop();
    if (part.route == nullptr) continue;
    Packet packet = packet_on(*part.route, Kind::data, label_of(part));
    packet.payload_bytes = part.bytes.size();
    if (plan_.has_values) packet.payload = std::make_shared<const Bytes>(std::move(reply.data));
    ++data_packets_;
    bytes_sent_ += packet.payload_bytes;
    bytes_addressed_ += packet.payload_bytes * std::ssize(packet.destinations);
    if (!loses(stress_.lost_packet, data_packets_)) data_.push(std::move(packet));

    if (!part.ends_route) continue;
    if (part.route->notice == Notice::flag) {
      post(Kind::flag, part.route->id, part.step.index, part.route->destinations);
    } else if (part.route->notice == Notice::ordered) {
      ++other_packets_;
      data_.push(packet_on(*part.route, Kind::flag, part.step.index));
    }
  }
}

void Dma::send_control(Cycle now) {
  while (mail_out.peek(now) != nullptr) {
    const Mail mail = mail_out.pop(now);
    post(Kind::mail, mail.subject, mail.value, only(mail.terminal));
    control_.back().lane = 0;  // a launch must not overtake the reset before it
  }
  while (!control_.empty() && to_network.can_send(now, kControl)) {
    to_network.send(control_.pop(), now, kControl);
  }
  while (carries_bursts_ && bursts_out.peek(now, kControl) != nullptr &&
         to_network.can_send(now, kControl)) {
    to_network.send(burst_packet(bursts_out.pop(now, kControl)), now, kControl);
  }
}

void Dma::receive_data(Cycle now) {
  while (!landing_.empty() && sram.replies.peek(now, kWrite) != nullptr) {
    sram.replies.pop(now, kWrite);
    const auto [route, label] = landing_.pop();
    if (route->notice == Notice::barrier) {
      post(Kind::acknowledge, route->id, label, only(route->source));
    }
  }
  while (const Packet* next = from_network.peek(now, kData)) {
    if (static_cast<Kind>(next->header.kind) >= Kind::burst) {
      receive_burst(from_network.pop(now, kData), now);
      continue;
    }
    if (!sram.requests.can_send(now, kWrite)) return;
    const Packet packet = from_network.pop(now, kData);
    const LandingPlan& landing = plan_.landing_by_route.at(packet.header.subject);
    Access access;
    if (static_cast<Kind>(packet.header.kind) == Kind::flag) {
      add_effects(Effect::Kind::announce, packet.header, access.effects);
    } else {
      const TaskPlan& sender = *landing.sender;
      const Index step = packet.header.value / sender.step_bytes;
      const Index before = packet.header.value % sender.step_bytes;
      const Index start = step / sender.steps * landing.route->bytes_per_sample;
      for (const int ring : landing.rings) {
        sender.for_each_kept(
            step, landing.route->window, {before, before + packet.payload_bytes},
            [&](Range kept, Index) {
              add_addresses(plan_.rings[ring], shifted(kept, start), access.addresses);
              access.effects.push_back({Effect::Kind::land, ring, shifted(kept, start)});
            });
        if (packet.payload)
          access.data.insert(access.data.end(), packet.payload->begin(), packet.payload->end());
      }
      bytes_received_ += packet.payload_bytes;
    }
    sram.requests.send(std::move(access), now, kWrite);
    landing_.push({landing.route, packet.header.value});
  }
}

void Dma::receive_control(const Packet& packet, Cycle now) {
  const Header& header = packet.header;
  switch (static_cast<Kind>(header.kind)) {
    case Kind::credit:
      updates.post({Effect::Kind::credit, plan_.room_by_id.at(header.subject), {0, header.value}},
                   now);
      break;
    case Kind::flag:
    case Kind::stored: {
      const bool stored = static_cast<Kind>(header.kind) == Kind::stored;
      std::vector<Effect> effects;
      add_effects(stored ? Effect::Kind::land : Effect::Kind::announce, header, effects);
      for (const Effect& effect : effects) updates.post(effect, now);
      break;
    }
    case Kind::acknowledge: acknowledge(header); break;
    case Kind::mail: mail_in.post({packet.source, header.subject, header.value}, now); break;
    default: receive_burst(packet, now);
  }
}

void Dma::acknowledge(const Header& header) {
  const auto barrier = std::ranges::find_if(barriers_, [&](const Barrier& open) {
    return open.whole.route->id == header.subject &&
           shifted(open.whole.bytes, label_of(open.whole))
               .contains({header.value, header.value + 1});
  });
  ensure(barrier != barriers_.end(), "{}: an acknowledgement of nothing", path());
  if (--barrier->unacknowledged > 0) return;
  post(Kind::flag, header.subject, barrier->whole.step.index, barrier->whole.route->destinations);
  barriers_.erase(barrier);
}

void Dma::add_effects(Effect::Kind kind, const Header& flag, std::vector<Effect>& effects) const {
  const LandingPlan& landing = plan_.landing_by_route.at(flag.subject);
  const TaskPlan& sender = *landing.sender;
  const Index start = flag.value / sender.steps * landing.route->bytes_per_sample;
  sender.for_each_kept(flag.value, landing.route->window, [&](Range kept, Index) {
    for (const int ring : landing.rings) effects.push_back({kind, ring, shifted(kept, start)});
  });
}

void Dma::post(Kind kind, int subject, Index value, std::span<const int> destinations) {
  ++(kind == Kind::credit ? credit_packets_ : other_packets_);
  if (kind == Kind::credit && loses(stress_.lost_credit, credit_packets_)) return;
  Packet packet;
  packet.source = plan_.node;
  packet.destinations = destinations;
  packet.traffic_class = TrafficClass::control;
  packet.routing = noc_.routing;
  packet.header = {static_cast<int>(kind), subject, value};
  control_.push(std::move(packet));
}

Packet Dma::packet_on(const RoutePlan& route, Kind kind, Index value) const {
  Packet packet;
  packet.source = plan_.node;
  packet.destinations = route.destinations;
  packet.routing = route.routing;
  if (route.notice == Notice::ordered) packet.lane = route.id;
  packet.header = {static_cast<int>(kind), route.id, value};
  return packet;
}

Index Dma::packet_limit(const RoutePlan& route) const {
  return noc_.most_payload_bytes(route.destinations.size() > 1);
}

bool Dma::loses(const std::optional<Index>& nth, const Counter& sent) const {
  return nth == sent.value() && plan_.node == noc_.host_terminal();
}

void Dma::check_drained() const {
  if (!transfers_.empty() || !data_.empty() || !control_.empty() || !barriers_.empty()) {
    fail<ChipFailure>("{} ends with packets unsent", path());
  }
}

}  // namespace acim::soc
