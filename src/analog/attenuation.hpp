#pragma once

#include <vector>

#include "analog/circuit.hpp"

namespace acim::analog {

/// What the wires of driven rows leave of a region's read noise, and of the current that it draws,
/// with no circuit solved for a firing.
///
/// Both are known for two kinds of drive. Rows whose levels cancel leave the columns at 0 V, so a
/// cell loses only the drop along its row. Rows at one level raise the columns most. Any other
/// drive lies between them, by the share of its power that is common to all rows.
class Attenuation {
 public:
  /// `width` is that of a plane, and `pitch` that of a line of levels.
  Attenuation(const Cells& cells, const WeightCode& code, const Wiring& wiring, Index width,
              Index pitch);

  /// [crossbar][row][column]: the share of a cell's variance that is sensed if the levels cancel.
  std::vector<float> take_variance_shares() { return std::move(variance_shares_); }

  /// Takes one phase's variances, if there are any, from those of cancelling levels to those of
  /// `levels`. Returns the sum over rows of the level's magnitude times the uS that the row draws.
  double apply(const std::int16_t* levels, float* variances) const;

 private:
  std::vector<float> variance_shares_;
  std::vector<float> row_loads_us_;  ///< if the levels cancel
  std::vector<float> row_weights_;   ///< each row's share of the current that is sensed
  // The shares that a common level takes away.
  float load_loss_ = 0;
  std::vector<float> variance_losses_;  ///< [plane][width]
};

}  // namespace acim::analog
