#include "acim/soc/control/controller_registers.hpp"

#include <algorithm>

namespace acim::soc {

ControllerRegisters::ControllerRegisters(const sc_core::sc_module_name& name, ControlBlock& owner,
                                         const ControllerSetup& setup)
    : sc_module(name),
      owner_(owner),
      setup_(setup),
      image_(load_firmware(setup)),
      tasks_(setup.tasks.size()) {
  socket.bind(*this);
}

std::uint32_t ControllerRegisters::interrupt_lines(Cycle now) {
  std::uint32_t lines = 0;
  if (owner_.next_completion(now) != nullptr) lines |= ACIM_IRQ_COMPLETION;
  if (owner_.mail_in.peek(now) != nullptr) lines |= ACIM_IRQ_MAIL;
  if (timer_ <= now) lines |= ACIM_IRQ_TIMER;
  return lines;
}

const TaskSetup* ControllerRegisters::unfinished_task() const {
  const auto found =
      std::ranges::find_if(tasks_, [](const TaskState& task) { return task.outstanding > 0; });
  return found == tasks_.end() ? nullptr : &setup_.tasks[found - tasks_.begin()];
}

std::optional<std::uint32_t> ControllerRegisters::read(std::uint64_t address, bool debug) {
  const TileState& tile = setup_.tile;
  switch (address - ACIM_REGISTER_BASE) {
    case ACIM_REG_ABI_VERSION: return setup_.abi_version;
    case ACIM_REG_SRAM_BYTES: return tile.sram_bytes;
    case ACIM_REG_ARRAY_ROWS: return tile.array_rows;
    case ACIM_REG_ARRAY_COLUMNS: return tile.array_columns;
    case ACIM_REG_WEIGHT_HANDLE:
      return selected_array_ < tile.weight_handles.size() ? tile.weight_handles[selected_array_]
                                                          : ACIM_NONE;
    case ACIM_REG_CALIBRATION_EPOCH: return tile.calibration_epoch;
    case ACIM_REG_HEALTH_EPOCH: return tile.health_epoch;
    case ACIM_REG_QUEUE_DEPTH: return setup_.config.queue_commands;
    case ACIM_REG_COMPLETION: return debug ? ACIM_NONE : take_completion(owner_.context().now());
    case ACIM_REG_INBOX_SUBJECT: return debug ? ACIM_NONE : take_mail(owner_.context().now());
    case ACIM_REG_INBOX_VALUE: return inbox_.value;
    case ACIM_REG_INBOX_DETAIL: return inbox_.detail;
    default: return std::nullopt;
  }
}

tlm::tlm_response_status ControllerRegisters::write(std::uint64_t address, std::uint32_t value,
                                                    const sc_core::sc_time& /*delay*/) {
  const Cycle now = owner_.context().now();
  bool accepted = true;
  switch (address - ACIM_REGISTER_BASE) {
    case ACIM_REG_ARRAY_SELECT: selected_array_ = value; break;
    case ACIM_REG_COMMAND_STEPS: command_steps_ = value; break;
    case ACIM_REG_COMMAND_TASK: accepted = send_command(value, now); break;
    case ACIM_REG_CANCEL: accepted = send_order({TileOrder::Kind::cancel, 0}, now); break;
    case ACIM_REG_RESET: accepted = send_order({TileOrder::Kind::reset, value}, now); break;
    case ACIM_REG_PHASE_SAMPLES: phase_samples_ = value; break;
    case ACIM_REG_PHASE:
      accepted = send_order({TileOrder::Kind::enter, phase_samples_, static_cast<int>(value)}, now);
      break;
    case ACIM_REG_OUTBOX_VALUE: outbox_.value = value; break;
    case ACIM_REG_OUTBOX_DETAIL: outbox_.detail = value; break;
    case ACIM_REG_OUTBOX_SUBJECT: accepted = send_mail(value, now); break;
    case ACIM_REG_TIMER: set_timer(value, now); break;
    default: return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  return accepted ? tlm::TLM_OK_RESPONSE : kTryAgain;
}

sc_core::sc_time ControllerRegisters::access_time() const {
  return owner_.context().time_of(setup_.config.register_cycles);
}

bool ControllerRegisters::get_direct_mem_ptr(tlm::tlm_generic_payload& payload,
                                             tlm::tlm_dmi& region) {
  if (payload.get_address() - ACIM_MEMORY_BASE >= image_.memory.size()) return false;
  region.set_dmi_ptr(image_.memory.data());
  region.set_start_address(ACIM_MEMORY_BASE);
  region.set_end_address(ACIM_MEMORY_BASE + image_.memory.size() - 1);
  region.allow_read_write();
  return true;
}

std::uint32_t ControllerRegisters::take_completion(Cycle now) {
  LinkIn<Completion>* link = owner_.next_completion(now);
  if (link == nullptr) return ACIM_NONE;
  const int task = link->pop(now).task;
  --tasks_.at(task).outstanding;
  ++taken_;
  return task;
}

std::uint32_t ControllerRegisters::take_mail(Cycle now) {
  if (owner_.mail_in.peek(now) == nullptr) return ACIM_NONE;
  const Mail mail = owner_.mail_in.pop(now);
  inbox_ = MailWords::of(mail);
  ++taken_;
  return mail.subject;
}

bool ControllerRegisters::send_command(std::uint32_t task, Cycle now) {
  if (task >= tasks_.size()) {
    fail<ChipFailure>("a command for task {}, but the node has {} tasks", task, tasks_.size());
  }
  const TaskSetup& setup = setup_.tasks[task];
  TaskState& state = tasks_[task];
  const Index left = setup.steps == 0 ? 0 : setup.steps - state.next_step % setup.steps;
  if (command_steps_ == 0 || command_steps_ > left) {
    fail<ChipFailure>("a command of {} steps for task {}, which has {} left in its sample",
                      command_steps_, setup.name, left);
  }
  const int channel = static_cast<int>(task);
  LinkOut<Command>& link = owner_.commands[static_cast<int>(setup.engine)];
  if (!link.can_send(now, channel)) return false;
  link.send({channel, state.next_step, command_steps_}, now, channel);
  state.next_step += command_steps_;
  ++state.outstanding;
  ++commands_;
  return true;
}

bool ControllerRegisters::send_order(TileOrder order, Cycle now) {
  if (!owner_.orders.can_send(now)) return false;
  owner_.orders.send(order, now);
  if (order.kind == TileOrder::Kind::reset) {
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      tasks_[task] = {order.sample * setup_.tasks[task].steps, 0};
    }
  }
  return true;
}

bool ControllerRegisters::send_mail(std::uint32_t subject, Cycle now) {
  if (!owner_.mail_out.can_send(now)) return false;
  owner_.mail_out.send({setup_.host_terminal, static_cast<int>(subject), outbox_.packed()}, now);
  if (subject == ACIM_MAIL_FAULT) ++(outbox_.value == ACIM_FAULT_TIMEOUT ? timeouts_ : faults_);
  return true;
}

void ControllerRegisters::set_timer(std::uint32_t cycles, Cycle now) {
  timer_ = cycles == ACIM_NONE ? kNever : now + std::max<Cycle>(cycles, 1);
  owner_.set_alarm(timer_);
}

}  // namespace acim::soc
