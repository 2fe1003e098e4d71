#include "graph/fold.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "acim/graph/reads.hpp"
#include "acim/kernel/routine.hpp"

namespace acim::graph {
namespace {

using kernel::Function;
using kernel::Kernel;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

constexpr Index kMostFoldedElements = Index{1} << 28;
constexpr Index kMostFoldedTerms = Index{1} << 34;

/// An element in 64 bits; a float, which is only ever moved, as its bit pattern.
template <class T>
Index widen(T element) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<std::int32_t>(element);
  } else {
    return element;
  }
}

template <class T>
T narrow(Index element) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::int32_t>(element));
  } else {
    return static_cast<T>(element);
  }
}

Index evaluate(Function function, const std::array<Index, 3>& arguments) {
  const auto [a, b, c] = arguments;
  const auto wide_a = static_cast<std::uint64_t>(a);
  const auto wide_b = static_cast<std::uint64_t>(b);
  switch (function) {
    case Function::add: return static_cast<Index>(wide_a + wide_b);
    case Function::sub: return static_cast<Index>(wide_a - wide_b);
    case Function::mul: return static_cast<Index>(wide_a * wide_b);
    case Function::div:
      require(b != 0, "it divides an integer by zero");
      return b == -1 ? static_cast<Index>(0 - wide_a) : a / b;
    case Function::rem:
    case Function::mod: {
      require(b != 0, "it divides an integer by zero");
      const Index rest = b == -1 ? 0 : a % b;
      return function == Function::mod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::sign: return std::clamp<Index>(a, -1, 1);
    case Function::less_equal: return a <= b ? 1 : 0;
    case Function::neg: return static_cast<Index>(0 - wide_a);
    case Function::abs: return a < 0 ? static_cast<Index>(0 - wide_a) : a;
    case Function::min: return std::min(a, b);
    case Function::max: return std::max(a, b);
    case Function::clamp: return std::min(std::max(a, b), c);
    case Function::select: return a != 0 ? b : c;
    case Function::less: return a < b ? 1 : 0;
    case Function::equal: return a == b ? 1 : 0;
    default: fail<InputError>("'{}' does not take integers", kernel::info(function).name);
  }
}

/// Visits an operation's loop nest one point at a time.
class ExactFolder {
 public:
  ExactFolder(const Operation& operation, std::span<const kernel::Declaration> tensors)
      : operation_(operation),
        tensors_(tensors),
        extents_(all_loops(operation)),
        point_(extents_.size()),
        terms_(element_count(operation.reduction)) {}

  Index next_result() {
    Index accumulator = term();
    for (Index done = 1; done < terms_; ++done) {
      advance();
      accumulator = evaluate(combiner(), {accumulator, term()});
    }
    const Index result = finish(accumulator);
    advance();
    return result;
  }

 private:
  void advance() {
    for (Index loop = std::ssize(point_) - 1; loop >= 0; --loop) {
      if (++point_[loop] < extents_[loop]) return;
      point_[loop] = 0;
    }
  }

  Index at_point(const kernel::Affine& affine) const {
    Index sum = affine.offset;
    for (std::size_t loop = 0; loop < affine.strides.size(); ++loop) {
      sum += affine.strides[loop] * point_[loop];
    }
    return sum;
  }

  bool holds(const Operand& operand) const {
    return std::ranges::all_of(operand.guards, [&](const kernel::Guard& guard) {
      const Index index = at_point(guard.index);
      return index >= 0 && index < guard.extent;
    });
  }

  Index load(const Operand& operand, Index shift = 0) const {
    const Tensor& tensor = *tensors_[operand.tensor].constant;
    return with_type(tensor.type(), [&]<class T>(T) {
      return widen(holds(operand) ? tensor.values<T>()[at_point(operand.address) + shift]
                                  : static_cast<T>(operand.fill));
    });
  }

  Index term() const {
    const std::vector<Operand>& inputs = operation_.inputs;
    switch (operation_.kernel) {
      case Kernel::map: return load(operation_.operands.front());
      case Kernel::matmul: return evaluate(Function::mul, {load(inputs[0]), load(inputs[1])});
      case Kernel::gather: {
        const Index index = load(inputs[1]);
        const kernel::Lookup& lookup = operation_.lookup;
        return load(inputs[0], (index < 0 ? index + lookup.extent : index) * lookup.stride);
      }
      default:
        return load(*std::find_if(inputs.begin(), inputs.end() - 1,
                                  [&](const Operand& input) { return holds(input); }));
    }
  }

  Function combiner() const {
    if (operation_.reducer == kernel::Reducer::sum) return Function::add;
    return operation_.reducer == kernel::Reducer::max ? Function::max : Function::min;
  }

  Index value_of(const Value& value, Index accumulator) const {
    switch (value.kind) {
      case Value::Kind::accumulator: return accumulator;
      case Value::Kind::operand: return load(operation_.operands[value.index]);
      case Value::Kind::line: return lines_[value.index];
      default: return static_cast<Index>(value.literal);
    }
  }

  Index finish(Index accumulator) {
    lines_.clear();
    for (const kernel::Line& line : operation_.expression) {
      std::array<Index, 3> arguments{};
      std::ranges::transform(line.arguments, arguments.begin(),
                             [&](const Value& value) { return value_of(value, accumulator); });
      lines_.push_back(evaluate(line.function, arguments));
    }
    return lines_.empty() ? accumulator : lines_.back();
  }

  const Operation& operation_;
  std::span<const kernel::Declaration> tensors_;
  Shape extents_;
  Shape point_;
  Index terms_;
  std::vector<Index> lines_;
};

}  // namespace

void require_foldable(const Shape& shape) {
  if (element_count(shape) > kMostFoldedElements) {
    fail<InputError>("it computes a constant of shape {}, which has over 2^28 elements",
                     to_string(shape));
  }
}

Tensor fold_exactly(const Operation& operation, std::span<const kernel::Declaration> tensors,
                    DType type) {
  require_foldable(operation.loops);
  require(element_count(all_loops(operation)) <= kMostFoldedElements,
          "it computes an integer constant from over 2^28 terms");
  Tensor result(type, operation.loops);
  ExactFolder folder(operation, tensors);
  with_type(type, [&]<class T>(T) {
    for (T& element : result.values<T>()) element = narrow<T>(folder.next_result());
  });
  return result;
}

Tensor fold(const Operation& operation, std::span<const kernel::Declaration> tensors, DType type) {
  require_foldable(operation.loops);
  require(element_count(all_loops(operation)) <= kMostFoldedTerms,
          "it computes a constant from over 2^34 terms");
  // A table of only the tensors in play keeps folding linear in the size of the model.
  kernel::Node node{"constant", operation, 0};
  std::vector<kernel::Declaration> used{{"result", type, operation.loops, nullptr, {}}};
  for_each_read(node.operation, [&](Operand& operand) {
    used.push_back(tensors[operand.tensor]);
    operand.tensor = static_cast<int>(used.size()) - 1;
  });
  kernel::check(node.operation, used, type);

  const auto is_real = [](const kernel::Declaration& tensor) { return tensor.type == DType::f32; };
  const auto converts = [](const kernel::Line& line) {
    return line.function == Function::to_float;
  };
  if (std::ranges::none_of(used, is_real) && std::ranges::none_of(operation.expression, converts)) {
    return fold_exactly(node.operation, used, type);
  }
  std::vector<Tensor> values(used.size());
  kernel::Interpreter(used, {&node, 1}).run(values);
  return std::move(values.front());
}

}  // namespace acim::graph
