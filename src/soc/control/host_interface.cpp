#include "acim/soc/control/host_interface.hpp"

#include <algorithm>

namespace acim::soc {
namespace {

std::string describe_cause(std::uint32_t cause) {
  switch (cause) {
    case ACIM_FAULT_ABI: return "its firmware was built for another ABI version";
    case ACIM_FAULT_BUFFER_BOUNDS: return "a buffer lies outside the SRAM";
    case ACIM_FAULT_REGION_BOUNDS: return "a region lies outside the array";
    case ACIM_FAULT_WEIGHT_HANDLE: return "an array does not hold the expected weights";
    case ACIM_FAULT_CALIBRATION_EPOCH: return "its calibration epoch is not the launch's";
    case ACIM_FAULT_HEALTH_EPOCH: return "its health epoch is not the launch's";
    case ACIM_FAULT_TIMEOUT: return "no command completed within controller.timeout_cycles";
    case ACIM_FAULT_PROTOCOL: return "mail between its firmware and the host broke the protocol";
    default: return fmt::format("its firmware reported cause {}", cause);
  }
}

}  // namespace

HostInterface::HostInterface(const sc_core::sc_module_name& name, Context& context, HostSetup setup)
    : ControlBlock(name, context),
      setup_(std::move(setup)),
      tasks_(setup_.tasks.size()),
      nodes_(setup_.nodes.size()) {
  registers.bind(*this);
  view_.timeout_cycles =
      static_cast<std::uint32_t>(setup_.config.timeout_cycles.value_or(ACIM_NONE));
  latest_ = earlier_ = view_;
}

HostStatus HostInterface::status() const {
  switch (phase_) {
    case Phase::booting: return HostStatus::booting;
    case Phase::ready: return HostStatus::ready;
    case Phase::done: return HostStatus::done;
    case Phase::fault: return HostStatus::fault;
    case Phase::cancelling:
    case Phase::draining: return HostStatus::recovering;
    default: return timeout_ ? HostStatus::recovering : HostStatus::running;
  }
}

void HostInterface::step(Cycle now) {
  drive_interrupt();
  apply_writes(now);
  while (mail_in.peek(now) != nullptr) take_mail(mail_in.pop(now));
  take_completions(now);
  // One phase a cycle, so that what each sends stays in order.
  const Phase before = phase_;
  advance(now);
  if (phase_ != before) wake_at(now + 1);
  send_waiting(now);
  publish(now);
}

void HostInterface::take_mail(const Mail& mail) {
  if (phase_ == Phase::fault) return;
  NodeState& node = nodes_[node_index(mail.terminal)];
  const MailWords words = MailWords::of(mail);
  const bool launched = phase_ != Phase::booting && phase_ != Phase::ready;
  if (mail.subject == expected_answer() && !node.answered) {
    node.answered = true;
  } else if (mail.subject == ACIM_MAIL_DONE && launched) {
    node.done = true;
  } else if (mail.subject != ACIM_MAIL_FAULT) {
    raise_fault({mail.terminal, {ACIM_FAULT_PROTOCOL, ACIM_NONE}});
  } else if (words.value != ACIM_FAULT_TIMEOUT || !launched) {
    raise_fault({mail.terminal, words});
  } else if (!timeout_) {
    timeout_ = {mail.terminal, words};
  }
}

std::optional<AcimMail> HostInterface::expected_answer() const {
  switch (phase_) {
    case Phase::booting:
    case Phase::resetting: return ACIM_MAIL_READY;
    case Phase::launching: return ACIM_MAIL_STARTED;
    case Phase::cancelling: return ACIM_MAIL_CANCELLED;
    default: return std::nullopt;
  }
}

void HostInterface::take_completions(Cycle now) {
  if (next_completion(now) == nullptr) return;
  while (LinkIn<Completion>* link = next_completion(now))
    ++tasks_.at(link->pop(now).task).completed;
  if (phase_ == Phase::resetting) return;  // too late: the relaunch repeats these samples
  if (phase_ == Phase::running) set_deadline(kNever);

  std::optional<Index> stored;
  Index retired = run_samples_;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (setup_.tasks[task].steps == 0) continue;
    retired = std::min(retired, tasks_[task].completed);
    if (setup_.tasks[task].writes_host)
      stored = std::min(stored.value_or(run_samples_), tasks_[task].completed);
  }
  finish_samples(stored.value_or(0), std::min(retired, stored.value_or(0)), now);
}

