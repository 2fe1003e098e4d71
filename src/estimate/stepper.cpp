#include "estimate/stepper.hpp"

#include <cmath>

namespace acim::estimate {
namespace {

/// A run goes through more lists of needs side by side than a processor's prefetcher can follow.
constexpr std::ptrdiff_t kNeedsAhead = 16;

}  // namespace

Stepper::Stepper(Machine& machine, Plan& plan, const Outline& outline, int task)
    : number(task),
      node(machine.work.program.tasks[task].node),
      work(machine.work.tasks[task]),
      machine_(machine),
      plan_(plan),
      outline_(outline.waits[task]),
      need_(outline_.needs.data()),
      ready_(real(machine.work.program.tasks[task].pacing.delay_cycles)),
      unwritten_(work.cost.steps) {}

void Stepper::connect(Engine& engine, Network& network, std::span<Stepper> all) {
  engine_ = &engine;
  network_ = &network;
  for (const Tie& tie : outline_.ties) {
    const Signal& signal = sources_.emplace_back(source_of(tie, all)).signal;
    signal.series->remember_for(signal.delay);
  }
  const config::Chip& chip = machine_.chip;
  const artifact::Task& task = machine_.work.program.tasks[number];
  const bool sends = !work.messages.empty();
  if (sends || task.pacing.barrier) {
    own_steps_ = {sends ? &network.departures(number) : &written_};
    own_lead_ = task.pacing.barrier ? 0 : task.outbox.value().steps - 1;
  }
  // The firmware queues a command for each completion, and the host one for each slot of its ring.
  const bool on_host = node == chip.noc.host_terminal();
  commands_ = {on_host ? &plan_.finished : &completed_};
  command_lead_ = (on_host ? chip.memory.host.ring_samples : chip.controller.queue_commands) - 1;
}

Stepper::Source Stepper::source_of(const Tie& tie, std::span<Stepper> all) {
  Stepper& other = all[tie.other];
  const Index period = tie.period;
  if (!tie.wait.for_room)
    return {tie.route ? network_->arrivals(tie.other, *tie.route, node) : Signal{&other.written_},
            period};
  const artifact::Task& reader = machine_.work.program.tasks[tie.other];
  const int tensor = reader.buffers[tie.wait.buffer.buffer].tensor;
  const bool only_driven =
      reader.engine == artifact::Engine::ace &&
      std::ranges::count(reader.operation.operands, tensor, &kernel::Operand::tensor) == 0;
  Series& releases = only_driven ? other.fetched : other.read;
  return {tie.route ? network_->credits(tie.wait.buffer, releases, node) : Signal{&releases},
          period};
}

void Stepper::await_turn(const Signal& entered, Index turn, Index turns) {
  entered.series->remember_for(entered.delay);
  turns_.push_back({{entered, turns}, turn});
}

inline bool Stepper::await(const Signal& signal, Index nth) {
  if (nth > signal.series->count()) {
    signal.series->call_at(nth, *this);
    return false;
  }
  ready_ = std::max(ready_, signal.series->known(nth) + signal.delay);
  return true;
}

void Stepper::resume() {
  if (sample_ == plan_.samples) return;
  for (; need_->tie != Need::kEndOfStep; ++need_) {
    const Source& source = sources_[need_->tie];
    if (!await(source.signal, sample_ * source.period + need_->count)) return;
  }
  if (own_steps_.series != nullptr && !await(own_steps_, started_ - own_lead_)) return;
  if (step_ == 0) {
    if (!await(commands_, sample_ - command_lead_)) return;
    for (const auto& [source, number] : turns_) {
      if (!await(source.signal, sample_ / plan_.batch * source.period + number + 1)) return;
    }
  }
  engine_->grant(*this);
}

void Stepper::start(double now) {
  if (started_++ == 0) began_ = now;
  ++need_;
  __builtin_prefetch(need_ + std::min(kNeedsAhead, &outline_.needs.back() - need_));
  if (++step_ == work.cost.steps) {
    step_ = 0;
    ++sample_;
    need_ = outline_.needs.data();
  }
  ready_ = now + kClaimCycles;
  resume();
}

bool Stepper::write(double time) {
  written_.add(time, machine_.now());
  network_->send(number, work.cost.steps - unwritten_, time);
  if (--unwritten_ > 0) return false;
  if (written_.count() == work.cost.steps) ended_ = time;
  unwritten_ = work.cost.steps;
  return true;
}

void Stepper::complete(double time) {
  const config::Chip& chip = machine_.chip;
  time += chip.sram.latency_cycles + 1;
  if (node != chip.noc.host_terminal()) {
    time = machine_.serve(Stations::of(node, Resource::controller), time,
                          real(completion_cycles(chip.controller)));
  }
  completed_.add(time, machine_.now());
  plan_.on_completion(*this);
}

Range Stepper::first_sample() const { return {std::llround(began_), std::llround(ended_)}; }

std::vector<artifact::Wait> Stepper::waits() const {
  std::vector<artifact::Wait> found;
  for (const Need* need = need_; need->tie != Need::kEndOfStep; ++need) {
    const Source& source = sources_[need->tie];
    if (sample_ * source.period + need->count > source.signal.series->count())
      found.push_back(outline_.ties[need->tie].wait);
  }
  return found;
}

}  // namespace acim::estimate
