#pragma once

#include <algorithm>
#include <vector>

#include "estimate/stepper.hpp"

namespace acim::estimate {

/// The granted steps that wait for an engine, in the order in which they are ready.
class Gate {
 public:
  void add(Stepper& task) {
    tasks_.push_back(&task);
    for (auto place = tasks_.end() - 1;
         place != tasks_.begin() && place[-1]->ready() > task.ready(); --place) {
      std::iter_swap(place - 1, place);
    }
  }

  /// Takes the first step that is ready by `now`, and whose `free_at(task)` has come. If there is
  /// none, asks to wake the engine when there will be.
  template <class FreeAt>
  Stepper* take(Unit& engine, double now, FreeAt free_at) {
    double soonest = kNever;
    for (auto place = tasks_.begin(); place != tasks_.end() && (*place)->ready() < soonest;
         ++place) {
      Stepper* task = *place;
      const double time = std::max(task->ready(), free_at(*task));
      if (time <= now) return remove(place);
      soonest = std::min(soonest, time);
    }
    engine.wake_at(soonest);
    return nullptr;
  }

  /// The same for an engine that is free, and takes the ready step of the least `rank(task)`.
  template <class Rank>
  Stepper* take_least(Unit& engine, double now, Rank rank) {
    const auto end = std::ranges::upper_bound(tasks_, now, {}, &Stepper::ready);
    if (end != tasks_.begin())
      return remove(std::ranges::min_element(tasks_.begin(), end, {}, rank));
    if (!tasks_.empty()) engine.wake_at(tasks_.front()->ready());
    return nullptr;
  }

 private:
  Stepper* remove(std::vector<Stepper*>::iterator place) {
    Stepper* task = *place;
    for (; place + 1 != tasks_.end(); ++place) std::iter_swap(place, place + 1);
    tasks_.pop_back();
    return task;
  }

  std::vector<Stepper*> tasks_;
};

}  // namespace acim::estimate
