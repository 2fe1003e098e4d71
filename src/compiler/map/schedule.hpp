#pragma once

#include <span>

#include "compiler/map/mapping.hpp"

/// The periodic schedule: every stage takes its rounds at a uniform rate, one sample an interval,
/// and starts as long after its writers as it must. Buffers as large as they get in that schedule
/// sustain the interval. They cannot deadlock, since it is one order in which all steps can run.
namespace acim::compiler {

/// Gives a choice its span and its steps in flight, if each step takes `latency` intervals.
void set_latency(Choice& choice, double latency, const Buffering& buffering);

/// Starts a stage `delay` later than its writers' choices allow, and works out its holds.
void follow_writers(const Dataflow& dataflow, std::span<const Choice> choices, int stage,
                    double delay, const Buffering& buffering, Choice& choice);

/// Starts each stage as early as it can, or else as late, if data waits more cheaply in front of it
/// than behind it. Gives the delays.
std::vector<double> settle_schedule(const Dataflow& dataflow, std::span<Choice> choices,
                                    const Buffering& buffering);

/// The schedule of stages that take one position at a time, and no time over it.
class IdleSchedule {
 public:
  explicit IdleSchedule(const Dataflow& dataflow);

  const Choice& operator[](int stage) const { return choices_[stage]; }
  const std::vector<double>& delays() const { return delays_; }

 private:
  Option single_;
  std::vector<Choice> choices_;
  std::vector<double> delays_;
};

}  // namespace acim::compiler
