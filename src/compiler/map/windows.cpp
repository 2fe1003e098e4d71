#include "compiler/map/windows.hpp"

#include <algorithm>

#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

/// One of a read's axes, with the turns in which its guards can hold.
struct Axis {
  Index stride = 0;
  Range turns;
};

/// A guard that moves along one axis alone limits that axis. None if a guard never holds.
std::optional<std::vector<Axis>> axes_of(const Shape& extents, const kernel::Operand& operand) {
  std::vector<Axis> axes;
  for (const Index stride : operand.address.strides)
    axes.push_back({stride, {0, extents[axes.size()]}});
  for (const kernel::Guard& guard : operand.guards) {
    std::vector<std::size_t> moving;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (guard.index.strides[axis] != 0 && extents[axis] > 1) moving.push_back(axis);
    }
    const Index offset = guard.index.offset;
    if (moving.empty() && (offset < 0 || offset >= guard.extent)) return std::nullopt;
    if (moving.size() != 1 || guard.index.strides[moving[0]] < 0) continue;
    const Index stride = guard.index.strides[moving[0]];
    Range& turns = axes[moving[0]].turns;
    turns = overlap(turns, {-floor_div(offset, stride), -floor_div(offset - guard.extent, stride)});
    if (turns.empty()) return std::nullopt;
  }
  return axes;
}

/// Narrows the reduction's axes, from the outermost, for as long as `terms` lie in one turn.
void keep_terms(const Shape& reduction, Range terms, std::span<Axis> axes) {
  for (int axis = 0; axis < std::ssize(reduction); ++axis) {
    const Index inner = elements_from(reduction, axis + 1);
    const Range turns{terms.first / inner, ceil_div(terms.end, inner)};
    if (const Range both = overlap(axes[axis].turns, turns); !both.empty()) axes[axis].turns = both;
    if (turns.size() > 1) return;
    terms = shifted(terms, -turns.first * inner);
  }
}

struct Walked {
  Index offset = 0;
  std::vector<Axis> axes;

  /// The addresses, with whole periods taken out of each stride. A period of zero takes none.
  Range within(Index period) const {
    Range reach{offset, offset + 1};
    for (const Axis& axis : axes) {
      Index stride = period == 0 ? axis.stride : axis.stride % period;
      if (period != 0 && 2 * std::abs(stride) > period && axis.turns.size() > 2)
        stride -= stride > 0 ? period : -period;
      reach = shifted(reach, stride * axis.turns.first);
      (stride > 0 ? reach.end : reach.first) += stride * (axis.turns.size() - 1);
    }
    return period == 0 ? reach : shifted(reach, -floor_div(reach.first, period) * period);
  }
};

std::vector<Walked> walks_of(const kernel::Operation& operation, int tensor, Range terms) {
  const Shape extents = all_loops(operation);
  std::vector<Walked> walks;
  for_each_read(operation, [&](const kernel::Operand& operand) {
    if (operand.tensor != tensor) return;
    std::optional<std::vector<Axis>> axes = axes_of(extents, operand);
    if (!axes) return;
    if (axes->size() > operation.loops.size())
      keep_terms(operation.reduction, terms, std::span(*axes).subspan(operation.loops.size()));
    if (operation.kernel == kernel::Kernel::gather && &operand == operation.inputs.data())
      axes->push_back({operation.lookup.stride, {0, operation.lookup.extent}});
    walks.push_back({operand.address.offset, std::move(*axes)});
  });
  return walks;
}

Range reach_of(const std::vector<Walked>& walks, Index period) {
  Range reach;
  for (const Walked& walk : walks) reach = hull(reach, walk.within(period));
  return reach;
}

std::optional<Slide> slide_of(const artifact::Task& task, std::vector<Walked> walks) {
  if (task.step_loops == 0 || walks.empty()) return std::nullopt;
  const int inner = task.step_loops - 1;
  const Index pitch = walks.front().axes[inner].stride;
  for (Walked& walk : walks) {
    if (pitch <= 0 || walk.axes[inner].stride != pitch) return std::nullopt;
    walk.axes[inner].turns = {0, 1};
  }
  const Shape& loops = task.operation.loops;
  if (element_count({loops.begin(), loops.begin() + inner}) == 1)
    return Slide{pitch, reach_of(walks, 0), loops[inner], 0};
  std::optional<Slide> best;
  const auto try_line = [&](Index line) {
    const Range first = reach_of(walks, line);
    if (!best || first.size() * best->line < best->first.size() * line)
      best = {pitch, first, loops[inner], line};
  };
  try_line(pitch * loops[inner]);
  for (const Axis& axis : walks.front().axes) {
    if (axis.stride >= pitch * loops[inner]) try_line(axis.stride);
  }
  return best;
}

}  // namespace

artifact::Turns Footprint::tokens_for(const artifact::Turns& steps) const {
  if (!slide || steps.takes_all()) return {};
  const Index round = slide->pitch * steps.stride;
  const bool is_strip = slide->line > 0 && slide->steps == steps.stride;
  const Index period = is_strip ? slide->line : round;
  const bool repeats = slide->line == 0 || is_strip ||
                       (slide->steps % steps.stride == 0 && slide->line % round == 0);
  if (!repeats || period % token_elements != 0) return {};
  const Index first = floor_div(slide->first.first + steps.first * slide->pitch, token_elements);
  const Index last = slide->first.end - 1 + (steps.first + steps.run - 1) * slide->pitch;
  const Index end = floor_div(last, token_elements) + 1;
  const Index stride = period / token_elements;
  if (end - first >= stride) return {};
  return {first - floor_div(end - 1, stride) * stride, end - first, stride};
}

Footprint footprint_of(const artifact::Program& program, const artifact::Task& task, int tensor,
                       Range terms) {
  const artifact::Flow& flow = program.flows[tensor];
  const Index token = flow.token_elements;
  Footprint print{{0, token}, token, {}};
  if (flow.home == artifact::Home::dram) return print;
  const std::vector<Walked> walks = walks_of(task.operation, tensor, terms);
  if (const Range reach = reach_of(walks, token); reach.end <= token)
    print.window = reach.empty() ? Range{0, 1} : reach;
  if (program.tensors[tensor].history == 0) print.slide = slide_of(task, walks);
  return print;
}

void drop_unread_inputs(kernel::Operation& operation) {
  if (operation.kernel != kernel::Kernel::copy) return;
  const Shape extents = all_loops(operation);
  std::vector<kernel::Operand>& inputs = operation.inputs;
  const double fill = inputs.back().fill;
  const auto is_unread = [&](const kernel::Operand& input) { return !axes_of(extents, input); };
  if (std::ranges::all_of(inputs, is_unread)) return;
  // Where no guard holds, the result is the last input's fill, less its zero point.
  const bool is_alike = std::ranges::all_of(inputs, [&](const kernel::Operand& input) {
    return input.zero_point == inputs.back().zero_point;
  });
  const auto end = inputs.end() - (is_alike ? 0 : 1);
  inputs.erase(std::remove_if(inputs.begin(), end, is_unread), end);
  inputs.back().fill = fill;
}

}  // namespace acim::compiler
