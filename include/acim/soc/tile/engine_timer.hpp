#pragma once

#include "acim/soc/counter.hpp"
#include "acim/soc/tile/step_gate.hpp"

namespace acim::soc {

/// The states of an engine behind a StepGate.
class EngineTimer {
 public:
  /// What the engine's steps that have started are doing.
  enum class Work { none, waiting_for_sram, computing };

  EngineTimer(Block& owner, std::string_view idle_meaning, std::string_view busy_meaning)
      : timer_(owner,
               {{"idle_cycles", idle_meaning},
                {"input_starved_cycles", "Every task with a command waits for its inputs"},
                {"output_blocked_cycles", "A task has its inputs, but no room for its results"},
                {"sram_wait_cycles",
                 "Every step that has started is being read, or is on its way to be written"},
                {"busy_cycles", busy_meaning}}) {}

  void update(Work work, StepGate::Stall stall, Cycle now, std::string_view task = {}) {
    constexpr int kLastStall = static_cast<int>(StepGate::Stall::output_blocked);
    timer_.enter(work == Work::none ? static_cast<int>(stall) : kLastStall + static_cast<int>(work),
                 now, work == Work::computing ? task : std::string_view{});
  }

  static Work work(bool computing, bool started) {
    return computing ? Work::computing : started ? Work::waiting_for_sram : Work::none;
  }

 private:
  StateTimer timer_;
};

}  // namespace acim::soc
