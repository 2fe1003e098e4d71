#pragma once

#include <vector>

#include "acim/soc/control/control_block.hpp"
#include "acim/soc/control/firmware.hpp"
#include "acim/soc/control/register_target.hpp"
#include "acim/soc/control/setup.hpp"
#include "acim/soc/counter.hpp"

namespace acim::soc {

/// All that a controller's core can address: its memory, by DMI, and the registers of
/// firmware_abi.h, which work the owner's links and its timer.
class ControllerRegisters final : public sc_core::sc_module, RegisterTarget {
 public:
  /// The response to a write that finds a queue full. The owner is woken when there is room.
  static constexpr tlm::tlm_response_status kTryAgain = tlm::TLM_GENERIC_ERROR_RESPONSE;

  tlm::tlm_target_socket<> socket{"socket"};

  ControllerRegisters(const sc_core::sc_module_name& name, ControlBlock& owner,
                      const ControllerSetup& setup);

  const BootImage& image() const { return image_; }
  /// The AcimInterrupt bits that are pending.
  std::uint32_t interrupt_lines(Cycle now);
  /// How many completions and mails the firmware has taken.
  Index taken() const { return taken_; }
  bool has_given_command() const { return commands_.value() > 0; }
  /// The first task with a command that has not completed.
  const TaskSetup* unfinished_task() const;

 private:
  struct TaskState {
    Index next_step = 0;
    Index outstanding = 0;
  };

  std::optional<std::uint32_t> read(std::uint64_t address, bool debug) override;
  tlm::tlm_response_status write(std::uint64_t address, std::uint32_t value,
                                 const sc_core::sc_time& delay) override;
  sc_core::sc_time access_time() const override;
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& region) override;

  std::uint32_t take_completion(Cycle now);
  std::uint32_t take_mail(Cycle now);
  /// These three return false, and do nothing, if the link is full.
  bool send_command(std::uint32_t task, Cycle now);
  bool send_order(TileOrder order, Cycle now);
  bool send_mail(std::uint32_t subject, Cycle now);
  void set_timer(std::uint32_t cycles, Cycle now);

  ControlBlock& owner_;
  const ControllerSetup& setup_;
  BootImage image_;

  std::vector<TaskState> tasks_;
  std::uint32_t selected_array_ = 0;
  std::uint32_t command_steps_ = 0;
  std::uint32_t phase_samples_ = 0;
  MailWords inbox_;
  MailWords outbox_;
  Cycle timer_ = kNever;
  Index taken_ = 0;

  Counter commands_{owner_, {"commands", "commands", "Commands queued for the engines"}};
  Counter timeouts_{owner_, {"timeouts", "", "Time-outs reported to the host"}};
  Counter faults_{owner_, {"faults", "", "Faults other than time-outs reported to the host"}};
};

}  // namespace acim::soc
