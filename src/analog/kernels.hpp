#pragma once

#include <cstdint>
#include <span>

#include "acim/analog/wires.hpp"
#include "acim/base/random.hpp"
#include "analog/buckets.hpp"

/// The vectorised loops. Each gives the same bits on every instruction set.
namespace acim::analog::kernels {

/// Rows of codes and levels are padded to a multiple of this.
constexpr int kRowBlock = 32;
constexpr int kNormalBlock = 64;

// These three take whole panels.
/// Linearly between `points`, which lie 1 / per_us apart from zero up; zero for an open cell.
void interpolate(std::span<const float> points, float per_us, std::span<const float> us,
                 float* out);
float largest_magnitude(std::span<const float> values);
/// Each value times `scale`, to nearest.
void round_to_shorts(std::span<const float> values, float scale, std::int16_t* out);

/// Adds `lines` vectors, `pitch` apart, times the matrix to `sums`, which is [lines][columns].
void multiply(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch, Index lines,
              std::int32_t* sums);
void multiply(const PackedMatrix& matrix, const std::int16_t* levels, Index pitch, Index lines,
              float* sums);
void multiply(const PackedMatrix& matrix, const float* levels, Index pitch, Index lines,
              float* sums);

/// Two products of matrices with the same blocks, which is faster than one after the other.
void multiply_twins(const PackedMatrix& first, const PackedMatrix& second,
                    const std::int16_t* levels, Index pitch, Index lines, float* first_sums,
                    float* second_sums);

/// Sets `sums`, and `variances` if the matrix has any, for input codes whose firings start `pitch`
/// apart. Both are [firing][phase][columns].
void multiply(const BucketMatrix& matrix, const std::uint8_t* inputs, Index pitch, Index firings,
              float* sums, float* variances);

/// Cuts `pitch` values of code - origin into digits of `bits` that keep the value's sign, a line
/// of `pitch` for each, the lowest first.
void split_digits(const std::uint8_t* codes, int origin, Index pitch, int bits,
                  std::int16_t* levels);
/// The sum over rows of the row's weight times the sum of those digits' magnitudes.
Index weigh_digits(const std::uint8_t* codes, int origin, std::span<const std::int16_t> weights,
                   int bits);

/// Does the work of read_columns.
Readout solve_wires(const Crossbar& crossbar, std::span<const double> volts);

/// Standard normal draws, a pure function of the key, two names and the position. Writes whole
/// blocks of kNormalBlock.
void normals(RandomKey key, Index first_name, Index second_name, Index count, float* draws);
/// sums += sqrt(variances) * draws
void add_noise(const float* variances, const float* draws, Index count, float* sums);

/// What every converter of a region does, in the units of its sums.
struct Quantiser {
  float step = 1;
  float least = 0;  ///< the value of the lowest code
  float most = 0;
  bool rounding = true;
  bool clipping = true;
};

struct Extremes {
  Index saturations = 0;
  float peak = 0;
};

/// Quantises each line of `sums` and adds it, times its place, to `values`, which starts at zero.
void quantise(const Quantiser& quantiser, const float* sums, std::span<const float> places,
              Index width, float* values, Extremes& extremes);

/// The digital corrections of a region's columns, padded.
struct Corrections {
  Aligned<float> gains;
  Aligned<float> scales;
  Aligned<float> shifts;
};

/// totals += round((values * gains - baseline) * scales + shifts)
void add_totals(const Corrections& corrections, const float* values, float baseline, Index count,
                std::int32_t* totals);

}  // namespace acim::analog::kernels
