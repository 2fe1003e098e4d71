#include "estimate/outline.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <span>

namespace acim::estimate {
namespace {

/// Borders and alignment change the words that a step reads; this many steps give their mean.
constexpr Index kSampledSteps = 24;

/// In place of a count of steps to wait for. No run follows as many.
constexpr int kNoWait = std::numeric_limits<int>::min();

std::vector<Range> sampled_runs(const artifact::Task& task, const kernel::Walk& walk,
                                Index sampled) {
  const Index steps = artifact::step_count(task);
  std::vector<Range> runs;
  for (Index draw = 0; draw < sampled; ++draw)
    walk.runs(artifact::nest_step(task, drawn_from(steps, sampled, draw)), runs);
  return runs;
}

/// None for a gather, whose walk is the whole table, or for a product that is loaded in blocks.
std::vector<SampledReads> sample_reads(const artifact::Program& program,
                                       const artifact::Task& task) {
  std::vector<SampledReads> all;
  if (task.operation.kernel == kernel::Kernel::gather || task.blocking) return all;
  const Index sampled = std::min(artifact::step_count(task), kSampledSteps);
  const std::vector<kernel::Walk> walks = artifact::make_walks(program, task);
  for (int walk = 0; walk < std::ssize(walks); ++walk) {
    const int tensor = artifact::walked_operand(task, walk).tensor;
    const artifact::Flow& flow = program.flows[tensor];
    if (flow.home == artifact::Home::host || flow.home == artifact::Home::dram) continue;
    const auto buffer = std::ranges::find(task.buffers, tensor, &artifact::Buffer::tensor);
    const Index size = size_of(program.tensors[tensor].type);
    std::vector<Range> runs = sampled_runs(task, walks[walk], sampled);
    for (Range& run : runs) {
      if (buffer != task.buffers.end()) run = kept_of(program, *buffer, run);
      run = {run.first * size, run.end * size};
    }
    all.push_back(
        {tensor, task.engine == artifact::Engine::ace && walk == 0, sampled, std::move(runs)});
  }
  return all;
}

/// Where a writer's steps fall among the tokens of a window.
struct Footprint {
  std::vector<Index> first;  ///< that it or a later step writes
  std::vector<Index> end;    ///< for such a step, zero
};

/// For each of `marks` less `slack`, how many of another task's steps must be over for that many
/// tokens to be done with. Its step i is among them if `keys[i]` is below the mark, and marks below
/// one reach into earlier samples. A mark of zero, like one that asks nothing new, waits for
/// nothing.
std::vector<int> steps_before(std::span<const Index> marks, Index slack,
                              std::span<const Index> keys, Index tokens) {
  std::vector<int> counts(marks.size(), kNoWait);
  Index sample = -ceil_div(slack, tokens);
  Index passed = 0;
  Index last = kNoWait;
  for (std::size_t step = 0; step < marks.size(); ++step) {
    if (marks[step] == 0) continue;
    const Index mark = marks[step] - slack;
    for (; mark > (sample + 1) * tokens; ++sample) passed = 0;
    while (passed < std::ssize(keys) && sample * tokens + keys[passed] < mark) ++passed;
    const Index count = sample * std::ssize(keys) + passed;
    if (count > last) counts[step] = static_cast<int>(last = count);
  }
  return counts;
}

Footprint footprint(const artifact::Task& task, const artifact::Scatter& scatter,
                    const artifact::Window& window, Index tokens) {
  const Index steps = artifact::step_count(task);
  Footprint print{std::vector<Index>(steps), std::vector<Index>(steps)};
  for (Index step = steps - 1, next = tokens; step >= 0; --step) {
    const Range kept = scatter.kept(artifact::nest_step(task, step), window).positions;
    if (!kept.empty()) {
      next = std::min(next, kept.first / window.part.size());
      print.end[step] = ceil_div(kept.end, window.part.size());
    }
    print.first[step] = next;
  }
  return print;
}

/// The route among a writer's that serves a buffer, if it is on another node.
std::optional<int> route_to(std::span<const perf::Route> routes, artifact::BufferRef buffer) {
  for (int route = 0; route < std::ssize(routes); ++route) {
    for (const artifact::BufferRef served : routes[route].buffers) {
      if (served.task == buffer.task && served.buffer == buffer.buffer) return route;
    }
  }
  return std::nullopt;
}

/// Restates the rules of the buffers as which steps of other tasks each step must wait for.
class TieFinder {
 public:
  explicit TieFinder(Outline& outline)
      : outline_(outline), program_(outline.program), counts_(program_.tasks.size()) {}

