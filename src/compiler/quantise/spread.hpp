#pragma once

#include <algorithm>
#include <vector>

#include "acim/graph/graph.hpp"

namespace acim::compiler::quantiser {

/// A number for each position of a loop nest, held only along the loops in which it changes: one
/// for each channel, as a rule.
struct Spread {
  Shape extents;  ///< each loop's, or 1; empty for a single number
  std::vector<double> values;

  static Spread of(double number) { return {{}, {number}}; }
  /// A constant operand's values, as they load.
  static Spread of(const kernel::Operand& operand, const Tensor& constant, const Shape& loops);

  /// The number, if it is the same everywhere.
  std::optional<double> uniform() const;
  double largest_size() const;

  template <class Change>
  Spread changed(Change&& change) const {
    Spread result = *this;
    std::ranges::transform(values, result.values.begin(), change);
    return result;
  }
};

Spread operator+(const Spread& a, const Spread& b);
Spread operator*(const Spread& a, const Spread& b);

/// Stores a spread as a constant, and returns the operand that reads it.
kernel::Operand add_spread(graph::Graph& graph, const std::string& name, const Spread& spread,
                           DType type);

/// The loops along which an operand changes, with 1 in place of the others.
Shape varying_extents(const kernel::Operand& operand, const Shape& loops);
/// What an operand holds at each position of `loops`: stored elements, or its fill.
Tensor materialise(const kernel::Operand& operand, const Tensor& constant, const Shape& loops);

}  // namespace acim::compiler::quantiser
