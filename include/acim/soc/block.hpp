#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <queue>
#include <string>
#include <systemc>
#include <vector>

#include "acim/base/error.hpp"
#include "acim/base/integers.hpp"
#include "acim/result/counter.hpp"

namespace acim::soc {

class Block;
class Counter;
class LinkEnd;
class StateTimer;

constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

/// What the blocks of one simulation share: the clock, and the first failure.
class Context {
 public:
  explicit Context(double clock_hz = 1e9);

  double clock_hz() const { return clock_hz_; }
  /// The cycle in progress; between two edges, the later one.
  Cycle now() const { return cycles_in(sc_core::sc_time_stamp()); }
  Cycle cycles_in(const sc_core::sc_time& time) const {
    return ceil_div(static_cast<Index>(time.value()), period_);
  }
  sc_core::sc_time time_of(Cycle cycles) const {
    return sc_core::sc_time::from_value(cycles * period_);
  }

  /// Simulates until nothing is left to do or `limit` cycles pass, and throws what a block threw.
  void run(Cycle limit = kNever);

  /// Every counter of every block, with the state timers closed at `end`, sorted by path.
  result::Readings read_counters(Cycle end) const;
  /// Throws ChipFailure unless all credits are home and all queues are empty.
  void check_drained() const;

  const std::vector<Block*>& blocks() const { return blocks_; }

  int stress_cycles = 0;  ///< the most random delay that a link adds; set before building blocks
  std::uint64_t seed = 0;

 private:
  friend Block;

  double clock_hz_;
  Index period_;  ///< in units of the kernel's resolution
  std::vector<Block*> blocks_;
  std::exception_ptr failure_;
};

/// A clocked module that sleeps until it has work. There is no free-running clock.
///
/// Nothing that a block does in one cycle is visible to another before the next, so the order in
/// which SystemC runs them cannot matter. Waking a block for no reason must not change anything.
class Block : public sc_core::sc_module {
 public:
  Context& context() const { return context_; }
  /// The name in counters and messages, such as "tile_3_1.adc": the module's path below the chip.
  const std::string& path() const { return path_; }

  /// Has `step` called in `cycle`, which must lie ahead. Every request is remembered.
  void wake_at(Cycle cycle);

 protected:
  Block(const sc_core::sc_module_name& name, Context& context);

  /// Does all that is due at `now`. Also called once in cycle 0.
  virtual void step(Cycle now) = 0;
  /// Throws ChipFailure if work or a resource is still held; the links are checked apart.
  virtual void check_drained() const {}

 private:
  friend Context;
  friend Counter;
  friend LinkEnd;
  friend StateTimer;

  void on_wake();
  void arm(Cycle cycle);

  Context& context_;
  std::string path_;
  sc_core::sc_event wake_;
  Cycle armed_ = 0;
  std::priority_queue<Cycle, std::vector<Cycle>, std::greater<>> later_;
  std::vector<const Counter*> counters_;
  std::vector<const StateTimer*> timers_;
  std::vector<const LinkEnd*> links_;
};

}  // namespace acim::soc
