#include "compiler/map/lags.hpp"

#include "acim/artifact/geometry.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {

artifact::Lag KnownLags::of(const artifact::Program& program, const artifact::Task& task,
                            int tensor, Index writer_steps) {
  constexpr Index kLeastStepsToRemember = 1024;
  if (artifact::step_count(task) < kLeastStepsToRemember) {
    return artifact::lag_behind(program, task, tensor, writer_steps);
  }
  const artifact::Flow& flow = program.flows[tensor];
  Walk walk{task.operation,
            task.step_loops,
            flow.home,
            flow.token_elements,
            artifact::tokens_per_sample(program, tensor),
            writer_steps};
  walk.operation.expression.clear();
  for_each_read(walk.operation, [&](kernel::Operand& read) {
    read =
        read.tensor == tensor ? kernel::Operand{1, read.address, read.guards} : kernel::Operand{};
  });
  for (const auto& [earlier, lag] : known_) {
    if (earlier == walk) return lag;
  }
  const artifact::Lag lag = artifact::lag_behind(program, task, tensor, writer_steps);
  known_.emplace_back(std::move(walk), lag);
  return lag;
}

}  // namespace acim::compiler
