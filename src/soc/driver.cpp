#include "acim/soc/driver.hpp"

namespace acim::soc {
namespace {

constexpr std::size_t kStackBytes = std::size_t{1} << 20;  // the conversions run kernels

}  // namespace

Driver::Driver(const sc_core::sc_module_name& name, const artifact::Job& job,
               const DmaDriver& layout, BackDoor memory)
    : sc_module(name), job_(job), layout_(layout), memory_(std::move(memory)) {
  require(job.samples < Index{1} << 31, "the chip counts at most 2^31 samples, not {}",
          job.samples);
  if (job.has_values()) conversions_.emplace(job.program);
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(Driver);
#endif
  SC_THREAD(run);
  set_stack_size(kStackBytes);
}

void Driver::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Driver::run() {
  try {
    serve_chip();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    sc_core::sc_pause();
  }
}

void Driver::serve_chip() {
  access(tlm::TLM_WRITE_COMMAND, HostRegister::samples, job_.samples);
  feed();
  access(tlm::TLM_WRITE_COMMAND, HostRegister::start, 1);
  for (std::uint32_t events = 0; (events & (kRunDone | kFaultRaised)) == 0;) {
    if (!interrupt.read()) wait(interrupt.posedge_event());
    events = access(tlm::TLM_READ_COMMAND, HostRegister::events);
    access(tlm::TLM_WRITE_COMMAND, HostRegister::events, events);
    collect(access(tlm::TLM_READ_COMMAND, HostRegister::finished));
    feed();
  }
}

void Driver::feed() {
  const Index room = std::min(job_.samples, collected_ + layout_.ring_samples());
  if (fed_ == room) return;
  for (; fed_ < room; ++fed_) {
    if (conversions_) {
      std::vector<Tensor>& values = in_flight_.emplace_back();
      conversions_->prepare(job_.load(fed_), values);
      for (const int tensor : layout_.loaded())
        memory_.write(layout_.address_of(tensor, fed_), values[tensor].bytes());
      conversions_->drop_unneeded(values);
    }
    layout_.arm(fed_, memory_.write);
  }
  access(tlm::TLM_WRITE_COMMAND, HostRegister::available, fed_);
}

void Driver::collect(Index finished) {
  for (; collected_ < finished; ++collected_) {
    if (conversions_) {
      std::vector<Tensor>& values = in_flight_.front();
      for (const int tensor : layout_.stored()) {
        const kernel::Declaration& declared = job_.program.tensors[tensor];
        values[tensor] = {declared.type, declared.shape};
        memory_.read(layout_.address_of(tensor, collected_), values[tensor].bytes());
      }
      job_.store(collected_, conversions_->collect(values));
      in_flight_.pop_front();
    }
    if (job_.progress) job_.progress(collected_ + 1);
  }
}

std::uint32_t Driver::access(tlm::tlm_command command, HostRegister target, std::uint32_t value) {
  tlm::tlm_generic_payload payload;
  payload.set_command(command);
  payload.set_address(static_cast<std::uint32_t>(target));
  payload.set_data_ptr(reinterpret_cast<unsigned char*>(&value));
  payload.set_data_length(sizeof value);
  payload.set_streaming_width(sizeof value);
  sc_core::sc_time delay;
  registers->b_transport(payload, delay);
  wait(delay);
  // A chip that has faulted refuses to start; its interrupt says why.
  ensure(payload.is_response_ok() || target == HostRegister::start,
         "the chip refused an access to register {}", payload.get_address());
  return value;
}

}  // namespace acim::soc
