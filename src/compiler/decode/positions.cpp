#include "compiler/decode/positions.hpp"

#include <algorithm>

#include "acim/base/lists.hpp"
#include "acim/compiler/decode.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler::decode {
namespace {

using kernel::Node;
using kernel::Operand;
using kernel::Operation;

void drop_unneeded_nodes(QuantisedGraph& network) {
  graph::Graph& graph = network.graph;
  graph.outputs = {graph.outputs.front()};
  std::vector<bool> needed(graph.tensors.size());
  needed[graph.outputs.front()] = true;
  needed = graph::needed_for(std::move(needed), graph.nodes);
  const auto unneeded = [&](const Node& node) { return !needed[node.output]; };
  for (Index* end : {&network.on_chip.first, &network.on_chip.end}) {
    *end -= std::count_if(graph.nodes.begin(), graph.nodes.begin() + *end, unneeded);
  }
  std::erase_if(graph.nodes, unneeded);
}

class PositionFinder {
 public:
  explicit PositionFinder(Positions& found)
      : found_(found), graph_(found.network.graph), strides_(graph_.tensors.size()) {}

  void run() {
    strides_[graph_.inputs.front()] = {1};
    for (Node& node : graph_.nodes) {
      within(fmt::format("node '{}'", node.name), [&] { follow_forward(node); });
    }
    const int logits = graph_.outputs.front();
    const kernel::Declaration& declared = graph_.tensors[logits];
    const Index classes = element_count(declared.shape) / found_.sequence;
    require(strides_[logits] == Shape{classes} && classes > 1,
            "the first output, '{}' {}, is not a row of logits for each of the {} positions",
            declared.name, to_string(declared.shape), found_.sequence);
    found_.tensors[logits].own = classes;
    for (Index position = std::ssize(graph_.nodes) - 1; position >= 0; --position) {
      Node& node = graph_.nodes[position];
      within(fmt::format("node '{}'", node.name),
             [&] { found_.nodes[position] = follow_backward(node); });
    }
  }

 private:
  /// The axis that takes all positions, a `stride` apart.
  std::optional<int> find_axis(const Operation& operation, const Shape& strides,
                               Index stride) const {
    const Shape extents = all_loops(operation);
    for (int axis = 0; axis < std::ssize(strides); ++axis) {
      if (strides[axis] == stride && extents[axis] == found_.sequence) return axis;
    }
    return std::nullopt;
  }

  /// Makes such an axis, by splitting one that covers more. Returns whether there is one.
  bool isolate(Operation& operation, Shape strides, Index stride) const {
    if (find_axis(operation, strides, stride)) return true;
    const Shape extents = all_loops(operation);
    for (int axis = 0; axis < std::ssize(strides); ++axis) {
      if (strides[axis] <= 0 || stride % strides[axis] != 0) continue;
      const Index inner = stride / strides[axis];
      if (extents[axis] % (inner * found_.sequence) != 0) continue;
      if (inner > 1) split_axis(operation, axis, inner);
      if (extents[axis] > inner * found_.sequence) split_axis(operation, axis, found_.sequence);
      return true;
    }
    return false;
  }

  /// The axes along which an operation walks the positions of what it reads.
  std::vector<int> walked_axes(const Operation& operation) const {
    std::vector<int> axes;
    for_each_read(operation, [&](const Operand& read) {
      for (const Index stride : strides_[read.tensor]) {
        add_once(axes, find_axis(operation, read.address.strides, stride).value());
      }
    });
    return axes;
  }

  void follow_forward(Node& node) {
    Operation& operation = node.operation;
    for_each_read(operation, [&](const Operand& read) {
      for (const Index stride : strides_[read.tensor]) {
        require(isolate(operation, read.address.strides, stride),
                "it does not read '{}' once at each of the {} positions. Only attention may join "
                "positions, and the logits of all of them must be the first output",
                graph_.tensors[read.tensor].name, found_.sequence);
      }
    });
    const Shape written = dense_strides(operation.loops);
    for (const int axis : walked_axes(operation)) {
      if (axis < std::ssize(written)) strides_[node.output].push_back(written[axis]);
    }
  }

  NodeAxes follow_backward(Node& node) {
    Operation& operation = node.operation;
    const TensorPositions output = found_.tensors[node.output];
    for (const Index stride : {output.own, output.key}) {
      require(stride == 0 || isolate(operation, dense_strides(operation.loops), stride),
              "its results do not lie position by position as its readers take them");
    }
    const Shape written = dense_strides(operation.loops);
    NodeAxes axes{find_axis(operation, written, output.own).value(),
                  find_axis(operation, written, output.key)};
    for (const int axis : walked_axes(operation)) {
      if (axis == axes.own) continue;
      require(axes.key.value_or(axis) == axis, "it joins three positions at once");
      axes.key = axis;
    }
    for_each_read(operation, [&](const Operand& read) {
      if (!graph_.tensors[read.tensor].constant) mark_read(read, axes);
    });
    return axes;
  }

  void mark_read(const Operand& read, const NodeAxes& axes) {
    const std::string& name = graph_.tensors[read.tensor].name;
    const Index own = stride_along(read.address, axes.own);
    const Index key = stride_along(read.address, axes.key);
    require(own >= 0 && key >= 0 && own != key,
            "it reads '{}' neither at its own position nor as attention does, so the model is not "
            "causal or keeps a state other than keys and values",
            name);
    TensorPositions& tensor = found_.tensors[read.tensor];
    const TensorPositions wanted{own > 0 ? own : key, own > 0 ? key : 0, tensor.cached || own == 0};
    require(tensor.own == 0 || (tensor.own == wanted.own && tensor.key == wanted.key),
            "it takes the positions of '{}' otherwise than a later node does", name);
    tensor = wanted;
  }

  Positions& found_;
  graph::Graph& graph_;
  std::vector<Shape> strides_;  ///< for each tensor, of the positions that it has from the ids
};

}  // namespace

Positions find_positions(QuantisedGraph network) {
  const Index sequence = sequence_of(network.graph);
  drop_unneeded_nodes(network);
  Positions found{std::move(network), sequence, {}, {}};
  found.tensors.resize(found.network.graph.tensors.size());
  found.nodes.resize(found.network.graph.nodes.size());
  PositionFinder(found).run();
  return found;
}

Index stride_along(const kernel::Affine& affine, std::optional<int> axis) {
  return axis && *axis < std::ssize(affine.strides) ? affine.strides[*axis] : 0;
}

bool is_positional(const kernel::Affine& affine, const NodeAxes& axes) {
  return stride_along(affine, axes.own) != 0 || stride_along(affine, axes.key) != 0;
}

bool has_positional_guard(const Operand& operand, const NodeAxes& axes) {
  return std::ranges::any_of(
      operand.guards, [&](const kernel::Guard& guard) { return is_positional(guard.index, axes); });
}

}  // namespace acim::compiler::decode
