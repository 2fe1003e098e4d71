#include "compiler/nest.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace acim::compiler {
namespace {

using kernel::Affine;
using kernel::Operation;

/// Visits every address and guard that has a stride for the axis.
template <class Visit>
void for_each_affine(Operation& operation, int axis, Visit&& visit) {
  for_each_read(operation, [&](kernel::Operand& operand) {
    if (axis < std::ssize(operand.address.strides)) for_each_affine(operand, visit);
  });
}

/// The list that holds an axis's extent, and the place in it.
std::pair<Shape&, Shape::iterator> locate(Operation& operation, int axis) {
  const auto loops = std::ssize(operation.loops);
  if (axis < loops) return {operation.loops, operation.loops.begin() + axis};
  return {operation.reduction, operation.reduction.begin() + (axis - loops)};
}

Index& extent_of(Operation& operation, int axis) { return *locate(operation, axis).second; }

void erase_axis(Operation& operation, int axis) {
  for_each_affine(operation, axis,
                  [&](Affine& affine) { affine.strides.erase(affine.strides.begin() + axis); });
  const auto [shape, place] = locate(operation, axis);
  shape.erase(place);
}

bool joins_next(Operation& operation, int axis) {
  if (axis + 1 == std::ssize(operation.loops)) return false;
  const Index inner = extent_of(operation, axis + 1);
  bool joins = true;
  for_each_affine(operation, axis, [&](const Affine& affine) {
    joins = joins && affine.strides[axis] == affine.strides[axis + 1] * inner;
  });
  return joins;
}

int axis_count(const Operation& operation) {
  return static_cast<int>(operation.loops.size() + operation.reduction.size());
}

void simplify_axes(Operation& operation, int first, int end) {
  for (int axis = end - 1; axis >= first; --axis) {
    if (extent_of(operation, axis) != 1) continue;
    erase_axis(operation, axis);
    --end;
  }
  for (int axis = end - 2; axis >= first; --axis) {
    if (!joins_next(operation, axis)) continue;
    extent_of(operation, axis + 1) *= extent_of(operation, axis);
    erase_axis(operation, axis);
  }
}

Index common_divisor(const Shape& values) {
  return std::accumulate(values.begin(), values.end(), Index{0},
                         [](Index a, Index b) { return std::gcd(a, b); });
}

/// How a loop would lie along a reduction axis, if both move the input in the same direction.
std::optional<Fold> align(const Shape& loop, const Shape& along, int axis) {
  const Index loop_length = common_divisor(loop);
  const Index axis_length = common_divisor(along);
  if (loop_length == 0) return Fold{axis, 0, 1};
  if (axis_length == 0) return std::nullopt;
  for (std::size_t i = 0; i < loop.size(); ++i) {
    if (loop[i] / loop_length != along[i] / axis_length) return std::nullopt;
  }
  const Index unit = std::gcd(loop_length, axis_length);
  return Fold{axis, loop_length / unit, axis_length / unit};
}

}  // namespace

kernel::Operand dense_view(int tensor, const Shape& loops) {
  kernel::Operand view;
  view.tensor = tensor;
  view.address.strides = dense_strides(loops);
  return view;
}

Operation plain_copy(int tensor, const Shape& loops) {
  Operation copy;
  copy.kernel = kernel::Kernel::copy;
  copy.loops = loops;
  copy.inputs = {dense_view(tensor, loops)};
  return copy;
}

Index elements_from(const Shape& shape, int axis) {
  return std::accumulate(shape.begin() + axis, shape.end(), Index{1}, std::multiplies<>());
}

Shape broadcast_strides(const Shape& extents) {
  Shape strides = dense_strides(extents);
  for (std::size_t i = 0; i < extents.size(); ++i) strides[i] = extents[i] == 1 ? 0 : strides[i];
  return strides;
}

Shape movement(const kernel::Operand& operand, int axis) {
  Shape moves{operand.address.strides[axis]};
  for (const kernel::Guard& guard : operand.guards) moves.push_back(guard.index.strides[axis]);
  return moves;
}

Shape visited_shape(const Operation& operation, const kernel::Operand& operand) {
  Shape shape = all_loops(operation);
  shape.resize(operand.address.strides.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (operand.address.strides[axis] == 0) shape[axis] = 1;
  }
  if (operation.kernel == kernel::Kernel::gather && &operand == operation.inputs.data()) {
    shape.push_back(operation.lookup.extent);
  }
  return shape;
}

void redirect(Operation& operation, int from, int to) {
  for_each_read(operation, [&](kernel::Operand& operand) {
    if (operand.tensor == from) operand.tensor = to;
  });
}

void simplify(Operation& operation) {
  simplify_loops(operation);
  // The last axis of a scaled product's reduction is the run of weights that share a scale.
  if (operation.kernel != kernel::Kernel::matmul || operation.inputs.size() < 3)
    simplify_reduction(operation);
}

