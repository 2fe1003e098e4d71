#pragma once

#include "acim/soc/counter.hpp"
#include "acim/soc/tile/step_gate.hpp"

namespace acim::soc {

/// The states of an engine behind a StepGate.
class EngineTimer {
 public:
  EngineTimer(Block& owner, std::string_view busy_meaning)
      : timer_(owner,
               {{"idle_cycles", "No command is waiting"},
                {"input_starved_cycles", "Every task with a command waits for its inputs"},
                {"output_blocked_cycles", "A task has its inputs, but no room for its results"},
                {"busy_cycles", busy_meaning}}) {}

  void update(bool busy, StepGate::Stall stall, Cycle now, std::string_view task = {}) {
    constexpr int kBusy = 3;  // after the stalls
    timer_.enter(busy ? kBusy : static_cast<int>(stall), now, busy ? task : std::string_view{});
  }

 private:
  StateTimer timer_;
};

}  // namespace acim::soc
