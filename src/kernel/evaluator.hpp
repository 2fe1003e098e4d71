#pragma once

#include "acim/kernel/routine.hpp"
#include "kernel/reader.hpp"

namespace acim::kernel {

/// Runs an operation's expression, one function at a time over a chunk of results, and stores
/// them. It does all of a `map` or a `copy`.
class Evaluator {
 public:
  Evaluator(Operation operation, std::span<const Declaration> tensors, DType output,
            int step_loops);

  /// The accumulators are dense, and null for a `map` or a `copy`.
  void run(Steps steps, const Lane* accumulators, Sources sources, std::byte* out,
           Index pitch) const;

 private:
  /// The position of a chunk of lanes; the first is the accumulators'.
  using Slot = int;
  struct Load {
    Reader reader;
    bool is_input = false;
    std::size_t position = 0;  ///< among the inputs or the operands
    Slot slot = 0;
  };
  struct Fixed {
    Aligned<Lane> lanes;  ///< the same in every chunk
    Slot slot = 0;
  };
  struct Call {
    Function function = Function::add;
    bool on_floats = false;
    std::array<Slot, 3> arguments{};
    Slot slot = 0;
  };

  Slot add_load(const Nest& nest, std::span<const Declaration> tensors, bool is_input,
                std::size_t position);
  Slot add_literal(const Value& literal);
  Slot add_call(Function function, bool on_floats, std::array<Slot, 3> arguments);
  Slot add_copy(const Operation& operation, std::span<const Declaration> tensors);
  void add_expression(const Operation& operation, std::span<const Declaration> tensors);

  DType output_;
  int row_loops_ = 0;
  Batching rows_;
  std::vector<Load> loads_;
  std::vector<Fixed> fixed_;
  std::vector<Call> calls_;
  Slot slots_ = 1;
  Slot result_ = 0;
};

}  // namespace acim::kernel
