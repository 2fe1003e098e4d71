#include "acim/soc/control/control_block.hpp"

namespace acim::soc {

ControlBlock::ControlBlock(const sc_core::sc_module_name& name, Context& context)
    : Block(name, context) {
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(ControlBlock);
#endif
  SC_METHOD(on_alarm);
  sensitive << alarm_;
  dont_initialize();
}

void ControlBlock::set_alarm(Cycle cycle) {
  alarm_.cancel();
  alarm_cycle_ = cycle;
  if (cycle == kNever) return;
  // A wake-up cannot be withdrawn, so ask for it only in the cycle before.
  alarm_.notify(context().time_of(cycle - 1) - sc_core::sc_time_stamp());
}

void ControlBlock::on_alarm() {
  // The block may have moved the alarm in this very cycle, after the event fired.
  if (alarm_cycle_ == context().now() + 1) wake_at(alarm_cycle_);
}

LinkIn<Completion>* ControlBlock::next_completion(Cycle now) {
  for (LinkIn<Completion>& link : completions) {
    if (link.peek(now) != nullptr) return &link;
  }
  return nullptr;
}

}  // namespace acim::soc
