#pragma once

#include <deque>
#include <memory>

#include "acim/soc/memory/descriptor.hpp"

namespace acim::soc {

/// The engine's copy of a descriptor, from its fetch until it retires.
struct HeldDescriptor {
  enum class Stage { fetching, working, handing_back, retired };

  Address address = 0;
  Index number = 0;  ///< counts the chain's descriptors from the start of sample 0
  Stage stage = Stage::fetching;
  Descriptor copy;
  Index unanswered = 0;  ///< bursts
};

/// One channel's place in its chain, with no notion of time.
///
/// So that fetches overlap, it guesses that the chain follows the table's order, and drops what it
/// fetched ahead if a `next` pointer then says otherwise.
class ChainCursor {
 public:
  /// Shared with the accesses that refer to it, which may outlast a wrong guess.
  using Held = std::shared_ptr<HeldDescriptor>;

  ChainCursor(const Chain& chain, int prefetch);

  const Chain& chain() const { return chain_; }
  /// The sample of the current descriptor, and how many of its bytes earlier descriptors cover.
  Index sample() const { return current_ / chain_.per_sample; }
  Index offset() const { return offset_; }

  /// The driver has armed the samples before this one.
  void allow(Index samples) { armed_ = samples; }
  /// Drops what was fetched ahead, and goes to the start of a sample.
  void seek(Index sample);

  bool wants_fetch() const;
  Held begin_fetch();

  /// The current descriptor, or null until it has arrived.
  Held current();
  /// Whether the engine may use the current descriptor: it owns it, or is repeating after a reset
  /// a sample that it had handed back.
  bool may_use(const HeldDescriptor& held) const;
  /// Leaves the current descriptor, whose bursts have all been issued.
  void pass();

  /// The oldest descriptor that was passed and waits only to be handed back, or null.
  Held completed() const;
  /// Forgets the descriptors that have retired.
  void prune();
  bool all_retired() const { return passed_.empty(); }
  bool sample_retired(Index sample) const;

 private:
  Chain chain_;
  Index prefetch_;
  std::deque<Held> ahead_;  ///< the current one first
  std::deque<Held> passed_;
  Address next_address_;
  Index current_ = 0;
  Index offset_ = 0;
  Index armed_ = 0;
  Index furthest_ = 0;
  bool followed_ = false;  ///< the current descriptor's `next` pointer
};

}  // namespace acim::soc
