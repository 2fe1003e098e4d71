#include "estimate/simd_unit.hpp"

namespace acim::estimate {
namespace {

/// Steps that have operand registers. The last are kept for the arrays.
constexpr Index kMostJobs = 4;

}  // namespace

SimdUnit::SimdUnit(Machine& machine, int node)
    : Engine(machine.agenda), machine_(machine), node_(node) {}

void SimdUnit::serve(CodeSource& banks, double least_latency) {
  banks_ = &banks;
  least_latency_ = least_latency;
}

void SimdUnit::grant(Stepper& task) {
  gate_.add(task);
  wake_at(std::max(task.ready(), down_to(kMostJobs - 2)));
}

void SimdUnit::expect_codes(double time) {
  next_codes_ = std::min(next_codes_, time);
  wake_at(turn_for_codes(time));
}

void SimdUnit::act(double now) {
  compute_all(now);
  if (turn_for_codes(next_codes_) <= now) {
    next_codes_ = banks_->give_codes(now);
    compute_all(now);
  }
  const auto registers_free = [&](const Stepper&) { return down_to(kMostJobs - 2); };
  while (Stepper* task = gate_.take(*this, now, registers_free)) {
    admit(*task, real(task->work.cost.step.simd), now + kClaimCycles);
    task->start(now);
    compute_all(now);
  }
  wake_at(turn_for_codes(next_codes_));
  if (!jobs_.empty()) wake_at(next_start());
}

double SimdUnit::turn_for_codes(double codes) const {
  return std::max({codes, lanes_free_, down_to(kMostJobs - 1)});
}

/// The SRAM takes two writes at a time, counted from when their steps begin to compute.
double SimdUnit::next_start() const {
  return std::max({jobs_.back().operands, lanes_free_, writes_[0] + 1});
}

double SimdUnit::combine(double cycles, double now) {
  return lanes_free_ = std::max(lanes_free_, now) + cycles;
}

void SimdUnit::admit(Stepper& task, double cycles, double from) {
  Job job{&task, cycles, from};
  double read = from;
  if (task.work.read.words > 0) {
    read = machine_.move(node_, Resource::simd_reads, from, task.work.read);
    job.operands = read + machine_.chip.sram.latency_cycles;
  }
  jobs_.insert(std::ranges::lower_bound(jobs_, job.operands, std::greater<>(), &Job::operands),
               job);
  ++admitted_;
  task.read.add(read, machine_.now());
}

/// Steps that can start go before codes. They are booked ahead, which saves a wake-up, unless codes
/// could take the lanes first.
void SimdUnit::compute_all(double now) {
  while (!jobs_.empty()) {
    const double start = next_start();
    const double codes = std::min(next_codes_, now + least_latency_);
    if (start > std::max(now, turn_for_codes(codes))) return;
    const Job job = jobs_.back();
    jobs_.pop_back();
    lanes_free_ = start + job.cycles;
    taken_.add(start, now);
    const double written =
        machine_.move(node_, Resource::simd_writes,
                      lanes_free_ + machine_.chip.simd.pipeline_cycles, job.task->work.write);
    writes_ = {writes_[1], written};
    if (job.task->write(written)) job.task->complete(written);
  }
}

}  // namespace acim::estimate
