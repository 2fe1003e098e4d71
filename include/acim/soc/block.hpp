#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <queue>
#include <string>
#include <systemc>
#include <utility>
#include <vector>

#include "acim/base/error.hpp"
#include "acim/base/integers.hpp"
#include "acim/result/counter.hpp"

namespace acim {
class Trace;
struct TraceOptions;
}  // namespace acim

namespace acim::soc {

class Block;
class Counter;
class LinkEnd;
class StateTimer;

constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

/// What the blocks of one simulation share: the clock, the trace and the first failure.
///
/// One SystemC method steps all the blocks that are due in a cycle, so the kernel handles one timed
/// event for each cycle in which something happens, and none for the others.
class Context {
 public:
  explicit Context(double clock_hz = 1e9);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  double clock_hz() const { return clock_hz_; }
  /// The last cycle that can be simulated: the kernel's time is a 64-bit count of its resolution.
  Cycle last_cycle() const { return last_cycle_; }
  /// The cycle in progress; between two edges, the later one.
  Cycle now() const { return cycles_in(sc_core::sc_time_stamp()); }
  /// The latest cycle in which blocks were stepped: `now` inside a step, and cheaper.
  Cycle ticked() const { return ticked_; }
  Cycle cycles_in(const sc_core::sc_time& time) const {
    return ceil_div(static_cast<Index>(time.value()), period_);
  }
  sc_core::sc_time time_of(Cycle cycles) const {
    return sc_core::sc_time::from_value(cycles * period_);
  }

  /// Simulates until nothing is left to do or `limit` cycles pass, and throws what a block threw.
  void run(Cycle limit = kNever);
  /// Simulates every cycle before `cycle`, and leaves the time there even if the work ends sooner.
  void run_until(Cycle cycle);

  /// Every counter of every block, with the state timers closed at `end`, sorted by path.
  result::Readings read_counters(Cycle end) const;
  /// The sum over all blocks of the Counters with this name.
  Index total(std::string_view name) const;
  /// Throws ChipFailure unless all credits are home and all queues are empty.
  void check_drained() const;

  /// Records what the chosen blocks do. Call it once they are all built, before the simulation.
  void start_trace(const TraceOptions& options);
  /// Completes the trace's files, if there are any. After a failure the destructor does it.
  void finish_trace(Cycle end);

  /// Calls `observer` before any block steps in cycle 0, and then in the first cycle with work at
  /// or after the one that it returns. It keeps no simulation alive.
  void observe(std::function<Cycle(Cycle now)> observer) {
    observer_ = std::move(observer);
    next_observation_ = 0;
  }

  const std::vector<Block*>& blocks() const { return blocks_; }

  int stress_cycles = 0;  ///< the most random delay that a link adds; set before building blocks
  std::uint64_t seed = 0;

 private:
  friend Block;
  class Ticker;

  /// A wake-up beyond the wheel, for some of the 64 blocks that share a word.
  struct Appointment {
    Cycle cycle = kNever;
    const Block* first = nullptr;
    std::uint64_t blocks = 0;

    bool operator>(const Appointment& other) const { return cycle > other.cycle; }
  };

  static constexpr Cycle kWheelCycles = 64;  ///< one bit of a word for each

  using Slots = std::array<std::uint64_t, kWheelCycles>;
  using Rows = std::vector<std::unique_ptr<Slots>>;

  /// One bit of every slot of a row.
  struct Mark {
    /// Adds a row for the first of each 64 positions.
    Mark(Rows& rows, std::size_t position);

    Slots* row;
    std::uint64_t bit;
  };

  void put_on_wheel(const Block& block, Cycle cycle);
  void schedule(Block& block, Cycle cycle);
  void file_latest();
  void tick();
  void step_due_blocks();
  void arm(Cycle cycle);

  double clock_hz_;
  Index period_;  ///< in units of the kernel's resolution
  Cycle last_cycle_;
  std::vector<Block*> blocks_;
  std::exception_ptr failure_;

  Cycle ticked_ = -1;  ///< the cycle of the latest tick
  Cycle armed_ = 0;    ///< the cycle of the next one
  /// How many cycles after `ticked_` a wake-up may go straight on the wheel: none between ticks,
  /// when the kernel's event must be moved too.
  std::uint64_t open_cycles_ = 0;
  std::uint64_t used_slots_ = 0;
  Block* stepping_ = nullptr;
  Rows due_blocks_;  ///< for each 64 blocks and each slot, a bit for each block
  Rows due_words_;   ///< likewise, a bit for each of those words that is not zero
  std::priority_queue<Appointment, std::vector<Appointment>, std::greater<>> later_;
  Appointment latest_;  ///< not yet in `later_`: a tile's arrays ask for the same cycle in turn
  Cycle next_observation_ = kNever;
  std::function<Cycle(Cycle)> observer_;
  std::unique_ptr<Ticker> ticker_;
  std::unique_ptr<Trace> trace_;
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
  const std::vector<const Counter*>& counters() const { return counters_; }

  /// Has `step` called in `cycle`, which must lie ahead. Every request is remembered. A
  /// block may also name the cycle that it is stepping, which does nothing.
  void wake_at(Cycle cycle) {
    if (static_cast<std::uint64_t>(cycle - context_.ticked_ - 1) < context_.open_cycles_) {
      context_.put_on_wheel(*this, cycle);
    } else {
      context_.schedule(*this, cycle);
    }
  }

 protected:
  Block(const sc_core::sc_module_name& name, Context& context);
  /// For a block whose place in the module tree does not give the path that it should have.
  Block(const sc_core::sc_module_name& name, Context& context, std::string path);

  /// Null unless this block is being traced.
  Trace* trace() const { return trace_; }

  /// Does all that is due at `now`. Also called once in cycle 0.
  virtual void step(Cycle now) = 0;
  /// Throws ChipFailure if work or a resource is still held; the links are checked apart.
  virtual void check_drained() const {}

 private:
  friend Context;
  friend Counter;
  friend LinkEnd;
  friend StateTimer;

  Context& context_;
  Context::Mark own_mark_;
  Context::Mark word_mark_;
  Trace* trace_ = nullptr;
  Cycle last_appointment_ = 0;
  std::string path_;
  std::vector<const Counter*> counters_;
  std::vector<StateTimer*> timers_;
  std::vector<LinkEnd*> links_;
};

inline void Context::put_on_wheel(const Block& block, Cycle cycle) {
  const auto slot = static_cast<std::uint64_t>(cycle) % kWheelCycles;
  (*block.own_mark_.row)[slot] |= block.own_mark_.bit;
  (*block.word_mark_.row)[slot] |= block.word_mark_.bit;
  used_slots_ |= std::uint64_t{1} << slot;
}

}  // namespace acim::soc
