#include "compiler/map/mapping.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "acim/artifact/bounds.hpp"
#include "compiler/map/emit.hpp"
#include "compiler/map/memory.hpp"
#include "compiler/map/placement.hpp"
#include "compiler/map/search.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;

/// How often the search is repeated with better estimates: for speed, and to fit at all.
constexpr int kRoundsForSpeed = 5;
constexpr int kMostRounds = 10;
/// Buffers have some slack, so a node that has this share of what it wants loses little speed.
constexpr double kEnoughMemory = 0.85;
/// A link that is this much busier than any node is worth fewer replicas.
constexpr double kCongested = 1.15;
/// A host link that is this much busier than the chip is worth deeper buffers.
constexpr double kHostBound = 2;

/// A plan, made into a program that lacks only its weights.
struct Mapping {
  Plan plan;
  Program program;
  std::vector<artifact::Transfer> traffic;
  std::vector<artifact::Load> loads;
  MemoryReport memory;

  double interval() const { return loads.front().cycles; }
};

Mapping realise(const Dataflow& dataflow, Plan plan) {
  Mapping mapping;
  mapping.plan = std::move(plan);
  Program& program = mapping.program = emit_tasks(dataflow, mapping.plan);
  mapping.traffic = artifact::transfers(program, program.chip);
  place(program, mapping.traffic, mapping.plan);
  mapping.loads =
      artifact::loads(program, program.chip, cost_tasks(program, program.chip), mapping.traffic);
  mapping.memory = allocate_memory(program, mapping.interval());
  return mapping;
}

/// By what factor each stage was underestimated, on the nodes that are short of SRAM.
std::map<int, double> misjudged_stages(const Mapping& mapping) {
  const Program& program = mapping.program;
  const auto need = [&](std::size_t task) {
    const Appetite& appetite = mapping.memory.tasks[task];
    return static_cast<double>(mapping.plan.tasks[task].lean ? appetite.least : appetite.wanted);
  };
  std::map<int, double> needs;
  for (std::size_t task = 0; task < program.tasks.size(); ++task) {
    needs[program.tasks[task].node] += need(task);
  }
  const double enough = mapping.memory.shortfall > 0 ? 1 : kEnoughMemory;
  std::map<int, double> factors;
  for (std::size_t task = 0; task < program.tasks.size(); ++task) {
    const int node = program.tasks[task].node;
    const Assignment& assignment = mapping.plan.tasks[task];
    const double factor = need(task) / static_cast<double>(assignment.bytes);
    if (factor > 1 &&
        needs[node] * enough > static_cast<double>(artifact::sram_bytes(program.chip, node))) {
      factors[assignment.origin] = std::max(factors[assignment.origin], factor);
    }
  }
  return factors;
}

/// Searches on estimates, and corrects them until the buffers that the schedule asks for fit.
Mapping map_with(Planner& planner, const Dataflow& dataflow, double least_interval) {
  std::optional<Mapping> squeezed;
  try {
    for (int round = 1;; ++round) {
      Mapping mapping = realise(dataflow, search(planner, least_interval));
      const std::map<int, double> factors = misjudged_stages(mapping);
      std::optional<double> interval;
      if (mapping.memory.shortfall == 0) {
        interval = mapping.plan.packing.interval;
        if (factors.empty() || round >= kRoundsForSpeed) return mapping;
        squeezed = std::move(mapping);
      } else if (factors.empty() || round == kMostRounds) {
        const int node = mapping.memory.short_node;
        fail<Shortfall>("the least buffers on {} need {} more bytes of SRAM: raise {}",
                        planner.chip().noc.terminal_name(node), mapping.memory.shortfall,
                        sram_setting(planner.chip(), node));
      }
      planner.correct(factors, interval);
    }
  } catch (const Shortfall&) {
    if (!squeezed) throw;
    return std::move(*squeezed);
  }
}

/// The search sees only nodes. If the network turns out to be the bound, fewer replicas may do as
/// well or better.
void relieve_network(Mapping& mapping, Planner& planner, const Dataflow& dataflow) {
  try {
    while (mapping.interval() > mapping.plan.packing.interval * kCongested) {
      const double between = std::sqrt(mapping.interval() * mapping.plan.packing.interval);
      Mapping calmer = map_with(planner, dataflow, between);
      if (calmer.interval() > mapping.interval() ||
          calmer.program.tasks.size() >= mapping.program.tasks.size()) {
        return;
      }
      mapping = std::move(calmer);
    }
  } catch (const Shortfall&) {
    return;  // the mapping in hand still holds
  }
}

/// Buffers that only just sustain a slow host link would hold every layer to its pace, and make the
/// first sample wait for no reason.
void outrun_host_link(Mapping& mapping) {
  using enum artifact::Resource;
  for (const artifact::Load& bound : mapping.loads) {
    if (bound.resource == host_link_in || bound.resource == host_link_out) continue;
    if (bound.cycles * kHostBound < mapping.interval())
      deepen_buffers(mapping.program, bound.cycles);
    return;
  }
}

}  // namespace

Mapped map_dataflow(Dataflow dataflow, Memory memory) {
  Planner planner(dataflow, memory);
  Mapping mapping = map_with(planner, dataflow, 0);
  relieve_network(mapping, planner, dataflow);
  outrun_host_link(mapping);
  write_weights(mapping.program, mapping.plan);
  drop_unused_tensors(mapping.program);
  Index flits = 0;
  for (const artifact::Transfer& transfer : mapping.traffic) flits += transfer.flits;
  return {std::move(mapping.program), std::move(mapping.plan.paces),
          std::move(mapping.loads.front()), flits};
}

}  // namespace acim::compiler
