#include "acim/soc/tile/step_gate.hpp"

namespace acim::soc {

StepGate::StepGate(Block& owner, const NodePlan& plan, artifact::Engine engine)
    : commands(owner, "commands"),
      claims(owner, "claims"),
      grants(owner, "grants"),
      owner_(owner),
      queue_of_task_(plan.tasks.size()) {
  for (int task = 0; task < std::ssize(plan.tasks); ++task) {
    const artifact::Task& described = *plan.tasks[task].task;
    if (described.engine != engine) continue;
    queue_of_task_[task] = static_cast<int>(queues_.size());
    queues_.push_back({.task = task, .delay = described.pacing.delay_cycles});
  }
}

void StepGate::poll(Cycle now) {
  while (grants.peek(now) != nullptr) take(grants.pop(now), now);
  if (claiming_ == std::ssize(queues_)) return;
  for (Queue& queue : queues_) claim_next(queue, now);
}

StepGate::Stall StepGate::stall() const {
  if (waiting_for_room_ > 0) return Stall::output_blocked;
  return claiming_ > 0 ? Stall::input_starved : Stall::idle;
}

void StepGate::take(const Grant& grant, Cycle now) {
  Queue& queue = queues_[queue_of_task_[grant.step.task]];
  const bool waiting = grant.kind == Grant::Kind::waiting_for_room;
  waiting_for_room_ += static_cast<int>(waiting) - static_cast<int>(queue.waiting_for_room);
  queue.waiting_for_room = waiting;
  if (grant.kind == Grant::Kind::granted) granted_.push_back(grant.step);
  if (grant.kind == Grant::Kind::refused) {
    queue.claiming = false;
    --claiming_;
    drop_command(queue, now);
  }
}

void StepGate::advance(const Step& started, Cycle now) {
  Queue& queue = queues_[queue_of_task_[started.task]];
  queue.claiming = false;
  --claiming_;
  ++queue.started;
  if (started.ends_command) drop_command(queue, now);
  claim_next(queue, now);
}

void StepGate::drop_command(Queue& queue, Cycle now) {
  commands.pop(now, queue.task);
  queue.started = 0;
}

void StepGate::claim_next(Queue& queue, Cycle now) {
  if (queue.claiming) return;
  const Command* command = commands.peek(now, queue.task);
  if (command == nullptr) return;
  if (queue.delay) {
    queue.not_before = now + *queue.delay;
    queue.delay.reset();
    if (queue.not_before > now) owner_.wake_at(queue.not_before);
  }
  if (now < queue.not_before || !claims.can_send(now)) return;
  claims.send({queue.task, command->first + queue.started, queue.started + 1 >= command->steps},
              now);
  queue.claiming = true;
  ++claiming_;
}

}  // namespace acim::soc
