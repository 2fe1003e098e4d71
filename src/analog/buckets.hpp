#pragma once

#include <array>
#include <optional>

#include "analog/matrix.hpp"

namespace acim::analog {

/// Gives the eight one-bit phases of a firing for the price of five. Rows are sorted into buckets
/// by the high nibble of their input, and those at zero are left out. The four low phases are
/// multiplied as usual. A fifth product adds up each bucket, and a high phase is the sum of the
/// buckets that have its bit.
///
/// A tile has two halves: the means and the variances of some columns, or else two lots of means.
class BucketMatrix {
 public:
  static constexpr int kHalfPanels = 2;
  static constexpr Index kHalf = Index{kHalfPanels} * kPanel;
  /// A tile's row takes this many values from each half in turn, which is how vectors interleave.
  static constexpr Index kStripe = 4;

  /// Neighbouring tiles that keep the same rows, and so share the sorting.
  struct Band {
    Range tiles;
    std::vector<Range> runs;  ///< of rows
    Index rows = 0;
    Index first_value = 0;

    Index tile_values() const { return (1 + rows) * 2 * kHalf; }
  };

  /// Absent where the sorting would cost more than it saves. `variances` may be null, and otherwise
  /// has matching blocks. `origin` is the input code that leaves a row undriven.
  static std::optional<BucketMatrix> if_faster(const FixedMatrix& means,
                                               const FixedMatrix* variances, int origin);

  /// Inputs below the origin are sorted apart from those above it.
  int polarities() const { return origin == 0 ? 1 : 2; }
  int tile_panels() const { return has_variances ? kHalfPanels : 2 * kHalfPanels; }

  int columns;
  int origin;
  bool has_variances;
  std::array<float, 2> units;  ///< of each half
  std::vector<Band> bands;
  Aligned<std::int16_t> values;  ///< [band][tile][a row of zeros, then the band's][2 * kHalf]

 private:
  BucketMatrix(const FixedMatrix& means, const FixedMatrix* variances, int input_origin);

  Index cycles() const;
  void fill(const FixedMatrix& means, const FixedMatrix* variances);
};

}  // namespace acim::analog
