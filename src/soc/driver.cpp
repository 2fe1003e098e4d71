#include "acim/soc/driver.hpp"

namespace acim::soc {

Driver::Driver(const sc_core::sc_module_name& name, const Context& context,
               const artifact::Job& job, const DmaDriver& layout, BackDoor memory)
    : sc_module(name),
      context_(context),
      job_(job),
      layout_(layout),
      memory_(std::move(memory)),
      arrival_(arrival_of(0)) {
  require(job.samples < Index{1} << 31, "the chip counts at most 2^31 samples, not {}",
          job.samples);
  if (job.has_values()) conversions_.emplace(job.program);
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(Driver);
#endif
  SC_METHOD(resume);
}

void Driver::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Driver::resume() {
  try {
    next_ = take(next_);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    sc_core::sc_pause();
  }
}

Driver::Step Driver::take(Step step) {
  switch (step) {
    case Step::announce:
      set(HostRegister::samples, job_.samples);
      return job_.arrival ? Step::pace : Step::fill;
    case Step::pace: set(HostRegister::paced, 1); return Step::watch;
    case Step::watch:
      set(HostRegister::timeout_cycles, job_.chip.controller.timeout_cycles.value_or(ACIM_NONE));
      return Step::fill;
    case Step::fill:
      feed();
      set(HostRegister::available, fed_);
      return Step::start;
    case Step::start: set(HostRegister::start, 1); return Step::attend;
    case Step::attend: return attend();
    case Step::read_launch: {
      // The register has the low 32 bits of a cycle that has just passed.
      const Cycle now = context_.now();
      launch_ = now - static_cast<std::uint32_t>(now - get(HostRegister::launch_cycle));
      return Step::acknowledge;
    }
    case Step::acknowledge: set(HostRegister::events, events_); return Step::read_finished;
    case Step::read_finished: finished_ = get(HostRegister::finished); return Step::collect;
    case Step::collect:
      collect(finished_);
      return (events_ & (kRunDone | kFaultRaised)) != 0 ? Step::stop : attend();
    case Step::stop: break;
  }
  return Step::stop;
}

Driver::Step Driver::attend() {
  if (feed()) {
    set(HostRegister::available, fed_);
  } else if (interrupt.read()) {
    events_ = get(HostRegister::events);
    return (events_ & kLaunched) != 0 ? Step::read_launch : Step::acknowledge;
  } else if (const Cycle offer = next_offer(); offer != kNever) {
    next_trigger(context_.time_of(offer) - sc_core::sc_time_stamp(), interrupt.posedge_event());
  } else {
    next_trigger(interrupt.posedge_event());
  }
  return Step::attend;
}

artifact::Arrival Driver::arrival_of(Index sample) const {
  if (!job_.arrival || sample >= job_.samples) return {};
  const artifact::Arrival arrival = job_.arrival(sample);
  ensure(arrival.after <= sample, "sample {} cannot wait for {} samples", sample, arrival.after);
  require(arrival.cycle <= context_.last_cycle(),
          "sample {} arrives in cycle {}, but the simulator's clock ends at cycle {}", sample,
          arrival.cycle, context_.last_cycle());
  return arrival;
}

Cycle Driver::next_offer() const {
  const Index room = std::min(job_.samples, collected_ + layout_.ring_samples());
  if (fed_ == room || collected_ < arrival_.after) return kNever;
  if (arrival_.cycle <= 0) return 0;
  return launch_ ? *launch_ + arrival_.cycle - 1 : kNever;  // a write acts in the next cycle
}

bool Driver::feed() {
  const Index before = fed_;
  for (; next_offer() <= context_.now(); arrival_ = arrival_of(++fed_)) {
    if (conversions_) {
      std::vector<Tensor>& values = in_flight_.emplace_back();
      conversions_->prepare(job_.load(fed_), values);
      for (const int tensor : layout_.loaded())
        memory_.write(layout_.address_of(tensor, fed_), values[tensor].bytes());
      conversions_->drop_unneeded(values);
    }
    layout_.arm(fed_, memory_.write);
  }
  return fed_ > before;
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
  prepare_access(payload, command, static_cast<std::uint32_t>(target), value);
  sc_core::sc_time delay;
  registers->b_transport(payload, delay);
  next_trigger(delay);
  // A chip that has faulted refuses to start; its interrupt says why.
  ensure(payload.is_response_ok() || target == HostRegister::start,
         "the chip refused an access to register {}", payload.get_address());
  return value;
}

}  // namespace acim::soc
