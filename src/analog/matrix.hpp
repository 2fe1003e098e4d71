#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "acim/base/aligned.hpp"

namespace acim::analog {

/// Columns that the kernels take at once. Their buffers are padded to a multiple of it.
constexpr int kPanel = 16;

/// A matrix of 16-bit fixed point. A block is one row of one panel.
struct FixedMatrix {
  /// `dense` is [rows][row_length], in whole panels. The unit is the least power of two that fits,
  /// so whole numbers stay exact.
  FixedMatrix(std::span<const float> dense, int row_length);
  /// With a unit of 1.
  FixedMatrix(std::span<const std::int8_t> dense, int row_length);

  int panels() const { return columns / kPanel; }
  const std::int16_t* block(int row, int panel) const {
    return &values[(Index{row} * panels() + panel) * kPanel];
  }
  bool keeps(int row, int panel) const { return kept[Index{row} * panels() + panel] != 0; }
  Index kept_blocks() const;
  /// Has both keep the blocks that either does, so that they can be multiplied together.
  void match_blocks(FixedMatrix& other);

  int rows;     ///< padded to whole pairs
  int columns;  ///< padded
  int largest;  ///< no magnitude is beyond it
  float unit = 1;
  Aligned<std::int16_t> values;    ///< [rows][columns]
  std::vector<std::uint8_t> kept;  ///< [rows][panels]; the other blocks are all zeros

 private:
  FixedMatrix(Index size, int row_length, int largest_value);
  void find_blocks();
};

/// A matrix's kept blocks, laid out to be multiplied a pair of rows at a time.
struct PackedMatrix {
  /// Consecutive pairs of rows in one panel.
  struct Run {
    int first_pair = 0;
    int pairs = 0;
    bool ends_sum = false;  ///< a 32-bit sum could overflow if it went on
  };
  struct Panel {
    int first_column = 0;
    Range runs;
    Index first_value = 0;
  };

  PackedMatrix() = default;
  /// No row will be driven beyond `top_level`.
  PackedMatrix(const FixedMatrix& matrix, int top_level);

  bool empty() const { return panels.empty(); }

  int columns = 0;  ///< padded
  float unit = 1;
  std::vector<Panel> panels;
  std::vector<Run> runs;
  Aligned<std::int16_t> values;  ///< [pair of rows][kPanel][2]

 private:
  /// Returns how many pairs it added to `runs`.
  Index list_runs(const FixedMatrix& matrix, int panel, Index pairs_per_sum);
  void copy_panel(const FixedMatrix& matrix, const Panel& panel);
};

}  // namespace acim::analog
