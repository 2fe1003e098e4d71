#include "estimate/systolic_unit.hpp"

namespace acim::estimate {

double SystolicUnit::Space::sweep(double now) {
  for (; !leaving_.empty() && leaving_.front().first <= now; leaving_.pop_front())
    bytes_ -= leaving_.front().second;
  return leaving_.empty() ? kNever : leaving_.front().first;
}

SystolicUnit::SystolicUnit(Machine& machine, std::span<Stepper* const> tasks, Index most_blocks)
    : Engine(machine.agenda), machine_(machine), config_(machine.chip.digital), tags_(machine) {
  for (Stepper* task : tasks) duties_.push_back({task, {machine.loads, task->number, most_blocks}});
}

void SystolicUnit::grant(Stepper& task) {
  gate_.add(task);
  if (loading_ == nullptr) wake_at(task.ready());
}

void SystolicUnit::act(double now) {
  drain(now);
  operand_space_.sweep(now);
  sum_space_.sweep(now);
  if (operand_space_.bytes() == 0) sum_reserve_ = 0;
  load(now);
  compute(now);
  issue_bursts(now);
  wake_at(std::min(operand_space_.sweep(-kNever), sum_space_.sweep(-kNever)));
  if (!sums_.empty()) wake_at(sums_.front().done());
  if (!operands_.empty() && operands_.front().done() > now) wake_at(operands_.front().done());
}

void SystolicUnit::drain(double now) {
  for (; stored_ > 0 && sums_.front().done() <= now; sums_.pop_front(), --stored_) {
    const Duty& duty = *sums_.front().duty;
    sum_space_.leave_at(now + duty.blocks.sums_linger, duty.blocks.room.sums);
    if (sums_.front().position + 1 < duty.blocks.results) continue;
    --steps_;
    Stepper& task = *duty.task;
    const double written = machine_.write_results(
        task.node, now + machine_.chip.simd.pipeline_cycles + 1, task.work.write);
    task.read.add(written, now);
    if (task.write(written)) task.complete(written);
  }
}

/// The loader turns to the next block once it has asked for all of the last.
void SystolicUnit::load(double now) {
  while (operands_.empty() || operands_.back().bursts.left == 0) {
    if (loader_free_ > now) return wake_at(loader_free_);
    if (loading_ == nullptr && !begin_step(now)) return;
    const Blocks& blocks = loading_->blocks;
    if (!has_room(blocks)) return;
    operand_space_.take(blocks.room.operands);
    sum_reserve_ = std::max(sum_reserve_, blocks.sum_reserve);
    double landed = now;
    if (blocks.fetch.words > 0) {
      const int node = loading_->task->node;
      loader_free_ = machine_.free_at(Stations::of(node, Resource::sequencer_reads));
      landed = machine_.move(node, Resource::sequencer_reads, now + 1, blocks.fetch) +
               machine_.chip.sram.latency_cycles;
    }
    const Index count = blocks.results * blocks.depth;
    operands_.push_back(
        {loading_, next_block_, landed, Batch(blocks.loads.share(next_block_, count))});
    if (++next_block_ == count) loading_ = nullptr;
  }
}

/// The oldest sample goes first, and within it the task that is nearest to the output.
bool SystolicUnit::begin_step(double now) {
  if (steps_ == artifact::kMostSystolicSteps) return false;
  Stepper* task = gate_.take_least(
      *this, now, [](const Stepper* each) { return std::pair(each->sample(), -each->number); });
  if (task == nullptr) return false;
  ++steps_;
  loading_ = &duties_[task->place];
  next_block_ = 0;
  task->start(now);
  return true;
}

bool SystolicUnit::has_room(const Blocks& blocks) const {
  if (!config_.double_buffer && operand_space_.bytes() > 0) return false;
  const Index for_sums = std::max({sum_space_.bytes(), sum_reserve_, blocks.sum_reserve});
  return operand_space_.bytes() + blocks.room.operands + for_sums <= config_.scratchpad_bytes;
}

void SystolicUnit::compute(double now) {
  if (array_free_ > now) return wake_at(array_free_);
  if (operands_.empty() || operands_.front().done() > now) return;
  const Duty& duty = *operands_.front().duty;
  const Index position = operands_.front().position;
  const Blocks& blocks = duty.blocks;
  if (position % blocks.depth == 0) {
    if (operand_space_.bytes() + sum_space_.bytes() + blocks.room.sums > config_.scratchpad_bytes)
      return;
    sum_space_.take(blocks.room.sums);
  }
  operands_.pop_front();
  array_free_ = now + blocks.array_cycles;
  wake_at(array_free_);
  array_empty_ = std::max(array_empty_, array_free_ + blocks.tail_cycles);
  operand_space_.leave_at(array_free_ + blocks.operands_linger, blocks.room.operands);
  if ((position + 1) % blocks.depth != 0) return;
  output_free_ = std::max(output_free_, array_empty_) + blocks.output_cycles;
  const Index result = position / blocks.depth;
  sums_.push_back(
      {&duty, result, output_free_, Batch(blocks.stores.share(result, blocks.results))});
}

/// Stores go first.
void SystolicUnit::issue_bursts(double now) {
  while (stored_ < sums_.size() && sums_[stored_].bursts.left == 0) ++stored_;
  const double next_store = stored_ < sums_.size() ? sums_[stored_].ready : kNever;
  const bool loads = !operands_.empty() && operands_.back().bursts.left > 0;
  const double due = std::max(port_free_, loads ? now : next_store);
  if (due > now) return wake_at(due);
  const bool stores = next_store <= now;
  Held& held = stores ? sums_[stored_] : operands_.back();
  const BurstRoute& route = stores ? held.duty->blocks.stores : held.duty->blocks.loads;
  port_free_ = tags_.issue(held.bursts, {route.passages, route.round_trip, route.spacing});
  if (!stores) loader_free_ = std::max(loader_free_, port_free_);
  wake_at(port_free_);
}

}  // namespace acim::estimate
