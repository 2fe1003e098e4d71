// The platform's processor, and the driver that it runs.
#pragma once

#include <algorithm>
#include <deque>
#include <span>

#include "acim/artifact/host_side.hpp"
#include "acim/artifact/job.hpp"
#include "acim/soc/control/host_interface.hpp"
#include "acim/soc/memory/dma_driver.hpp"
#include "bus.hpp"

namespace platform {

class Cpu : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Cpu> socket{"socket"};
  sc_core::sc_in<bool> interrupt{"interrupt"};

  Cpu(const sc_core::sc_module_name& name, const acim::artifact::Job& job,
      const acim::soc::DmaDriver& layout)
      : sc_module(name), job_(job), layout_(layout), conversions_(job.program) {
#if SC_VERSION_MAJOR < 3
    SC_HAS_PROCESS(Cpu);
#endif
    SC_THREAD(run);
    set_stack_size(1 << 20);  // the conversions run kernels
  }

 private:
  using Register = acim::soc::HostRegister;

  void run() {
    set(Register::samples, job_.samples);
    set(Register::available, 0);
    set(Register::start, 1);
    acim::Index fed = 0;
    acim::Index collected = 0;
    while (collected < job_.samples) {
      while (fed < std::min(job_.samples, collected + layout_.ring_samples())) {
        feed(fed);
        set(Register::available, ++fed);
      }
      if (!interrupt.read()) wait(interrupt.posedge_event());
      const std::uint32_t events = get(Register::events);
      set(Register::events, events);
      if ((events & acim::soc::kFaultRaised) != 0) return;  // Chip::measure says why
      for (const acim::Index finished = get(Register::finished); collected < finished;)
        collect(collected++);
    }
  }

  /// Puts a sample's inputs and descriptors in RAM.
  void feed(acim::Index sample) {
    std::vector<acim::Tensor>& tensors = in_flight_.emplace_back();
    conversions_.prepare(job_.load(sample), tensors);
    for (const int tensor : layout_.loaded())
      write(layout_.address_of(tensor, sample), tensors[tensor].bytes());
    layout_.arm(sample, [this](auto address, auto bytes) { write(address, bytes); });
  }

  /// Takes a finished sample's outputs from RAM.
  void collect(acim::Index sample) {
    std::vector<acim::Tensor>& tensors = in_flight_.front();
    for (const int tensor : layout_.stored()) {
      tensors[tensor] = {job_.program.tensors[tensor].type, job_.program.tensors[tensor].shape};
      access(tlm::TLM_READ_COMMAND, layout_.address_of(tensor, sample), tensors[tensor].bytes());
    }
    job_.store(sample, conversions_.collect(tensors));
    in_flight_.pop_front();
  }

  std::uint32_t get(Register source) { return access(tlm::TLM_READ_COMMAND, source, 0); }
  void set(Register target, std::uint32_t value) { access(tlm::TLM_WRITE_COMMAND, target, value); }

  void write(std::uint64_t address, std::span<const std::byte> bytes) {
    // A payload's data is never const, but a target leaves that of a write as it is.
    access(tlm::TLM_WRITE_COMMAND, address, {const_cast<std::byte*>(bytes.data()), bytes.size()});
  }

  std::uint32_t access(tlm::tlm_command command, Register target, std::uint32_t value) {
    access(command, kChipBase + static_cast<std::uint32_t>(target),
           std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  void access(tlm::tlm_command command, std::uint64_t address, std::span<std::byte> bytes) {
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(bytes.data()));
    payload.set_data_length(bytes.size());
    payload.set_streaming_width(bytes.size());
    sc_core::sc_time delay;
    socket->b_transport(payload, delay);
    if (payload.is_response_error()) SC_REPORT_ERROR(name(), payload.get_response_string().c_str());
    wait(delay);
  }

  const acim::artifact::Job& job_;
  const acim::soc::DmaDriver& layout_;
  const acim::artifact::HostSide conversions_;
  std::deque<std::vector<acim::Tensor>> in_flight_;  ///< each sample's host tensors
};

}  // namespace platform
