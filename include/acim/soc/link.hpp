#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <tlm>
#include <utility>

#include "acim/soc/block.hpp"
#include "acim/soc/fifo.hpp"

namespace acim {
class QueueTrack;
}  // namespace acim

/// The credit link: items go forward and credits come back over one pair of TLM-2.0 sockets. A
/// call only enqueues, stamped with the cycle from which the other side may see it. Each end
/// holds the interface that the other's socket exports by its own type, so the calls are inlined.
namespace acim::soc {

struct LinkPayload {
  void* item;  ///< moved from on the forward path; null for a credit
  int channel;
  Cycle due;
};

struct LinkProtocol {
  using tlm_payload_type = LinkPayload;
  using tlm_phase_type = tlm::tlm_phase;
};

struct LinkShape {
  int depth = 1;  ///< items that the receiver holds, on each channel
  int channels = 1;
  Cycle latency = 1;
  Cycle credit_latency = 1;
};

/// `cycle` or kNever, chosen without a branch, which a busy mesh could not predict.
constexpr Cycle if_or_never(bool condition, Cycle cycle) {
  return cycle | (kNever * static_cast<Cycle>(!condition));
}

/// One `T` for each channel of a link. Most links have one, which then lies in the link itself.
template <class T>
class PerChannel {
 public:
  PerChannel() = default;
  PerChannel(const PerChannel&) = delete;
  PerChannel& operator=(const PerChannel&) = delete;

  void open(int channels) {
    if (channels == 1) return;
    many_.resize(channels);
    all_ = many_;
  }
  T& operator[](int channel) const { return all_[channel]; }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  std::span<T> all_{&only_, 1};
  T only_;
  std::vector<T> many_;
};

class LinkSource;

class LinkEnd {
 public:
  LinkEnd(const LinkEnd&) = delete;
  LinkEnd& operator=(const LinkEnd&) = delete;

  virtual void check_drained() const = 0;
  virtual void start_trace(Trace& /*trace*/) {}

 protected:
  LinkEnd(Block& owner, const char* name);
  ~LinkEnd();

  /// `due`, put off at random under stress, but never so as to overtake an earlier transfer.
  Cycle stamp(Cycle due) { return stress_cycles_ == 0 ? due : put_off(due); }
  std::string path() const { return owner_.path() + "." + name(); }
  const std::string& name() const;

  Block& owner_;
  LinkShape shape_;

 private:
  Cycle put_off(Cycle due);

  /// What a transfer seldom needs, kept apart so that a busy mesh stays in the cache.
  struct Details;

  int stress_cycles_;
  std::unique_ptr<Details> details_;
};

/// The receiving end, less the items' type.
class LinkTarget : public LinkEnd, public tlm::tlm_fw_transport_if<LinkProtocol> {
 public:
  /// Gives back the room of one item taken earlier, as from cycle `when`, which may lie ahead.
  void release(Cycle when, int channel = 0);

  /// Keeps bit `first_bit + channel` of `flags` set while that channel has items, arrived or on
  /// their way, so that an owner with many channels need not look at each. Call before any is sent.
  void flag_items_in(std::uint64_t& flags, int first_bit) {
    flags_ = &flags;
    first_flag_ = std::uint64_t{1} << first_bit;
  }
  void start_trace(Trace& trace) override;

 protected:
  LinkTarget(Block& owner, const char* name);
  ~LinkTarget() override;

  virtual void open(int channels) = 0;

  void note_sent(int channel, Cycle due) {
    if (flags_ != nullptr) *flags_ |= first_flag_ << channel;
    if (track_ != nullptr) record_arrival(due);
    owner_.wake_at(due);
  }
  void note_taken(int channel, bool emptied) {
    if (flags_ != nullptr) *flags_ ^= (first_flag_ * static_cast<unsigned>(emptied)) << channel;
    if (track_ != nullptr) record_departure();
  }

 private:
  friend class LinkSource;

  void record_arrival(Cycle due);
  void record_departure();

  void b_transport(LinkPayload& payload, sc_core::sc_time& delay) override;
  bool get_direct_mem_ptr(LinkPayload& payload, tlm::tlm_dmi& region) override;
  unsigned transport_dbg(LinkPayload& payload) override;

  struct Socket;
  std::unique_ptr<Socket> socket_;
  tlm::tlm_phase phase_ = tlm::END_REQ;
  sc_core::sc_time no_delay_;
  LinkSource* sender_ = nullptr;
  std::uint64_t* flags_ = nullptr;
  std::uint64_t first_flag_ = 0;
  QueueTrack* track_ = nullptr;
};

/// The sending end, less the items' type.
class LinkSource : public LinkEnd, public tlm::tlm_bw_transport_if<LinkProtocol> {
 public:
  /// Whether a credit is in hand. If not, the owner is woken when one is.
  bool can_send(Cycle now, int channel = 0) {
    return channels_[channel].credits > 0 || collect_credits(now, channel);
  }
  void check_drained() const override;

 protected:
  LinkSource(Block& owner, const char* name);
  ~LinkSource() override;

  void bind(LinkTarget& target, LinkShape shape);
  template <class Receiver>
  void transfer(Receiver& receiver, void* item, Cycle now, Cycle when, int channel) {
    if (!can_send(now, channel)) report_overrun();
    --channels_[channel].credits;
    LinkPayload payload{item, channel, stamp(when + shape_.latency)};
    receiver.nb_transport_fw(payload, phase_, no_delay_);
  }

