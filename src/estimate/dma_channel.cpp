#include "estimate/dma_channel.hpp"

#include <utility>

namespace acim::estimate {
namespace {

/// Between the engine, the host link and the host's memory, there and back.
constexpr double kHostHandovers = 4;

}  // namespace

DmaChannel::DmaChannel(Machine& machine, Plan& plan, Tags& tags, Stepper& task)
    : Engine(machine.agenda),
      machine_(machine),
      plan_(plan),
      tags_(tags),
      task_(task),
      memory_(task.work.memory.value()),
      config_(machine.chip.memory.dma) {}

void DmaChannel::grant(Stepper& task) {
  granted_ = true;
  wake_at(task.ready());
}

void DmaChannel::resume() {
  awaits_ring_ = false;
  wake_at(plan_.finished.last());
}

void DmaChannel::act(double now) {
  if (issued_ <= now) pass_batch();
  take_answers(now);
  if (granted_ && task_.ready() <= now && has_room(now)) start_step(now);
  if (issued_ <= now) issue_next(now);
  if (issued_ > now) wake_at(issued_);
  if (granted_ && task_.ready() > now) wake_at(task_.ready());
  if (!answers_.empty()) wake_at(answers_.front().time);
}

/// The channels take turns at the tags, with one access or one train of bursts each.
void DmaChannel::issue_next(double now) {
  const bool has_access =
      statuses_ > 0 || wants_descriptor(now) || batch_steps_ > 0 || form_batch(now);
  if (!has_access) return tags_.withdraw(*this);
  if (!tags_.take_turn(*this)) return;
  if (statuses_ > 0) {
    --statuses_;
    task_.complete(access(memory_.status));
  } else if (wants_descriptor(now)) {
    descriptors_.add(access(memory_.descriptor), now);
  } else {
    issue(batch_, memory_.joined[batch_steps_ - 1]);
  }
}

void DmaChannel::issue(Batch& batch, const MemoryTraffic& traffic) {
  const std::array passages = memory_passages(machine_.chip, memory_, traffic);
  const double on_wire = passages[0].cycles + passages[1].cycles;
  issued_ = tags_.issue(
      batch, {passages, memory_.latency + (memory_.on_host ? on_wire + kHostHandovers : 0)});
}

/// Returns when a single access is answered.
double DmaChannel::access(const MemoryTraffic& traffic) {
  Batch one(1);
  issue(one, traffic);
  return one.answered;
}

void DmaChannel::take_answers(double now) {
  for (; !answers_.empty() && answers_.front().time <= now; answers_.pop_front()) {
    for (Index step = 0; step < answers_.front().steps; ++step) {
      const double written = machine_.write_results(task_.node, now + 1, task_.work.write);
      if (memory_.loads) task_.read.add(written, now);
      if (!task_.write(written)) continue;
      if (memory_.on_host) {
        ++statuses_;
      } else {
        task_.complete(written);
      }
    }
  }
}

/// The host's descriptors are armed only for the commands in the queue, each of which leaves it as
/// its last step starts.
bool DmaChannel::wants_descriptor(double now) {
  const config::Chip& chip = machine_.chip;
  Index end =
      std::min(plan_.samples, passed_ / task_.work.cost.steps + config_.prefetch_descriptors + 1);
  if (memory_.on_host) end = std::min(end, task_.sample() + chip.controller.queue_commands);
  if (descriptors_.count() >= end) return false;
  const Index slot = descriptors_.count() + 1 - chip.memory.host.ring_samples;
  const double armed = memory_.on_host ? plan_.finished.when(slot) : 0;
  if (armed == kNever && !std::exchange(awaits_ring_, true)) plan_.finished.call_at(slot, *this);
  if (armed > now) wake_at(armed);
  return armed <= now;
}

/// The engine holds two bursts' worth, and two steps of a store may be on their way from the SRAM.
bool DmaChannel::has_room(double now) {
  const Index there = std::ranges::upper_bound(unissued_, now) - unissued_.begin();
  if (there * memory_.step_bytes >= 2 * Index{config_.burst_bytes}) return false;
  if (reads_[0] > now) wake_at(reads_[0]);
  return reads_[0] <= now;
}

void DmaChannel::start_step(double now) {
  granted_ = false;
  double reached = now;
  if (!memory_.loads) {
    const double read =
        machine_.move(task_.node, Resource::sequencer_reads, now + kClaimCycles, task_.work.fetch);
    task_.read.add(read, now);
    reads_ = {reads_[1], read + 1};
    reached = read + machine_.chip.sram.latency_cycles;
  }
  unissued_.push_back(reached);
  task_.start(now);
}

/// A burst that could grow waits a little for the next step.
bool DmaChannel::form_batch(double now) {
  if (unissued_.empty()) return false;
  const Index steps = task_.work.cost.steps;
  const Index most = std::min(std::ssize(memory_.joined), steps - passed_ % steps);
  const Index there = std::ranges::upper_bound(unissued_, now) - unissued_.begin();
  double due = std::max(unissued_.front(), descriptors_.when(passed_ / steps + 1));
  if (memory_.gathers && there > 0 && there < most) {
    const double next = there < std::ssize(unissued_) ? unissued_[there] : kNever;
    due = std::max(due, std::min(next, unissued_[there - 1] + config_.gather_cycles));
  }
  if (due > now) {
    wake_at(due);
    return false;
  }
  batch_steps_ = std::min(there, most);
  batch_ = Batch(memory_.joined[batch_steps_ - 1].accesses);
  return true;
}

void DmaChannel::pass_batch() {
  if (batch_steps_ == 0 || batch_.left > 0) return;
  answers_.push_back({batch_.answered, batch_steps_});
  unissued_.erase(unissued_.begin(), unissued_.begin() + batch_steps_);
  passed_ += std::exchange(batch_steps_, 0);
}

}  // namespace acim::estimate
