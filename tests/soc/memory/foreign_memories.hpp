#pragma once

#include <gtest/gtest.h>

#include "acim/soc/memory/ports.hpp"

// These need SystemC itself first.
#include <sysc/kernel/sc_dynamic_processes.h>

#include <tlm_utils/peq_with_cb_and_phase.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstring>
#include <random>
#include <span>
#include <vector>

/// Targets such as a user's platform may have, which share no code with ours.
namespace acim::test {

struct PlainMemory : sc_core::sc_module {
  tlm_utils::simple_target_socket<PlainMemory> socket{"socket"};
  std::vector<std::byte> bytes = std::vector<std::byte>(std::size_t{1} << 20);

  explicit PlainMemory(const sc_core::sc_module_name& name) : sc_module(name) {}

  void write(Index address, std::span<const std::byte> data) {
    std::memcpy(&bytes.at(address), data.data(), data.size());
  }
  void read(Index address, std::span<std::byte> data) const {
    std::memcpy(data.data(), &bytes.at(address), data.size());
  }
  unsigned access(soc::Payload& payload) {
    if (payload.get_address() + payload.get_data_length() > bytes.size()) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return 0;
    }
    std::byte* place = &bytes[payload.get_address()];
    if (payload.is_read()) std::memcpy(payload.get_data_ptr(), place, payload.get_data_length());
    if (payload.is_write()) std::memcpy(place, payload.get_data_ptr(), payload.get_data_length());
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
    return payload.get_data_length();
  }
};

/// Has only `b_transport`, which waits.
struct BlockingMemory : PlainMemory {
  explicit BlockingMemory(const sc_core::sc_module_name& name) : PlainMemory(name) {
    socket.register_b_transport(this, static_cast<Blocking>(&BlockingMemory::transport));
  }

 private:
  using Blocking = void (PlainMemory::*)(soc::Payload&, sc_core::sc_time&);

  void transport(soc::Payload& payload, sc_core::sc_time& /*delay*/) {
    wait(12.5, sc_core::SC_NS);
    access(payload);
  }
};

/// Takes each of the base protocol's paths at random, with delays that ignore the clock, and moves
/// the bytes only when it answers. It checks the initiator's side of the protocol.
struct ErraticMemory : PlainMemory {
  ErraticMemory(const sc_core::sc_module_name& name, unsigned seed)
      : PlainMemory(name), random_(seed) {
    socket.register_nb_transport_fw(this, static_cast<Forward>(&ErraticMemory::forward));
    socket.register_transport_dbg(this, &PlainMemory::access);
  }

 private:
  using Forward = tlm::tlm_sync_enum (PlainMemory::*)(soc::Payload&, tlm::tlm_phase&,
                                                      sc_core::sc_time&);

  sc_core::sc_time up_to(unsigned ns) {
    return sc_core::sc_time::from_value(random_() % 3 == 0 ? 0 : random_() % (1000 * ns));
  }

  tlm::tlm_sync_enum forward(soc::Payload& payload, tlm::tlm_phase& phase,
                             sc_core::sc_time& delay) {
    if (phase == tlm::END_RESP) {
      EXPECT_EQ(std::exchange(awaiting_end_, nullptr), &payload);
      return tlm::TLM_COMPLETED;
    }
    EXPECT_TRUE(phase == tlm::BEGIN_REQ && unaccepted_ == nullptr && awaiting_end_ == nullptr);
    EXPECT_TRUE(payload.has_mm());
    EXPECT_EQ(payload.get_address() / 4096,
              (payload.get_address() + payload.get_data_length() - 1) / 4096);
    const auto path = random_() % 5;
    if (path < 2) {
      access(payload);
      delay += up_to(20);
      if (path == 0) return tlm::TLM_COMPLETED;
      awaiting_end_ = &payload;
      phase = tlm::BEGIN_RESP;
      return tlm::TLM_UPDATED;
    }
    payload.acquire();
    if (path == 2) {
      events_.notify(payload, tlm::BEGIN_RESP, up_to(300));
      phase = tlm::END_REQ;
      return tlm::TLM_UPDATED;
    }
    unaccepted_ = &payload;
    events_.notify(payload, path == 3 ? tlm::END_REQ : tlm::BEGIN_RESP, up_to(10));
    return tlm::TLM_ACCEPTED;
  }

  void backward(soc::Payload& payload, const tlm::tlm_phase& due) {
    if (unaccepted_ == &payload) unaccepted_ = nullptr;
    tlm::tlm_phase phase = due;
    sc_core::sc_time delay;
    if (due == tlm::END_REQ) {
      socket->nb_transport_bw(payload, phase, delay);
      events_.notify(payload, tlm::BEGIN_RESP, up_to(300));
      return;
    }
    access(payload);
    EXPECT_EQ(socket->nb_transport_bw(payload, phase, delay), tlm::TLM_COMPLETED);
    payload.release();
  }

  std::mt19937 random_;
  tlm_utils::peq_with_cb_and_phase<ErraticMemory> events_{this, &ErraticMemory::backward};
  soc::Payload* unaccepted_ = nullptr;
  soc::Payload* awaiting_end_ = nullptr;
};

}  // namespace acim::test
