// The platform's own hardware: plain TLM-2.0, which knows nothing of the chip.
#pragma once

#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstdint>
#include <cstring>
#include <systemc>
#include <vector>

namespace platform {

// The address map: the chip's registers, and RAM from there on.
constexpr std::uint64_t kChipBase = 0x4000'0000;
constexpr std::uint64_t kRamBase = 0x8000'0000;

class Ram : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<Ram> socket{"socket"};

  Ram(const sc_core::sc_module_name& name, std::size_t bytes) : sc_module(name), bytes_(bytes) {
    socket.register_b_transport(this, &Ram::transport);
  }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
    const std::size_t length = payload.get_data_length();
    if (payload.get_address() + length > bytes_.size()) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    unsigned char* place = &bytes_[payload.get_address()];
    if (payload.is_read()) std::memcpy(payload.get_data_ptr(), place, length);
    if (payload.is_write()) std::memcpy(place, payload.get_data_ptr(), length);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
    delay += sc_core::sc_time(20 + static_cast<double>(length) / 8, sc_core::SC_NS);
  }

  std::vector<unsigned char> bytes_;
};

/// Two initiators and two targets. The chip's DMA makes non-blocking calls, which the simple socket
/// turns into blocking ones.
class Bus : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<Bus> from_cpu{"from_cpu"};
  tlm_utils::simple_target_socket<Bus> from_chip{"from_chip"};
  tlm_utils::simple_initiator_socket<Bus> to_chip{"to_chip"};
  tlm_utils::simple_initiator_socket<Bus> to_ram{"to_ram"};

  explicit Bus(const sc_core::sc_module_name& name) : sc_module(name) {
    from_cpu.register_b_transport(this, &Bus::route);
    from_chip.register_b_transport(this, &Bus::route);
  }

 private:
  void route(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
    const std::uint64_t address = payload.get_address();
    if (address < kChipBase) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    const bool is_ram = address >= kRamBase;
    delay += sc_core::sc_time(2, sc_core::SC_NS);
    payload.set_address(address - (is_ram ? kRamBase : kChipBase));
    (is_ram ? to_ram : to_chip)->b_transport(payload, delay);
    payload.set_address(address);
  }
};

}  // namespace platform
