#include "acim/soc/tile/array.hpp"

namespace acim::soc {

void Array::step(Cycle now) {
  fired.flush(now);
  if (power) power->claims.flush(now);
  if (!columns.can_send(now)) return;
  if (std::exchange(firing_, false)) {
    fired.post({}, now);
    if (power) power->release(now);
  }
  const Firing* next = firings.peek(now);
  if (next == nullptr) return state_.enter(State::idle, now);
  if (power && !power->acquire(next->region->price.watts, now)) {
    return state_.enter(State::power_stall, now);
  }
  state_.enter(State::busy, now, plan_.tasks[next->step.task].task->name);
  fire(firings.pop(now), now);
}

void Array::fire(Firing firing, Cycle now) {
  const RegionPlan& region = *firing.region;
  ++firings_;
  row_drive_ += region.time.drive_cycles;
  row_drives_ += region.inputs.size() * region.time.phases;
  macs_ += region.inputs.size() * region.outputs.size();
  if (region.cells) {
    const TaskPlan& task = plan_.tasks[firing.step.task];
    const analog::Firings identity{firing.step.index / task.steps,
                                   task.nest_step(firing.step.index).first};
    Firing::Values& values = *firing.values;
    const auto* inputs = reinterpret_cast<const std::uint8_t*>(values.inputs->data());
    region.cells->sense(identity, inputs + region.inputs.first, task.vector_bytes, sums_);
    values.inputs.reset();
    values.sums = &sums_;
  }
  columns.send(std::move(firing), now);
  firing_ = !columns.can_send(now);  // which also asks to be woken when the credit is back
}

}  // namespace acim::soc
