#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "acim/kernel/routine.hpp"
#include "support/instruction_sets.hpp"

/// Random loop nests, and the plainest way to read them.
namespace acim::kernel::test {

using acim::test::on_each_instruction_set;

inline Index evaluate(const Affine& affine, const Shape& loops, Index position) {
  Index sum = affine.offset;
  for (Index i = std::ssize(loops) - 1; i >= 0; position /= loops[i--]) {
    sum += position % loops[i] * affine.strides[i];
  }
  return sum;
}

/// Absent where a guard fails.
inline std::optional<Index> address_at(const Operand& operand, const Shape& loops, Index position) {
  for (const Guard& guard : operand.guards) {
    const Index index = evaluate(guard.index, loops, position);
    if (index < 0 || index >= guard.extent) return {};
  }
  return evaluate(operand.address, loops, position);
}

inline Expression parse(std::initializer_list<std::string_view> lines) {
  Expression expression;
  for (const std::string_view line : lines) expression.push_back(parse_line(line));
  return expression;
}

/// Makes operands, each with a tensor of random values that is just large enough.
class RandomNests {
 public:
  explicit RandomNests(int seed) : engine_(seed) {}

  std::vector<Declaration> tensors;
  std::vector<std::shared_ptr<Tensor>> values;  ///< each begins with its history

  Index between(Index least, Index most) {
    return least + static_cast<Index>(engine_() % (most - least + 1));
  }
  bool one_in(Index count) { return between(1, count) == 1; }

  Shape shape(Index least_rank, Index most_rank) {
    Shape loops(between(least_rank, most_rank));
    for (Index& extent : loops) extent = between(1, 5);
    return loops;
  }

  Affine affine(const Shape& loops, Index least, Index most) {
    Affine affine{between(-3, 3), {}};
    for (std::size_t i = 0; i < loops.size(); ++i) affine.strides.push_back(between(least, most));
    return affine;
  }

  /// It does not change along the loops in `still`.
  Operand operand(const Shape& loops, DType type, Range still = {}, Index spare = 0) {
    Operand operand;
    operand.address = affine(loops, -4, 9);
    if (one_in(2)) operand.address.strides = dense_strides(loops);
    while (one_in(3) && operand.guards.size() < 3) {
      Guard guard{affine(loops, -2, 2), between(2, 9)};
      for (Index& stride : guard.index.strides) stride *= between(0, 1);
      operand.guards.push_back(guard);
    }
    for_each_affine(operand, [&](Affine& affine) {
      std::fill(affine.strides.begin() + still.first, affine.strides.begin() + still.end, 0);
    });
    operand.fill = static_cast<double>(between(0, 8));
    operand.zero_point = is_float(type) || one_in(2) ? 0 : static_cast<int>(between(-9, 200));
    Range used;
    for (Index i = 0; i < element_count(loops); ++i) {
      if (const auto at = address_at(operand, loops, i)) used = hull(used, {*at, *at + 1});
    }
    const Index history = one_in(3) ? between(0, used.size()) : 0;
    operand.address.offset -= used.first + history;
    operand.tensor = add_tensor(type, used.size() + spare, history);
    return operand;
  }

  View view(const Operand& operand) const {
    return {values[operand.tensor]->bytes().data(), -tensors[operand.tensor].history};
  }
  double stored(const Operand& operand, Index address) const {
    return values[operand.tensor]->at(address + tensors[operand.tensor].history);
  }

 private:
  int add_tensor(DType type, Index size, Index history) {
    const auto tensor = values.emplace_back(std::make_shared<Tensor>(type, Shape{size}));
    for (Index i = 0; i < size; ++i) {
      const auto value = static_cast<double>(between(0, 255) - (type == DType::u8 ? 0 : 128));
      tensor->set(i, is_float(type) ? value / 37 : value);
    }
    tensors.push_back(
        {"t", type, {size - history}, history == 0 && one_in(2) ? tensor : nullptr, {}, history});
    return static_cast<int>(tensors.size()) - 1;
  }

  std::mt19937_64 engine_;
};

}  // namespace acim::kernel::test