void HostInterface::finish_samples(Index stored, Index retired, Cycle now) {
  if (stored > std::ssize(finish_cycles_)) finish_cycles_.resize(stored, now);
  if (retired <= retired_) return;
  retired_ = retired;
  view_.events |= kSampleFinished;
}

void HostInterface::advance(Cycle now) {
  switch (phase_) {
    case Phase::booting:
      if (all_answered()) phase_ = Phase::ready;
      break;
    case Phase::ready:
    case Phase::done:
      if (start_requested_) begin_run();
      break;
    case Phase::resetting:
      if (all_answered() && (view_.paced != 0 || !is_starved())) launch();
      break;
    case Phase::launching:
      if (!all_answered()) break;
      phase_ = Phase::running;
      if (!launch_cycle_) note_launch(now);
      run(now);
      break;
    case Phase::running: run(now); break;
    case Phase::cancelling:
      if (!all_answered()) break;
      phase_ = Phase::draining;
      set_deadline(now + timeout_cycles().value_or(1));
      break;
    case Phase::draining:
      if (now >= deadline_) reset_nodes();
      break;
    case Phase::fault: break;
  }
}

void HostInterface::begin_run() {
  start_requested_ = false;
  run_samples_ = view_.samples;
  view_.retries = 0;
  launch_cycle_.reset();
  finish_cycles_.clear();
  retired_ = 0;
  if (phase_ == Phase::done) {
    reset_nodes();
  } else {
    phase_ = Phase::resetting;  // a chip fresh from start-up has already answered ready
  }
}

void HostInterface::note_launch(Cycle now) {
  launch_cycle_ = now;
  view_.launch_cycle = static_cast<std::uint32_t>(now);
  if (view_.paced != 0) view_.events |= kLaunched;
}

void HostInterface::launch() {
  const Index first = retired_;
  std::ranges::fill(tasks_, TaskState{first, first});
  std::ranges::fill(nodes_, NodeState{});
  timeout_.reset();
  if (setup_.phase_samples) {
    // Samples that arrive over time must not wait for a batch to fill.
    const auto batch = static_cast<std::uint32_t>(view_.paced != 0 ? 1 : *setup_.phase_samples);
    broadcast(Phase::launching, ACIM_MAIL_BATCH, {batch, 0});
  }
  broadcast(Phase::launching, ACIM_MAIL_LAUNCH,
            {static_cast<std::uint32_t>(run_samples_ - first),
             ACIM_EPOCHS(view_.calibration_epoch, view_.health_epoch)});
}

void HostInterface::run(Cycle now) {
  if (now >= deadline_ && !timeout_) {
    timeout_ = {setup_.terminal, {ACIM_FAULT_TIMEOUT, unfinished_task().value_or(ACIM_NONE)}};
  }
  if (timeout_) {
    recover();
    return;
  }
  issue_commands(now);
  if (unfinished_task()) {
    const std::optional<Cycle> patience = timeout_cycles();
    if (patience && deadline_ == kNever) set_deadline(now + *patience);
  } else if (view_.available >= run_samples_ && std::ranges::all_of(nodes_, &NodeState::done)) {
    // For a program that writes nothing to the host.
    finish_samples(run_samples_, run_samples_, now);
    phase_ = Phase::done;
    view_.events |= kRunDone;
  }
}

void HostInterface::issue_commands(Cycle now) {
  const Index allowed = std::min<Index>(run_samples_, view_.available);
  for (int task = 0; task < std::ssize(tasks_); ++task) {
    const Index steps = setup_.tasks[task].steps;
    LinkOut<Command>& link = commands[static_cast<int>(setup_.tasks[task].engine)];
    Index& issued = tasks_[task].issued;
    for (; steps > 0 && issued < allowed && link.can_send(now, task); ++issued) {
      link.send({task, issued * steps, steps}, now, task);
      ++commands_;
    }
  }
}

void HostInterface::recover() {
  // Nodes that time out because the driver gave them nothing to do are not at fault.
  if (!is_starved()) {
    if (std::cmp_equal(view_.retries, setup_.config.retries)) {
      raise_fault(timeout_.value());
      return;
    }
    ++view_.retries;
  }
  ++recoveries_;
  cancel_nodes(Phase::cancelling);
}

void HostInterface::raise_fault(const Fault& fault) {
  view_.fault_node = fault.node;
  view_.fault_cause = fault.words.value;
  view_.fault_task = fault.words.detail;
  view_.events |= kFaultRaised;
  cancel_nodes(Phase::fault);
}

