#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "acim/artifact/check.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/artifact/phases.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/functional/engine.hpp"

namespace acim::test {

/// The chip's rules for starting a step, with no time and none of the compiler's reasoning.
class TokenGame {
 public:
  explicit TokenGame(const artifact::Program& program) : program_(program), wiring_(program) {
    for (const artifact::Task& task : program.tasks) {
      rings_.emplace_back();
      for (const artifact::Buffer& buffer : task.buffers) {
        const artifact::Demand demand = artifact::demand(program, task, buffer);
        rings_.back().push_back(
            {demand, artifact::tokens_per_sample(program, buffer), demand.skipped});
      }
    }
  }

  /// Takes batches through one phase after another, which is the order with the least room.
  bool finishes(Index samples) {
    const int phases = artifact::count_phases(program_);
    const Index batch = phases == 1 ? samples : program_.phase_samples;
    std::vector<Index> next(program_.tasks.size());
    for (Index first = 0; first < samples; first += batch) {
      for (int phase = 0; phase < phases; ++phase) {
        if (!finishes(phase, std::min(samples, first + batch), next)) return false;
      }
    }
    return true;
  }

 private:
  struct Ring {
    artifact::Demand demand;
    Index tokens = 0;
    Index done_with = 0;
    Index arrived = 0;
    std::map<Index, Index> landed = {};
  };

  /// Each task runs as far ahead as it can, which fills every buffer that can be filled.
  bool finishes(int phase, Index samples, std::vector<Index>& next) {
    bool finished = false;
    for (bool moved = true; std::exchange(moved, false);) {
      finished = true;
      for (int task = 0; task < std::ssize(next); ++task) {
        if (program_.tasks[task].phase != phase) continue;
        const Index steps = artifact::step_count(program_.tasks[task]);
        for (; next[task] < samples * steps && step(task, next[task] / steps, next[task] % steps);
             ++next[task]) {
          moved = true;
        }
        finished = finished && next[task] == samples * steps;
      }
    }
    return finished;
  }

  bool step(int position, Index sample, Index step) {
    const artifact::Task& task = program_.tasks[position];
    for (const Ring& ring : rings_[position]) {
      if (ring.arrived < sample * ring.tokens + ring.demand.needed[step]) return false;
    }
    for (const bool landing : {false, true}) {
      for (const artifact::BufferRef fed : wiring_.fed_by(position)) {
        const artifact::Buffer& buffer = program_.tasks[fed.task].buffers[fed.buffer];
        Ring& ring = rings_[fed.task][fed.buffer];
        bool room = true;
        const Index size = buffer.window.size();
        wiring_.scatter(position).for_each_run(
            artifact::nest_step(task, step), [&](Range run, Index) {
              const Range kept = artifact::window_of(program_, buffer).positions(run);
              for (Index own = kept.first / size; !kept.empty() && own * size < kept.end; ++own) {
                const Index token = sample * ring.tokens + own;
                room = room && token < std::min(ring.done_with, ring.arrived) + buffer.tokens;
                if (landing)
                  ring.landed[token] += overlap(kept, {own * size, (own + 1) * size}).size();
              }
            });
        if (!room) return false;
        while (ring.landed[ring.arrived] == buffer.window.size()) ring.landed.erase(ring.arrived++);
      }
    }
    for (Ring& ring : rings_[position]) {
      const bool last = step + 1 == std::ssize(ring.demand.needed);
      ring.done_with =
          sample * ring.tokens + ring.demand.done_with[step] + (last ? ring.demand.skipped : 0);
    }
    return true;
  }

  const artifact::Program& program_;
  artifact::Wiring wiring_;
  std::vector<std::vector<Ring>> rings_;
};

/// Codes around the middle, floats within [0, 1), and indices that are 0 or 1.
inline std::vector<Tensor> seeded_inputs(const graph::Graph& graph) {
  std::mt19937 random(7);
  std::vector<Tensor> inputs;
  for (const int input : graph.inputs) {
    Tensor& tensor = inputs.emplace_back(graph.tensors[input].type, graph.tensors[input].shape);
    for (Index position = 0; position < tensor.size(); ++position) {
      const auto draw = static_cast<int>(random() % 128);
      if (tensor.type() == DType::f32) {
        tensor.set(position, draw / 128.0);
      } else {
        tensor.set(position, tensor.type() == DType::u8 ? 56 + draw : draw % 2);
      }
    }
  }
  return inputs;
}

inline void expect_exact(const compiler::QuantisedGraph& network,
                         const artifact::Program& program) {
  const std::vector<Tensor> inputs = seeded_inputs(network.graph);
  std::vector<Tensor> outputs;
  artifact::Job job{program, program.chip, {}, 1, {}, {}, {}};
  job.instance.ideal = true;
  job.load = [&](Index) { return std::vector(inputs); };
  job.store = [&](Index, std::vector<Tensor> stored) { outputs = std::move(stored); };
  functional::run(job);
  EXPECT_TRUE(outputs == graph::Reference(network.graph).run(inputs));
}

/// The program is whole, cannot deadlock, and computes what the graph does.
inline void expect_sound(const compiler::QuantisedGraph& network,
                         const artifact::Program& program) {
  ASSERT_NO_THROW(artifact::check(program));
  EXPECT_TRUE(TokenGame(program).finishes(3));
  expect_exact(network, program);
}

}  // namespace acim::test
