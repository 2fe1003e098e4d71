#pragma once

#include "compiler/quantise/passes.hpp"

/// What the passes that reshape the float graph have in common.
namespace acim::compiler::quantiser {

/// Who writes and who reads each tensor, by position in the graph's nodes.
struct Wiring {
  explicit Wiring(const QuantisedGraph& network);

  std::vector<std::optional<Index>> makers;  ///< on the chip
  std::vector<std::set<Index>> readers;
};

/// Drops the chip's nodes that nothing reads any more.
void drop_dead_nodes(QuantisedGraph& network);
/// Puts each list of nodes in front of the chip's node at that position.
void insert_nodes(QuantisedGraph& network, std::map<Index, std::vector<kernel::Node>> added);

/// For a tensor whose tokens are `width` elements, the element of its token that a read is at.
/// Absent unless that is affine too.
std::optional<kernel::Affine> channel_of(const kernel::Operand& read, const Shape& loops,
                                         Index width);

/// The number of inputs of a product with weights, if they are one token's channels; else 0.
Index inputs_of_layer(const graph::Graph& graph, const kernel::Operation& layer);

/// The operation that made a tensor, with its reads as they are seen from the loops of a `reader`,
/// of which `read` is an input or an operand. It may split those loops. Absent if no strides can
/// say it.
std::optional<kernel::Operation> seen_from(kernel::Operation& reader, const kernel::Operand& read,
                                           kernel::Operation maker);

/// Appends a line, or an operand, and returns its value.
kernel::Value append_line(kernel::Operation& operation, kernel::Function function,
                          std::vector<kernel::Value> arguments);
kernel::Value append_operand(kernel::Operation& operation, kernel::Operand operand);
/// Makes the expression use function(value, argument) wherever it used the accumulator or operand
/// `value`.
void adjust_uses(kernel::Operation& operation, kernel::Value value, kernel::Function function,
                 kernel::Value argument);

}  // namespace acim::compiler::quantiser
