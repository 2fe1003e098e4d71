#include "acim/soc/control/register_target.hpp"

#include <cstring>

#include "acim/soc/memory/ports.hpp"

namespace acim::soc {
namespace {

constexpr unsigned kRegisterBytes = sizeof(std::uint32_t);

}  // namespace

void RegisterTarget::b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  if (payload.get_byte_enable_ptr() != nullptr) {
    payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  } else if (payload.get_streaming_width() < payload.get_data_length()) {
    payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
  } else {
    payload.set_response_status(serve(payload, delay, false));
  }
  delay += access_time();
}

tlm::tlm_sync_enum RegisterTarget::nb_transport_fw(tlm::tlm_generic_payload& payload,
                                                   tlm::tlm_phase& phase, sc_core::sc_time& delay) {
  if (phase == tlm::BEGIN_REQ) b_transport(payload, delay);
  return tlm::TLM_COMPLETED;
}

unsigned RegisterTarget::transport_dbg(tlm::tlm_generic_payload& payload) {
  return serve(payload, sc_core::SC_ZERO_TIME, true) == tlm::TLM_OK_RESPONSE ? kRegisterBytes : 0;
}

tlm::tlm_response_status RegisterTarget::serve(tlm::tlm_generic_payload& payload,
                                               const sc_core::sc_time& delay, bool debug) {
  if (payload.get_data_length() != kRegisterBytes) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (payload.is_write()) {
    std::uint32_t value = 0;
    std::memcpy(&value, payload.get_data_ptr(), kRegisterBytes);
    return write(payload.get_address(), value, delay);
  }
  if (!payload.is_read()) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  const std::optional<std::uint32_t> value = read(payload.get_address(), debug);
  if (!value) return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  std::memcpy(payload.get_data_ptr(), &*value, kRegisterBytes);
  return tlm::TLM_OK_RESPONSE;
}

void prepare_access(tlm::tlm_generic_payload& payload, tlm::tlm_command command,
                    std::uint64_t address, std::uint32_t& value, unsigned bytes) {
  aim(payload, command, static_cast<Index>(address), {reinterpret_cast<std::byte*>(&value), bytes});
}

}  // namespace acim::soc
