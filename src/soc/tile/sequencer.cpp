#include "acim/soc/tile/sequencer.hpp"

namespace acim::soc {

Sequencer::ArrayPort::ArrayPort(Sequencer& owner, const std::string& name)
    : firings(owner, ("to_array_" + name).c_str()), fired(owner, ("from_array_" + name).c_str()) {}

Sequencer::Sequencer(const sc_core::sc_module_name& name, Context& context,
                     const config::SequencerConfig& config, const NodePlan& plan)
    : Block(name, context), gate(*this, plan, artifact::Engine::ace), config_(config), plan_(plan) {
  for (const int slot : plan.array_slots) arrays.emplace_back(*this, std::to_string(slot));
}

void Sequencer::step(Cycle now) {
  gate.poll(now);
  while (sram.replies.peek(now, kRead) != nullptr) distribute(sram.replies.pop(now, kRead));
  for (ArrayPort& array : arrays) {
    if (array.backlog == 0) continue;
    for (; array.fired.peek(now) != nullptr; array.fired.pop(now)) {
      --array.backlog;
      --backlog_;
      --fetched_;
    }
    while (!array.fetched.empty() && array.firings.can_send(now)) {
      array.firings.send(array.fetched.pop(), now);
    }
  }
  start_steps(now);
  state_.update(EngineTimer::work(fetched_ > 0, backlog_ > 0), gate.stall(), now);
}

void Sequencer::start_steps(Cycle now) {
  const auto has_registers = [&](const Step& step) {
    return std::ranges::all_of(plan_.tasks[step.task].regions, [&](const RegionPlan& region) {
      return arrays[region.array].backlog <= config_.input_registers;
    });
  };
  while (sram.requests.can_send(now, kRead)) {
    const std::optional<Step> step = gate.start(now, has_registers);
    if (!step) return;
    const TaskPlan& task = plan_.tasks[step->task];
    for (const RegionPlan& region : task.regions) ++arrays[region.array].backlog;
    backlog_ += std::ssize(task.regions);
    high_water_.raise_to(backlog_);
    ++steps_;
    sram.requests.send(read_step(plan_, *step, {0, 1}), now, kRead);
  }
}

void Sequencer::distribute(const Access& reply) {
  const TaskPlan& task = plan_.tasks[reply.step.task];
  fetched_ += std::ssize(task.regions);
  std::shared_ptr<Bytes> inputs;
  if (plan_.has_values) {
    inputs = std::make_shared<Bytes>(task.vector_bytes);
    staging_.unpack(task, reply);
    task.sources[0].walk.gather(task.nest_step(reply.step.index), staging_.views()[0],
                                inputs->data(), task.vector_bytes);
  }
  for (const RegionPlan& region : task.regions) {
    Firing firing{reply.step, &region, {}};
    if (inputs) firing.values = std::make_unique<Firing::Values>(Firing::Values{inputs, {}, {}});
    arrays[region.array].fetched.push(std::move(firing));
  }
}

}  // namespace acim::soc
