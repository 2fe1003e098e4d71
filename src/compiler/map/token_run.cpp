#include "compiler/map/token_run.hpp"

#include <algorithm>
#include <optional>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {
namespace {

using artifact::BufferRef;
using artifact::Program;

class TokenRun {
 public:
  TokenRun(const Program& program, BufferSizes sizes, const BufferSizes& enough)
      : program_(program), wiring_(program), sizes_(std::move(sizes)), enough_(enough) {
    for (const artifact::Task& task : program.tasks) {
      Progress& progress = tasks_.emplace_back();
      progress.steps = artifact::step_count(task);
      progress.elements = artifact::written(task, 0);
      progress.pitch = task.step_stride * task.output_pitch;
      progress.token = program.flows[task.output].token_elements;
      progress.find_tokens();
      for (const artifact::Buffer& buffer : task.buffers) {
        progress.rings.push_back({artifact::demand(program, task, buffer.tensor), {}, 0});
      }
    }
    for (int writer = 0; writer < std::ssize(tasks_); ++writer) {
      for (const BufferRef fed : wiring_.fed_by(writer)) ring(fed).writers.push_back(writer);
    }
  }

  BufferSizes run() && {
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      while (tasks_[task].step < tasks_[task].steps) advance(task);
    }
    return std::move(sizes_);
  }

 private:
  struct Ring {
    artifact::Demand demand;
    std::vector<int> writers;
    Index arrived = 0;  ///< at least
  };
  struct Progress {
    Index step = 0;
    Index steps = 0;
    std::vector<Ring> rings;
    bool waiting = false;
    Range elements;  ///< that the next step writes
    Index pitch = 0;
    Index token = 1;
    Range tokens;  ///< that those lie in

    void find_tokens() { tokens = {elements.first / token, ceil_div(elements.end, token)}; }
    void take_step() {
      ++step;
      elements = {elements.first + pitch, elements.end + pitch};
      find_tokens();
    }
  };
  /// Why a task cannot step: another must step first, unless the full buffer grows.
  struct Wait {
    int task = 0;
    int on = 0;
    std::optional<BufferRef> full = {};
    Index shortfall = 0;
  };

  Ring& ring(BufferRef buffer) { return tasks_[buffer.task].rings[buffer.buffer]; }

  /// A writer that has yet to write one of the ring's first `tokens`.
  std::optional<int> late_writer(Ring& ring, Index tokens) const {
    if (ring.arrived >= tokens) return std::nullopt;
    const int slowest =
        std::ranges::min(ring.writers, {}, [&](int writer) { return tasks_[writer].tokens.first; });
    ring.arrived = tasks_[slowest].tokens.first;
    return ring.arrived >= tokens ? std::nullopt : std::optional(slowest);
  }

  std::optional<Wait> obstacle(int task) {
    for (Ring& input : tasks_[task].rings) {
      const auto writer = late_writer(input, input.demand.needed[tasks_[task].step]);
      if (writer) return Wait{task, *writer};
    }
    const Index end = tasks_[task].tokens.end;
    for (const BufferRef fed : wiring_.fed_by(task)) {
      Ring& output = ring(fed);
      const Index must_free = end - sizes_[fed.task][fed.buffer];
      const Index step = tasks_[fed.task].step;
      const Index done_with = step == 0 ? output.demand.skipped : output.demand.done_with[step - 1];
      if (done_with < must_free) return Wait{task, fed.task, fed, must_free - done_with};
      if (const auto writer = late_writer(output, must_free)) {
        return Wait{task, *writer, fed, must_free - output.arrived};
      }
    }
    return std::nullopt;
  }

  /// Follows the waits from `task`, and steps the task at their end or breaks their circle.
  void advance(int task) {
    for (;;) {
      const std::optional<Wait> wait = obstacle(task);
      if (wait) {
        chain_.push_back(*wait);
        tasks_[task].waiting = true;
        task = wait->on;
        if (!tasks_[task].waiting) continue;
        const auto circle = std::ranges::find(chain_, task, &Wait::task);
        break_circle({circle, chain_.end()});
        for (auto link = circle; link != chain_.end(); ++link) tasks_[link->task].waiting = false;
        chain_.erase(circle, chain_.end());
        continue;
      }
      tasks_[task].take_step();
      if (chain_.empty()) return;
      task = chain_.back().task;
      tasks_[task].waiting = false;
      chain_.pop_back();
    }
  }

  void break_circle(std::span<const Wait> circle) {
    const Wait* cheapest = nullptr;
    Index least_bytes = 0;
    for (const Wait& wait : circle) {
      if (!wait.full) continue;
      const auto [task, position] = *wait.full;
      if (sizes_[task][position] >= enough_[task][position]) continue;
      artifact::Buffer growth = program_.tasks[task].buffers[position];
      growth.tokens = wait.shortfall;
      if (cheapest == nullptr || artifact::buffer_bytes(program_, growth) < least_bytes) {
        cheapest = &wait;
        least_bytes = artifact::buffer_bytes(program_, growth);
      }
    }
    ensure(cheapest != nullptr, "the schedule's buffers deadlock at task '{}'",
           program_.tasks[circle.front().task].name);
    const auto [task, position] = cheapest->full.value();
    Index& size = sizes_[task][position];
    size = std::min(size + cheapest->shortfall, enough_[task][position]);
  }

  const Program& program_;
  artifact::Wiring wiring_;
  BufferSizes sizes_;
  const BufferSizes& enough_;
  std::vector<Progress> tasks_;
  std::vector<Wait> chain_;
};

}  // namespace

BufferSizes grow_until_live(const Program& program, BufferSizes sizes, const BufferSizes& enough) {
  return TokenRun(program, std::move(sizes), enough).run();
}

}  // namespace acim::compiler
