#include "compiler/map/holds.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using artifact::Program;

/// The stages that carry a stream to a late reader; the last one writes what that reader reads.
std::vector<Stage> make_detour(Dataflow& dataflow, int tensor, const Stage& reader) {
  Program& program = dataflow.program;
  const std::string name = fmt::format("{}/spill{}", reader.name, program.layers.size());
  const int late = dataflow.add_twin(tensor, "/" + name);
  if (!program.chip.memory.dram.attached) {
    const Index token = program.flows[tensor].token_elements;
    const Shape loops{artifact::tokens_per_sample(program, tensor), token};
    return {{name, add_layer(program, name, "relay"), Engine::simd, plain_copy(tensor, loops), 1,
             late}};
  }
  const int layer = add_layer(program, name, "spill to dram");
  const int parked = dataflow.add_twin(late, "/dram");
  program.flows[parked].home = Home::dram;
  const int node = program.chip.noc.dram_terminal();
  return {make_transfer(program, layer, node, tensor, parked),
          make_transfer(program, layer, node, parked, late)};
}

}  // namespace

std::vector<std::vector<Hold>> estimate_holds(const Dataflow& dataflow,
                                              const std::vector<Pace>& paces) {
  const Program& program = dataflow.program;
  artifact::Pipeline pipeline;
  std::vector<int> writer(program.tensors.size());
  std::vector<double> packed;  // what a step covers beyond one position, in samples
  for (const Stage& stage : dataflow.stages) {
    const auto reader = static_cast<int>(pipeline.writers.size());
    const Pace& pace = paces[reader];
    const Index positions = stage.positions();
    pipeline.writers.push_back({positions / pace.pixels, pace.latency});
    packed.push_back(static_cast<double>(pace.pixels - 1) / static_cast<double>(positions));
    writer[stage.output] = reader;
    for (const Read& read : stage.reads) {
      artifact::Lag lag = read.lag;
      lag.lead += packed.back();
      const double bytes = pace.copies * static_cast<double>(dataflow.token_bytes(read.tensor));
      const bool ample = program.flows[stage.output].home == Home::host ||
                         program.flows[read.tensor].home == Home::dram;
      pipeline.edges.push_back({writer[read.tensor], reader, lag, read.tokens, ample ? 0 : bytes});
    }
  }
  const artifact::Timetable timetable = artifact::solve(pipeline);
  std::vector<std::vector<Hold>> holds(dataflow.stages.size());
  for (std::size_t position = 0; position < pipeline.edges.size(); ++position) {
    const artifact::Pipeline::Edge& edge = pipeline.edges[position];
    const double extra = (packed[edge.from] + packed[edge.to]) * static_cast<double>(edge.tokens);
    const Index least = std::min(std::max(edge.tokens, edge.lag.least_tokens),
                                 edge.lag.least_tokens + static_cast<Index>(extra));
    holds[edge.to].push_back({timetable.tokens[position], least, timetable.waiting[position]});
  }
  return holds;
}

void spill(Dataflow& dataflow, Index bytes, const std::vector<Pace>& paces) {
  const auto holds =
      estimate_holds(dataflow, paces.empty() ? std::vector<Pace>(dataflow.stages.size()) : paces);
  std::vector<Stage> stages;
  for (std::size_t position = 0; position < holds.size(); ++position) {
    Stage stage = dataflow.stages[position];
    // SIMD work spreads over tiles by channel at no cost, so a relay would gain it nothing.
    const bool gains = stage.engine == Engine::ace ||
                       (stage.engine != Engine::dma && dataflow.program.chip.memory.dram.attached);
    const bool wanted = paces.empty() || paces[position].sharded;
    for (std::size_t read = 0; gains && wanted && read < stage.reads.size(); ++read) {
      const int tensor = stage.reads[read].tensor;
      if (holds[position][read].waiting * dataflow.token_bytes(tensor) <= bytes ||
          dataflow.program.flows[tensor].home == Home::dram ||
          dataflow.program.tensors[tensor].history > 0) {
        continue;
      }
      for (Stage& leg : make_detour(dataflow, tensor, stage)) stages.push_back(std::move(leg));
      redirect(stage.operation, tensor, stages.back().output);
    }
    stages.push_back(std::move(stage));
  }
  const bool changed = stages.size() != dataflow.stages.size();
  dataflow.stages = std::move(stages);
  if (changed) find_reads(dataflow);
}

}  // namespace acim::compiler
