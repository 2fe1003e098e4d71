#include "kernel/evaluator.hpp"

#include <bit>

namespace acim::kernel {
namespace {

/// A little over a chunk, so that slots do not share their cache sets.
constexpr Index kSlotPitch = kChunk + 16;

/// A table whose only tensor is a single 1.
std::span<const Declaration> table_of_one() {
  static const Declaration one = [] {
    Tensor value(DType::u8, {1});
    value.set(0, 1);
    return Declaration{"one", DType::u8, {1}, std::make_shared<const Tensor>(value), {}};
  }();
  return {&one, 1};
}

}  // namespace

Evaluator::Evaluator(Operation operation, std::span<const Declaration> tensors, DType output,
                     int step_loops)
    : output_(output), row_loops_(cut_into_rows(operation, step_loops)) {
  const Shape& loops = operation.loops;
  const Index row = volume(loops, row_loops_, std::ssize(loops));
  const Index rows = std::min(kChunk / std::max<Index>(row, 1), volume(loops, 0, row_loops_));
  rows_ = {volume(loops, step_loops, row_loops_), row, rows};
  if (row * rows > 0) add_expression(operation, tensors);
}

Evaluator::Slot Evaluator::add_load(const Nest& nest, std::span<const Declaration> tensors,
                                    bool is_input, std::size_t position) {
  Reader reader(nest, tensors, row_loops_);
  if (reader.is_constant() && !varies_in_first(nest.operand, nest.loops, row_loops_)) {
    fixed_.push_back({reader.expand({0, rows_.most_parts, 0}), slots_});
  } else {
    loads_.push_back({std::move(reader), is_input, position, slots_});
  }
  return slots_++;
}

Evaluator::Slot Evaluator::add_literal(const Value& literal) {
  const Lane lane = literal.kind == Value::Kind::real
                        ? std::bit_cast<Lane>(static_cast<float>(literal.literal))
                        : static_cast<Lane>(literal.literal);
  fixed_.push_back({Aligned<Lane>(rows_.most_parts * rows_.part_size, lane), slots_});
  return slots_++;
}

Evaluator::Slot Evaluator::add_call(Function function, bool on_floats,
                                    std::array<Slot, 3> arguments) {
  calls_.push_back({function, on_floats, arguments, slots_});
  return slots_++;
}

/// Each input replaces the later ones where its guards hold, which a guarded view of a 1 tells.
Evaluator::Slot Evaluator::add_copy(const Operation& operation,
                                    std::span<const Declaration> tensors) {
  const Shape& loops = operation.loops;
  std::size_t position = operation.inputs.size() - 1;
  Slot chosen = add_load({operation.inputs[position], loops}, tensors, true, position);
  while (position-- > 0) {
    const Operand& input = operation.inputs[position];
    Operand mask;
    mask.address.strides.resize(loops.size());
    mask.guards = input.guards;
    const Slot holds = add_load({mask, loops}, table_of_one(), false, 0);
    const Slot value = add_load({input, loops}, tensors, true, position);
    chosen = add_call(Function::select, false, {holds, value, chosen});
  }
  return chosen;
}

void Evaluator::add_expression(const Operation& operation, std::span<const Declaration> tensors) {
  const Slot accumulator = operation.kernel == Kernel::copy ? add_copy(operation, tensors) : 0;
  std::vector<Slot> operands;
  for (const Operand& operand : operation.operands) {
    operands.push_back(add_load({operand, operation.loops}, tensors, false, operands.size()));
  }
  std::vector<Slot> lines;
  const auto slot_of = [&](const Value& value) {
    switch (value.kind) {
      case Value::Kind::accumulator: return accumulator;
      case Value::Kind::operand: return operands[value.index];
      case Value::Kind::line: return lines[value.index];
      default: return add_literal(value);
    }
  };
  const LaneTypes types(operation, tensors);
  for (const Line& line : operation.expression) {
    std::array<Slot, 3> arguments{};
    std::ranges::transform(line.arguments, arguments.begin(), slot_of);
    // Only a select's first argument can differ from the rest, and it alone is interpreted.
    lines.push_back(add_call(line.function, types.is_float(line.arguments[0]), arguments));
  }
  result_ = slot_of(result_of(operation));
}

void Evaluator::run(Steps steps, const Lane* accumulators, Sources sources, std::byte* out,
                    Index pitch) const {
  thread_local struct {
    Aligned<Lane> lanes;
    Aligned<const Lane*> places;
  } scratch;
  Lane* const room = at_least(scratch.lanes, slots_ * kSlotPitch);
  const Lane** const place = at_least(scratch.places, slots_);
  for (const Fixed& fixed : fixed_) place[fixed.slot] = fixed.lanes.data();

  const LaneLoops& loops = lane_loops();
  rows_.for_each(steps, pitch, [&](const Batch& batch) {
    const Rows rows{batch.parts.count, rows_.part_size};
    place[0] = accumulators == nullptr ? nullptr : accumulators + batch.done;
    for (const Load& load : loads_) {
      const View view =
          load.reader.view(load.is_input ? sources.inputs : sources.operands, load.position);
      place[load.slot] = load.reader.lanes(loops, batch.parts, view, room + load.slot * kSlotPitch);
    }
    for (const Call& call : calls_) {
      Lane* result = room + call.slot * kSlotPitch;
      loops.apply[static_cast<int>(call.function)][call.on_floats ? 1 : 0](
          place[call.arguments[0]], place[call.arguments[1]], place[call.arguments[2]], result,
          rows.count * rows.length);
      place[call.slot] = result;
    }
    loops.store(place[result_], rows, output_, out + batch.offset * size_of(output_), batch.pitch);
  });
}

}  // namespace acim::kernel
