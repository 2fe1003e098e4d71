#pragma once

#include "analog/circuit.hpp"

namespace acim::analog {

/// Adds a region's crossbars up into matrices in cell levels, with a row's planes side by side and
/// each padded to whole panels.
class Planes {
 public:
  Planes(const Cells& cells, const WeightCode& code) : cells_(cells), code_(code) {}

  /// What a read conducts on average, without wires or through linearised ones.
  FixedMatrix means() const;
  FixedMatrix means(const Wiring& wiring) const;
  /// Of each read, times `shares` if there are any, which lie like the cells.
  FixedMatrix variances(std::span<const float> shares) const;
  /// A higher term of the current-voltage curve, times `factor`.
  FixedMatrix curvature(const Table& term, double factor) const;

 private:
  /// `values(crossbar, row)` gives a function of the column. Each crossbar counts with its share,
  /// or the square of that.
  template <class Values>
  FixedMatrix add_up(bool squared, Values values) const;

  const Cells& cells_;
  const WeightCode& code_;
};

}  // namespace acim::analog
