#pragma once

#include <cstdint>
#include <optional>
#include <tlm>

namespace acim::soc {

/// The target side of the base protocol for a block of 32-bit registers, each accessed whole.
class RegisterTarget : public tlm::tlm_fw_transport_if<> {
 protected:
  /// Nothing if no register can be read there. A debug read has no side effect.
  virtual std::optional<std::uint32_t> read(std::uint64_t address, bool debug) = 0;
  /// `delay` is how far the initiator has run ahead.
  virtual tlm::tlm_response_status write(std::uint64_t address, std::uint32_t value,
                                         const sc_core::sc_time& delay) = 0;
  virtual sc_core::sc_time access_time() const = 0;

 private:
  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) final;
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) final;
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) final;

  tlm::tlm_response_status serve(tlm::tlm_generic_payload& payload, const sc_core::sc_time& delay,
                                 bool debug);
};

/// Sets every field of `payload` for a transfer of `bytes` bytes from or to `value`.
void prepare_access(tlm::tlm_generic_payload& payload, tlm::tlm_command command,
                    std::uint64_t address, std::uint32_t& value, unsigned bytes = 4);

}  // namespace acim::soc
