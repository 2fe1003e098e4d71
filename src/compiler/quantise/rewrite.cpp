#include "compiler/quantise/rewrite.hpp"

#include <algorithm>

namespace acim::compiler::quantiser {
namespace {

using kernel::Affine;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// The loops that a read has strides for.
Shape loops_of(const Operation& reader, const Operand& read) {
  Shape loops = all_loops(reader);
  loops.resize(read.address.strides.size());
  return loops;
}

/// The index on each axis of a dense tensor of this shape, as the read moves.
std::optional<std::vector<Affine>> indices_of(Operation& reader, const Operand& read,
                                              const Shape& shape) {
  const Shape loops = loops_of(reader, read);
  const Shape dense = dense_strides(shape);
  std::vector<Affine> indices;
  indices.reserve(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    indices.push_back({read.address.offset / dense[axis] % shape[axis], Shape(loops.size())});
  }
  for (int loop = 0; loop < std::ssize(loops); ++loop) {
    const Index stride = read.address.strides[loop];
    if (stride == 0 || loops[loop] == 1) continue;
    const auto axis =
        std::ranges::find_if(dense, [&](Index step) { return step <= std::abs(stride); }) -
        dense.begin();
    if (stride % dense[axis] != 0) return {};
    const Index step = indices[axis].strides[loop] = stride / dense[axis];
    if ((loops[loop] - 1) * step < shape[axis]) continue;
    const Index inner = shape[axis] / step;  // the loop runs on into the axis before
    if (inner <= 1 || shape[axis] % step != 0 || loops[loop] % inner != 0) return {};
    split_axis(reader, loop, inner);
    return indices_of(reader, read, shape);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!Range{0, shape[axis]}.contains(span_of(indices[axis], loops))) return {};
  }
  return indices;
}

Affine substituted(const Affine& affine, const std::vector<Affine>& indices, std::size_t loops) {
  Affine result{affine.offset, Shape(loops)};
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    result.offset += affine.strides[axis] * indices[axis].offset;
    for (std::size_t loop = 0; loop < loops; ++loop) {
      result.strides[loop] += affine.strides[axis] * indices[axis].strides[loop];
    }
  }
  return result;
}

}  // namespace

Wiring::Wiring(const QuantisedGraph& network)
    : makers(network.graph.tensors.size()), readers(network.graph.tensors.size()) {
  for (Index i = 0; i < std::ssize(network.graph.nodes); ++i) {
    const kernel::Node& node = network.graph.nodes[i];
    if (network.on_chip.contains({i, i + 1})) makers[node.output] = i;
    for_each_read(node.operation, [&](const Operand& read) { readers[read.tensor].insert(i); });
  }
}

void drop_dead_nodes(QuantisedGraph& network) {
  std::vector<kernel::Node>& nodes = network.graph.nodes;
  std::vector<bool> needed(network.graph.tensors.size());
  for (Index i = 0; i < std::ssize(nodes); ++i) {
    needed[nodes[i].output] = !network.on_chip.contains({i, i + 1});
  }
  needed = graph::needed_for(std::move(needed), nodes);
  network.on_chip.end -= static_cast<Index>(
      std::erase_if(nodes, [&](const kernel::Node& node) { return !needed[node.output]; }));
}

void insert_nodes(QuantisedGraph& network, std::map<Index, std::vector<kernel::Node>> added) {
  if (added.empty()) return;
  std::vector<kernel::Node>& nodes = network.graph.nodes;
  std::set<std::string> names;
  for (const kernel::Node& node : nodes) names.insert(node.name);
  std::vector<kernel::Node> all;
  for (Index i = 0; i < std::ssize(nodes); ++i) {
    for (kernel::Node& node : added[i]) {
      while (!names.insert(node.name).second) node.name += "_";
      all.push_back(std::move(node));
      ++network.on_chip.end;
    }
    all.push_back(std::move(nodes[i]));
  }
  nodes = std::move(all);
}

std::optional<Affine> channel_of(const Operand& read, const Shape& loops, Index width) {
  if (!read.guards.empty() || width <= 0) return {};
  Affine channel = read.address;
  channel.offset %= width;
  for (std::size_t loop = 0; loop < channel.strides.size(); ++loop) {
    if (channel.strides[loop] % width == 0 || loops[loop] == 1) channel.strides[loop] = 0;
  }
  if (!Range{0, width}.contains(span_of(channel, loops))) return {};
  return channel;
}

Index inputs_of_layer(const graph::Graph& graph, const Operation& layer) {
  if (!has_weights(graph, layer) || layer.reduction.empty()) return 0;
  const Index width = layer.reduction.back();
  const Shape loops = all_loops(layer);
  Affine along{0, Shape(loops.size())};
  along.strides.back() = 1;
  const bool suits = channel_of(layer.inputs[0], loops, width) == along &&
                     element_count(layer.reduction) == width && layer.inputs[1].guards.empty();
  return suits ? width : 0;
}

std::optional<Operation> seen_from(Operation& reader, const Operand& read, Operation maker) {
  if (!read.guards.empty() || !maker.reduction.empty() || element_count(maker.loops) <= 1) {
    return {};
  }
  simplify(maker);
  const std::optional<std::vector<Affine>> indices = indices_of(reader, read, maker.loops);
  if (!indices) return {};
  maker.loops = loops_of(reader, read);
  for_each_read(maker, [&](Operand& theirs) {
    kernel::for_each_affine(theirs, [&](Affine& affine) {
      affine = substituted(affine, *indices, maker.loops.size());
    });
  });
  return maker;
}

Value append_line(Operation& operation, kernel::Function function, std::vector<Value> arguments) {
  operation.expression.push_back({function, std::move(arguments)});
  return kernel::result_of(operation);
}

Value append_operand(Operation& operation, Operand operand) {
  operation.operands.push_back(std::move(operand));
  return Value::operand(static_cast<int>(operation.operands.size()) - 1);
}

void adjust_uses(Operation& operation, Value value, kernel::Function function, Value argument) {
  for (kernel::Line& line : operation.expression) {
    for (Value& used : line.arguments) {
      if (used.kind == Value::Kind::line) ++used.index;
      if (used == value) used = Value::line(0);
    }
  }
  operation.expression.insert(operation.expression.begin(), {function, {value, argument}});
}

}  // namespace acim::compiler::quantiser
