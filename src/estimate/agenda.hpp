#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace acim::estimate {

constexpr double kNever = std::numeric_limits<double>::infinity();

class Unit;

/// Wakes units in the order of time. It is the estimate's inner loop, so it is a tournament among
/// integers, whose replay takes no branch: a time's bits are in its order, and the lowest of them
/// give way to the unit's number.
class Agenda {
 public:
  double now() const { return now_; }

  /// Units join before `open`, and ask to be woken after it.
  std::size_t join(Unit& unit) {
    units_.push_back({&unit, kNever});
    return units_.size() - 1;
  }
  void open() {
    leaves_ = std::bit_ceil(units_.size());
    keys_.assign(2 * leaves_, key_of(0, kNever));
  }

  void wake(std::size_t unit, double time) {
    if (time >= units_[unit].due) return;
    units_[unit].due = time;
    if (unit == acting_) return;
    const std::uint64_t key = key_of(unit, time);
    for (std::size_t node = leaves_ + unit; node > 0 && key < keys_[node]; node /= 2)
      keys_[node] = key;
  }

  /// Until no unit has anything left to do, or one calls `stop`.
  void run();
  void stop() { stopped_ = true; }
  bool is_stopped() const { return stopped_; }
  /// The wake-ups so far.
  std::int64_t events() const { return events_; }

 private:
  struct Entry {
    Unit* unit = nullptr;
    double due = 0;
  };

  std::uint64_t key_of(std::size_t unit, double time) const {
    return (std::bit_cast<std::uint64_t>(std::max(now_, time)) & ~(leaves_ - 1)) | unit;
  }

  std::vector<Entry> units_;
  std::vector<std::uint64_t> keys_;  ///< a tree from position 1, each the less of its two children
  std::size_t leaves_ = 0;
  std::size_t acting_ = SIZE_MAX;
  double now_ = 0;
  std::int64_t events_ = 0;
  bool stopped_ = false;
};

/// A part of the chip that acts at the times that it asks for.
class Unit {
 public:
  explicit Unit(Agenda& agenda) : agenda_(agenda), number_(agenda.join(*this)) {}
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;
  virtual ~Unit() = default;

  /// Only the earliest wish is kept, so a unit asks anew whenever it acts.
  void wake_at(double time) { agenda_.wake(number_, time); }
  virtual void act(double now) = 0;

 private:
  Agenda& agenda_;
  std::size_t number_;
};

inline void Agenda::run() {
  for (const std::uint64_t idle = key_of(0, kNever); keys_[1] < idle && !stopped_; ++events_) {
    acting_ = keys_[1] & (leaves_ - 1);
    Entry& entry = units_[acting_];
    now_ = std::max(now_, entry.due);
    entry.due = kNever;
    entry.unit->act(now_);
    std::uint64_t key = key_of(acting_, entry.due);
    std::size_t node = leaves_ + acting_;
    for (; node > 1; node /= 2) {
      keys_[node] = key;
      key = std::min(key, keys_[node ^ 1]);
    }
    keys_[1] = key;
  }
}

}  // namespace acim::estimate
