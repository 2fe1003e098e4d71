#include "compiler/quantise/epilogue.hpp"

#include "compiler/quantise/writer.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Value;

/// Bits below an output step in which fixed-point terms are added.
constexpr int kMostFractionBits = 16;
constexpr int kLeastFractionBits = 4;

Spread whole(const Spread& spread, int bits) {
  return spread.changed([&](double value) { return std::nearbyint(std::ldexp(value, bits)); });
}

/// A linear form in output levels.
struct FixedPoint {
  std::map<int, Spread> gains;
  Spread offset;
  int fraction_bits = 0;
  double low = 0;
  double high = 255;
  bool clamps = false;
  std::optional<int> even_from{};  ///< the zero point, if halves go to even levels counted from it
};

/// Whether some calibration samples would give the output a range that reaches beyond the clamp.
bool may_exceed_clamp(const Scale& output, const LinearForm& form) {
  if (output.is_narrow || form.low > 0 || form.high < 0) return true;
  if (output.is_own) return false;
  return std::isfinite(form.high) || (std::isfinite(form.low) && !output.is_unsigned);
}

std::optional<FixedPoint> as_fixed_point(const Epilogue& epilogue) {
  if (!epilogue.form || !epilogue.output || epilogue.form->factors.empty()) return {};
  if (epilogue.output->type != DType::u8) return {};
  const LinearForm& form = *epilogue.form;
  const double step = epilogue.output->quantisation.scale;
  const double zero = epilogue.output->quantisation.zero_point;
  const bool is_measured = epilogue.output->measured_group.has_value();
  const bool keeps_grid = form.grid && !epilogue.output->replaces_grid;
  if (keeps_grid && (is_measured || std::abs(*form.grid / step - 1) > 1e-5)) return {};

  FixedPoint fixed{{}, form.offset * Spread::of(1 / step) + Spread::of(zero + 0.5)};
  double largest = fixed.offset.largest_size() + 1;
  for (const auto& [key, factor] : form.factors) {
    const auto source = epilogue.sources.find(key);
    if (source == epilogue.sources.end()) return {};
    const Scaled& lanes = source->second;
    if (!lanes.largest || !lanes.scale) return {};
    fixed.gains[key] = factor * *lanes.scale * Spread::of(1 / step);
    largest += fixed.gains[key].largest_size() * *lanes.largest;
  }
  // The sum stays below 2^30, which leaves room for the analog error in an accumulator.
  if (!(largest < std::ldexp(1, 30 - kLeastFractionBits))) return {};
  fixed.fraction_bits = std::min(29 - std::ilogb(largest), kMostFractionBits);
  const double top = epilogue.output->quantisation.top;
  fixed.low = std::clamp(std::nearbyint(form.low / step) + zero, 0., top);
  fixed.high = std::clamp(std::nearbyint(form.high / step) + zero, 0., top);
  // With scales that are powers of two, halves are common, and on a coarse grid each one counts.
  if (keeps_grid && is_coarse(epilogue.output->quantisation) &&
      step == std::ldexp(1, std::ilogb(step))) {
    fixed.even_from = epilogue.output->quantisation.zero_point;
  }
  fixed.clamps =
      is_measured ? may_exceed_clamp(*epilogue.output, form) : fixed.low > 0 || fixed.high < 255;
  return fixed;
}

/// Takes the last bit off a sum whose level is odd, which lowers the level only if it was a half.
Value to_even(Writer& writer, Value sum, int fraction_bits, int zero_point) {
  const Value steps =
      writer.call(Function::sub, {sum, Value::integer(zero_point << fraction_bits)});
  const Value parity =
      writer.call(Function::shift_left, {steps, Value::integer(31 - fraction_bits)});
  const Value less = writer.call(Function::shift_right, {parity, Value::integer(31)});
  return writer.call(Function::add, {sum, less});
}

void write_fixed_point(Writer& writer, const FixedPoint& fixed) {
  Value sum = writer.constant(whole(fixed.offset, fixed.fraction_bits), DType::i32, "bias");
  for (const auto& [key, gain] : fixed.gains) {
    const int size_bits = std::ilogb(std::max(gain.largest_size(), 0x1p-60));
    const int shift = std::clamp(29 - size_bits - fixed.fraction_bits, 0, 62);
    const Value source = writer.source(key);
    const Value multiplier =
        writer.constant(whole(gain, fixed.fraction_bits + shift), DType::i32, "multiplier");
    const Value term = writer.call(Function::rescale, {source, multiplier, Value::integer(shift)});
    sum = writer.call(Function::add, {term, sum});
  }
  if (fixed.even_from) sum = to_even(writer, sum, fixed.fraction_bits, *fixed.even_from);
  const Value level =
      writer.call(Function::shift_right, {sum, Value::integer(fixed.fraction_bits)});
  if (fixed.clamps) {
    writer.call(Function::clamp, {level, Value::integer(fixed.low), Value::integer(fixed.high)});
  }
}

}  // namespace

void write_epilogue(graph::Graph& graph, kernel::Node& node, const Epilogue& epilogue) {
  Writer writer(graph, node);
  if (const std::optional<FixedPoint> fixed = as_fixed_point(epilogue)) {
    write_fixed_point(writer, *fixed);
  } else {
    write_float_lanes(writer, epilogue);
  }
}

}  // namespace acim::compiler::quantiser
