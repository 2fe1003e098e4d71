#include "acim/soc/link.hpp"

#include <algorithm>

#include "acim/base/trace.hpp"

namespace acim::soc {
namespace {

constexpr unsigned kBusWidth = 32;  // required by the sockets; a link's width is its item

}  // namespace

// A router at the mesh's edge, for one, leaves sockets unbound.
struct LinkTarget::Socket
    : tlm::tlm_target_socket<kBusWidth, LinkProtocol, 1, sc_core::SC_ZERO_OR_MORE_BOUND> {
  using tlm_target_socket::tlm_target_socket;
};

struct LinkSource::Socket
    : tlm::tlm_initiator_socket<kBusWidth, LinkProtocol, 1, sc_core::SC_ZERO_OR_MORE_BOUND> {
  using tlm_initiator_socket::tlm_initiator_socket;
};

struct LinkEnd::Details {
  std::string name;
  std::uint64_t stress_state = 0;
  Cycle last_due = 0;
};

LinkEnd::LinkEnd(Block& owner, const char* name)
    : owner_(owner), stress_cycles_(owner.context().stress_cycles), details_(new Details{name}) {
  owner.links_.push_back(this);
  if (stress_cycles_ == 0) return;
  std::uint64_t& state = details_->stress_state;
  state = owner.context().seed;
  for (const char letter : path()) state = scramble(state + letter);
}

LinkEnd::~LinkEnd() = default;

const std::string& LinkEnd::name() const { return details_->name; }

Cycle LinkEnd::put_off(Cycle due) {
  const std::uint64_t bits = scramble(++details_->stress_state);
  const bool delayed = bits % 4 == 0;
  if (delayed) due += static_cast<Cycle>((bits / 4) % (stress_cycles_ + 1));
  details_->last_due = std::max(details_->last_due, due);
  return details_->last_due;
}

LinkTarget::LinkTarget(Block& owner, const char* name)
    : LinkEnd(owner, name), socket_(std::make_unique<Socket>(name)) {
  socket_->bind(*this);
}

LinkTarget::~LinkTarget() = default;

void LinkTarget::start_trace(Trace& trace) {
  if (sender_ != nullptr) track_ = &trace.add_queue(owner_.path(), name());
}

void LinkTarget::record_arrival(Cycle due) { track_->arrive(due); }

void LinkTarget::record_departure() { track_->leave(owner_.context().now()); }

void LinkTarget::b_transport(LinkPayload& /*payload*/, sc_core::sc_time& /*delay*/) {
  fail<std::logic_error>("{}: a credit link has no blocking transport", path());
}

bool LinkTarget::get_direct_mem_ptr(LinkPayload& /*payload*/, tlm::tlm_dmi& /*region*/) {
  return false;
}

unsigned LinkTarget::transport_dbg(LinkPayload& /*payload*/) { return 0; }

LinkSource::LinkSource(Block& owner, const char* name)
    : LinkEnd(owner, name), socket_(std::make_unique<Socket>(name)) {
  socket_->bind(*this);
}

LinkSource::~LinkSource() = default;

void LinkSource::bind(LinkTarget& target, LinkShape shape) {
  ensure(shape.latency >= 1 && shape.credit_latency >= 0 && shape.depth >= 1,
         "{}: a link needs room and at least one cycle", path());
  socket_->bind(*target.socket_);
  bound_ = true;
  target.sender_ = this;
  shape_ = target.shape_ = shape;
  channels_.open(shape.channels);
  for (Channel& state : channels_) state.credits = shape.depth;
  target.open(shape.channels);
}

bool LinkSource::collect_credits(Cycle now, int channel) {
  Channel& state = channels_[channel];
  const Cycle next = if_or_never(!state.returning.empty(), state.returning.front());
  if (next <= now) {
    state.returning.pop();
    ++state.credits;
    return true;
  }
  state.waiting = next == kNever;
  if (!state.waiting) owner_.wake_at(next);
  return false;
}

void LinkSource::report_overrun() const {
  fail<std::logic_error>("{}: a send without a credit", path());
}

void LinkSource::check_drained() const {
  if (!bound_) return;
  for (const Channel& state : channels_) {
    const Index home = state.credits + static_cast<Index>(state.returning.size());
    if (home != shape_.depth) {
      fail<ChipFailure>("credit leak: {} has {} of its {} credits at the end", path(), home,
                        shape_.depth);
    }
  }
}

}  // namespace acim::soc
