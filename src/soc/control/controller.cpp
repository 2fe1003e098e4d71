#include "acim/soc/control/controller.hpp"

#include <algorithm>

namespace acim::soc {

Controller::Controller(const sc_core::sc_module_name& name, Context& context, ControllerSetup setup)
    : ControlBlock(name, context),
      setup_(std::move(setup)),
      registers_("registers", *this, setup_) {
  bus_.bind(*this);
  bus_.bind(registers_.socket);
}

void Controller::start_of_simulation() {
  tlm::tlm_dmi region;
  payload_.set_address(ACIM_MEMORY_BASE);
  ensure(bus_->get_direct_mem_ptr(payload_, region), "{}: no direct access to memory", path());
  const std::size_t bytes = region.get_end_address() + 1 - region.get_start_address();
  riscv::Bus& bus = *this;
  core_.emplace(riscv::Memory{ACIM_MEMORY_BASE, {region.get_dmi_ptr(), bytes}}, bus,
                core_timing(setup_.config), registers_.image().entry_point);
  core_->set_reg(riscv::Core::kStackPointer, static_cast<std::uint32_t>(ACIM_MEMORY_BASE + bytes));
  core_->set_reg(riscv::Core::kFirstArgument, registers_.image().table_address);
}

void Controller::step(Cycle now) {
  riscv::Core& core = *core_;
  if (now < core.cycles()) return;  // it has run ahead, and will look again when it is due
  core.idle_until(now);
  if (spin_left() <= 0) report_spin();

  const Index retired = core.instructions();
  const Index taken = registers_.taken();
  state_ = execute(now);
  time_.enter(state_, now);
  if (state_ != State::busy) return;

  if (registers_.taken() != taken) spun_ = 0;
  core.run_ahead(now + std::min(setup_.run_ahead_cycles, spin_left()));
  spun_ += core.cycles() - now;
  instructions_ += core.instructions() - retired;
  if (!registers_.has_given_command()) start_up_instructions_ = instructions_.value();
  wake_at(core.cycles());
}

Controller::State Controller::execute(Cycle now) {
  switch (core_->step(registers_.interrupt_lines(now))) {
    case riscv::Outcome::sleeping: return State::sleeping;
    case riscv::Outcome::stalled: return State::stalled;
    case riscv::Outcome::interrupted: ++interrupts_; return State::busy;
    case riscv::Outcome::locked_up:
      fail<ChipFailure>("{}: in cycle {} the firmware trapped with no working handler: {}", path(),
                        now, to_string(core_->last_trap().value()));
    default: return State::busy;
  }
}

Cycle Controller::spin_left() const { return setup_.config.spin_limit_cycles - spun_; }

void Controller::report_spin() const {
  const std::optional<riscv::Trap>& trap = core_->last_trap();
  fail<ChipFailure>(
      "{}: the firmware spins at pc {:#010x}: it has executed for {} cycles without taking a "
      "completion or mail{}. Wait in wfi, or raise controller.spin_limit_cycles",
      path(), core_->pc(), spun_, trap ? " (its last trap: " + to_string(*trap) + ")" : "");
}

std::string Controller::describe_wait() const {
  const std::uint32_t pc = core_ ? core_->pc() : registers_.image().entry_point;
  if (state_ == State::busy) return fmt::format("{} executes at pc {:#010x}", path(), pc);
  if (state_ == State::stalled) {
    return fmt::format("{} is stalled at pc {:#010x} on a write to a full queue", path(), pc);
  }
  const TaskSetup* task = registers_.unfinished_task();
  return fmt::format("{} sleeps at pc {:#010x} {}", path(), pc,
                     task != nullptr ? "until task " + task->name + " completes a command"
                                     : "with no command under way");
}

riscv::Bus::Reply Controller::access(bool write, std::uint32_t address, int bytes,
                                     std::uint32_t& value) {
  prepare_access(payload_, write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND, address, value,
                 bytes);
  sc_core::sc_time delay;
  try {
    bus_->b_transport(payload_, delay);
  } catch (const ChipFailure& failure) {
    fail<ChipFailure>("{}: at pc {:#010x} the firmware issued {}", path(), core_->pc(),
                      failure.what());
  }
  if (payload_.is_response_ok()) return {Reply::Kind::done, context().cycles_in(delay)};
  const bool full = payload_.get_response_status() == ControllerRegisters::kTryAgain;
  return {full ? Reply::Kind::stall : Reply::Kind::fault};
}

tlm::tlm_sync_enum Controller::nb_transport_bw(tlm::tlm_generic_payload& /*payload*/,
                                               tlm::tlm_phase& /*phase*/,
                                               sc_core::sc_time& /*delay*/) {
  fail<std::logic_error>("{}: the core makes only blocking accesses", path());
}

}  // namespace acim::soc
