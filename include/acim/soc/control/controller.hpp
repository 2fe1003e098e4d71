#pragma once

#include <optional>

#include "acim/result/counter_kinds.hpp"
#include "acim/riscv/core.hpp"
#include "acim/soc/control/control_block.hpp"
#include "acim/soc/control/controller_registers.hpp"
#include "acim/soc/control/setup.hpp"
#include "acim/soc/counter.hpp"

namespace acim::soc {

/// A node's RV32IM core, running firmware from private memory. It runs ahead of the simulation
/// only through instructions that nobody else can see, and costs nothing while it sleeps.
///
/// Building one throws InputError if the firmware cannot be loaded. A trap with no handler, or
/// firmware that spins, ends the simulation with ChipFailure.
class Controller final : public ControlBlock, riscv::Bus, tlm::tlm_bw_transport_if<> {
 public:
  Controller(const sc_core::sc_module_name& name, Context& context, ControllerSetup setup);
  Controller(const sc_core::sc_module_name& name, Context& context,
             const artifact::Program& program, const config::Chip& chip, int node)
      : Controller(name, context, controller_setup(program, chip, node)) {}

  std::string describe_wait() const override;
  /// Those before the first command, which no number of samples changes.
  Index start_up_instructions() const { return start_up_instructions_; }

 private:
  enum class State { busy, sleeping, stalled };

  void start_of_simulation() override;
  void step(Cycle now) override;
  /// Executes the instruction that is due, with the rest of the chip in view.
  State execute(Cycle now);
  Cycle spin_left() const;
  [[noreturn]] void report_spin() const;

  Reply access(bool write, std::uint32_t address, int bytes, std::uint32_t& value) override;
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override;
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}

  const ControllerSetup setup_;
  tlm::tlm_initiator_socket<> bus_{"bus"};
  tlm::tlm_generic_payload payload_;
  ControllerRegisters registers_;
  std::optional<riscv::Core> core_;  ///< once the socket is bound
  State state_ = State::busy;
  Cycle spun_ = 0;  ///< cycles of execution since the last completion or mail was taken
  Index start_up_instructions_ = 0;

  StateTimer time_{*this,
                   {{result::kControllerBusy.name, result::kControllerBusy.meaning},
                    {"sleeping_cycles", "In wfi, with no interrupt pending"},
                    {"stalled_cycles", "Held on a register write by a full queue"}}};
  Counter instructions_{*this, result::kInstructions};
  Counter interrupts_{
      *this, {"interrupts", "interrupts", "Interrupts that woke the core or entered a handler"}};
};

}  // namespace acim::soc