 private:
  friend LinkTarget;

  struct Channel {
    int credits = 0;
    bool waiting = false;
    Fifo<Cycle> returning;
  };

  bool collect_credits(Cycle now, int channel);
  [[noreturn]] void report_overrun() const;
  tlm::tlm_sync_enum nb_transport_bw(LinkPayload& credit, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) final;
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}

  struct Socket;
  std::unique_ptr<Socket> socket_;
  bool bound_ = false;
  tlm::tlm_phase phase_ = tlm::BEGIN_REQ;
  sc_core::sc_time no_delay_;
  PerChannel<Channel> channels_;
};

inline void LinkTarget::release(Cycle when, int channel) {
  LinkPayload credit{nullptr, channel, stamp(when + shape_.credit_latency)};
  sender_->nb_transport_bw(credit, phase_, no_delay_);
}

inline tlm::tlm_sync_enum LinkSource::nb_transport_bw(LinkPayload& credit,
                                                      tlm::tlm_phase& /*phase*/,
                                                      sc_core::sc_time& /*delay*/) {
  Channel& state = channels_[credit.channel];
  // Collecting an older credit here keeps the ring short, and `can_send` on its quick path.
  const bool back =
      if_or_never(!state.returning.empty(), state.returning.front()) <= owner_.context().ticked();
  state.returning.drop_if(back);
  state.credits += static_cast<int>(back);
  state.returning.push(credit.due);
  if (std::exchange(state.waiting, false)) owner_.wake_at(credit.due);
  return tlm::TLM_COMPLETED;
}

/// Wakes its owner when an item becomes visible. Items of one channel stay in order.
template <class T>
class LinkIn final : public LinkTarget {
 public:
  LinkIn(Block& owner, const char* name) : LinkTarget(owner, name) {}

  /// The oldest item that has arrived, or null. An end that is not connected never has one.
  T* peek(Cycle now, int channel = 0) {
    Queue& queue = queues_[channel];
    return queue.front_due <= now ? &queue.front().item : nullptr;
  }
  /// The cycle from which the oldest item can be seen; kNever if there is none.
  Cycle arrival(int channel) const { return queues_[channel].front_due; }
  /// Likewise for the item `position` places behind it.
  Cycle arrival(int channel, std::size_t position) const {
    const Fifo<Entry>& queue = queues_[channel];
    return if_or_never(position < queue.size(), queue[position].due);
  }
  /// The item `position` places behind the oldest, which must have arrived.
  const T& at(int channel, std::size_t position) const { return queues_[channel][position].item; }
  /// Removes the oldest item but keeps its room until `release`.
  T take(int channel = 0) {
    Queue& queue = queues_[channel];
    queue.front_due = arrival(channel, 1);
    note_taken(channel, queue.size() == 1);
    T item = std::move(queue.front().item);
    queue.drop_and_rewind();
    return item;
  }
  /// Removes the oldest item and gives back its room.
  T pop(Cycle now, int channel = 0) {
    release(now, channel);
    return take(channel);
  }
  /// How many items have arrived and are not yet taken.
  Index waiting(Cycle now, int channel = 0) const {
    const Fifo<Entry>& queue = queues_[channel];
    std::size_t count = queue.size();
    while (count > 0 && queue[count - 1].due > now) --count;
    return static_cast<Index>(count);
  }

  void check_drained() const override {
    for (const Fifo<Entry>& queue : queues_) {
      if (!queue.empty()) fail<ChipFailure>("{} never took {} items", path(), queue.size());
    }
  }

 private:
  friend LinkSource;

  struct Entry {
    T item{};
    Cycle due = 0;
  };
  struct Queue : Fifo<Entry> {
    Cycle front_due = kNever;  ///< so that a look at the channel need not touch its items
  };

  void open(int channels) override { queues_.open(channels); }
  tlm::tlm_sync_enum nb_transport_fw(LinkPayload& payload, tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    Queue& queue = queues_[payload.channel];
    queue.front_due = std::min(queue.front_due, if_or_never(queue.empty(), payload.due));
    Entry& entry = queue.push_slot();
    entry.item = std::move(*static_cast<T*>(payload.item));
    entry.due = payload.due;
    note_sent(payload.channel, payload.due);
    return tlm::TLM_COMPLETED;
  }

  PerChannel<Queue> queues_;
};

template <class T>
class LinkOut final : public LinkSource {
 public:
  LinkOut(Block& owner, const char* name) : LinkSource(owner, name) {}

  void connect(LinkIn<T>& receiver, LinkShape shape = {}) {
    bind(receiver, shape);
    receiver_ = &receiver;
  }

  /// Spends a credit; the item arrives after the link's latency.
  void send(T item, Cycle now, int channel = 0) { transfer(*receiver_, &item, now, now, channel); }
  /// Spends a credit now on an item that leaves at `when`, so a long operation is one wake-up.
  void send_at(T item, Cycle now, Cycle when, int channel = 0) {
    transfer(*receiver_, &item, now, when, channel);
  }

 private:
  LinkIn<T>* receiver_ = nullptr;
};

}  // namespace acim::soc
