#pragma once

#include <memory>
#include <span>
#include <vector>

#include "acim/analog/wires.hpp"
#include "analog/cells.hpp"

namespace acim::analog {

/// One region's place in the circuit that all regions of its array form.
class Wiring {
 public:
  /// One for each site.
  static std::vector<Wiring> connect(std::span<const Site> sites, std::span<const Cells> cells);
  /// Works out the conductances that driven rows have in effect.
  static void linearise(std::span<Wiring> wirings);

  const std::vector<Crossbar>& circuits() const { return *circuits_; }
  /// Like the siemens of a crossbar's circuit, once linearised.
  const std::vector<double>& effective(int crossbar) const {
    return (*effective_)[circuit_of(crossbar)];
  }
  /// Which circuit holds one of the region's crossbars.
  int circuit_of(int crossbar) const { return crossbar / stacked_; }
  bool begins_circuit(int crossbar) const { return crossbar % stacked_ == 0; }
  /// Where a cell is in Crossbar::siemens.
  Index position(int crossbar, int row, int column) const {
    return Index{rows_[row] + crossbar % stacked_} * circuits().front().columns + columns_[column];
  }
  int column(int index) const { return columns_[index]; }
  /// For all rows of a circuit: the other regions' are at zero.
  std::vector<double> volts(const float* drive, double volts_per_level) const;

 private:
  std::shared_ptr<const std::vector<Crossbar>> circuits_;
  std::shared_ptr<const std::vector<std::vector<double>>> effective_;
  int stacked_ = 1;  ///< crossbars that are interleaved in one circuit
  std::vector<int> rows_;
  std::vector<int> columns_;
};

}  // namespace acim::analog
