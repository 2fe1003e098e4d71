#include "acim/soc/memory/memory.hpp"

#include <algorithm>
#include <cstring>

namespace acim::soc {
namespace {

/// Calls `visit(page, offset in it, bytes)` for each page that `bytes` at `address` meet.
template <class Byte, class Visit>
void for_each_page(Address address, std::span<Byte> bytes, Index page_bytes, Visit&& visit) {
  while (!bytes.empty()) {
    const Index offset = address % page_bytes;
    const Index count = std::min<Index>(std::ssize(bytes), page_bytes - offset);
    visit(address / page_bytes, offset, bytes.first(count));
    bytes = bytes.subspan(count);
    address += count;
  }
}

}  // namespace

Memory::Memory(const sc_core::sc_module_name& name, Context& context, Index bytes,
               Cycle idle_latency)
    : Target(name, context), bytes_(bytes), idle_latency_(idle_latency) {}

void Memory::read(Address address, std::span<std::byte> bytes) const {
  for_each_page(address, bytes, kPageBytes, [&](Index page, Index offset, auto part) {
    const auto found = pages_.find(page);
    if (found == pages_.end()) {
      std::memset(part.data(), 0, part.size());
    } else {
      std::memcpy(part.data(), &found->second[offset], part.size());
    }
  });
}

void Memory::write(Address address, std::span<const std::byte> bytes) {
  for_each_page(address, bytes, kPageBytes, [&](Index page, Index offset, auto part) {
    std::memcpy(&pages_[page][offset], part.data(), part.size());
  });
}

void Memory::serve(Cycle now) {
  while (Payload* request = take_request(now)) {
    execute(*request);
    if (request->is_response_error() || request->get_command() == tlm::TLM_IGNORE_COMMAND) {
      respond(*request, now);
      continue;
    }
    (request->is_read() ? read_bytes_ : written_bytes_) += request->get_data_length();
    schedule(*request, now);
  }
}

bool Memory::holds(const Payload& payload) const {
  const auto bytes = static_cast<std::uint64_t>(bytes_);
  return payload.get_address() < bytes &&
         payload.get_data_length() <= bytes - payload.get_address();
}

void Memory::move_bytes(Payload& payload) {
  const auto address = static_cast<Address>(payload.get_address());
  const std::span data(payload.get_data_ptr(), payload.get_data_length());
  if (payload.is_read()) read(address, std::as_writable_bytes(data));
  if (payload.is_write()) write(address, std::as_bytes(data));
}

void Memory::execute(Payload& payload) {
  const unsigned length = payload.get_data_length();
  if (!holds(payload)) {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  } else if (payload.get_byte_enable_ptr() != nullptr) {
    payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  } else if (length == 0 || payload.get_streaming_width() < length) {
    payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
  } else {
    move_bytes(payload);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }
}

void Memory::b_transport(Payload& payload, sc_core::sc_time& delay) {
  execute(payload);
  delay += context().time_of(idle_latency_);
}

unsigned Memory::transport_dbg(Payload& payload) {
  if (!holds(payload)) return 0;
  move_bytes(payload);
  return payload.get_data_length();
}

}  // namespace acim::soc
