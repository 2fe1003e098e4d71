#include "estimate/outline.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <span>

namespace acim::estimate {
namespace {

/// In place of a count of steps to wait for. No run follows as many.
constexpr int kNoWait = std::numeric_limits<int>::min();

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
    outline_.waits[tie.wait.task].ties.push_back(tie);
    counts_[tie.wait.task].push_back(std::move(counts));
  }

  void list_needs(int position) {
    TaskWaits& task = outline_.waits[position];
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

Outline::Outline(const artifact::Program& planned) : perf::Outline(planned), waits(tasks.size()) {
  TieFinder(*this).find();
}

}  // namespace acim::estimate
