#include "compiler/map/families.hpp"

#include <algorithm>
#include <map>

#include "compiler/map/enumerate.hpp"

namespace acim::compiler {
namespace {

/// A stage's buffers are double, and it has an outbox.
constexpr Index kDepth = 2;

bool can_share_cells(const Dataflow& dataflow, const Stage& a, const Stage& b) {
  const auto walk = [](const Stage& stage) {
    std::vector<Shape> strides{stage.operation.inputs[0].address.strides};
    for (const auto& guard : stage.operation.inputs[0].guards)
      strides.push_back(guard.index.strides);
    return strides;
  };
  return a.phase == b.phase && a.operation.inputs[1] == b.operation.inputs[1] &&
         a.operation.loops == b.operation.loops && a.operation.reduction == b.operation.reduction &&
         walk(a) == walk(b) && a.pins == b.pins &&
         a.operation.inputs[0].zero_point == b.operation.inputs[0].zero_point &&
         analog_of(dataflow.program, a) == analog_of(dataflow.program, b) &&
         std::ranges::equal(*a.options, *b.options, {}, &Option::tiling, &Option::tiling);
}

}  // namespace

void form_families(Dataflow& dataflow) {
  std::map<std::pair<int, Index>, int> leaders;  // the latest, by its weights
  for (int position = 0; position < std::ssize(dataflow.stages); ++position) {
    Stage& stage = dataflow.stages[position];
    if (stage.engine != artifact::Engine::ace || stage.has_uniform_weights()) continue;
    const kernel::Operand& weights = stage.operation.inputs[1];
    int& latest =
        leaders.try_emplace({weights.tensor, weights.address.offset}, position).first->second;
    Stage& leader = dataflow.stages[latest];
    const auto has_room = [&](const Option& option) {
      return kDepth * least_bytes(leader, option) * (leader.members + 1) <=
             dataflow.chip().sram.bytes / 2;
    };
    if (latest != position && can_share_cells(dataflow, leader, stage) &&
        std::ranges::any_of(*leader.options, has_room)) {
      stage.leader = latest;
      ++leader.members;
    } else {
      latest = position;
    }
  }
}

}  // namespace acim::compiler
