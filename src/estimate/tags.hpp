#pragma once

#include <deque>
#include <span>
#include <vector>

#include "estimate/machine.hpp"

namespace acim::estimate {

/// What each of some accesses to memory goes through.
struct Trip {
  std::span<const Passage> passages;
  double cycles = 0;   ///< there and back, with nothing in the way
  double spacing = 0;  ///< the least among the answers to one batch
};

/// Accesses that are wanted together.
struct Batch {
  explicit Batch(Index count = 0) : total(count), left(count) {}

  Index total;
  Index left;           ///< to issue
  double answered = 0;  ///< those that are issued
};

/// A DMA's table of outstanding accesses. They are followed in trains, not one by one.
class Tags {
 public:
  explicit Tags(Machine& machine) : machine_(machine), free_(machine.chip.memory.dma.tags) {}

  /// Whether one of the channels that share the tags may issue now. If not, it is woken to ask
  /// again. The one that has gone longest without a turn has the next.
  bool take_turn(Unit& channel);
  /// For a channel that has nothing to issue, or no longer has.
  void withdraw(const Unit& channel);
  /// Issues the next train of a batch as soon as it has tags, and returns when it has left.
  double issue(Batch& batch, const Trip& trip);

 private:
  struct Train {
    Index tags = 0;
    double back = 0;  ///< the first of them
  };

  struct Claim {
    Unit* channel = nullptr;
    bool waits = false;
  };

  double wait_for(Index tags);

  Machine& machine_;
  Index free_;
  double issued_ = 0;
  std::deque<Train> trains_;
  std::vector<Claim> claims_;  ///< the latest to have had a turn is last
};

}  // namespace acim::estimate
