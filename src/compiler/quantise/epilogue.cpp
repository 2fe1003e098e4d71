#include "compiler/quantise/epilogue.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Value;

/// Bits below an output step in which fixed-point terms are added.
constexpr int kMostFractionBits = 16;
constexpr int kLeastFractionBits = 4;

/// Writes a node's expression anew, keeping only the operands that it names.
class Writer {
 public:
  Writer(graph::Graph& graph, kernel::Node& node)
      : graph_(graph), node_(node), old_operands_(std::move(node.operation.operands)) {
    node.operation.operands.clear();
    node.operation.expression.clear();
  }

  Value call(Function function, std::vector<Value> arguments) {
    node_.operation.expression.push_back({function, std::move(arguments)});
    return kernel::result_of(node_.operation);
  }

  /// Each may be asked for once.
  Value source(int key) { return key == kAccumulator ? Value{} : add(old_operands_[key]); }

  Value constant(const Spread& spread, DType type, std::string_view role) {
    if (spread.values.size() == 1) {
      const double number = spread.values[0];
      return type == DType::f32 ? Value::real(static_cast<float>(number)) : Value::integer(number);
    }
    Tensor values(type, {std::ssize(spread.values)});
    for (Index i = 0; i < values.size(); ++i) values.set(i, spread.values[i]);
    kernel::Operand operand;
    operand.tensor = add_constant(graph_, fmt::format("{}.{}", node_.name, role), values);
    operand.address.strides = broadcast_strides(spread.extents);
    return add(operand);
  }

 private:
  Value add(const kernel::Operand& operand) {
    node_.operation.operands.push_back(operand);
    return Value::operand(static_cast<int>(node_.operation.operands.size()) - 1);
  }

  graph::Graph& graph_;
  kernel::Node& node_;
  std::vector<kernel::Operand> old_operands_;
};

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
};

/// Whether some calibration samples would give the output a range that reaches beyond the clamp.
bool may_exceed_clamp(const Scale& output, const LinearForm& form) {
  if (form.low > 0 || form.high < 0) return true;
  if (output.is_own) return false;
  return std::isfinite(form.high) || (std::isfinite(form.low) && !output.is_unsigned);
}

std::optional<FixedPoint> as_fixed_point(const Epilogue& epilogue) {
  if (!epilogue.form || !epilogue.output || epilogue.form->factors.empty()) return {};
  const LinearForm& form = *epilogue.form;
  const double step = epilogue.output->quantisation.scale;
  const double zero = epilogue.output->quantisation.zero_point;
  const bool is_measured = epilogue.output->measured_group.has_value();
  if (form.grid && (is_measured || std::abs(*form.grid / step - 1) > 1e-5)) return {};

  FixedPoint fixed{{}, form.offset * Spread::of(1 / step) + Spread::of(zero + 0.5)};
  double largest = fixed.offset.largest_size() + 1;
  for (const auto& [key, factor] : form.factors) {
    const auto source = epilogue.sources.find(key);
    if (source == epilogue.sources.end()) return {};
    fixed.gains[key] = factor * source->second.scale * Spread::of(1 / step);
    largest += fixed.gains[key].largest_size() * source->second.largest;
  }
  // The sum stays below 2^30, which leaves room for the analog error in an accumulator.
  if (!(largest < std::ldexp(1, 30 - kLeastFractionBits))) return {};
  fixed.fraction_bits = std::min(29 - std::ilogb(largest), kMostFractionBits);
  fixed.low = std::clamp(std::nearbyint(form.low / step) + zero, 0., 255.);
  fixed.high = std::clamp(std::nearbyint(form.high / step) + zero, 0., 255.);
  fixed.clamps =
      is_measured ? may_exceed_clamp(*epilogue.output, form) : fixed.low > 0 || fixed.high < 255;
  return fixed;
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
  const Value level =
      writer.call(Function::shift_right, {sum, Value::integer(fixed.fraction_bits)});
  if (fixed.clamps) {
    writer.call(Function::clamp, {level, Value::integer(fixed.low), Value::integer(fixed.high)});
  }
}

void write_float_lanes(Writer& writer, const Epilogue& epilogue) {
  std::map<int, Value> loaded;
  std::vector<Value> lines;
  const auto load = [&](int key) {
    const Value stored = writer.source(key);
    const auto source = epilogue.sources.find(key);
    if (source == epilogue.sources.end()) return stored;
    return writer.call(Function::mul, {writer.call(Function::to_float, {stored}),
                                       writer.constant(source->second.scale, DType::f32, "scale")});
  };
  const auto renamed = [&](const Value& value) {
    if (value.kind == Value::Kind::line) return lines[value.index];
    if (value.kind == Value::Kind::integer || value.kind == Value::Kind::real) return value;
    const int key = value.kind == Value::Kind::operand ? value.index : kAccumulator;
    if (!loaded.contains(key)) loaded[key] = load(key);
    return loaded[key];
  };
  for (kernel::Line line : epilogue.real.expression) {
    std::ranges::transform(line.arguments, line.arguments.begin(), renamed);
    lines.push_back(writer.call(line.function, line.arguments));
  }
  const Value result = renamed(kernel::result_of(epilogue.real));
  if (!epilogue.output) return;
  const kernel::Quantisation& grid = epilogue.output->quantisation;
  const Value steps = writer.call(Function::mul, {result, Value::real(1 / grid.scale)});
  writer.call(Function::round, {writer.call(Function::add, {steps, Value::real(grid.zero_point)})});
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
