#include "estimate/simd_unit.hpp"

namespace acim::estimate {
namespace {

/// Steps that have operand registers. The last are kept for the arrays.
constexpr Index kMostJobs = 4;
/// The lanes are booked at once for operands that come this soon, which saves a wake-up, unless
/// that would shut out codes.
constexpr double kSoonOperands = 8;

}  // namespace

SimdUnit::SimdUnit(Machine& machine, int node)
    : Engine(machine.agenda),
      machine_(machine),
      node_(node),
      lanes_(Stations::of(node, Stations::kLanes)) {}

double SimdUnit::registers_free() const { return taken_.when(admitted_ - (kMostJobs - 2)); }

void SimdUnit::grant(Stepper& task) {
  gate_.add(task);
  wake_at(std::max(task.ready(), registers_free()));
}

void SimdUnit::act(double now) {
  for (; !reading_.empty() && reading_.front().operands <= now; reading_.pop_front())
    compute(reading_.front());
  while (Stepper* task = gate_.take(*this, now, [&](const Stepper&) { return registers_free(); })) {
    admit(*task, real(task->work.cost.step.simd), now + kClaimCycles);
    task->start(now);
  }
  if (!reading_.empty()) wake_at(reading_.front().operands);
}

/// Steps that have their operands go first. Then every bank that has codes gives one firing's.
double SimdUnit::next_turn_for_codes(double now) const {
  if (codes_turn_ == now) return now;
  const double registers = taken_.when(admitted_ - (kMostJobs - 1));
  return std::max(machine_.free_at(lanes_),
                  registers == kNever ? reading_.front().operands + 1 : registers);
}

double SimdUnit::combine(double cycles, double now) {
  codes_turn_ = now;
  return machine_.serve(lanes_, now, cycles);
}

void SimdUnit::admit(Stepper& task, double cycles, double from) {
  const double now = machine_.now();
  const double read = machine_.move(node_, Stations::kReadPort, from, task.work.read);
  const Job job{&task, cycles, read + machine_.chip.sram.latency_cycles};
  ++admitted_;
  const bool has_rivals = task.work.cost.firings.empty() && codes_turn_ >= 0;
  const double soon = std::max(machine_.free_at(lanes_), now) + (has_rivals ? 0 : kSoonOperands);
  if (reading_.empty() && job.operands <= soon) {
    compute(job);
  } else {
    reading_.push_back(job);
    wake_at(job.operands);
  }
  task.read.add(read, now);
}

/// The SRAM takes two writes at a time, counted from when their steps begin to compute.
void SimdUnit::compute(const Job& job) {
  const double computed =
      machine_.serve(lanes_, std::max(job.operands, writes_[0] + 1), job.cycles);
  taken_.add(computed - job.cycles, machine_.now());
  const double written =
      machine_.move(node_, Stations::kWritePort, computed + machine_.chip.simd.pipeline_cycles,
                    job.task->work.write);
  writes_ = {writes_[1], written};
  if (job.task->write(written)) job.task->complete(written);
}

}  // namespace acim::estimate
