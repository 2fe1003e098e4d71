#include "acim/perf/outline.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"

namespace acim::perf {
namespace {

/// Borders and alignment change the words that a step reads; this many steps give their mean.
constexpr Index kSampledSteps = 24;

std::vector<Range> sampled_runs(const Task& task, const kernel::Walk& walk, Index sampled) {
  const Index steps = artifact::step_count(task);
  std::vector<Range> runs;
  for (Index draw = 0; draw < sampled; ++draw)
    walk.runs(artifact::nest_step(task, drawn_from(steps, sampled, draw)), runs);
  return runs;
}

/// None for a gather, whose walk is the whole table, or for a product that is loaded in blocks.
std::vector<SampledReads> sample_reads(const Program& program, const Task& task) {
  std::vector<SampledReads> all;
  if (task.operation.kernel == kernel::Kernel::gather || task.blocking) return all;
  const Index sampled = std::min(artifact::step_count(task), kSampledSteps);
  const std::vector<kernel::Walk> walks = artifact::make_walks(program, task);
  for (int walk = 0; walk < std::ssize(walks); ++walk) {
    const int tensor = artifact::walked_operand(task, walk).tensor;
    const Flow& flow = program.flows[tensor];
    if (flow.home == Home::host || flow.home == Home::dram) continue;
    const auto buffer = std::ranges::find(task.buffers, tensor, &Buffer::tensor);
    const Index size = size_of(program.tensors[tensor].type);
    std::vector<Range> runs = sampled_runs(task, walks[walk], sampled);
    for (Range& run : runs) {
      if (buffer != task.buffers.end()) run = kept_of(program, *buffer, run);
      run = {run.first * size, run.end * size};
    }
    all.push_back({tensor, task.engine == Engine::ace && walk == 0, sampled, std::move(runs)});
  }
  return all;
}

}  // namespace

Index drawn_from(Index count, Index draws, Index draw) {
  return draws == count ? draw
                        : (draw * count + static_cast<Index>(scramble(draw) % count)) / draws;
}

Range kept_of(const Program& program, const Buffer& buffer, Range elements) {
  const Index history = program.tensors[buffer.tensor].history;
  return artifact::window_of(program, buffer).positions(shifted(elements, history));
}

Outline::Outline(const Program& planned)
    : program(planned), wiring(program), credits(credit_returns(program, wiring)) {
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    const Task& task = program.tasks[position];
    tasks.push_back({.reads = sample_reads(program, task),
                     .blocks = sample_blocks(program, task),
                     .routes = routes_of(program, task, wiring.fed_by(position))});
    for (const Route& route : tasks.back().routes)
      tasks.back().route_bytes.emplace_back(program, task, wiring.scatter(position), route.window);
  }
}

}  // namespace acim::perf
