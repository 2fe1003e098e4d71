#pragma once

#include <span>
#include <vector>

#include "acim/kernel/operation.hpp"

/// What operations read, for import and for the compiler's passes.
namespace acim::graph {

/// Calls `visit` with each of the operation's inputs, and then each of its operands.
template <class Operation, class Visit>
void for_each_read(Operation& operation, Visit&& visit) {
  for (auto& input : operation.inputs) visit(input);
  for (auto& operand : operation.operands) visit(operand);
}

/// The affine's least and greatest value over the loops, as a range.
Range span_of(const kernel::Affine& affine, const Shape& loops);

/// Marks, beside the tensors in `wanted`, all that `nodes` read on the way to them.
std::vector<bool> needed_for(std::vector<bool> wanted, std::span<const kernel::Node> nodes);

}  // namespace acim::graph
