#include <algorithm>

#include "compiler/quantise/writer.hpp"

namespace acim::compiler::quantiser {
namespace {

using kernel::Function;
using kernel::Value;

/// A larger constant may be shared among nodes, and is read as it is.
constexpr Index kMostFoldedElements = Index{1} << 16;
/// So is a mask, which a gain could make infinite.
constexpr double kLargestFolded = 1e20;

/// value * gain + offset, whose two lines are not written yet, so that more constants can join.
struct Pending {
  Value value;
  std::optional<Spread> gain{};
  std::optional<Spread> offset{};
};

/// Whether combining two spreads gives no more numbers than one of them has.
bool nests(const std::optional<Spread>& a, const std::optional<Spread>& b) {
  if (!a || !b || a->extents.empty() || b->extents.empty()) return true;
  return std::ranges::equal(a->extents, b->extents, std::less_equal{}) ||
         std::ranges::equal(a->extents, b->extents, std::greater_equal{});
}

/// A reciprocal that is a short number but for the rounding of the scale.
double levels_per_unit(double scale) {
  constexpr int kShortBits = 16;
  if (scale == 0) return HUGE_VAL;
  const double exact = 1 / scale;
  const int shift = kShortBits - std::ilogb(exact);
  const double shortened = std::ldexp(std::nearbyint(std::ldexp(exact, shift)), -shift);
  return std::abs(shortened / exact - 1) < 1e-7 ? shortened : exact;
}

class FloatLanes {
 public:
  FloatLanes(Writer& writer, const Epilogue& epilogue)
      : writer_(writer),
        epilogue_(epilogue),
        real_(epilogue.real),
        jumps_(jumps(writer.graph(), real_)),
        // Regrouping changes a float's last bit, which only matters if the model rounds it.
        regroups_((epilogue.output || !epilogue.sources.empty()) && !jumps_) {
    for (const kernel::Line& line : real_.expression) {
      for (const Value& value : line.arguments) ++uses_[{value.kind, value.index}];
    }
  }

  void write() {
    for (const kernel::Line& line : real_.expression) {
      lines_.push_back(kept(Value::line(static_cast<int>(lines_.size())), lower(line)));
    }
    Pending result = find(kernel::result_of(real_));
    const std::optional<Scale>& output = epilogue_.output;
    if (output && is_scaled(output->type)) {
      result = times(result, Spread::of(1 / output->quantisation.scale));
    }
    if (!output || is_float(output->type)) {
      settled(result);
      return;
    }
    const int zero = output->quantisation.zero_point;
    if (output->measured_group || zero != 0) result = plus(result, Spread::of(zero));
    const Value level = writer_.call(Function::round, {settled(result)});
    if (const int top = output->quantisation.top; top < UINT8_MAX) {
      writer_.call(Function::min, {level, Value::integer(top)});
    }
  }

 private:
  Value settled(const Pending& x) {
    Value value = x.value;
    if (x.gain) {
      value = writer_.call(Function::mul, {value, writer_.constant(*x.gain, DType::f32, "scale")});
    }
    if (x.offset) {
      value = writer_.call(Function::add, {value, writer_.constant(*x.offset, DType::f32, "bias")});
    }
    return value;
  }

  /// What is used several times is computed once.
  Pending kept(const Value& value, const Pending& x) {
    return regroups_ && uses_[{value.kind, value.index}] <= 1 ? x : Pending{settled(x)};
  }

  Pending times(Pending x, const Spread& factor) {
    if (!nests(x.gain, factor) || !nests(x.offset, factor)) x = {settled(x)};
    x.gain = x.gain ? *x.gain * factor : factor;
    if (x.offset) x.offset = *x.offset * factor;
    return x;
  }

  Pending plus(Pending x, const std::optional<Spread>& addend) {
    if (!addend) return x;
    if (!nests(x.offset, addend)) x = {settled(x)};
    x.offset = x.offset ? *x.offset + *addend : *addend;
    return x;
  }

  Pending find(const Value& value) {
    if (value.kind == Value::Kind::line) return lines_[value.index];
    if (value.kind == Value::Kind::integer || value.kind == Value::Kind::real) return {value};
    const int key = value.kind == Value::Kind::operand ? value.index : kAccumulator;
    if (!loaded_.contains(key)) loaded_[key] = kept(value, load(key));
    return loaded_[key];
  }

