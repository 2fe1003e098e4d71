#include <algorithm>
#include <array>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/rewrite.hpp"

/// A rotary embedding is exported as maps over half of each head and a concatenation. Whatever the
/// spelling, each result is a * A + b * B for a pair of elements (a, b), and so one `map`.
namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Kernel;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;

struct Addend {
  Operand read;
  Spread factor;
};
using Addends = std::vector<Addend>;

/// The loop along which a copy joins two inputs of equal length.
std::optional<int> joining_loop(const Operation& join) {
  if (join.kernel != Kernel::copy || join.inputs.size() != 2) return {};
  for (int loop = 0; loop < std::ssize(join.loops); ++loop) {
    const Index half = join.loops[loop] / 2;
    kernel::Guard first{{0, Shape(join.loops.size())}, half};
    first.index.strides[loop] = 1;
    kernel::Guard second = first;
    second.index.offset = -half;
    if (join.loops[loop] % 2 == 0 && join.inputs[0].guards == std::vector{first} &&
        join.inputs[1].guards == std::vector{second}) {
      return loop;
    }
  }
  return {};
}

class RotaryFuser {
 public:
  explicit RotaryFuser(QuantisedGraph& network) : graph_(network.graph), wiring_(network) {}

  void fuse(Node& node) {
    const std::optional<int> loop = joining_loop(node.operation);
    if (!loop || graph_.tensors[node.output].type != DType::f32) return;
    Operation join = node.operation;
    split_axis(join, *loop, join.loops[*loop] / 2);
    std::array<Addends, 2> halves;
    for (const int side : {0, 1}) {
      Operation half = join;
      slice_axis(half, *loop, {side, side + 1});
      half.inputs = {{half.inputs[side].tensor, half.inputs[side].address, {}}};
      if (!collect(half, Spread::of(1), halves[side]) || halves[side].size() != 2) return;
      std::ranges::sort(halves[side], {}, [](const Addend& a) { return a.read.address.offset; });
    }
    if (!std::ranges::equal(halves[0], halves[1], {}, &Addend::read, &Addend::read) ||
        halves[0][0].read.tensor != halves[0][1].read.tensor) {
      return;
    }

    Operation rotation;
    rotation.loops = join.loops;
    Shape sides(join.loops.size(), 1);
    sides[*loop] = 2;
    std::vector<kernel::Value> products;
    for (const int term : {0, 1}) {
      const Spread table = halves[0][term].factor * Spread{sides, {1, 0}} +
                           halves[1][term].factor * Spread{sides, {0, 1}};
      const kernel::Value element = append_operand(rotation, halves[0][term].read);
      const kernel::Value factor =
          append_operand(rotation, add_spread(graph_, node.name + ".rotation", table, DType::f32));
      products.push_back(append_line(rotation, Function::mul, {element, factor}));
    }
    append_line(rotation, Function::add, products);
    node.operation = std::move(rotation);
    const Shape& source = graph_.tensors[halves[0][0].read.tensor].shape;
    if (element_count(source) == element_count(join.loops)) {
      graph_.tensors[node.output].shape = source;
    }
  }

 private:
  /// Adds the operation's result, times `factor`, to a sum. False unless it is a sum of reads.
  bool collect(const Operation& operation, const Spread& factor, Addends& sum) const {
    const std::optional<LinearForm> form = linear_form(operation, graph_.tensors);
    if (!form || !is_plain(*form) || form->offset.largest_size() != 0) return false;
    for (const auto& [key, own] : form->factors) {
      if (key != kAccumulator) {
        if (!add(operation.operands[key], operation.loops, factor * own, sum)) return false;
      } else if (!collect_input(operation, factor * own, sum)) {
        return false;
      }
    }
    return true;
  }

  /// A half may come from a map of its own, or straight from the projection.
  bool collect_input(const Operation& half, const Spread& factor, Addends& sum) const {
    const Operand& input = half.inputs[0];
    const std::optional<Index> maker = wiring_.makers[input.tensor];
    if (!maker || graph_.nodes[*maker].operation.kernel != Kernel::map ||
        wiring_.readers[input.tensor].size() > 1) {
      return add(input, half.loops, factor, sum);
    }
    Operation reader = half;
    const auto map = seen_from(reader, reader.inputs[0], graph_.nodes[*maker].operation);
    return map && map->loops == half.loops && !graph_.tensors[input.tensor].quantisation &&
           collect(*map, factor, sum);
  }

  bool add(Operand read, const Shape& loops, const Spread& factor, Addends& sum) const {
    if (!read.guards.empty() || graph_.tensors[read.tensor].type != DType::f32) return false;
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (loops[loop] == 1) read.address.strides[loop] = 0;
    }
    const auto same = std::ranges::find(sum, read, &Addend::read);
    if (same == sum.end()) {
      sum.push_back({read, factor});
    } else {
      same->factor = same->factor + factor;
    }
    return true;
  }

  graph::Graph& graph_;
  Wiring wiring_;
};

}  // namespace

void fuse_rotations(QuantisedGraph& network) {
  RotaryFuser fuser(network);
  for (Node& node : chip_nodes(network)) fuser.fuse(node);
  drop_dead_nodes(network);
}

}  // namespace acim::compiler::quantiser
