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

LinkEnd::LinkEnd(Block& owner, const char* name)
    : owner_(owner), stress_cycles_(owner.context().stress_cycles), name_(name) {
  owner.links_.push_back(this);
  if (stress_cycles_ == 0) return;
  stress_state_ = owner.context().seed;
  for (const char letter : path()) stress_state_ = scramble(stress_state_ + letter);
}

Cycle LinkEnd::put_off(Cycle due) {
  const std::uint64_t bits = scramble(++stress_state_);
  const bool delayed = bits % 4 == 0;
  if (delayed) due += static_cast<Cycle>((bits / 4) % (stress_cycles_ + 1));
  last_due_ = std::max(last_due_, due);
  return last_due_;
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
  // The interfaces that the sockets export, held directly to save a look-up on every transfer.
  receiver_ = target.socket_->get_base_export().operator->();
  target.sender_ = socket_->get_base_export().operator->();
  shape_ = target.shape_ = shape;
  channels_.assign(shape.channels, {shape.depth, false, {}});
  target.open(shape.channels);
}

bool LinkSource::collect_credits(Cycle now, int channel) {
  Channel& state = channels_[channel];
  for (; !state.returning.empty() && state.returning.front() <= now; state.returning.pop()) {
    ++state.credits;
  }
  if (state.credits > 0) return true;
  state.waiting = state.returning.empty();
  if (!state.waiting) owner_.wake_at(state.returning.front());
  return false;
}

tlm::tlm_sync_enum LinkSource::nb_transport_bw(LinkPayload& credit, tlm::tlm_phase& /*phase*/,
                                               sc_core::sc_time& /*delay*/) {
  Channel& state = channels_[credit.channel];
  state.returning.push(credit.due);
  if (std::exchange(state.waiting, false)) owner_.wake_at(credit.due);
  return tlm::TLM_COMPLETED;
}

void LinkSource::report_overrun() const {
  fail<std::logic_error>("{}: a send without a credit", path());
}

void LinkSource::check_drained() const {
  for (const Channel& state : channels_) {
    const Index home = state.credits + static_cast<Index>(state.returning.size());
    if (home != shape_.depth) {
      fail<ChipFailure>("credit leak: {} has {} of its {} credits at the end", path(), home,
                        shape_.depth);
    }
  }
}

}  // namespace acim::soc
