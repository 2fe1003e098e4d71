#include <algorithm>
#include <numeric>

#include "acim/compiler/decode.hpp"
#include "compiler/decode/layout.hpp"
#include "compiler/decode/tables.hpp"
#include "compiler/nest.hpp"
#include "compiler/quantise/passes.hpp"

namespace acim::compiler {
namespace decode {
namespace {

/// A step's nests start with its positions and then its sequences.
constexpr int kPositionLoop = 0;

/// Writes the network for one step. Tensors keep their numbers.
class StepWriter {
 public:
  StepWriter(const Positions& positions, const StepSize& size)
      : positions_(positions),
        whole_(positions.network.graph),
        size_(size),
        step_(positions.network),
        graph_(step_.graph),
        taken_(whole_.tensors.size(), 1) {}

  QuantisedGraph write() {
    find_positions_taken();
    for (int tensor = 0; tensor < std::ssize(whole_.tensors); ++tensor) {
      if (positions_.tensors[tensor].own != 0) declare(tensor);
    }
    position_input_ =
        quantiser::add_tensor(graph_, {"positions", DType::i32, {size_.positions}, nullptr, {}});
    graph_.inputs.push_back(position_input_);
    for (std::size_t node = 0; node < graph_.nodes.size(); ++node) {
      within(fmt::format("node '{}'", graph_.nodes[node].name), [&] { rewrite(node); });
    }
    graph_.nodes.insert(graph_.nodes.begin(), lookups_.begin(), lookups_.end());
    step_.on_chip.first += std::ssize(lookups_);
    step_.on_chip.end += std::ssize(lookups_);
    return std::move(step_);
  }

 private:
  /// A node of the whole network, as it is being rewritten.
  struct Nest {
    const kernel::Node& node;
    NodeAxes axes;
    Index positions = 1;  ///< the step's last ones
  };

  /// What no cache depends on serves only the logits, and so only the last position.
  void find_positions_taken() {
    taken_[whole_.inputs.front()] = size_.positions;
    for (auto node = whole_.nodes.rbegin(); node != whole_.nodes.rend(); ++node) {
      Index& taken = taken_[node->output];
      if (positions_.tensors[node->output].cached) taken = size_.positions;
      for_each_read(node->operation, [&](const kernel::Operand& read) {
        taken_[read.tensor] = std::max(taken_[read.tensor], taken);
      });
    }
  }

  RowLayout layout(int tensor) const {
    return {positions_.tensors[tensor], positions_.sequence, size_.context};
  }

  Index row_elements(int tensor) const {
    return element_count(layout(tensor).shape(whole_.tensors[tensor].shape, 1));
  }

  void declare(int tensor) {
    kernel::Declaration& declared = graph_.tensors[tensor];
    declared.shape = layout(tensor).shape(declared.shape, taken_[tensor] * size_.batch);
    if (!positions_.tensors[tensor].cached) return;
    // With all heads in one token, a reader of some heads keeps only those.
    declared.shape = {declared.shape.front(), row_elements(tensor)};
    // A step that fills its context still writes a cache, for the steps that follow it.
    const Index earlier = std::max<Index>(size_.context - size_.positions, 1);
    declared.history = earlier * size_.batch * row_elements(tensor);
  }

  /// From the axes of the whole network's nest to those of the step's.
  static Shape restacked(Shape axes, const Nest& nest, Index position, Index sequence) {
    axes.erase(axes.begin() + nest.axes.own);
    axes.insert(axes.begin(), {position, sequence});
    return axes;
  }

  static int key_loop(const Nest& nest) {
    const int key = nest.axes.key.value();
    return key + (key < nest.axes.own ? 2 : 1);
  }

  void rewrite(std::size_t position) {
    const kernel::Node& node = whole_.nodes[position];
    const Nest nest{node, positions_.nodes[position], taken_[node.output]};
    kernel::Operation& operation = graph_.nodes[position].operation;
    Shape extents = restacked(all_loops(node.operation), nest, nest.positions, size_.batch);
    if (nest.axes.key) extents[key_loop(nest)] = size_.context;
    const auto reduction = extents.end() - std::ssize(operation.reduction);
    operation.loops.assign(extents.begin(), reduction);
    operation.reduction.assign(reduction, extents.end());
    if (operation.kernel == kernel::Kernel::gather) rewrite_lookup(operation, nest);
    for_each_read(operation, [&](kernel::Operand& read) { read = rewritten(read, nest); });
  }

