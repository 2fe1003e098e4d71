#include "acim/soc/simulate.hpp"

#include "acim/soc/chip.hpp"
#include "acim/soc/driver.hpp"
#include "acim/soc/memory/host.hpp"

namespace acim::soc {
namespace {

/// The machine that the chip is plugged into.
struct Host : sc_core::sc_module {
  HostMemory memory;
  HostLink link;
  Driver driver;
  sc_core::sc_signal<bool> interrupt{"interrupt"};

  Host(const sc_core::sc_module_name& name, Context& context, const artifact::Job& job,
       const DmaDriver& layout, Chip& chip)
      : sc_module(name),
        memory("memory", context, job.chip.memory.host),
        link("link", context, job.chip.memory.host),
        driver(
            "driver", context, job, layout,
            {[this](Address address, std::span<std::byte> bytes) { memory.read(address, bytes); },
             [this](Address address, std::span<const std::byte> bytes) {
               memory.write(address, bytes);
             }}) {
    chip.memory.bind(link.socket);
    link.to_host.bind(memory.socket);
    driver.registers.bind(chip.registers);
    chip.interrupt.bind(interrupt);
    driver.interrupt.bind(interrupt);
  }
};

/// A tile cannot tell a pause between arrivals from a hang, so its timer stays off. The driver
/// gives the time-out to the host interface, which counts only while a sample is under way.
config::Chip as_started_for(const artifact::Job& job) {
  config::Chip chip = job.chip;
  if (job.arrival) chip.controller.timeout_cycles.reset();
  return chip;
}

/// A chip in its host, with a job.
class Machine {
 public:
  Machine(const artifact::Job& job, std::optional<std::uint64_t> build_order)
      : context_(job.chip.clock_hz),
        layout_(job.program, job.chip.memory, 0),
        started_(as_started_for(job)),
        on_chip_{job.program, started_, job.instance, job.samples, job.load, {}, {}},
        chip_("chip", context_, on_chip_, layout_, build_order),
        host_("host", context_, job, layout_, chip_) {
    context_.start_trace(job.trace);
  }

  result::Measurement run() {
    try {
      context_.run();
    } catch (const ChipFailure& failure) {
      fail<ChipFailure>("in cycle {}, {}", context_.now(), failure.what());
    }
    host_.driver.rethrow_failure();
    result::Measurement measurement = chip_.measure();
    context_.finish_trace(context_.now());
    return measurement;
  }

 private:
  Context context_;
  const DmaDriver layout_;
  const config::Chip started_;
  const artifact::Job on_chip_;
  Chip chip_;
  Host host_;
};

}  // namespace

result::Measurement simulate(const artifact::Job& job) { return Machine(job, std::nullopt).run(); }

result::Measurement simulate_before_exit(const artifact::Job& job) {
  auto machine = std::make_unique<Machine>(job, std::nullopt);
  result::Measurement measurement = machine->run();
  [[gnu::used]] static const Machine* kept;  // reachable, so that no checker reports a leak
  kept = machine.release();
  return measurement;
}

result::Measurement simulate_in_order(const artifact::Job& job,
                                      std::optional<std::uint64_t> build_order) {
  return Machine(job, build_order).run();
}

}  // namespace acim::soc
