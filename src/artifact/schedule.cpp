#include "acim/artifact/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "acim/artifact/bounds.hpp"
#include "acim/artifact/geometry.hpp"

namespace acim::artifact {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// The most whole things in `amount`, which rounding may have left a hair short.
Index whole_count(double amount) { return static_cast<Index>(std::floor(amount + 1e-6)); }

/// How long after its writers an edge's reader can start.
double least_delay(const Pipeline& pipeline, const Pipeline::Edge& edge) {
  return pipeline.writers[edge.from].latency + edge.lag.lead;
}

std::vector<double> start_times(const Pipeline& pipeline) {
  const std::size_t writers = pipeline.writers.size();
  std::vector<std::vector<const Pipeline::Edge*>> leaving(writers);
  std::vector<double> gain_by_delay(writers);
  for (const Pipeline::Edge& edge : pipeline.edges) {
    leaving[edge.from].push_back(&edge);
    const double bytes = edge.token_bytes * static_cast<double>(edge.tokens);
    gain_by_delay[edge.from] += bytes;
    gain_by_delay[edge.to] -= bytes;
  }
  std::vector<double> start(writers);
  for (std::size_t writer = 0; writer < writers; ++writer) {
    for (const Pipeline::Edge* edge : leaving[writer]) {
      start[edge->to] = std::max(start[edge->to], start[writer] + least_delay(pipeline, *edge));
    }
  }
  for (std::size_t writer = writers; writer-- > 0;) {
    if (leaving[writer].empty() || gain_by_delay[writer] < 0) continue;
    start[writer] = kNever;
    for (const Pipeline::Edge* edge : leaving[writer]) {
      start[writer] = std::min(start[writer], start[edge->to] - least_delay(pipeline, *edge));
    }
  }
  return start;
}

}  // namespace

Lag lag_behind(const Program& program, const Task& task, int tensor, Index writer_steps) {
  const Demand held = demand(program, task, tensor);
  const Index tokens = tokens_per_sample(program, tensor);
  const Index steps = nest_steps(task);
  Lag lag{-kNever, -kNever, 1};
  Index given_up = held.skipped;
  for (Index step = 0; step < std::ssize(held.needed); ++step) {
    const double now = ratio(nest_step(task, step), steps);
    const Index last_awaited = ceil_div(held.needed[step] * writer_steps, tokens) - 1;
    lag.lead = std::max(lag.lead, ratio(last_awaited, writer_steps) - now);
    lag.trail = std::max(lag.trail, now - ratio(given_up, tokens));
    lag.least_tokens = std::max(lag.least_tokens, held.needed[step] - given_up);
    given_up = held.done_with[step];
  }
  return lag;
}

Timetable solve(const Pipeline& pipeline) {
  Timetable table{start_times(pipeline), {}, {}};
  for (const Pipeline::Edge& edge : pipeline.edges) {
    const Pipeline::Writer& writer = pipeline.writers[edge.from];
    const double apart = table.start[edge.to] - table.start[edge.from];
    const auto tokens = static_cast<double>(edge.tokens);
    // Room is taken as the writer's step starts. It is free again once the reader's last step that
    // uses it is over, and not before the token has arrived.
    const double kept =
        std::max(apart + pipeline.writers[edge.to].latency + edge.lag.trail, writer.latency);
    const Index partly_written = edge.tokens % writer.steps == 0 ? 0 : 2;
    table.tokens.push_back(whole_count(tokens * (kept + ratio(1, writer.steps))) + partly_written);
    table.waiting.push_back(whole_count(tokens * (apart - least_delay(pipeline, edge))));
  }
  return table;
}

std::vector<Occupancy> periodic_schedule(const Program& program, const config::Chip& chip,
                                         double interval_cycles) {
  const Wiring wiring(program);
  const std::vector<Cycle> latencies = step_latencies(program, chip);
  Pipeline pipeline;

  std::vector<int> writer_of(program.tensors.size());
  std::vector<std::size_t> seen(program.tensors.size());
  const auto depth_first = [&](auto&& self, int tensor) -> void {
    if (seen[tensor]++ > 0) return;
    Pipeline::Writer writer{std::numeric_limits<Index>::max(), 0};
    for (const int position : wiring.writers(tensor)) {
      const Task& task = program.tasks[position];
      for (const Buffer& buffer : task.buffers) self(self, buffer.tensor);
      writer.steps = std::min(writer.steps, nest_steps(task));
      writer.latency =
          std::max(writer.latency, static_cast<double>(latencies[position]) / interval_cycles);
    }
    writer_of[tensor] = static_cast<int>(pipeline.writers.size());
    pipeline.writers.push_back(writer);
  };
  for (const Task& task : program.tasks) depth_first(depth_first, task.output);

  for (const Task& task : program.tasks) {
    for (const Buffer& buffer : task.buffers) {
      const int from = writer_of[buffer.tensor];
      const Index bytes = buffer.window.size() * size_of(program.tensors[buffer.tensor].type);
      pipeline.edges.push_back(
          {from, writer_of[task.output],
           lag_behind(program, task, buffer.tensor, pipeline.writers[from].steps),
           tokens_per_sample(program, buffer.tensor),
           program.flows[task.output].home == Home::host ||
                   program.flows[buffer.tensor].home == Home::dram
               ? 0
               : static_cast<double>(bytes)});
    }
  }

  const Timetable table = solve(pipeline);
  std::vector<Occupancy> occupancies;
  auto tokens = table.tokens.begin();
  for (const Task& task : program.tasks) {
    const int writer = writer_of[task.output];
    const double under_way =
        pipeline.writers[writer].latency * ratio(nest_steps(task), task.step_stride);
    const auto end = tokens + std::ssize(task.buffers);
    occupancies.push_back({table.start[writer] * interval_cycles,
                           {tokens, end},
                           std::max<Index>(2, whole_count(under_way) + 1)});
    tokens = end;
  }
  return occupancies;
}

}  // namespace acim::artifact
