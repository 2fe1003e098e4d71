#include "compiler/map/sums.hpp"

#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using kernel::Operation;

constexpr Index kMostPartialsInASum = 8;

/// A stage that adds `partials`, and then runs `rest` with the sum for its accumulator.
Operation make_sum(Operation rest, const std::vector<int>& partials) {
  using Kind = kernel::Value::Kind;
  Operation sum;
  sum.loops = rest.loops;
  sum.operands = std::move(rest.operands);
  kernel::Value total;
  for (const int partial : partials) {
    const kernel::Value term = kernel::Value::operand(static_cast<int>(sum.operands.size()));
    sum.operands.push_back(dense_view(partial, sum.loops));
    if (partial != partials.front())
      sum.expression.push_back({kernel::Function::add, {total, term}});
    total = sum.expression.empty() ? term : result_of(sum);
  }
  for (kernel::Line& line : rest.expression) {
    for (kernel::Value& argument : line.arguments) {
      if (argument.kind == Kind::line) argument.index += total.index + 1;
      if (argument.kind == Kind::accumulator) argument = total;
    }
    sum.expression.push_back(std::move(line));
  }
  return sum;
}

}  // namespace

std::vector<Stage> make_sums(Dataflow& dataflow, const Stage& stage, std::vector<int> partials) {
  std::vector<Stage> sums;
  Operation bare;
  bare.loops = stage.operation.loops;
  const auto add_stage = [&](const std::string& name, Operation operation, int output) {
    sums.push_back(
        {name, stage.layer, Engine::simd, std::move(operation), stage.position_loops, output});
  };
  while (std::ssize(partials) > kMostPartialsInASum) {
    const Index count = std::ssize(partials);
    const Index branches = ceil_div(count, kMostPartialsInASum);
    std::vector<int> subtotals;
    for (Index branch = 0; branch < branches; ++branch) {
      const std::vector<int> terms(partials.begin() + branch * count / branches,
                                   partials.begin() + (branch + 1) * count / branches);
      const std::string suffix = fmt::format("/sum{}", sums.size());
      subtotals.push_back(dataflow.add_twin(terms.front(), suffix));
      add_stage(stage.name + suffix, make_sum(bare, terms), subtotals.back());
    }
    partials = std::move(subtotals);
  }
  add_stage(stage.name + "/sum", make_sum(stage.operation, partials), stage.output);
  return sums;
}

}  // namespace acim::compiler
