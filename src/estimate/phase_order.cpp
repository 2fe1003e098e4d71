#include "estimate/phase_order.hpp"

#include <set>

#include "acim/artifact/phases.hpp"

namespace acim::estimate {

PhaseOrder::PhaseOrder(Machine& machine, const Plan& plan, std::span<Stepper> tasks)
    : machine_(machine), plan_(plan) {
  const artifact::Program& program = machine.work.program;
  const artifact::LiveRanges live(program);
  for (const artifact::Task& task : program.tasks) {
    if (!live.of(task)) continue;
    Node& node = nodes_[task.node];
    if (node.phases.empty() || node.phases.back() != task.phase) {
      node.phases.push_back(task.phase);
      node.tasks.push_back(0);
    }
    ++node.tasks.back();
  }
  for (Stepper& stepper : tasks) {
    const artifact::Task& task = program.tasks[stepper.number];
    std::set<std::pair<int, Index>> openings;  // a node, and a phase
    if (live.of(task)) openings.emplace(task.node, task.phase);
    for (const artifact::BufferRef fed : machine.work.outline.wiring.fed_by(stepper.number)) {
      const artifact::Task& reader = program.tasks[fed.task];
      if (const std::optional<Range> phases = live.of(reader, reader.buffers[fed.buffer]))
        openings.emplace(reader.node, phases->first);
    }
    for (const auto& [place, phase] : openings) {
      Node& node = nodes_.at(place);
      const double flight =
          place == task.node ? 0 : flight_cycles(machine.chip, place, task.node, 1);
      stepper.await_turn({&node.entered, flight},
                         std::ranges::lower_bound(node.phases, phase) - node.phases.begin(),
                         std::ssize(node.phases));
    }
  }
  for (auto& [place, node] : nodes_) node.entered.add(0, 0);
}

void PhaseOrder::note_completion(const Stepper& task) {
  const Index samples = task.completed();
  const auto found = nodes_.find(task.node);
  if (found == nodes_.end() || (samples % plan_.batch != 0 && samples != plan_.samples)) return;
  Node& node = found->second;
  if (++node.completed == node.tasks[(node.entered.count() - 1) % node.tasks.size()])
    enter_next(node, task.last_completion());
}

/// Opening a phase takes the firmware about as long as a completion does.
void PhaseOrder::enter_next(Node& node, double time) {
  node.completed = 0;
  node.entered.add(time + real(completion_cycles(machine_.chip.controller)), machine_.now());
}

}  // namespace acim::estimate
