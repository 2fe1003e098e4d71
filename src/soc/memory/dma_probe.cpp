#include "acim/soc/memory/dma_probe.hpp"

#include <algorithm>

#include "acim/soc/memory/burst_engine.hpp"
#include "acim/soc/memory/dram.hpp"
#include "acim/soc/memory/host.hpp"

namespace acim::soc {
namespace {

using Layout = DmaExperiment::Layout;

constexpr Address kDescriptorAddress = 0;
constexpr Address kSurfaceAddress = kBoundaryBytes;
constexpr Index kMostHostBytes = Index{1} << 32;

/// Moves all that one descriptor covers, with unlimited room to land.
class SingleTransfer final : public Block {
 public:
  tlm::tlm_initiator_socket<> memory{"memory"};

  SingleTransfer(const sc_core::sc_module_name& name, Context& context,
                 const config::MemoryConfig& config, Index granule_bytes,
                 Chain::Direction direction, Index bytes)
      : Block(name, context), engine_(*this, memory, config, granule_bytes) {
    engine_.add_channel("the tile",
                        {.direction = direction, .head = kDescriptorAddress, .ring = {}});
    engine_.cursor(0).allow(1);
    engine_.push(0, {.bytes = {0, bytes}, .ends_sample = true, .data = {}}, 0);
  }

  Cycle began() const { return began_; }
  Cycle ended() const { return ended_; }

 private:
  void step(Cycle now) override {
    engine_.collect(now);
    if (engine_.cursor(0).current()) began_ = std::min(began_, now);
    if (engine_.has_finished(0)) {
      engine_.pop(0);
      ended_ = now;
    }
    engine_.issue(now);
  }
  void check_drained() const override { engine_.check_drained(); }

  BurstEngine engine_;
  Cycle began_ = kNever;
  Cycle ended_ = 0;
};

void check_fit(const DmaExperiment& experiment, Index capacity, std::string_view limit) {
  constexpr std::array kAxes{"height", "width", "channels"};
  auto bytes = static_cast<double>(experiment.batch * experiment.element_bytes);
  for (std::size_t axis = 0; axis < kAxes.size(); ++axis) {
    require(experiment.tile[axis] >= 1 && experiment.origin[axis] >= 0 &&
                experiment.origin[axis] + experiment.tile[axis] <= experiment.surface[axis],
            "a tile of {} from {} does not lie within the surface's {} of {}",
            experiment.tile[axis], experiment.origin[axis], kAxes[axis], experiment.surface[axis]);
    bytes *= static_cast<double>(experiment.surface[axis]);
  }
  require(bytes <= static_cast<double>(capacity - kSurfaceAddress),
          "the surfaces take {:.0f} bytes after a page for the descriptor, but {} is {}", bytes,
          limit, capacity);
}

Descriptor describe_tile(const DmaExperiment& experiment) {
  const auto innermost_first =
      experiment.layout == Layout::nhwc ? std::array{2, 1, 0} : std::array{1, 0, 2};
  std::vector<Dimension> nest;
  Address base = kSurfaceAddress;
  Index stride = experiment.element_bytes;
  for (const int axis : innermost_first) {
    nest.insert(nest.begin(), {experiment.tile[axis], stride});
    base += experiment.origin[axis] * stride;
    stride *= experiment.surface[axis];
  }
  nest.insert(nest.begin(), {experiment.batch, stride});
  Descriptor descriptor = describe_nest(base, experiment.element_bytes, nest).front();
  descriptor.status = Descriptor::Status::owned;
  return descriptor;
}

DmaOutcome simulate(Context& context, const config::MemoryConfig& config,
                    const DmaExperiment& experiment, Index granule_bytes, Target& target,
                    Memory& memory) {
  const Descriptor descriptor = describe_tile(experiment);
  memory.write(kDescriptorAddress, std::as_bytes(std::span(&descriptor, 1)));
  SingleTransfer dma("dma", context, config, granule_bytes,
                     experiment.stores ? Chain::Direction::store : Chain::Direction::load,
                     descriptor.bytes());
  dma.memory.bind(target.socket);
  context.run();
  context.check_drained();

  DmaOutcome outcome{.descriptor_cycles = dma.began(),
                     .cycles = dma.ended() - dma.began(),
                     .counters = context.read_counters(dma.ended())};
  const auto counted = [&](std::string_view path) {
    return std::ranges::find(outcome.counters, path, &result::Reading::path)->value;
  };
  outcome.bursts = counted("dma.bursts");
  outcome.fetched_bytes = counted("dma.requested_bytes");
  outcome.useful_bytes = counted("dma.useful_bytes");
  const double seconds = static_cast<double>(outcome.cycles) / context.clock_hz();
  outcome.bytes_per_s = static_cast<double>(outcome.fetched_bytes) / seconds;
  outcome.useful_bytes_per_s = static_cast<double>(outcome.useful_bytes) / seconds;
  return outcome;
}

}  // namespace

DmaOutcome run_dma_experiment(const config::Chip& chip, const DmaExperiment& experiment) {
  config::MemoryConfig config = chip.memory;
  config.dram.attached = experiment.place == DmaExperiment::Place::dram;
  config.check();
  Context context(chip.clock_hz);
  if (config.dram.attached) {
    check_fit(experiment, config.dram.bytes, "dram.bytes");
    Dram dram("dram", context, config.dram);
    return simulate(context, config, experiment, config.dram.granule_bytes, dram, dram);
  }
  check_fit(experiment, kMostHostBytes, "the probe's limit on host memory");
  HostLink link("host_link", context, config.host);
  HostMemory memory("host_memory", context, config.host);
  link.to_host.bind(memory.socket);
  return simulate(context, config, experiment, config.host.granule_bytes, link, memory);
}

}  // namespace acim::soc
