#include "graph/term.hpp"

#include <algorithm>
#include <map>
#include <numbers>

#include "acim/base/lists.hpp"

namespace acim::graph {

using kernel::Value;

struct Term::Part {
  enum class Kind { accumulator, view, number, call };
  Kind kind = Kind::accumulator;
  std::optional<bool> real{};  ///< absent while only numbers take part
  View view{};
  double number = 0;
  Function function = Function::add;
  std::vector<Term> arguments{};
  std::optional<bool> real_arguments{};

  bool is_condition(std::size_t argument) const {
    return function == Function::select && argument == 0;
  }
};

class Term::Compiler {
 public:
  explicit Compiler(const std::function<Value(const View&)>& load) : load_(load) {}

  Value value_of(const Part& part, bool real) {
    switch (part.kind) {
      case Part::Kind::accumulator: return {};
      case Part::Kind::view: return load_(part.view);
      case Part::Kind::number:
        return real ? Value::real(static_cast<float>(part.number)) : Value::integer(part.number);
      default: return line_of(part, real);
    }
  }

  kernel::Expression lines;

 private:
  Value line_of(const Part& part, bool real) {
    if (const auto found = done_.find(&part); found != done_.end()) return found->second;
    kernel::Line line{part.function, {}};
    for (const Term& argument : part.arguments) {
      const bool is_real =
          !part.is_condition(line.arguments.size()) && part.real_arguments.value_or(real);
      line.arguments.push_back(value_of(*argument.part_, is_real));
    }
    lines.push_back(std::move(line));
    return done_[&part] = Value::line(static_cast<int>(lines.size()) - 1);
  }

  const std::function<Value(const View&)>& load_;
  std::map<const Part*, Value> done_;
};

Term::Term(Part part) : part_(std::make_shared<const Part>(std::move(part))) {}

Term::Term(const View& view)
    : Term(Part{.kind = Part::Kind::view, .real = view.real(), .view = view}) {}

Term::Term(double number) : Term(Part{.kind = Part::Kind::number, .number = number}) {}

Term Term::accumulator(DType type) { return Term(Part{.real = type == DType::f32}); }

Term::Term(Function function, std::vector<Term> arguments) {
  Part part{.kind = Part::Kind::call, .function = function, .arguments = std::move(arguments)};
  for (std::size_t at = 0; at < part.arguments.size(); ++at) {
    const std::optional<bool> real = part.arguments[at].part_->real;
    if (!real || part.is_condition(at)) continue;
    require(part.real_arguments.value_or(*real) == *real,
            "it mixes integers and floats; cast its inputs to one type");
    part.real_arguments = real;
  }
  switch (function) {
    case Function::to_float: part.real = true; break;
    case Function::round:
    case Function::truncate: part.real = false; break;
    default: part.real = part.real_arguments;
  }
  part_ = std::make_shared<const Part>(std::move(part));
}

std::vector<View> Term::views() const {
  std::vector<View> found;
  compile(true, [&](const View& view) {
    add_once(found, view);
    return Value{};
  });
  return found;
}

Term Term::with_views(const std::function<View(const View&)>& change) const {
  std::map<const Part*, Term> done;
  return with_views(change, done);
}

Term Term::with_views(const std::function<View(const View&)>& change,
                      std::map<const Part*, Term>& done) const {
  if (const auto found = done.find(part_.get()); found != done.end()) return found->second;
  Part part = *part_;
  if (part.kind == Part::Kind::view) part.view = change(part.view);
  for (Term& argument : part.arguments) argument = argument.with_views(change, done);
  return done.emplace(part_.get(), Term(std::move(part))).first->second;
}

kernel::Expression Term::compile(bool real, const std::function<Value(const View&)>& load) const {
  Compiler compiler(load);
  compiler.value_of(*part_, real);
  return std::move(compiler.lines);
}

Term operator+(const Term& a, const Term& b) { return {Function::add, {a, b}}; }
Term operator-(const Term& a, const Term& b) { return {Function::sub, {a, b}}; }
Term operator*(const Term& a, const Term& b) { return {Function::mul, {a, b}}; }
Term operator/(const Term& a, const Term& b) { return {Function::div, {a, b}}; }
Term apply(Function function, const Term& x) { return {function, {x}}; }
Term min(const Term& a, const Term& b) { return {Function::min, {a, b}}; }
Term max(const Term& a, const Term& b) { return {Function::max, {a, b}}; }
Term less(const Term& a, const Term& b) { return {Function::less, {a, b}}; }
Term equal(const Term& a, const Term& b) { return {Function::equal, {a, b}}; }

Term clamp(const Term& x, const Term& low, const Term& high) {
  return {Function::clamp, {x, low, high}};
}

Term select(const Term& condition, const Term& a, const Term& b) {
  return {Function::select, {condition, a, b}};
}

Term gelu(const Term& x) {
  return x * 0.5 * (apply(Function::erf, x * (1 / std::numbers::sqrt2)) + 1);
}

Term as_real(const View& view) { return view.real() ? view : apply(Function::to_float, view); }

}  // namespace acim::graph