void HostInterface::cancel_nodes(Phase next) {
  unsent_orders_.push({TileOrder::Kind::cancel, 0});
  broadcast(next, ACIM_MAIL_CANCEL);
}

void HostInterface::reset_nodes() {
  const Index first = retired_;
  unsent_orders_.push({TileOrder::Kind::reset, first});
  broadcast(Phase::resetting, ACIM_MAIL_RESET, {static_cast<std::uint32_t>(first), 0});
}

void HostInterface::broadcast(Phase next, AcimMail subject, MailWords words) {
  phase_ = next;
  set_deadline(kNever);
  for (NodeState& node : nodes_) node.answered = false;
  for (const HostSetup::Node& node : setup_.nodes) {
    unsent_mail_.push({node.terminal, subject, words.packed()});
  }
}

void HostInterface::send_waiting(Cycle now) {
  while (!unsent_orders_.empty() && orders.can_send(now)) orders.send(unsent_orders_.pop(), now);
  while (!unsent_mail_.empty() && mail_out.can_send(now)) mail_out.send(unsent_mail_.pop(), now);
}

void HostInterface::set_deadline(Cycle cycle) {
  deadline_ = cycle;
  set_alarm(cycle);
}

std::optional<Cycle> HostInterface::timeout_cycles() const {
  if (view_.timeout_cycles == ACIM_NONE) return std::nullopt;
  return view_.timeout_cycles;
}

bool HostInterface::is_starved() const {
  return retired_ < run_samples_ && retired_ >= view_.available;
}

bool HostInterface::all_answered() const {
  return unsent_orders_.empty() && std::ranges::all_of(nodes_, &NodeState::answered);
}

std::size_t HostInterface::node_index(int terminal) const {
  const auto node = std::ranges::find(setup_.nodes, terminal, &HostSetup::Node::terminal);
  ensure(node != setup_.nodes.end(), "{}: terminal {} has no tasks", path(), terminal);
  return node - setup_.nodes.begin();
}

std::optional<std::uint32_t> HostInterface::unfinished_task() const {
  const auto task =
      std::ranges::find_if(tasks_, [](const TaskState& t) { return t.completed < t.issued; });
  if (task == tasks_.end()) return std::nullopt;
  return static_cast<std::uint32_t>(task - tasks_.begin());
}

std::string HostInterface::describe_fault() const {
  if (phase_ != Phase::fault) return "";
  const int terminal = static_cast<int>(view_.fault_node);
  HostSetup::Node node{terminal, "host", {}};
  for (const TaskSetup& task : setup_.tasks) node.task_names.push_back(task.name);
  if (terminal != setup_.terminal) node = setup_.nodes[node_index(terminal)];

  std::string sentence = node.name + " reported a fault";
  if (view_.fault_task < node.task_names.size()) {
    sentence += " in task " + node.task_names[view_.fault_task];
  }
  sentence += ": " + describe_cause(view_.fault_cause);
  if (view_.fault_cause == ACIM_FAULT_TIMEOUT) {
    sentence += fmt::format(", with all {} of controller.retries used", view_.retries);
  }
  // Firmware that checks no version trips over the first mail that it does not know.
  if (setup_.phase_samples &&
      (view_.fault_cause == ACIM_FAULT_ABI || view_.fault_cause == ACIM_FAULT_PROTOCOL)) {
    sentence +=
        ". The program has phases, which need firmware of ABI version 2; for version 1, compile "
        "with mapper.max_phases=1";
  }
  return sentence;
}

std::string HostInterface::describe_wait() const {
  if (phase_ == Phase::fault) return describe_fault();
  if (phase_ == Phase::ready || phase_ == Phase::done) return path() + " waits for a start";
  if (phase_ == Phase::draining) return path() + " waits for the chip to drain";
  if (const auto task = unfinished_task(); task && phase_ == Phase::running) {
    return fmt::format("{} waits for task {} to complete sample {}", path(),
                       setup_.tasks[*task].name, tasks_[*task].completed);
  }
  const bool running = phase_ == Phase::running;
  const auto silent =
      std::ranges::find(nodes_, false, running ? &NodeState::done : &NodeState::answered);
  if (silent == nodes_.end() || (running && view_.available < run_samples_)) {
    return fmt::format("{} waits for the driver to make sample {} available", path(),
                       view_.available);
  }
  return fmt::format("{} waits for the firmware of {} to {}", path(),
                     setup_.nodes[silent - nodes_.begin()].name,
                     running ? "report done" : "answer");
}

}  // namespace acim::soc