  void find() && {
    std::map<std::pair<int, int>, std::vector<int>> writers;
    for (int task = 0; task < std::ssize(program_.tasks); ++task) {
      for (const artifact::BufferRef buffer : outline_.wiring.fed_by(task))
        writers[{buffer.task, buffer.buffer}].push_back(task);
    }
    for (const auto& [buffer, feeding] : writers) couple({buffer.first, buffer.second}, feeding);
    for (int task = 0; task < std::ssize(program_.tasks); ++task) list_needs(task);
  }

 private:
  void couple(artifact::BufferRef buffer, std::span<const int> writers) {
    const artifact::Task& reader = program_.tasks[buffer.task];
    const artifact::Buffer& ring = reader.buffers[buffer.buffer];
    const Index tokens = artifact::tokens_per_sample(program_, ring);
    const artifact::Demand demand = artifact::demand(program_, reader, ring);
    std::vector<Index> given_up{demand.skipped};  // before each step
    given_up.insert(given_up.end(), demand.done_with.begin(), demand.done_with.end() - 1);
    // A history only takes up that much of the ring.
    std::vector<Index> freed = given_up;
    for (Index& count : freed) count += demand.history();
    for (const int writer : writers) {
      const Footprint print = footprint(program_.tasks[writer], outline_.wiring.scatter(writer),
                                        artifact::window_of(program_, ring), tokens);
      const std::optional<int> route = route_to(outline_.tasks[writer].routes, buffer);
      std::vector<int> awaited = steps_before(demand.needed, 0, print.first, tokens);
      Index steps = 0;
      Index counted = 0;  // those of them that its route takes, or all without one
      Index reached = 0;
      const auto pass = [&](Index end) {
        for (; steps < end; ++steps) {
          counted += !route || print.end[steps] > 0 ? 1 : 0;
          reached = std::max(reached, print.end[steps]);
        }
      };
      for (std::size_t step = 0; step < awaited.size(); ++step) {
        pass(awaited[step]);
        // Tokens that the reader has given up need not arrive.
        const bool waits = awaited[step] > 0 && reached > given_up[step];
        awaited[step] = waits ? static_cast<int>(counted) : kNoWait;
      }
      pass(std::ssize(print.end));
      add({writer, {buffer.task, buffer, false}, route, counted}, std::move(awaited));
      add({buffer.task, {writer, buffer, true}, route, std::ssize(freed)},
          steps_before(print.end, ring.tokens - demand.history(), freed, tokens));
    }
  }

  void add(const Tie& tie, std::vector<int> counts) {
    outline_.tasks[tie.wait.task].ties.push_back(tie);
    counts_[tie.wait.task].push_back(std::move(counts));
  }

  void list_needs(int position) {
    TaskOutline& task = outline_.tasks[position];
    const std::vector<std::vector<int>> counts = std::move(counts_[position]);
    const Index steps = artifact::step_count(program_.tasks[position]);
    Index needs = steps;
    for (const std::vector<int>& tie : counts) needs += steps - std::ranges::count(tie, kNoWait);
    task.needs.reserve(needs);
    for (Index step = 0; step < steps; ++step) {
      for (int tie = 0; tie < std::ssize(counts); ++tie) {
        if (counts[tie][step] != kNoWait) task.needs.push_back({tie, counts[tie][step]});
      }
      task.needs.push_back({Need::kEndOfStep, 0});
    }
  }

  Outline& outline_;
  const artifact::Program& program_;
  std::vector<std::vector<std::vector<int>>> counts_;  ///< by task, tie and step
};

}  // namespace

Index drawn_from(Index count, Index draws, Index draw) {
  return draws == count ? draw
                        : (draw * count + static_cast<Index>(scramble(draw) % count)) / draws;
}

Range kept_of(const artifact::Program& program, const artifact::Buffer& buffer, Range elements) {
  const Index history = program.tensors[buffer.tensor].history;
  return artifact::window_of(program, buffer).positions(shifted(elements, history));
}

Outline::Outline(const artifact::Program& planned)
    : program(planned), wiring(program), credits(perf::credit_returns(program, wiring)) {
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    const artifact::Task& task = program.tasks[position];
    tasks.push_back({.reads = sample_reads(program, task),
                     .blocks = sample_blocks(program, task),
                     .routes = perf::routes_of(program, task, wiring.fed_by(position))});
    for (const perf::Route& route : tasks.back().routes)
      tasks.back().route_bytes.emplace_back(program, task, wiring.scatter(position), route.window);
  }
  TieFinder(*this).find();
}

}  // namespace acim::estimate