  void rewrite_lookup(kernel::Operation& gather, const Nest& nest) const {
    const kernel::Operand& table = gather.inputs.front();
    if (whole_.tensors[table.tensor].constant) {
      require(!is_positional(table.address, nest.axes), "its table differs by position");
    } else {
      gather.lookup.stride = layout(table.tensor).moved(gather.lookup.stride);
    }
  }

  kernel::Operand rewritten(const kernel::Operand& read, const Nest& nest) {
    const bool is_constant = whole_.tensors[read.tensor].constant != nullptr;
    const bool guards_positions = has_positional_guard(read, nest.axes);
    require(
        !guards_positions || (is_constant && nest.node.operation.kernel != kernel::Kernel::copy),
        "it reads '{}' at only some positions, as a shift or a window along the sequence does; "
        "only attention may join positions",
        whole_.tensors[read.tensor].name);
    kernel::Operand moved = read;
    std::erase_if(moved.guards, [&](const kernel::Guard& guard) {
      return is_positional(guard.index, nest.axes);
    });
    kernel::for_each_affine(moved, [&](kernel::Affine& affine) {
      affine.strides = restacked(affine.strides, nest, 0, 0);
    });
    if (!is_constant) {
      moved.address = stream_address(read, nest);
    } else if (guards_positions || is_positional(read.address, nest.axes)) {
      read_from_table(read, nest, moved);
    }
    return moved;
  }

  kernel::Affine stream_address(const kernel::Operand& read, const Nest& nest) const {
    const RowLayout row = layout(read.tensor);
    const Index elements = row_elements(read.tensor);
    const Index pitch = size_.batch * elements;
    const bool is_cache = stride_along(read.address, nest.axes.own) == 0;
    Shape strides = read.address.strides;
    for (int axis = 0; axis < std::ssize(strides); ++axis) {
      if (axis == nest.axes.key && strides[axis] != 0) {
        strides[axis] = is_cache ? pitch : row.key_stride();
      } else if (axis != nest.axes.own) {
        strides[axis] = all_loops(nest.node.operation)[axis] > 1 ? row.moved(strides[axis]) : 0;
      }
    }
    const Shape turns = first_held(read);
    const auto reach = [&](const Shape& along) {
      return std::inner_product(turns.begin(), turns.end(), along.begin(), Index{0});
    };
    const Index first = taken_[read.tensor] - (is_cache ? size_.context : nest.positions);
    return {first * pitch + row.moved(read.address.offset + reach(read.address.strides)) -
                reach(strides),
            restacked(strides, nest, is_cache ? 0 : pitch, elements)};
  }

  void read_from_table(const kernel::Operand& read, const Nest& nest, kernel::Operand& moved) {
    const kernel::Declaration& source = whole_.tensors[read.tensor];
    Table table =
        make_table(read, *source.constant, all_loops(nest.node.operation), nest.axes, size_);
    const Index elements = table.values.shape().back();
    const Index rows = table.rows == Table::Rows::each ? nest.positions : 1;
    moved.address = {0, restacked(table.strides, nest, rows > 1 ? elements : 0, 0)};
    if (table.rows == Table::Rows::last && nest.positions > 1) {
      kernel::Guard seen{{size_.context - nest.positions, Shape(moved.address.strides.size())},
                         size_.context};
      seen.index.strides[kPositionLoop] = 1;
      seen.index.strides[key_loop(nest)] = -1;
      moved.guards.push_back(seen);
      moved.fill = table.hidden;
    }
    moved.tensor = table.rows == Table::Rows::same
                       ? quantiser::add_constant(graph_, source.name + ".row", table.values)
                       : look_up(source, std::move(table.values), rows);
  }

