#include "acim/graph/batch.hpp"

#include <algorithm>
#include <numeric>

namespace acim::graph {
namespace {

Index position_at(const kernel::Affine& affine, const Shape& point) {
  return std::inner_product(point.begin(), point.end(), affine.strides.begin(), affine.offset);
}

bool is_read_at(const kernel::Operand& operand, const Shape& point) {
  return std::ranges::all_of(operand.guards, [&](const kernel::Guard& guard) {
    const Index index = position_at(guard.index, point);
    return index >= 0 && index < guard.extent;
  });
}

/// Follows the items through the graph. However a tensor was reshaped or transposed, its element e
/// belongs to item e / stride % items, so a stride says where they are.
class ItemTracer {
 public:
  ItemTracer(const Graph& graph, std::size_t axis)
      : graph_(graph),
        items_(graph.tensors[graph.inputs.front()].shape[axis]),
        strides_(graph.tensors.size()) {
    for (const int input : graph.inputs) {
      const Shape& shape = graph.tensors[input].shape;
      if (axis < shape.size() && shape[axis] == items_)
        strides_[input] = dense_strides(shape)[axis];
    }
  }

  bool keeps_items_apart() {
    return std::ranges::all_of(graph_.nodes, [&](const kernel::Node& node) { return trace(node); });
  }

 private:
  /// The loop that goes from item to item, once in `turns`.
  struct ItemLoop {
    std::size_t loop = 0;
    Index turns = 1;
  };

  /// Addresses are affine, so a node that mixes items does so at most points of its nest.
  static constexpr int kPoints = 64;

  bool trace(const kernel::Node& node) {
    const kernel::Operation& operation = node.operation;
    std::vector<kernel::Operand> reads = operation.inputs;
    reads.insert(reads.end(), operation.operands.begin(), operation.operands.end());
    for (kernel::Operand& read : reads) {
      kernel::for_each_affine(read, [&](kernel::Affine& affine) {
        affine.strides.resize(operation.loops.size() + operation.reduction.size());
      });
    }
    const auto with_items = std::ranges::find_if(
        reads, [&](const kernel::Operand& read) { return strides_[read.tensor].has_value(); });
    if (with_items == reads.end()) return true;
    const std::optional<ItemLoop> found = find_item_loop(operation.loops, *with_items);
    if (!found) return false;
    strides_[node.output] = dense_strides(operation.loops)[found->loop] * found->turns;
    const Shape nest = kernel::all_loops(operation);
    for (int trial = 0; trial < kPoints; ++trial) {
      Shape point(nest.size());
      std::ranges::transform(nest, point.begin(), [&](Index extent) { return draw(extent); });
      for (std::size_t i = 0; i < reads.size(); ++i) {
        const bool looks_up = operation.kernel == kernel::Kernel::gather && i == 0;
        const Index moved = looks_up ? operation.lookup.stride * draw(operation.lookup.extent) : 0;
        if (!serves_own_item(reads[i], *found, point, moved)) return false;
      }
    }
    return true;
  }

  std::optional<ItemLoop> find_item_loop(const Shape& loops, const kernel::Operand& read) const {
    const Index stride = strides_[read.tensor].value();
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      const Index step = read.address.strides[loop];
      if (step > 0 && stride % step == 0 && loops[loop] % (stride / step * items_) == 0)
        return ItemLoop{loop, stride / step};
    }
    return std::nullopt;
  }

  /// Whether the operand gives the point's item its own data, or the constant that the first gets.
  bool serves_own_item(const kernel::Operand& read, ItemLoop items, const Shape& point,
                       Index moved) const {
    const Index item = point[items.loop] / items.turns % items_;
    Shape of_first = point;
    of_first[items.loop] -= item * items.turns;
    if (is_read_at(read, point) != is_read_at(read, of_first)) return false;
    if (!is_read_at(read, point)) return true;
    const Index element = position_at(read.address, point) + moved;
    if (const std::optional<Index> stride = strides_[read.tensor])
      return element / *stride % items_ == item;
    const Tensor* constant = graph_.tensors[read.tensor].constant.get();
    const Index element_of_first = position_at(read.address, of_first) + moved;
    return constant == nullptr || element == element_of_first ||
           constant->at(element) == constant->at(element_of_first);
  }

  Index draw(Index count) {
    return static_cast<Index>(scramble(++draws_) % static_cast<std::uint64_t>(count));
  }

  const Graph& graph_;
  const Index items_;
  std::vector<std::optional<Index>> strides_;  ///< by tensor; absent where it holds no items
  std::uint64_t draws_ = 0;
};

}  // namespace

bool is_batch_axis(const Graph& graph, std::size_t axis) {
  return ItemTracer(graph, axis).keeps_items_apart();
}

}  // namespace acim::graph
