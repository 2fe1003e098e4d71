#include "analog/formula.hpp"

#include <algorithm>

#include "acim/base/error.hpp"
#include "analog/math.hpp"

namespace acim::analog {
namespace {

constexpr int kMostArguments = 24;

using Arguments = std::span<const double>;

struct Function {
  std::string_view name;
  int arguments;  ///< negative for "at least"
  double (*apply)(Arguments);
};

double polynomial(Arguments x) {
  double sum = 0;
  for (std::size_t term = x.size() - 1; term > 0; --term) sum = sum * x[0] + x[term];
  return sum;
}

constexpr Function kFunctions[] = {
    {"+", 2, [](Arguments x) { return x[0] + x[1]; }},
    {"-", 2, [](Arguments x) { return x[0] - x[1]; }},
    {"*", 2, [](Arguments x) { return x[0] * x[1]; }},
    {"/", 2, [](Arguments x) { return x[0] / x[1]; }},
    {"^", 2, [](Arguments x) { return portable::pow(x[0], x[1]); }},
    {"exp", 1, [](Arguments x) { return portable::exp(x[0]); }},
    {"ln", 1, [](Arguments x) { return portable::log(x[0]); }},
    {"log10", 1, [](Arguments x) { return portable::log(x[0]) * std::numbers::log10e; }},
    {"sqrt", 1, [](Arguments x) { return std::sqrt(x[0]); }},
    {"abs", 1, [](Arguments x) { return std::abs(x[0]); }},
    {"min", 2, [](Arguments x) { return std::min(x[0], x[1]); }},
    {"max", 2, [](Arguments x) { return std::max(x[0], x[1]); }},
    {"clip", 3, [](Arguments x) { return std::min(std::max(x[0], x[1]), x[2]); }},
    {"below", 4, [](Arguments x) { return x[0] < x[1] ? x[2] : x[3]; }},
    {"poly", -2, polynomial},
};

Curve call(std::string_view name, std::vector<Curve> arguments) {
  const auto* function = std::ranges::find(kFunctions, name, &Function::name);
  require(function != std::end(kFunctions),
          "there is no function '{}'; use exp, ln, log10, sqrt, abs, min, max, clip, below or poly",
          name);
  const auto count = static_cast<int>(arguments.size());
  const int least = std::abs(function->arguments);
  const int most = function->arguments < 0 ? kMostArguments : least;
  require(least <= count && count <= most, "{} cannot take {} arguments; give it {}", name, count,
          std::clamp(count, least, most));
  return [apply = function->apply, curves = std::move(arguments)](double g, const Conditions& at) {
    std::array<double, kMostArguments> values{};
    for (std::size_t i = 0; i < curves.size(); ++i) values[i] = curves[i](g, at);
    return apply({values.data(), curves.size()});
  };
}

}  // namespace

Formulas::Formulas() {
  const auto condition = [this](const char* name, double Conditions::*member) {
    names_[name].curve = [member](double, const Conditions& at) { return at.*member; };
  };
  names_["g"].curve = [](double g, const Conditions&) { return g; };
  names_["u"].curve = [](double g, const Conditions& at) { return g / at.g_max_us; };
  condition("g_min", &Conditions::g_min_us);
  condition("g_max", &Conditions::g_max_us);
  condition("t", &Conditions::age_s);
  condition("kelvin", &Conditions::temperature_k);
  condition("programming_alpha", &Conditions::programming_alpha);
  condition("read_alpha", &Conditions::read_alpha);
}

Curve Formulas::parse(std::string_view text) {
  terms_ = 0;
  return curve_of(parse_formula(text));
}

Curve Formulas::curve_of(const Formula& formula) {
  using enum Formula::Kind;
  require(formula.kind != text, "'{}' in quotes is not a number", formula.word);
  if (formula.kind == name) return look_up(formula.word);
  if (formula.kind != operation) count(1);
  if (formula.kind == number) {
    return [value = formula.number](double, const Conditions&) { return value; };
  }
  std::vector<Curve> arguments;
  arguments.reserve(formula.operands.size());
  for (const Formula& operand : formula.operands) arguments.push_back(curve_of(operand));
  return call(formula.word, std::move(arguments));
}

Curve Formulas::look_up(const std::string& name) {
  const auto found = names_.find(name);
  require(found != names_.end(),
          "'{}' is not defined; use g, u, g_min, g_max, t, kelvin, programming_alpha, read_alpha "
          "or an earlier name of \"define\"",
          name);
  count(found->second.terms);
  return found->second.curve;
}

void Formulas::count(int terms) {
  terms_ += terms;
  require(terms_ <= kMostFormulaTerms, "the formula has over {} terms; use a table",
          kMostFormulaTerms);
}

void Formulas::define(const std::string& name, const std::function<Curve()>& make) {
  require(!names_.contains(name), "'{}' already has a meaning in formulas; choose another name",
          name);
  terms_ = 1;
  Curve curve = make();
  names_[name] = {std::move(curve), terms_};
}

}  // namespace acim::analog
