#include "estimate/analog_unit.hpp"

#include <map>

#include "acim/perf/cost.hpp"

namespace acim::estimate {

/// Fires once it has a vector, and its ADC bank has room for the codes.
class AnalogUnit::Array {
 public:
  Array(Index registers, Index code_slots) : registers_(registers), code_slots_(code_slots) {}

  double register_free() const { return register_free_; }
  double next_codes() const { return next_codes_; }
  Region& oldest() const { return *firings_.front().region; }

  void queue(Region& region, double fetched, double now) {
    ++queued_;
    firings_.push_back({&region, fetched});
    fire(now);
  }

  /// The oldest firing's codes leave the ADC bank at `combined`.
  void release(double combined, double now) {
    firings_.pop_front();
    combined_.add(combined, now);
    fire(now);
  }

 private:
  /// Its time is that of its vector until it is fired, and then that of its codes.
  struct Firing {
    Region* region = nullptr;
    double time = 0;
  };

  void fire(double now) {
    while (fired_.count() < std::min(queued_, combined_.count() + code_slots_)) {
      Firing& firing = firings_[fired_.count() - combined_.count()];
      const double begin =
          std::max({firing.time, fired_.last(), combined_.known(fired_.count() + 1 - code_slots_)});
      firing.time = begin + firing.region->latency;
      fired_.add(begin + firing.region->interval, now);
    }
    register_free_ = fired_.when(queued_ - registers_);
    next_codes_ = firings_.empty() ? kNever : firings_.front().time;
  }

  const Index registers_;
  const Index code_slots_;
  Index queued_ = 0;
  double register_free_ = 0;
  double next_codes_ = kNever;
  std::deque<Firing> firings_;
  Series fired_;
  Series combined_;
};

AnalogUnit::AnalogUnit(Machine& machine, SimdUnit& simd, std::span<Stepper* const> tasks)
    : Engine(machine.agenda), machine_(machine), simd_(simd), duties_(tasks.size()) {
  // A pipelined bank holds the codes of every firing in flight, beside those being added up.
  Index in_flight = 1;
  double least_latency = kNever;
  for (const Stepper* task : tasks) {
    for (const perf::Firing& firing : task->work.cost.firings) {
      in_flight = std::max(in_flight, ceil_div(firing.time.latency, firing.time.interval));
      least_latency = std::min(least_latency, real(firing.time.latency));
    }
  }
  simd.serve(*this, least_latency);
  const Index registers = machine.chip.sequencer.input_registers;
  std::map<int, Array*> known;
  for (Stepper* task : tasks) {
    const perf::TaskCost& cost = task->work.cost;
    Duty& duty = duty_of(*task);
    duty = {task, {}, real(cost.step.simd), 0, std::ssize(cost.firings)};
    for (const perf::Firing& firing : cost.firings) {
      Array*& array = known[firing.array];
      if (array == nullptr)
        array = arrays_.emplace_back(std::make_unique<Array>(registers, in_flight + 1)).get();
      const double combine = real(perf::combine_cycles(machine.chip.simd, firing.time.conversions));
      duty.regions.push_back(
          {&duty, array, real(firing.time.interval), real(firing.time.latency), combine});
      duty.finish_cycles -= combine;
    }
  }
}

AnalogUnit::~AnalogUnit() = default;

double AnalogUnit::registers_free(const Stepper& task) {
  double free = 0;
  for (const Region& region : duty_of(task).regions)
    free = std::max(free, region.array->register_free());
  return free;
}

void AnalogUnit::grant(Stepper& task) {
  gate_.add(task);
  wake_at(std::max(task.ready(), registers_free(task)));
}

void AnalogUnit::act(double now) {
  const auto free_at = [&](const Stepper& task) { return registers_free(task); };
  while (Stepper* task = gate_.take(*this, now, free_at)) {
    const double fetched =
        machine_.move(task->node, Resource::sequencer_reads, now + kClaimCycles, task->work.fetch);
    for (Region& region : duty_of(*task).regions) {
      region.array->queue(region, fetched + machine_.chip.sram.latency_cycles + 1, now);
      simd_.expect_codes(region.array->next_codes());
    }
    task->fetched.add(fetched, now);
    task->start(now);
  }
}

double AnalogUnit::give_codes(double now) {
  double next = kNever;
  for (const std::unique_ptr<Array>& array : arrays_) {
    if (array->next_codes() <= now) {
      const bool was_full = array->register_free() == kNever;
      array->release(take_codes(array->oldest(), now), now);
      if (was_full) wake_at(array->register_free());
    }
    next = std::min(next, array->next_codes());
  }
  return next;
}

/// Returns when the codes have left the ADC bank.
double AnalogUnit::take_codes(Region& region, double now) {
  const double combined = simd_.combine(region.combine_cycles, now);
  Duty& duty = *region.duty;
  if (region.combined == duty.finished) --duty.awaited;
  ++region.combined;
  if (duty.awaited > 0) return combined;
  ++duty.finished;
  duty.awaited = std::ranges::count(duty.regions, duty.finished, &Region::combined);
  simd_.admit(*duty.task, duty.finish_cycles, now + 1);
  return combined;
}

}  // namespace acim::estimate
