#include "acim/compiler/compile.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "acim/artifact/bounds.hpp"
#include "acim/artifact/geometry.hpp"
#include "compiler/map/emit.hpp"
#include "compiler/map/memory.hpp"
#include "compiler/map/placement.hpp"
#include "compiler/map/search.hpp"

namespace acim::compiler {
namespace {

using artifact::Program;

/// How hard to economise on SRAM.
struct Thrift {
  double spill_above = 1;  ///< the share of a tile's SRAM that may wait for a task at the task
  bool lean = false;       ///< count buffers at their least, and give up some speed
};
constexpr std::array kThrifts{Thrift{1, false}, Thrift{0.25, false}, Thrift{1, true},
                              Thrift{0.25, true}};

/// How often the search is repeated with better estimates: for speed, and to fit at all.
constexpr int kRoundsForSpeed = 3;
constexpr int kMostRounds = 8;
/// Buffers have some slack, so a node that has this share of what it wants loses little speed.
constexpr double kEnoughMemory = 0.85;
/// A link that is this much busier than any node is worth fewer replicas.
constexpr double kCongested = 1.15;

/// A plan, made into a program that lacks only its weights.
struct Mapping {
  Plan plan;
  Program program;
  double interval = 0;
  MemoryReport memory;
};

void check_weights_fit(const Dataflow& dataflow) {
  std::set<std::pair<int, Index>> counted;  // by tensor and offset
  Index weights = 0;
  for (const Stage& stage : dataflow.stages) {
    if (stage.engine != artifact::Engine::ace) continue;
    const kernel::Operand& matrix = stage.operation.inputs[1];
    if (stage.has_uniform_weights() || counted.emplace(matrix.tensor, matrix.address.offset).second)
      weights += stage.weights();
  }
  const config::Chip& chip = dataflow.program.chip;
  const config::ArrayConfig& array = chip.analog.array;
  const Index each_tile = Index{array.rows} * array.columns * array.count;
  const Index room = each_tile * chip.tiles();
  require(weights <= room,
          "the model has {} weights and the arrays hold {}, {} too few: it needs at least {} tiles "
          "in place of {}. Raise noc.width, noc.height or array.count",
          weights, room, weights - room, ceil_div(weights, each_tile), chip.tiles());
}

Mapping realise(const Dataflow& dataflow, Plan plan) {
  Mapping mapping{std::move(plan), {}, 0, {}};
  mapping.program = emit_tasks(dataflow, mapping.plan);
  place(mapping.program, mapping.plan);
  mapping.interval = artifact::bounds(mapping.program, mapping.program.chip).front().cycles;
  mapping.memory = allocate_memory(mapping.program, mapping.interval);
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
      if (mapping.memory.shortfall == 0) {
        if (factors.empty() || round >= kRoundsForSpeed) return mapping;
        squeezed = std::move(mapping);
      } else if (factors.empty() || round == kMostRounds) {
        const int node = mapping.memory.short_node;
        fail<Shortfall>("the least buffers on {} need {} more bytes of SRAM: raise {}",
                        planner.chip().noc.terminal_name(node), mapping.memory.shortfall,
                        sram_setting(planner.chip(), node));
      }
      planner.correct(factors);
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
    while (mapping.interval > mapping.plan.packing.interval * kCongested) {
      const double between = std::sqrt(mapping.interval * mapping.plan.packing.interval);
      Mapping calmer = map_with(planner, dataflow, between);
      if (calmer.interval > mapping.interval ||
          calmer.program.tasks.size() >= mapping.program.tasks.size()) {
        return;
      }
      mapping = std::move(calmer);
    }
  } catch (const Shortfall&) {
    return;  // the mapping in hand still holds
  }
}

Program map_dataflow(Dataflow dataflow, const Thrift& thrift) {
  const auto tile_bytes = static_cast<double>(dataflow.program.chip.sram.bytes);
  spill(dataflow, static_cast<Index>(thrift.spill_above * tile_bytes));
  Planner planner(dataflow, thrift.lean);
  Mapping mapping = map_with(planner, dataflow, 0);
  relieve_network(mapping, planner, dataflow);
  write_weights(mapping.program, mapping.plan);
  drop_unused_tensors(mapping.program);
  return std::move(mapping.program);
}

}  // namespace

Program compile(const QuantisedGraph& network, const config::Chip& chip) {
  const Dataflow dataflow = make_dataflow(network, chip);
  require(!dataflow.stages.empty(), "the model has no operator for the chip to run");
  check_weights_fit(dataflow);
  for (std::size_t thrift = 0;; ++thrift) {
    try {
      return map_dataflow(dataflow, kThrifts.at(thrift));
    } catch (const Shortfall&) {
      if (thrift + 1 == kThrifts.size()) throw;
    }
  }
}

}  // namespace acim::compiler
