#include "acim/soc/tile/node_plan.hpp"

#include "acim/artifact/phases.hpp"
#include "acim/artifact/product.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/base/lists.hpp"
#include "acim/perf/cost.hpp"
#include "acim/perf/traffic.hpp"

namespace acim::soc {
namespace {

using artifact::Engine;
using artifact::Home;

int last_of(const auto& values) { return static_cast<int>(values.size()) - 1; }

class Planner {
 public:
  explicit Planner(const artifact::Job& job)
      : job_(job),
        program_(job.program),
        wiring_(program_),
        live_(program_),
        settings_(artifact::layer_settings(program_, job.chip)),
        nodes_(job.chip.noc.terminals()) {
    if (job.has_values()) cells_ = artifact::program_weights(program_, job.chip, job.instance);
  }

  std::vector<NodePlan> plan() && {
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      nodes_[node].program = &program_;
      nodes_[node].node = node;
      nodes_[node].has_values = job_.has_values();
    }
    for (const artifact::Task& task : program_.tasks) {
      if (live_.of(task) && nodes_[task.node].phases.empty())
        nodes_[task.node].phases = artifact::phases_on(program_, task.node);
    }
    note_arrays_and_constants();
    const int tasks = static_cast<int>(program_.tasks.size());
    for (int task = 0; task < tasks; ++task) add_task(task);
    for (int task = 0; task < tasks; ++task) add_outputs(task);

    return std::move(nodes_);
  }

 private:
  NodePlan& node_of(int task) { return nodes_[program_.tasks[task].node]; }
  TaskPlan& plan_of(int task) { return node_of(task).tasks[positions_[task]]; }
  int ring_position(artifact::BufferRef buffer) {
    return plan_of(buffer.task).rings[buffer.buffer];
  }
  RingPlan& ring_of(artifact::BufferRef buffer) {
    return node_of(buffer.task).rings[ring_position(buffer)];
  }

  void note_arrays_and_constants() {
    for (const artifact::ArraySite& site : program_.arrays) {
      nodes_[site.tile].array_slots.push_back(site.slot);
    }
    for (NodePlan& node : nodes_) std::ranges::sort(node.array_slots);
    for (const artifact::Resident& resident : program_.residents) {
      NodePlan& node = nodes_[resident.node];
      node.residents.push_back(resident);
      const Index bytes = std::ssize(program_.tensors[resident.tensor].constant->bytes());
      node.sram_bytes_used = std::max(node.sram_bytes_used, resident.address + bytes);
    }
  }

  static int add_ring(NodePlan& node, RingPlan ring) {
    if (!ring.in_dram) {
      node.sram_bytes_used = std::max(node.sram_bytes_used, ring.address + ring.bytes());
    }
    node.rings.push_back(std::move(ring));
    return last_of(node.rings);
  }

  RingPlan input_ring(const artifact::Task& task, const artifact::Buffer& buffer) {
    const artifact::Flow& flow = program_.flows[buffer.tensor];
    const Index size = size_of(program_.tensors[buffer.tensor].type);
    RingPlan ring;
    ring.task = last_of(nodes_[task.node].tasks);
    ring.in_dram = flow.home == Home::dram;
    ring.flagged = flow.notice != artifact::Notice::counted;
    ring.id = ring_ids_++;
    ring.tensor = buffer.tensor;
    ring.window = artifact::window_of(program_, buffer).in_bytes(size);
    ring.address = buffer.address;
    ring.tokens = buffer.tokens;
    ring.tokens_per_sample = artifact::tokens_per_sample(program_, buffer);
    ring.demand = artifact::demand(program_, task, buffer);
    if (const std::optional<Range> live = live_.of(task, buffer))
      ring.opening_phase = *std::ranges::lower_bound(nodes_[task.node].phases, live->first);
    return ring;
  }

  static RingPlan outbox_ring(const TaskPlan& task, int position, const artifact::Outbox& outbox) {
    RingPlan ring;
    ring.task = position;
    ring.is_outbox = true;
    ring.in_dram = task.dram_ring.has_value();
    ring.tensor = task.task->output;
    ring.window = {task.step_bytes, {0, task.step_bytes}, {}};
    ring.address = outbox.address;
    ring.tokens = outbox.steps;
    ring.tokens_per_sample = task.steps;
    return ring;
  }

  void add_task(int id) {
    const artifact::Task& task = program_.tasks[id];
    const kernel::Declaration& output = program_.tensors[task.output];
    NodePlan& node = nodes_[task.node];
    TaskPlan& plan = node.tasks.emplace_back();
    positions_.push_back(last_of(node.tasks));
    plan.task = &task;
    plan.id = id;
    plan.steps = artifact::step_count(task);
    plan.element_bytes = size_of(output.type);
    plan.step_bytes = artifact::results_per_step(task) * plan.element_bytes;
    plan.scatter = {program_, task, plan.element_bytes};
    for (const artifact::Buffer& buffer : task.buffers) {
      plan.rings.push_back(add_ring(node, input_ring(task, buffer)));
    }
    add_sources(node, plan);
    if (task.blocking) note_blocking(node, task);
    if (task.engine == Engine::dma || task.engine == Engine::systolic) return;
    plan.simd_operations = perf::simd_operations(program_, task);
    plan.simd_cycles = perf::simd_cycles(program_, task, job_.chip);
    plan.host_call_bytes = perf::host_call_bytes(program_, task, job_.chip);
    const bool looks_up = task.operation.kernel == kernel::Kernel::gather;
    if (!job_.has_values()) perf::require_known_indices(program_, task);
    if (job_.has_values() || looks_up) {
      plan.routine.emplace(task.operation, program_.tensors, output.type, task.step_loops);
    }
    if (task.engine == Engine::ace) add_regions(node, plan);
  }

