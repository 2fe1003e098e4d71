#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

struct Activation {
  Term (*formula)(const Term& x, double alpha, double beta);
  std::optional<float> alpha{};  ///< the default; absent if there is no such parameter
  std::optional<float> beta{};
  std::string_view beta_name = "beta";
};

Term hard_sigmoid(const Term& x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

Term elu(const Term& x, double alpha, double /*beta*/) {
  return select(less(x, 0), (apply(Function::exp, x) - 1) * alpha, x);
}

template <Function function>
Term plain(const Term& x, double /*alpha*/, double /*beta*/) {
  return apply(function, x);
}

const std::map<std::string, Activation, std::less<>>& activations() {
  using X = const Term&;
  static const std::map<std::string, Activation, std::less<>> table{
      {"Celu", {[](X x, double a, double) { return elu(x / a, 1, 0) * a; }, 1.0F}},
      {"Elu", {elu, 1.0F}},
      {"HardSigmoid", {hard_sigmoid, 0.2F, 0.5F}},
      {"HardSwish", {[](X x, double, double) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }}},
      {"LeakyRelu", {[](X x, double a, double) { return select(less(x, 0), x * a, x); }, 0.01F}},
      {"Mish", {[](X x, double, double) {
         return x * apply(Function::tanh, apply(Function::softplus, x));
       }}},
      {"Relu", {[](X x, double, double) { return max(x, 0); }}},
      {"Selu",
       {[](X x, double a, double b) { return elu(x, a, 0) * b; }, 1.67326319F, 1.05070102F,
        "gamma"}},
      {"Sigmoid", {plain<Function::sigmoid>}},
      {"Softplus", {plain<Function::softplus>}},
      {"Softsign", {[](X x, double, double) { return x / (apply(Function::abs, x) + 1); }}},
      {"Swish", {[](X x, double a, double) { return x * apply(Function::sigmoid, x * a); }, 1.0F}},
      {"Tanh", {plain<Function::tanh>}},
      {"ThresholdedRelu", {[](X x, double a, double) { return select(less(a, x), x, 0); }, 1.0F}},
  };
  return table;
}

void lower_activation(Call& call) {
  const Activation& activation = activations().at(call.node.op);
  const double alpha = activation.alpha ? call.real("alpha", *activation.alpha) : 0;
  const double beta = activation.beta ? call.real(activation.beta_name, *activation.beta) : 0;
  const View x = call.node.op == "Relu" ? call.input(0) : call.real_input(0);
  call.output(map(call.builder, activation.formula(x, alpha, beta), x.type));
}

/// A lowering to one `map` with the type of the first input.
Lowering formula(std::function<Term(Call&)> term_of) {
  return [term_of = std::move(term_of)](Call& call) {
    call.output(map(call.builder, term_of(call), call.input(0).type));
  };
}

/// What is left of an integer when the bits that its type lacks are dropped. Storing it would
/// saturate.
Term wrapped(const Term& x, const ElementType& element) {
  if (element.bits == 0 || element.bits >= 32) return x;
  const double count = std::ldexp(1, element.bits);
  if (!element.is_signed) return {Function::mod, {x, count}};
  return Term(Function::mod, {x + count / 2, count}) - count / 2;
}

/// A formula whose result may overflow a narrow integer type.
Lowering arithmetic(std::function<Term(Call&)> term_of) {
  return formula([term_of = std::move(term_of)](Call& call) {
    return wrapped(term_of(call), call.input_element(0));
  });
}

/// A lowering to one `map` whose result is true where the term is not zero.
Lowering predicate(std::function<Term(Call&)> term_of, bool negated = false) {
  return [term_of = std::move(term_of), negated](Call& call) {
    const double truth = negated ? 0 : 1;
    call.output(map(call.builder, select(term_of(call), truth, 1 - truth), DType::u8), kBool);
  };
}

Lowering unary(Function function) {
  return arithmetic([function](Call& call) { return apply(function, call.input(0)); });
}

Term of_two(Call& call, Function function, std::size_t first = 0) {
  require(call.node.inputs.size() == 2, "it takes two inputs");
  return {function, {call.input(first), call.input(1 - first)}};
}

Lowering binary(Function function) {
  return arithmetic([function](Call& call) { return of_two(call, function); });
}

Lowering comparison(Function function) {
  return predicate([function](Call& call) { return of_two(call, function); });
}

