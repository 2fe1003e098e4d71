#include <algorithm>
#include <set>

#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Affine;
using kernel::Kernel;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// The same function of the row-major position, over other loops that have as many positions.
std::optional<Affine> over_loops(const Affine& affine, const Shape& from, const Shape& to) {
  Affine moved{affine.offset, Shape(to.size())};
  Index next = std::ssize(from);
  Index left = 1;  // iterations of the loops taken from `from` that no loop of `to` has yet used
  Index stride = 0;
  for (Index loop = std::ssize(to) - 1; loop >= 0; --loop) {
    if (to[loop] <= 1) continue;
    while (left % to[loop] != 0) {
      if (from[--next] == 1) continue;
      if (left == 1) stride = affine.strides[next];
      if (affine.strides[next] != stride * left) return {};
      left *= from[next];
    }
    moved.strides[loop] = stride;
    stride *= to[loop];
    left /= to[loop];
  }
  return moved;
}

bool reads_in_order(const Operand& operand, const Shape& loops) {
  const Index count = element_count(loops);
  return operand.guards.empty() && count > 0 &&
         over_loops(operand.address, loops, {count}) == Affine{0, {count > 1 ? 1 : 0}};
}

/// Builds one expression out of several.
class Splicer {
 public:
  explicit Splicer(const Operation& base) : fused_(base) {
    fused_.operands.clear();
    fused_.expression.clear();
  }

  /// Appends a part's lines and returns its value; absent if its operands do not suit our loops.
  /// `known` stands for its reads of `tensor`.
  std::optional<Value> append(const Operation& part, std::optional<int> tensor = {},
                              Value known = {}) {
    std::vector<Value> operands;
    for (const Operand& operand : part.operands) {
      const auto value =
          operand.tensor == tensor ? less(known, operand.zero_point) : add(operand, part.loops);
      if (!value) return {};
      operands.push_back(*value);
    }
    const auto first_line = static_cast<int>(fused_.expression.size());
    const auto renamed = [&](Value value) {
      if (value.kind == Value::Kind::operand) return operands[value.index];
      return value.kind == Value::Kind::line ? Value::line(first_line + value.index) : value;
    };
    for (kernel::Line line : part.expression) {
      std::ranges::transform(line.arguments, line.arguments.begin(), renamed);
      fused_.expression.push_back(line);
    }
    return renamed(kernel::result_of(part));
  }

  /// What storing a value in a tensor of this type would leave.
  Value stored(Value value, DType type) {
    if (size_of(type) > 1) return value;
    const int least = type == DType::u8 ? 0 : -128;
    return call(kernel::Function::clamp,
                {value, Value::integer(least), Value::integer(least + 255)});
  }

  /// An expression's value is its last line's, so an earlier value needs a line that repeats it.
  Operation finish(Value result) {
    if (result != kernel::result_of(fused_)) call(kernel::Function::max, {result, result});
    return fused_;
  }

 private:
  Value call(kernel::Function function, std::vector<Value> arguments) {
    fused_.expression.push_back({function, std::move(arguments)});
    return kernel::result_of(fused_);
  }

  Value less(Value value, int amount) {
    return amount == 0 ? value : call(kernel::Function::sub, {value, Value::integer(amount)});
  }

  std::optional<Value> add(Operand operand, const Shape& loops) {
    bool suits = true;
    kernel::for_each_affine(operand, [&](Affine& affine) {
      const std::optional<Affine> moved = over_loops(affine, loops, fused_.loops);
      suits = suits && moved;
      affine = moved.value_or(affine);
    });
    if (!suits) return {};
    const auto position = std::ranges::find(fused_.operands, operand) - fused_.operands.begin();
    if (position == std::ssize(fused_.operands)) fused_.operands.push_back(operand);
    return Value::operand(static_cast<int>(position));
  }

  Operation fused_;
};

class Fuser {
 public:
  explicit Fuser(QuantisedGraph& network)
      : tensors_(network.graph.tensors),
        nodes_(network.graph.nodes),
        makers_(tensors_.size()),
        readers_(tensors_.size()) {
    for (Index i = 0; i < std::ssize(nodes_); ++i) {
      if (network.on_chip.contains({i, i + 1})) makers_[nodes_[i].output] = i;
      for_each_read(nodes_[i].operation, [&](const Operand& o) { readers_[o.tensor].insert(i); });
    }
  }

  /// Takes one node that feeds this one into it; returns its position if there was one.
  std::optional<Index> absorb_one(Index position) {
    for (const Index maker : candidates(position)) {
      std::optional<Operation> fused = fuse(nodes_[maker], nodes_[position].operation);
      if (!fused) continue;
      for_each_read(nodes_[maker].operation, [&](const Operand& operand) {
        readers_[operand.tensor].erase(maker);
        readers_[operand.tensor].insert(position);
      });
      if (nodes_[maker].operation.kernel != Kernel::map) nodes_[position].name = nodes_[maker].name;
      nodes_[position].operation = std::move(*fused);
      return maker;
    }
    return {};
  }

 private:
  /// Maps come first, since taking one in may leave its source with a single reader. Among the
  /// rest the latest does, whose fellow addend is then ready.
  std::vector<Index> candidates(Index position) const {
    const Operation& reader = nodes_[position].operation;
    std::vector<Index> found;
    for (const Operand& operand : reader.operands) {
      const std::optional<Index> maker = makers_[operand.tensor];
      // A model's own rounding of a tensor is kept by storing it.
      if (!maker || readers_[operand.tensor].size() != 1 || tensors_[operand.tensor].quantisation) {
        continue;
      }
      const Operation& source = nodes_[*maker].operation;
      bool suits = element_count(source.loops) == element_count(reader.loops) &&
                   (source.kernel == Kernel::map || reader.kernel == Kernel::map);
      for (const Operand& input : reader.inputs) suits &= input.tensor != operand.tensor;
      for (const Operand& other : reader.operands) {
        suits &= other.tensor != operand.tensor || reads_in_order(other, reader.loops);
      }
      if (suits) found.push_back(*maker);
    }
    std::ranges::sort(found, std::greater{}, [&](Index maker) {
      return std::pair(nodes_[maker].operation.kernel == Kernel::map, maker);
    });
    return found;
  }

  std::optional<Operation> fuse(const Node& maker, const Operation& reader) const {
    Splicer splicer(maker.operation.kernel == Kernel::map ? reader : maker.operation);
    const std::optional<Value> made = splicer.append(maker.operation);
    if (!made) return {};
    const std::optional<Value> result =
        splicer.append(reader, maker.output, splicer.stored(*made, tensors_[maker.output].type));
    if (!result) return {};
    return splicer.finish(*result);
  }

  const std::vector<kernel::Declaration>& tensors_;
  std::vector<Node>& nodes_;
  std::vector<std::optional<Index>> makers_;  ///< on the chip
  std::vector<std::set<Index>> readers_;
};

}  // namespace

void fuse_maps(QuantisedGraph& network) {
  Fuser fuser(network);
  std::set<Index> absorbed;
  for (Index i = network.on_chip.first; i < network.on_chip.end; ++i) {
    while (const std::optional<Index> maker = fuser.absorb_one(i)) absorbed.insert(*maker);
  }
  std::vector<Node> kept;
  for (Index i = 0; i < std::ssize(network.graph.nodes); ++i) {
    if (!absorbed.contains(i)) kept.push_back(std::move(network.graph.nodes[i]));
  }
  network.graph.nodes = std::move(kept);
  network.on_chip.end -= std::ssize(absorbed);
}

}  // namespace acim::compiler::quantiser