  Pending load(int key) {
    const Value stored = writer_.source(key);
    const auto source = epilogue_.sources.find(key);
    if (source == epilogue_.sources.end()) return {stored};
    const Scaled& lanes = source->second;
    const Value levels = lanes.largest ? writer_.call(Function::to_float, {stored}) : stored;
    const bool is_rounded = epilogue_.output && !epilogue_.output->measured_group;
    const bool is_whole_sum = key == kAccumulator && real_.kernel == kernel::Kernel::matmul;
    if (!jumps_ || is_rounded || !is_whole_sum || !lanes.scale) return {levels, lanes.scale};
    // A sum of whole numbers must meet its threshold exactly, and only a division is exact.
    const Value divisor =
        writer_.constant(lanes.scale->changed(levels_per_unit), DType::f32, "scale");
    return {writer_.call(Function::div, {levels, divisor})};
  }

  std::optional<Spread> as_constant(const Value& value) const {
    std::optional<Spread> constant;
    // Folding a hiding value, as in (mask - 1) * 1e9, would cancel all that is added to it.
    if (value.kind == Value::Kind::real && std::abs(value.literal) < kLeastHidingValue)
      constant = Spread::of(value.literal);
    if (value.kind == Value::Kind::operand) {
      const kernel::Operand& operand = real_.operands[value.index];
      const auto& values = writer_.graph().tensors[operand.tensor].constant;
      const Index count = element_count(varying_extents(operand, real_.loops));
      if (values && values->type() == DType::f32 && operand.guards.empty() && count > 0 &&
          count <= kMostFoldedElements) {
        constant = Spread::of(operand, *values, real_.loops);
      }
    }
    return constant && constant->largest_size() < kLargestFolded ? constant : std::nullopt;
  }

  /// Absent unless the line applies a constant gain or offset.
  std::optional<Pending> with_constant(Function function, const Value& a, const Value& b) {
    const std::optional<Spread> constant = as_constant(b);
    if (!constant) return {};
    switch (function) {
      case Function::mul: return times(find(a), *constant);
      case Function::add: return plus(find(a), constant);
      case Function::sub: return plus(find(a), *constant * Spread::of(-1));
      case Function::div: {
        const Spread inverse = constant->changed([](double value) { return 1 / value; });
        if (inverse.largest_size() < kLargestFolded) return times(find(a), inverse);
        return {};
      }
      default: return {};
    }
  }

  /// Offsets pass through a sum.
  Pending sum(const Pending& a, const Pending& b) {
    const Value total =
        writer_.call(Function::add, {settled({a.value, a.gain}), settled({b.value, b.gain})});
    return plus(plus({total}, a.offset), b.offset);
  }

  /// Gains pass through a product.
  Pending product(Pending a, Pending b) {
    for (Pending* factor : {&a, &b}) {
      if (factor->offset) *factor = {settled(*factor)};
    }
    const Pending result{writer_.call(Function::mul, {a.value, b.value}), a.gain};
    return b.gain ? times(result, *b.gain) : result;
  }

  Pending lower(const kernel::Line& line) {
    const std::vector<Value>& x = line.arguments;
    const Function function = line.function;
    if (regroups_ && x.size() == 2) {
      if (auto result = with_constant(function, x[0], x[1])) return *result;
      if (function == Function::add || function == Function::mul) {
        if (auto result = with_constant(function, x[1], x[0])) return *result;
        const Pending a = find(x[0]);
        const Pending b = find(x[1]);
        return function == Function::add ? sum(a, b) : product(a, b);
      }
    }
    std::vector<Value> arguments;
    arguments.reserve(x.size());
    for (const Value& value : x) arguments.push_back(settled(find(value)));
    return {writer_.call(function, std::move(arguments))};
  }

  Writer& writer_;
  const Epilogue& epilogue_;
  const kernel::Operation& real_;
  bool jumps_;
  bool regroups_;
  std::map<std::pair<Value::Kind, int>, int> uses_;
  std::map<int, Pending> loaded_;
  std::vector<Pending> lines_;
};

}  // namespace

void write_float_lanes(Writer& writer, const Epilogue& epilogue) {
  FloatLanes(writer, epilogue).write();
}

}  // namespace acim::compiler::quantiser