Lowering swapped_comparison(Function function) {
  return predicate([function](Call& call) { return of_two(call, function, 1); });
}

Term of_all(Call& call, Function function) {
  Term term = call.input(0);
  for (std::size_t at = 1; at < call.node.inputs.size(); ++at) {
    term = Term(function, {term, call.input(at)});
  }
  return term;
}

Lowering variadic(Function function) {
  return formula([function](Call& call) { return of_all(call, function); });
}

Term average(Call& call) {
  return of_all(call, Function::add) / static_cast<double>(call.node.inputs.size());
}

Term clip(Call& call) {
  const auto bound = [&](std::string_view name, std::size_t position) -> std::optional<Term> {
    if (call.has_input(position)) return call.input(position);
    if (!call.has(name)) return std::nullopt;
    return call.builder.filled(DType::f32, call.required<float>(name), {});
  };
  const Term x = call.input(0);
  const std::optional<Term> low = bound("min", 1);
  const std::optional<Term> high = bound("max", 2);
  if (low && high) return clamp(x, *low, *high);
  if (low) return max(x, *low);
  return high ? min(x, *high) : x;
}

Term chosen_gelu(Call& call) {
  const Term x = call.real_input(0);
  if (call.choice("approximate", {"none", "tanh"}) == "none") return gelu(x);
  const Term inner = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (apply(Function::tanh, inner) + 1);
}

/// By squaring, since a float holds only 24 bits.
Term whole_power(const Term& base, const Term& exponent) {
  constexpr int kBits = 6;
  // Only 0, 1 and -1 have larger powers that fit, and for them only the parity counts.
  const Term size = apply(Function::abs, exponent);
  Term left = min(size, Term(Function::mod, {size, 2}) + ((1 << kBits) - 2));
  Term square = base;
  Term result = 1;
  for (int bit = 0; bit < kBits; ++bit) {
    result = result * select(Term(Function::mod, {left, 2}), square, 1);
    left = left / 2;
    square = square * square;
  }
  const Term is_fraction = min(less(exponent, 0), less(1, apply(Function::abs, base)));
  return select(is_fraction, 0, result);
}

Term power(Call& call) {
  const View base = call.input(0);
  const View exponent = call.input(1);
  if (exponent.constant && exponent.size() == 1 && exponent.rank() <= base.rank()) {
    const double value = call.constant_number(1);
    if (value == 1) return base;
    if (value == 2) return base * base;
    if (value == 3) return base * base * base;
    if (value == 0.5 && base.real()) return apply(Function::sqrt, base);
  }
  if (!base.real() && !exponent.real()) return whole_power(base, exponent);
  const Term result(Function::pow, {as_real(base), as_real(exponent)});
  return base.real() ? result : apply(Function::truncate, result);
}

Term prelu(Call& call) {
  const View x = call.input(0);
  return select(less(x, 0), x * broadcast(call.input(1), x.shape), x);
}

Term remainder(Call& call) {
  if (call.flag("fmod")) return of_two(call, Function::rem);
  if (!call.input(0).real()) return of_two(call, Function::mod);
  const View divisor = call.input(1);
  const Term rest = of_two(call, Function::rem);
  const Term signs = apply(Function::sign, rest) * apply(Function::sign, divisor);
  return select(less(signs, 0), rest + divisor, rest);
}

Term is_infinite(Call& call) {
  const View x = call.real_input(0);
  const auto matches = [&](std::string_view attribute, double infinity) {
    return equal(x,
                 call.builder.filled(DType::f32, call.flag(attribute, true) ? infinity : NAN, {}));
  };
  return matches("detect_negative", -INFINITY) + matches("detect_positive", INFINITY);
}

void lower_one_hot(Call& call) {
  Builder& builder = call.builder;
  const View given = call.input(0);
  const Index axis = call.axis(-1, given.rank() + 1);
  const double depth = std::trunc(call.constant_number(1));
  require(depth >= 1 && depth <= INT32_MAX, "its depth of {} is out of range", depth);
  const View values = call.input(2);
  check_shape("values", values, {2});
  const View spread = unsqueezed(given, axis);
  const Term index = given.real() ? apply(Function::truncate, spread) : spread;
  const View classes = along(iota(builder, static_cast<Index>(depth)), axis, spread.rank());
  const Term hit = equal(select(less(index, 0), index + depth, index), classes);
  call.output(map(builder, select(hit, indexed(values, 0, 1), indexed(values, 0, 0)), values.type),
              call.input_element(2));
}