void simplify_loops(Operation& operation) {
  simplify_axes(operation, 0, static_cast<int>(operation.loops.size()));
}

void simplify_reduction(Operation& operation) {
  simplify_axes(operation, static_cast<int>(operation.loops.size()), axis_count(operation));
}

void insert_loop(Operation& operation, int position) {
  for_each_read(operation, [&](kernel::Operand& operand) {
    for_each_affine(operand, [&](Affine& affine) {
      affine.strides.insert(affine.strides.begin() + position, 0);
    });
  });
  operation.loops.insert(operation.loops.begin() + position, 1);
}

void insert_reduction(Operation& operation, int position, Index address_stride) {
  const auto axis = std::ssize(operation.loops) + position;
  for (kernel::Operand& input : operation.inputs) {
    for_each_affine(
        input, [&](Affine& affine) { affine.strides.insert(affine.strides.begin() + axis, 0); });
    input.address.strides[axis] = address_stride;
  }
  operation.reduction.insert(operation.reduction.begin() + position, 1);
}

void split_axis(Operation& operation, int axis, Index inner) {
  for_each_affine(operation, axis, [&](Affine& affine) {
    affine.strides.insert(affine.strides.begin() + axis, affine.strides[axis] * inner);
  });
  const auto [shape, place] = locate(operation, axis);
  *place /= inner;
  shape.insert(place + 1, inner);
}

void swap_loops(Operation& operation, int loop) {
  for_each_affine(operation, loop, [&](Affine& affine) {
    std::swap(affine.strides[loop], affine.strides[loop + 1]);
  });
  std::swap(operation.loops[loop], operation.loops[loop + 1]);
}

void pad_first_loop(Operation& operation, Index unit) {
  const Index turns = operation.loops[0];
  for_each_read(operation, [&](kernel::Operand& operand) {
    if (!varies(operand, operation.loops, 0)) return;
    if (operand.guards.empty()) operand.fill = operand.zero_point;
    kernel::Guard& guard = operand.guards.emplace_back();
    guard.index.strides.resize(operand.address.strides.size());
    guard.index.strides[0] = 1;
    guard.extent = turns;
  });
  operation.loops[0] = round_up(turns, unit);
}

void slice_axis(Operation& operation, int axis, Range turns) {
  for_each_affine(operation, axis,
                  [&](Affine& affine) { affine.offset += affine.strides[axis] * turns.first; });
  extent_of(operation, axis) = turns.size();
}

std::optional<int> separate(Operation& operation, Index results) {
  auto outer = static_cast<int>(operation.loops.size());
  for (; outer > 0 && results > 1 && results % operation.loops[outer - 1] == 0; --outer) {
    results /= operation.loops[outer - 1];
  }
  if (results == 1) return outer;
  if (outer == 0 || operation.loops[outer - 1] % results != 0) return std::nullopt;
  split_axis(operation, outer - 1, results);
  return outer;
}

int widen_step(Operation& operation, int step_loops, Index count) {
  for (; step_loops > 0 && count > operation.loops[step_loops - 1]; --step_loops)
    count /= operation.loops[step_loops - 1];
  if (count > 1) split_axis(operation, step_loops - 1, count);
  return step_loops;
}

Index most_turns(const Operation& operation, int step_loops, Index most) {
  Index turns = 1;
  for (int loop = step_loops - 1; loop >= 0; --loop) {
    const Index taken = largest_divisor(operation.loops[loop], most / turns);
    turns *= taken;
    if (taken < operation.loops[loop]) break;
  }
  return turns;
}

Fold fold_loop(Operation& operation, int loop, int spare, bool may_overlap) {
  kernel::Operand& input = operation.inputs[0];
  const auto first = static_cast<int>(operation.loops.size());
  const Index turns = operation.loops[loop];
  const auto widened = [&](const Fold& fold) {
    return (turns - 1) * fold.shift + (operation.reduction[fold.axis] - 1) * fold.spread + 1;
  };
  Fold best{spare, 1, 1};
  for (int axis = 0; axis < std::ssize(operation.reduction) && turns > 1 && may_overlap; ++axis) {
    const auto fold = align(movement(input, loop), movement(input, first + axis), axis);
    if (fold && widened(*fold) * operation.reduction[best.axis] <=
                    widened(best) * operation.reduction[axis]) {
      best = *fold;
    }
  }
  operation.reduction[best.axis] = widened(best);
  for_each_affine(input, [&](Affine& affine) {
    Index& stride = affine.strides[first + best.axis];
    stride = best.axis == spare ? affine.strides[loop] : stride / best.spread;
    affine.strides[loop] = 0;
  });
  return best;
}

Index largest_divisor(Index value, Index most) {
  Index divisor = std::clamp<Index>(most, 1, value);
  while (value % divisor != 0) --divisor;
  return divisor;
}

}  // namespace acim::compiler
