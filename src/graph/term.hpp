#pragma once

#include <functional>
#include <map>
#include <memory>

#include "graph/view.hpp"

namespace acim::graph {

using kernel::Function;

/// Elementwise arithmetic on views, written as in C++: `x * sigmoid(x)`. A number takes the type
/// of what it meets, and a term that is used twice is computed once.
class Term {
 public:
  Term(const View& view);  // NOLINT(google-explicit-constructor)
  Term(double number);     // NOLINT(google-explicit-constructor)
  Term(Function function, std::vector<Term> arguments);
  static Term accumulator(DType type);

  /// Each view that the term reads, once, from left to right.
  std::vector<View> views() const;

  /// The same arithmetic on other views.
  Term with_views(const std::function<View(const View&)>& change) const;

  /// `load` gives the operand or literal that stands for a view. `real` is the type of a term
  /// that holds only numbers.
  kernel::Expression compile(bool real,
                             const std::function<kernel::Value(const View&)>& load) const;

 private:
  struct Part;
  class Compiler;
  explicit Term(Part part);
  Term with_views(const std::function<View(const View&)>& change,
                  std::map<const Part*, Term>& done) const;

  std::shared_ptr<const Part> part_;
};

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term apply(Function function, const Term& x);
Term min(const Term& a, const Term& b);
Term max(const Term& a, const Term& b);
Term clamp(const Term& x, const Term& low, const Term& high);
Term select(const Term& condition, const Term& a, const Term& b);
Term less(const Term& a, const Term& b);
Term equal(const Term& a, const Term& b);
/// In its exact form, with erf.
Term gelu(const Term& x);
/// The view as floats, whatever its type.
Term as_real(const View& view);

}  // namespace acim::graph