void lower_where(Call& call) {
  call.output(
      map(call.builder, select(call.input(0), call.input(1), call.input(2)), call.input(1).type),
      call.input_element(1));
}

/// A float loses its fraction. For 4-bit types ONNX leaves that open, and onnxruntime rounds.
Term whole_part(const View& x, const ElementType& to) {
  if (!x.real()) return x;
  if (to.bits != 4) return apply(Function::truncate, x);
  const Term whole = apply(Function::truncate, x);
  return whole + apply(Function::truncate, (x - apply(Function::to_float, whole)) * 2);
}

View converted(Builder& builder, const View& x, const ElementType& from, const ElementType& to) {
  const DType type = to.held_as;
  if (from.name == to.name) return x;
  if (to.name == kBool.name) return map(builder, select(x, 1, 0), type);
  if (x.type == type && to.exact) return x;
  if (x.constant && !x.real() && to.exact) {
    return broadcast(builder.constant(builder.read(without_repeats(x)).converted_to(type)),
                     x.shape);
  }
  if (type == DType::f32) return map(builder, as_real(x));
  require(to.bits != 32 || to.is_signed || (!x.real() && !from.is_signed),
          "a cast from {} to uint32 does not fit the chip's 32-bit integers; use int32 or int64",
          from.name);
  return map(builder, wrapped(whole_part(x, to), to), type);
}

void cast(Call& call, const ElementType& to) {
  call.disregard("saturate");  // only for 8-bit floats, as is the next
  call.disregard("round_mode");
  call.output(converted(call.builder, call.input(0), call.input_element(0), to), to);
}

}  // namespace

Term activate(std::string_view name, const Term& x) {
  const auto found = activations().find(name);
  require(found != activations().end(), "the activation '{}' is not supported", name);
  const Activation& activation = found->second;
  return activation.formula(x, activation.alpha.value_or(0), activation.beta.value_or(0));
}

Operators elementwise_operators() {
  Operators table{
      {"Abs", unary(Function::abs)},
      {"Add", binary(Function::add)},
      {"And", comparison(Function::min)},
      {"Cast", [](Call& call) { cast(call, element_type(call.required<Index>("to"))); }},
      {"CastLike", [](Call& call) { cast(call, call.input_element(1)); }},
      {"Ceil", unary(Function::ceil)},
      {"Clip", formula(clip)},
      {"Cos", unary(Function::cos)},
      {"Div", binary(Function::div)},
      {"Equal", comparison(Function::equal)},
      {"Erf", unary(Function::erf)},
      {"Exp", unary(Function::exp)},
      {"Floor", unary(Function::floor)},
      {"Gelu", formula(chosen_gelu)},
      {"Greater", swapped_comparison(Function::less)},
      {"GreaterOrEqual", swapped_comparison(Function::less_equal)},
      {"IsInf", predicate(is_infinite)},
      {"IsNaN", predicate([](Call& call) { return equal(call.input(0), call.input(0)); }, true)},
      {"Less", comparison(Function::less)},
      {"LessOrEqual", comparison(Function::less_equal)},
      {"Log", unary(Function::log)},
      {"Max", variadic(Function::max)},
      {"Mean", formula(average)},
      {"Min", variadic(Function::min)},
      {"Mod", formula(remainder)},
      {"Mul", binary(Function::mul)},
      {"Neg", unary(Function::neg)},
      {"Not", predicate([](Call& call) { return Term(call.input(0)); }, true)},
      {"OneHot", lower_one_hot},
      {"Or", comparison(Function::max)},
      {"PRelu", formula(prelu)},
      {"Pow", formula(power)},
      {"Reciprocal", unary(Function::reciprocal)},
      {"Round", unary(Function::nearest)},
      {"Sign", unary(Function::sign)},
      {"Sin", unary(Function::sin)},
      {"Sqrt", unary(Function::sqrt)},
      {"Sub", binary(Function::sub)},
      {"Sum", variadic(Function::add)},
      {"Where", lower_where},
      {"Xor", comparison(Function::sub)},
  };
  for (const auto& activation : activations()) table[activation.first] = lower_activation;
  return table;
}

}  // namespace acim::graph