  /// The tensor in which the host hands over a table's rows for the step's last positions.
  int look_up(const kernel::Declaration& source, Tensor table, Index rows) {
    for (const kernel::Node& lookup : lookups_) {
      const kernel::Operation& gather = lookup.operation;
      if (gather.loops.front() == rows &&
          *graph_.tensors[gather.inputs.front().tensor].constant == table) {
        return lookup.output;
      }
    }
    const Shape shape = table.shape();
    kernel::Operation gather;
    gather.kernel = kernel::Kernel::gather;
    gather.loops = {rows, shape.back()};
    gather.lookup = {shape.back(), shape.front()};
    gather.inputs = {{quantiser::add_constant(graph_, source.name + ".table", std::move(table)),
                      {0, {0, 1}},
                      {}},
                     {position_input_, {size_.positions - rows, {1, 0}}, {}}};
    const int output = quantiser::add_tensor(
        graph_, {source.name + ".step", source.type, gather.loops, nullptr, source.quantisation});
    lookups_.push_back({graph_.tensors[output].name, gather, output});
    return output;
  }

  const Positions& positions_;
  const graph::Graph& whole_;
  StepSize size_;
  QuantisedGraph step_;
  graph::Graph& graph_;
  std::vector<Index> taken_;  ///< for each tensor, how many of the step's last positions it has
  int position_input_ = 0;
  std::vector<kernel::Node> lookups_;
};

void require_caches_on_chip(const Positions& positions) {
  const QuantisedGraph& network = positions.network;
  const std::vector<kernel::Node>& nodes = network.graph.nodes;
  for (Index node = 0; node < std::ssize(nodes); ++node) {
    if (!positions.nodes[node].key) continue;
    for_each_read(nodes[node].operation, [&](const kernel::Operand& read) {
      if (!positions.tensors[read.tensor].cached) return;
      const Index maker =
          std::ranges::find(nodes, read.tensor, &kernel::Node::output) - nodes.begin();
      require(network.on_chip.contains(hull({maker, maker + 1}, {node, node + 1})),
              "node '{}': it reads '{}' at other tokens than its own, but the host has that "
              "tensor, and only the chip keeps a cache",
              nodes[node].name, network.graph.tensors[read.tensor].name);
    });
  }
}

}  // namespace
}  // namespace decode

Index sequence_of(const graph::Graph& graph) {
  require(graph.inputs.size() == 1 && !graph.outputs.empty(),
          "a language model takes one input, the token ids, but this takes {}",
          graph.inputs.size());
  const kernel::Declaration& ids = graph.tensors[graph.inputs.front()];
  const Index sequence = element_count(ids.shape);
  require(!is_float(ids.type) && sequence > 1 && std::ranges::max(ids.shape) == sequence,
          "the input '{}' is {} {}, but a language model takes one sequence of at least two "
          "integer token ids",
          ids.name, name_of(ids.type), to_string(ids.shape));
  return sequence;
}

struct Decoder::Parts : decode::Positions {};

Decoder::Decoder(QuantisedGraph whole)
    : parts_(std::make_shared<const Parts>(Parts{decode::find_positions(std::move(whole))})) {
  decode::require_caches_on_chip(*parts_);
  step({});  // its refusals say more than the probe's
  decode::require_causal(*parts_);
}

const QuantisedGraph& Decoder::whole() const { return parts_->network; }
Index Decoder::sequence() const { return parts_->sequence; }
Index Decoder::vocabulary() const { return parts_->tensors[whole().graph.outputs.front()].own; }

Index Decoder::cache_bytes() const {
  Index bytes = 0;
  for (std::size_t tensor = 0; tensor < parts_->tensors.size(); ++tensor) {
    const kernel::Declaration& declared = whole().graph.tensors[tensor];
    if (parts_->tensors[tensor].cached)
      bytes += element_count(declared.shape) / sequence() * size_of(declared.type);
  }
  return bytes;
}

QuantisedGraph Decoder::step(const StepSize& size) const {
  ensure(size.batch > 0 && size.positions > 0 && size.positions <= size.context &&
             (!size.has_values || size.context <= sequence()),
         "a step lies within its context, and that within the model's sequence");
  return decode::StepWriter(*parts_, size).write();
}

}  // namespace acim::compiler
