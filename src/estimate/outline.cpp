#include "estimate/outline.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <tuple>

namespace acim::estimate {
namespace {

/// Borders and alignment change the words that a step reads; this many steps give their mean.
constexpr Index kSampledSteps = 24;

/// In place of a count of steps to wait for. No run follows as many.
constexpr int kNoWait = std::numeric_limits<int>::min();

/// How many of a stream's elements before `element` lie in the window of their token.
Index kept_before(Index element, Index token_elements, Range window) {
  if (window.size() == token_elements) return element;
  return element / token_elements * window.size() +
         std::clamp<Index>(element % token_elements - window.first, 0, window.size());
}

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
  std::vector<Index> first;  ///< for a step that misses the window, the next one's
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

Footprint footprint(const artifact::Program& program, const artifact::Task& task, Range window) {
  const Index token = program.flows[task.output].token_elements;
  const Index steps = artifact::step_count(task);
  Footprint print{std::vector<Index>(steps), std::vector<Index>(steps)};
  Index next = artifact::tokens_per_sample(program, task.output);
  for (Index step = steps - 1; step >= 0; --step) {
    const Range elements = artifact::written(task, step);
    const Range kept{kept_before(elements.first, token, window),
                     kept_before(elements.end, token, window)};
    if (!kept.empty()) {
      next = kept.first / window.size();
      print.end[step] = ceil_div(kept.end, window.size());
    }
    print.first[step] = next;
  }
  return print;
}

/// The route among a writer's that serves a buffer, if it is on another node.
std::optional<int> route_to(std::span<const artifact::Route> routes, artifact::BufferRef buffer) {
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
    const Index tokens = artifact::tokens_per_sample(program_, ring.tensor);
    const artifact::Demand demand = artifact::demand(program_, reader, ring.tensor);
    std::vector<Index> given_up{demand.skipped};  // before each step
    given_up.insert(given_up.end(), demand.done_with.begin(), demand.done_with.end() - 1);
    // A history only takes up that much of the ring.
    std::vector<Index> freed = given_up;
    for (Index& count : freed) count += demand.history();
    for (const int writer : writers) {
      Footprint& print = footprints_[{writer, ring.window.first, ring.window.end}];
      if (print.first.empty()) print = footprint(program_, program_.tasks[writer], ring.window);
      std::vector<int> awaited = steps_before(demand.needed, 0, print.first, tokens);
      for (std::size_t step = 0; step < awaited.size(); ++step) {
        // Tokens that the reader has given up need not arrive.
        if (awaited[step] <= 0 || print.end[awaited[step] - 1] <= given_up[step])
          awaited[step] = kNoWait;
      }
      const std::optional<int> route = route_to(outline_.tasks[writer].routes, buffer);
      add({writer, {buffer.task, buffer, false}, route}, std::move(awaited));
      add({buffer.task, {writer, buffer, true}, route},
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
  std::map<std::tuple<int, Index, Index>, Footprint> footprints_;  ///< by writer and window
  std::vector<std::vector<std::vector<int>>> counts_;              ///< by task, tie and step
};

}  // namespace

Index drawn_from(Index count, Index draws, Index draw) {
  return draws == count ? draw
                        : (draw * count + static_cast<Index>(scramble(draw) % count)) / draws;
}

Range kept_of(const artifact::Program& program, const artifact::Buffer& buffer, Range elements) {
  const Index history = program.tensors[buffer.tensor].history;
  const Index token = program.flows[buffer.tensor].token_elements;
  return {kept_before(elements.first + history, token, buffer.window),
          kept_before(elements.end + history, token, buffer.window)};
}

Outline::Outline(const artifact::Program& planned)
    : program(planned), wiring(program), credits(artifact::credit_returns(program, wiring)) {
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    const artifact::Task& task = program.tasks[position];
    tasks.push_back({.reads = sample_reads(program, task),
                     .blocks = sample_blocks(program, task),
                     .routes = artifact::routes_of(program, task, wiring.fed_by(position))});
  }
  TieFinder(*this).find();
}

}  // namespace acim::estimate
