#pragma once

#include <optional>

#include "analog/attenuation.hpp"
#include "analog/drivers.hpp"

namespace acim::analog {

struct ColumnSums::Storage {
  Firings firings;
  Index driven_us = 0;
  Aligned<float> sums;               ///< [firing][group][plane][width], in cell times input levels
  std::vector<Index> applied_sums;   ///< [firing], where an offset is subtracted digitally
  Aligned<std::int32_t> exact_sums;  ///< [firing][width], on an ideal chip
};

/// The array's part of a firing: from input codes to the sums at the converters.
class Sensor {
 public:
  /// `wiring` is absent without resistance, and linearised unless `solves_each_phase`.
  Sensor(const Site& site, Cells cells, std::optional<Wiring> wiring);

  const Drivers& drivers() const { return drivers_; }
  /// Sums in a plane, padded.
  int width() const { return width_; }
  /// Firings whose levels and sums stay in cache together.
  Index block() const;

  void sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
             ColumnSums::Storage& out) const;

 private:
  Index line_length() const { return Index{code_.planes()} * width_; }
  void lay_out(FixedMatrix& means, FixedMatrix* variances);

  void multiply(const Firings& firings, const std::int16_t* levels, float* sums,
                float* variances) const;
  Index read_wired(const Firings& firings, const std::int16_t* levels, float* sums,
                   float* variances) const;
  void add_noise(const Firings& firings, const float* variances, float* sums) const;
  void add_whole_variances(const std::int16_t* levels, Index lines, float* variances) const;
  void add_real_terms(const Firings& firings, const std::int16_t* levels, float* sums,
                      float* variances) const;
  RandomKey phase_key(const Firings& firings, Index line) const;
  void read_cells(const float* drive, RandomKey key, float* sums) const;
  double solve_circuit(const float* drive, RandomKey key, float* sums, float* variances) const;
  const float* read_row(int crossbar, int row, RandomKey key) const;
  void accumulate(Index firings, float* sums) const;

  WeightCode code_;
  Drivers drivers_;
  int width_;
  bool pulsed_;
  bool sums_inputs_;
  bool signed_levels_;
  bool whole_squares_;  ///< a level's magnitude is its square
  bool reads_each_cell_;
  bool noisy_ = false;  ///< each sum gets a draw
  bool twins_ = false;  ///< means and variances can be multiplied together
  RandomKey noise_key_;
  std::optional<BucketMatrix> buckets_;  ///< in place of all the others
  PackedMatrix means_;
  PackedMatrix variances_;
  PackedMatrix quadratics_;
  PackedMatrix cubics_;
  std::optional<Attenuation> attenuation_;  ///< of linearised wires
  // Kept only to solve each phase.
  std::optional<Cells> cells_;
  std::optional<Wiring> wiring_;
};

}  // namespace acim::analog
