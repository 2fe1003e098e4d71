#include "acim/soc/chip.hpp"

#include <algorithm>
#include <numeric>

#include "acim/artifact/weights.hpp"
#include "acim/soc/control/controller.hpp"
#include "acim/soc/memory/dram.hpp"
#include "acim/soc/memory/dram_port.hpp"
#include "acim/soc/memory/tensor_dma.hpp"
#include "acim/soc/noc/mesh.hpp"
#include "acim/soc/power.hpp"
#include "acim/soc/tile/tile.hpp"

namespace acim::soc {
namespace {

TrafficMix traffic_mix(const config::NocConfig& noc, const std::vector<NodePlan>& plans) {
  TrafficMix mix;
  for (const NodePlan& node : plans) {
    for (const TaskPlan& task : node.tasks) {
      for (const RoutePlan& route : task.routes) {
        mix.both_routings |= route.routing != noc.routing;
      }
    }
  }
  return mix;
}

std::vector<int> construction_order(int nodes, std::optional<std::uint64_t> seed) {
  std::vector<int> order(nodes);
  std::iota(order.begin(), order.end(), 0);
  if (seed)
    std::ranges::sort(order, {}, [&](int node) { return scramble(scramble(*seed) + node); });
  return order;
}

artifact::Conductances conductances(const artifact::Program& program,
                                    const std::vector<NodePlan>& plans) {
  artifact::Conductances cells(program.tasks.size());
  for (const NodePlan& node : plans) {
    for (const TaskPlan& task : node.tasks) {
      for (const RegionPlan& region : task.regions) cells[task.id].push_back(region.cells.value());
    }
  }
  return cells;
}

}  // namespace

Chip::Chip(const sc_core::sc_module_name& name, Context& context, const artifact::Job& job,
           const DmaDriver& driver, std::optional<std::uint64_t> build_order)
    : sc_module(name),
      context_(context),
      job_(job),
      plans_(plan_nodes(job)),
      meter_(std::make_unique<PowerMeter>(context, job.chip)),
      tiles_(plans_.size()) {
  const config::NocConfig& noc = job.chip.noc;
  context.stress_cycles = job.chip.stress.delay_cycles.value_or(0);
  context.seed = job.instance.seed;
  mesh_ = std::make_unique<Mesh>("noc", context, noc, traffic_mix(noc, plans_));
  for (const int node : construction_order(noc.terminals(), build_order)) {
    if (plans_[node].tasks.empty() && !plans_[node].serves_bursts) continue;
    tiles_[node] = std::make_unique<Tile>(noc.terminal_name(node).c_str(), context, job.chip,
                                          plans_[node], driver, meter_->timeline);
    tiles_[node]->attach_to(*mesh_);
  }
  if (const std::optional<double> cap_w = job.chip.costs.power.analog_cap_w) build_governor(*cap_w);

  const Tile& host = *tiles_[noc.host_terminal()];
  host_interface_ = &dynamic_cast<HostInterface&>(*host.control());
  registers.bind(host_interface_->registers);
  host_interface_->interrupt.bind(interrupt);
  host.tensor_dma()->memory.bind(memory);

  if (const auto& node = tiles_[noc.dram_terminal()]) build_dram(*node, driver);
}

void Chip::build_dram(const Tile& node, const DmaDriver& driver) {
  std::vector<tlm::tlm_initiator_socket<>*> initiators;
  if (node.tensor_dma() != nullptr) initiators.push_back(&node.tensor_dma()->memory);
  if (node.dram_port() != nullptr) initiators.push_back(&node.dram_port()->memory);
  if (initiators.empty()) return;
  dram_ = std::make_unique<Dram>("dram_channels", context_, job_.chip.memory.dram);
  junction_ = join_initiators("dram_junction", initiators, dram_->socket);
  driver.write_standing_chains(
      [&](Address address, std::span<const std::byte> bytes) { dram_->write(address, bytes); });
}

Chip::~Chip() {
  // The kernel searches for each port from its newest, so any other order takes quadratic time.
  while (!tiles_.empty()) tiles_.pop_back();
}

void Chip::build_governor(double cap_w) {
  Index arrays = 0;
  for (const NodePlan& plan : plans_)
    arrays += plan.tasks.empty() ? 0 : std::ssize(plan.array_slots);
  governor_ = std::make_unique<PowerGovernor>("power_governor", context_, cap_w, arrays);
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (tile) tile->attach_to(*governor_);
  }
}

result::Measurement Chip::measure() const {
  check_finished();
  context_.check_drained();
  result::Measurement measurement;
  measurement.elapsed = context_.now();
  measurement.counters = context_.read_counters(context_.now());
  check_bytes_arrived(measurement.counters);
  measurement.timeline = meter_->read(context_.now());
  if (job_.has_values()) {
    const artifact::Conductances cells = conductances(job_.program, plans_);
    measurement.programming = artifact::programming_cost(job_.program, cells);
    measurement.health = artifact::health(job_.program, cells);
  }
  measurement.launch = host_interface_->launch_cycle().value();
  for (const Cycle finish : host_interface_->finish_cycles())
    measurement.finished.push_back(finish - measurement.launch);

  measurement.tasks.resize(job_.program.tasks.size());
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (!tile) continue;
    tile->add_tallies(measurement.tasks);
    if (const auto* controller = dynamic_cast<const Controller*>(tile->control()))
      measurement.start_up_instructions += controller->start_up_instructions();
  }
  // A task that needs no input begins while the last nodes are still answering the launch.
  const auto since_launch = [&](Cycle cycle) {
    return std::max<Cycle>(cycle - measurement.launch, 0);
  };
  for (result::TaskTally& tally : measurement.tasks) {
    if (std::optional<Range>& cycles = tally.first_sample)
      cycles = Range{since_launch(cycles->first), since_launch(cycles->end)};
  }
  return measurement;
}

void Chip::check_finished() const {
  if (host_interface_->status() == HostStatus::done) return;
  if (host_interface_->status() == HostStatus::fault)
    fail<ChipFailure>("{}", host_interface_->describe_fault());
  std::vector<artifact::Wait> waits;
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (tile) std::ranges::copy(tile->waits(), std::back_inserter(waits));
  }
  std::string message = fmt::format("in cycle {}, {}", context_.now(),
                                    artifact::describe_deadlock(job_.program, waits));
  // A node whose engines wait for nothing is held up by its control.
  constexpr int kMostNodesListed = 4;
  int listed = 0;
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (!tile || tile->control() == nullptr || !tile->waits().empty()) continue;
    if (++listed > kMostNodesListed) break;
    message += "\n  " + tile->control()->describe_wait();
  }
  throw ChipFailure(message);
}

void Chip::check_bytes_arrived(const result::Readings& counters) const {
  Index missing = 0;
  for (const result::Reading& reading : counters) {
    if (!reading.block.ends_with(".dma")) continue;
    if (reading.kind.name == "bytes_addressed") missing += reading.value;
    if (reading.kind.name == "bytes_received") missing -= reading.value;
  }
  if (missing != 0 && !job_.chip.stress.lost_packet)
    fail<ChipFailure>("{} bytes were sent and never arrived", missing);
}

}  // namespace acim::soc
