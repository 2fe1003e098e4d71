#pragma once

#include <span>
#include <vector>

#include "acim/analog/region.hpp"
#include "analog/cell_model.hpp"

namespace acim::analog {

/// A region, and where on which chip it lies.
struct Site {
  Site(const RegionLayout& region, RandomKey array);

  const config::AnalogConfig& config() const { return settings; }
  /// With the reference column, if there is one.
  int columns() const { return layout.columns + config().weights.reference_columns(); }
  /// Zero in the reference column.
  std::int8_t weight(int row, int column) const {
    return column < layout.columns ? layout.weights[Index{row} * layout.columns + column]
                                   : std::int8_t{0};
  }
  /// The same for a whole row, valid until this thread's next call.
  const std::int8_t* weights(int row) const;
  /// False for cells that stay erased.
  bool written(int row, int column) const {
    return mask.empty() || mask[Index{row} * layout.columns + column] != 0;
  }

  RegionLayout layout;
  config::AnalogConfig settings;       ///< the layer's, with the levels that this region holds
  std::span<const std::uint8_t> mask;  ///< empty if all cells are written
  RandomKey array_key;
  RandomKey key;
  /// The array's column for each of the region's. Spare columns follow the array's own, and
  /// reference columns follow those.
  std::vector<int> physical_columns;
};

/// The conductances of a region.
struct Cells {
  /// An erased or disconnected cell, which has neither current nor noise.
  static constexpr float kOpen = -1;

  std::span<float> row(int crossbar, int index) {
    return {&us[(Index{crossbar} * rows + index) * columns], static_cast<std::size_t>(columns)};
  }
  std::span<const float> row(int crossbar, int index) const {
    return {&us[(Index{crossbar} * rows + index) * columns], static_cast<std::size_t>(columns)};
  }
  /// What a cell conducts, averaged over reads.
  float mean_us(float cell) const {
    if (cell == kOpen) return 0;
    return model->read_bias_us ? cell + model->read_bias_us(cell) : cell;
  }

  std::shared_ptr<const CellModel> model;
  int crossbars = 0;
  int rows = 0;
  int columns = 0;
  std::vector<float> us;  ///< [crossbar][row][column]
  ProgrammingCost cost;
  Health health;
};

/// The cells as they are under `config`: the site's, or that at another age.
Cells write_cells(const Site& site, const config::AnalogConfig& config);
/// Cells that are exactly on target, and the cost of writing each once.
Cells nominal_cells(const Site& site);

}  // namespace acim::analog
