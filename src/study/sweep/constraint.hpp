#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "acim/base/formula.hpp"

namespace acim::study::sweep {

/// A condition on parameters and results, such as "adc.count * adc.bits <= 1024 or top1 > 0.9".
class Constraint {
 public:
  /// A number, a text or, for a name with no value and all that depends on it, nothing.
  using Operand = std::variant<std::monostate, double, std::string>;
  using Lookup = std::function<Operand(const std::string& name)>;

  explicit Constraint(std::string text);

  const std::string& text() const { return text_; }
  const std::vector<std::string>& names() const { return names_; }
  /// Empty if the answer depends on a name that has no value.
  std::optional<bool> holds(const Lookup& lookup) const;

 private:
  std::string place() const { return "constraint '" + text_ + "'"; }

  std::string text_;
  Formula condition_;
  std::vector<std::string> names_;
};

}  // namespace acim::study::sweep
