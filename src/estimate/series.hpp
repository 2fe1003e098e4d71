#pragma once

#include <algorithm>
#include <vector>

#include "acim/base/integers.hpp"
#include "estimate/agenda.hpp"

namespace acim::estimate {

class Waiter {
 public:
  /// The time that it asked for is now known, though it may lie ahead.
  virtual void resume() = 0;

 protected:
  ~Waiter() = default;
};

/// The times at which something happens again and again. Those that can no longer hold anything up
/// are forgotten, so it stays small however long the run.
class Series {
 public:
  Index count() const { return count_; }

  /// The time of the nth, counted from one, or kNever if it is not yet known. For one that is
  /// forgotten, or below one, it is some time that holds nothing up.
  double when(Index nth) const { return nth > count_ ? kNever : known(nth); }
  double known(Index nth) const { return times_[(std::max(nth, count_ - mask_) - 1) & mask_]; }
  double last() const { return last_; }

  /// Keeps each time until it lies `cycles` behind.
  void remember_for(double cycles) { memory_ = std::max(memory_, cycles); }

  void call_at(Index nth, Waiter& waiter) {
    calls_.push_back({nth, &waiter});
    next_call_ = std::min(next_call_, nth);
  }

  [[gnu::always_inline]] void add(double time, double now) {
    if (times_[(count_ + 1) & mask_] + memory_ > now) grow();  // the oldest must stay harmless
    last_ = std::max(last_, time);
    times_[count_++ & mask_] = last_;
    if (count_ == next_call_) make_calls();
  }

 private:
  struct Call {
    Index nth = 0;
    Waiter* waiter = nullptr;
  };

  [[gnu::noinline]] void grow() {
    std::vector<double> larger(2 * times_.size(), -kNever);
    for (Index kept = count_ - mask_ - 1; kept < count_; ++kept)
      larger[kept & (2 * mask_ + 1)] = times_[kept & mask_];
    times_ = std::move(larger);
    mask_ = 2 * mask_ + 1;
  }

  [[gnu::noinline]] void make_calls() {
    next_call_ = INT64_MAX;
    for (std::size_t position = calls_.size(); position-- > 0;) {
      const Call call = calls_[position];
      if (call.nth > count_) {
        next_call_ = std::min(next_call_, call.nth);
        continue;
      }
      calls_[position] = calls_.back();
      calls_.pop_back();
      call.waiter->resume();
    }
  }

  Index count_ = 0;
  Index mask_ = 7;
  std::vector<double> times_ = std::vector<double>(8, -kNever);
  Index next_call_ = INT64_MAX;
  double last_ = 0;
  double memory_ = 0;
  std::vector<Call> calls_;
};

/// A series as it is seen from afar.
struct Signal {
  Series* series = nullptr;
  double delay = 0;
};

}  // namespace acim::estimate
