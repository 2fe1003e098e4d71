#include "analog/formula.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "acim/base/error.hpp"
#include "analog/math.hpp"

namespace acim::analog {
namespace {

constexpr int kMostTerms = 2000;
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

Curve constant(double value) {
  return [value](double, const Conditions&) { return value; };
}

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

Curve call(char symbol, Curve left, Curve right) {
  std::vector<Curve> arguments;
  arguments.push_back(std::move(left));
  arguments.push_back(std::move(right));
  return call({&symbol, 1}, std::move(arguments));
}

}  // namespace

class Formulas::Parser {
 public:
  Parser(Formulas& formulas, std::string_view text) : formulas_(formulas), rest_(text) {}

  Curve whole() {
    Curve curve = sum();
    require(rest_.empty(), "expected an operator at '{:.20}'", rest_);
    return curve;
  }

 private:
  /// Consumes and returns the next character if it is one of `symbols`.
  char take(std::string_view symbols) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (rest_.empty() || symbols.find(rest_[0]) == std::string_view::npos) return 0;
    const char symbol = rest_[0];
    rest_.remove_prefix(1);
    return symbol;
  }

  void count(int terms) {
    formulas_.terms_ += terms;
    require(formulas_.terms_ <= kMostTerms, "the formula has over {} terms; use a table",
            kMostTerms);
  }

  Curve sum() {
    Curve curve = product();
    while (const char symbol = take("+-")) curve = call(symbol, std::move(curve), product());
    return curve;
  }

  Curve product() {
    Curve curve = power();
    while (const char symbol = take("*/")) curve = call(symbol, std::move(curve), power());
    return curve;
  }

  Curve power() {
    count(1);
    if (take("-") != 0) return call('-', constant(0), power());
    Curve base = operand();
    return take("^") != 0 ? call('^', std::move(base), power()) : base;
  }

  Curve operand() {
    if (take("(") != 0) {
      Curve inner = sum();
      close();
      return inner;
    }
    if (!rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0) return named();
    double value = 0;
    const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(parsed.ec == std::errc(), "expected a number, a name or '(' at '{:.20}'", rest_);
    rest_.remove_prefix(parsed.ptr - rest_.data());
    return constant(value);
  }

  Curve named() {
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    const std::string_view name(rest_.begin(), end);
    rest_.remove_prefix(name.size());
    if (take("(") != 0) {
      std::vector<Curve> arguments;
      do {
        arguments.push_back(sum());
      } while (take(",") != 0);
      close();
      return call(name, std::move(arguments));
    }
    const auto found = formulas_.names_.find(name);
    require(found != formulas_.names_.end(),
            "'{}' is not defined; use g, u, g_min, g_max, t, kelvin, programming_alpha, read_alpha "
            "or an earlier name of \"define\"",
            name);
    count(found->second.terms);
    return found->second.curve;
  }

  void close() { require(take(")") != 0, "expected ')' at '{:.20}'", rest_); }

  Formulas& formulas_;
  std::string_view rest_;
};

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
  return Parser(*this, text).whole();
}

void Formulas::define(const std::string& name, const std::function<Curve()>& make) {
  require(!names_.contains(name), "'{}' already has a meaning in formulas; choose another name",
          name);
  terms_ = 1;
  Curve curve = make();
  names_[name] = {std::move(curve), terms_};
}

}  // namespace acim::analog
