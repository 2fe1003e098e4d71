#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <vector>

#include "acim/soc/block.hpp"

namespace acim {
class StateTrack;
}  // namespace acim

namespace acim::soc {

/// A member of a block that reaches the result under the block's path.
class Counter {
 public:
  Counter(Block& owner, result::CounterKind kind)
      : kind_(std::make_unique<result::CounterKind>(kind)) {
    owner.counters_.push_back(this);
  }
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;

  void operator++() { ++value_; }
  void operator+=(Index amount) { value_ += amount; }
  /// For high-water marks.
  void raise_to(Index level) { value_ = std::max(value_, level); }

  Index value() const { return value_; }
  const result::CounterKind& kind() const { return *kind_; }

 private:
  std::unique_ptr<const result::CounterKind> kind_;  ///< apart, so that values share cache lines
  Index value_ = 0;
};

/// Splits elapsed time among an engine's states, so that they always add up to it.
class StateTimer {
 public:
  struct State {
    std::string_view name;  ///< ends in "_cycles"
    std::string_view meaning;
  };

  /// `states` are in the order of the owner's enumeration, and the engine starts in the first.
  StateTimer(Block& owner, std::initializer_list<State> states)
      : states_(states), cycles_(states.size()) {
    owner.timers_.push_back(this);
  }
  StateTimer(const StateTimer&) = delete;
  StateTimer& operator=(const StateTimer&) = delete;

  /// `when` may lie ahead, for an operation whose course is known, but never before the last
  /// call's. A trace shows `label`, such as the task's name, on the slice that begins here.
  template <class Enum>
  void enter(Enum state, Cycle when, std::string_view label = {}) {
    ensure(when >= since_, "a state timer cannot go back in time");
    cycles_[current_] += when - since_;
    current_ = static_cast<std::size_t>(state);
    since_ = when;
    if (track_ != nullptr) record(label);
  }

  void read(const std::string& block, Cycle end, result::Readings& readings) const;

 private:
  friend Context;

  void start_trace(Trace& trace, const std::string& block);
  void record(std::string_view label);

  std::vector<State> states_;
  std::vector<Cycle> cycles_;
  std::size_t current_ = 0;
  Cycle since_ = 0;
  StateTrack* track_ = nullptr;
};

}  // namespace acim::soc