  void note_blocking(NodePlan& node, const artifact::Task& task) {
    const artifact::Blocking& blocking = task.blocking.value();
    if (const std::optional<Index> address = blocking.sram_address) {
      const Index bytes = artifact::Product(program_, task).image_bytes(blocking.format);
      node.sram_bytes_used = std::max(node.sram_bytes_used, *address + bytes);
    }
    const auto in_dram = [&](int tensor) { return is_in_dram(program_, blocking, tensor); };
    if (in_dram(task.output) ||
        std::ranges::any_of(artifact::tensors_read(task.operation), in_dram))
      nodes_[job_.chip.noc.dram_terminal()].serves_bursts = true;
  }

  void add_sources(const NodePlan& node, TaskPlan& plan) const {
    for (const kernel::Walk& walk : artifact::make_walks(program_, *plan.task)) {
      const int tensor = artifact::walked_operand(*plan.task, last_of(plan.sources) + 1).tensor;
      const Index size = size_of(program_.tensors[tensor].type);
      SourcePlan source{walk, size, {}, {}};
      for (const int ring : plan.rings) {
        if (node.rings[ring].tensor == tensor) source.ring = ring;
      }
      for (const artifact::Resident& resident : node.residents) {
        if (resident.tensor == tensor) source.resident = resident.address;
      }
      plan.sources.push_back(std::move(source));
    }
  }

  void add_regions(const NodePlan& node, TaskPlan& plan) const {
    const Range driven = artifact::driven_inputs(program_, *plan.task);
    plan.vector_bytes = driven.size();
    const result::AnalogPrices prices(job_.chip, settings_[plan.task->layer]);
    for (const artifact::Region& region : plan.task->regions) {
      const Shape& shape = program_.tensors[region.weights].shape;
      const auto slot = std::ranges::find(node.array_slots, program_.arrays[region.array].slot);
      const Index first = region.first_input - driven.first;
      RegionPlan planned{
          static_cast<int>(slot - node.array_slots.begin()),
          {first, first + shape[0]},
          {region.first_output, region.first_output + shape[1]},
          analog::firing_time(settings_[plan.task->layer], static_cast<int>(shape[1])),
          prices.firing(shape[0], shape[1]),
          {}};
      if (job_.has_values()) planned.cells = cells_[plan.id][plan.regions.size()];
      plan.regions.push_back(std::move(planned));
    }
  }

  void add_outputs(int id) {
    NodePlan& node = node_of(id);
    TaskPlan& plan = plan_of(id);
    for (const artifact::BufferRef buffer : wiring_.fed_by(id)) {
      RingPlan& ring = ring_of(buffer);
      const int reader = program_.tasks[buffer.task].node;
      const auto [entry, added] = node.room_by_id.try_emplace(ring.id, last_of(node.rooms) + 1);
      if (added) {
        node.rooms.push_back({ring.id,
                              buffer,
                              {},
                              ring.window,
                              ring.opening_phase ? 0 : ring.tokens + ring.demand.skipped,
                              ring.tokens_per_sample});
      }
      plan.rooms.push_back(entry->second);
      if (ring.in_dram) plan.dram_ring = ring.place();
      if (reader == node.node) {
        node.rooms[entry->second].ring = ring_position(buffer);
      } else {
        add_once(ring.remote_writers, node.node);
      }
    }
    add_routes(id);
    if (!plan.routes.empty()) {
      plan.outbox = add_ring(node, outbox_ring(plan, positions_[id], plan.task->outbox.value()));
    }
  }

  void add_routes(int id) {
    TaskPlan& plan = plan_of(id);
    const artifact::Flow& flow = program_.flows[plan.task->output];
    const std::vector<perf::Route> routes =
        perf::routes_of(program_, *plan.task, wiring_.fed_by(id));
    plan.routes.reserve(routes.size());  // the receivers point into it
    for (const perf::Route& route : routes) {
      const RingPlan& ring = ring_of(route.buffers[0]);
      plan.routes.push_back({route_ids_++, plan.task->node, ring.window,
                             ring.tokens_per_sample * ring.window.part.size(), route.destinations,
                             flow.notice, flow.routing.value_or(job_.chip.noc.routing)});
      for (const artifact::BufferRef buffer : route.buffers) {
        LandingPlan& landing = node_of(buffer.task).landing_by_route[plan.routes.back().id];
        landing.route = &plan.routes.back();
        landing.sender = &plan;
        landing.rings.push_back(ring_position(buffer));
      }
    }
  }

  const artifact::Job& job_;
  const artifact::Program& program_;
  artifact::Wiring wiring_;
  artifact::LiveRanges live_;
  std::vector<config::AnalogConfig> settings_;
  artifact::Conductances cells_;
  std::vector<NodePlan> nodes_;
  std::vector<int> positions_;  ///< of each task among its node's
  int ring_ids_ = 0;
  int route_ids_ = 0;
};

}  // namespace

std::vector<NodePlan> plan_nodes(const artifact::Job& job) { return Planner(job).plan(); }

}  // namespace acim::soc
