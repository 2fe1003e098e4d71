#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "acim/base/tensor.hpp"
#include "acim/kernel/expression.hpp"

/// The five kernels, in which every ONNX operator, quantised layer and chip task is written.
namespace acim::kernel {

using acim::to_string;  // which the overload for lines would hide

/// real = scale * (stored - zero_point). Nothing computes with it: it explains stored numbers.
struct Quantisation {
  float scale = 1;
  int zero_point = 0;
  int top = 255;  ///< the highest code of a uint8 tensor, whose width is the bits that it takes

  bool operator==(const Quantisation&) const = default;
};

/// A tensor that operations name by its position in a table. Elements lie row-major in `shape`.
struct Declaration {
  std::string name;
  DType type = DType::f32;
  Shape shape;
  std::shared_ptr<const Tensor> constant;  ///< null for a tensor that changes with the sample
  std::optional<Quantisation> quantisation;
  /// How many elements of the samples before this one can be read, at the addresses below 0. Before
  /// the first sample their bytes are zero. A decoder's keys and values are kept so.
  Index history = 0;
};

/// offset + the sum of stride times loop index.
struct Affine {
  Index offset = 0;
  Shape strides;

  bool operator==(const Affine&) const = default;
};

/// Holds where 0 <= index < extent. Padding and concatenation are guards.
struct Guard {
  Affine index;
  Index extent = 0;

  bool operator==(const Guard&) const = default;
};

/// A strided view of a tensor from inside a loop nest.
struct Operand {
  int tensor = 0;
  Affine address;  ///< in elements
  std::vector<Guard> guards;
  double fill = 0;     ///< stands for the stored element wherever a guard fails
  int zero_point = 0;  ///< subtracted from an integer element, or its fill, as it is loaded

  bool operator==(const Operand&) const = default;
};

enum class Kernel {
  matmul,  ///< acc = the sum over the reduction loops of inputs[0] * inputs[1]
  map,     ///< no inputs and no acc: only the expression
  reduce,  ///< acc = the reducer over the reduction loops of inputs[0]
  gather,  ///< acc = inputs[0], moved along by `lookup` times the index in inputs[1]
  copy,    ///< acc = the first of the inputs whose guards hold, or else the last one's fill
};

enum class Reducer { sum, max, min };

/// The axis that a gather indexes. A negative index counts from the end.
struct Lookup {
  Index stride = 0;
  Index extent = 0;

  bool operator==(const Lookup&) const = default;
};

/// A loop nest that yields its results in the row-major order of `loops`. Float sums add in the
/// row-major order of `reduction`; an integer result saturates to the type that stores it.
///
/// A `matmul` of integers may have a third input, of float scales, that does not move along the
/// last axis of the reduction. The integer sum along that axis, times its scale, is then one term
/// of a float sum along the others.
struct Operation {
  Kernel kernel = Kernel::map;
  Shape loops;
  Shape reduction;
  std::vector<Operand> inputs;    ///< the kernel's, with strides for `loops` then `reduction`
  std::vector<Operand> operands;  ///< the expression's, with strides for `loops`
  Expression expression;          ///< turns each acc into the stored result
  Reducer reducer = Reducer::sum;
  Lookup lookup;
  DType float_sum = DType::f32;  ///< what a `matmul`'s float sum is rounded to after each term

  bool operator==(const Operation&) const = default;
};

/// An operation that fills a whole tensor.
struct Node {
  std::string name;
  Operation operation;
  int output = 0;
};

/// Calls `change` on the operand's address and on the index of each guard.
template <class Change>
void for_each_affine(Operand& operand, Change&& change) {
  change(operand.address);
  for (Guard& guard : operand.guards) change(guard.index);
}

/// Whether the operand's address or guards change along a loop.
bool varies(const Operand& operand, const Shape& loops, Index loop);

/// `loops`, then `reduction`: what the kernel's inputs have strides for.
Shape all_loops(const Operation& operation);

/// The value that an operation stores.
Value result_of(const Operation& operation);

/// Whether each value of an expression is an integer or a float. Integer tensors load as int32, to
/// which int64 saturates. Throws InputError if a line's arguments do not suit its function.
class LaneTypes {
 public:
  LaneTypes(const Operation& operation, std::span<const Declaration> tensors);

  bool is_float(const Value& value) const;

 private:
  void add(const Line& line);

  std::optional<bool> accumulator_;
  std::vector<bool> operands_;
  std::vector<bool> lines_;
};

/// Throws InputError, naming the field, unless the ranks, tensors and types agree and every address
/// whose guards hold lies inside its tensor. A `matmul` with one input is an integer product whose
/// weights are elsewhere, in a conductance array.
void check(const Operation& operation, std::span<const Declaration> tensors, DType output);

/// Passes through the 16-bit SIMD lanes: for each term of the kernel (a product, a reduced or a
/// moved element), and for the expression of each result.
struct Passes {
  Index per_term = 0;
  Index per_result = 0;
};
Passes count_passes(const Operation& operation, std::span<const Declaration> tensors);

}  // namespace acim::kernel
