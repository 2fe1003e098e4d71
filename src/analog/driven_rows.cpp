// Eigen would otherwise size its blocks, and so order its sums, by this machine's caches.
#define EIGEN_NO_CPUID
#include <Eigen/LU>
#include <algorithm>

#include "acim/analog/wires.hpp"
#include "acim/base/error.hpp"

namespace acim::analog {
namespace {

using Eigen::MatrixXd;

/// By reciprocity, the current that row i sends to column j is the current that row i's grounded
/// driver takes when column j's sense terminal is at one volt. So this sweeps a basis of all
/// source-free solutions from the columns' open ends down, and finally picks those that have one
/// volt on one terminal. A row costs columns squared, where elimination would cost the cube.
///
/// Each matrix has a row for each solution.
class Sweep {
 public:
  explicit Sweep(const Crossbar& crossbar)
      : crossbar_(crossbar),
        volts_(MatrixXd::Identity(crossbar.columns, crossbar.columns)),
        flows_(MatrixXd::Zero(crossbar.columns, crossbar.columns)),
        injected_(crossbar.columns, crossbar.columns),
        taken_(crossbar.columns, crossbar.rows),
        row_volts_(crossbar.columns),
        shares_(crossbar.columns) {}

  std::vector<double> run() {
    // Solutions grow down the columns, at different rates. Starting the basis afresh before the
    // fastest has outgrown the slowest by this much keeps about ten digits.
    constexpr double kMostGrowth = 1e5;
    double growth = 1;  // of a column whose every cell is its row's largest, on grounded rows
    double growth_flow = 0;
    for (int row = 0; row < crossbar_.rows; ++row) {
      const double* cells = &crossbar_.siemens[Index{row} * crossbar_.columns];
      pass_row(row, cells);
      growth_flow += growth * *std::max_element(cells, cells + crossbar_.columns);
      growth += growth_flow * crossbar_.drain_ohm[row];
      const bool last = row + 1 == crossbar_.rows;
      if (growth < kMostGrowth && !last) continue;
      rebase(row + 1, last);
      growth_flow /= growth;
      growth = 1;
    }
    return {taken_.data(), taken_.data() + taken_.size()};
  }

 private:
  void pass_row(int row, const double* cells) {
    const int columns = crossbar_.columns;
    const std::vector<double>& feed_ohm = crossbar_.feed_ohm;
    // From the row's open end: the Norton equivalent of all that lies beyond each segment.
    double admittance = 0;
    for (int j = columns - 1; j >= 0; --j) {
      admittance += cells[j];
      shares_[j] = 1 / (1 + admittance * feed_ohm[j]);
      admittance *= shares_[j];
      if (j + 1 < columns) {
        injected_.col(j) = cells[j] * volts_.col(j) + shares_[j + 1] * injected_.col(j + 1);
      } else {
        injected_.col(j) = cells[j] * volts_.col(j);
      }
    }
    taken_.col(row) = shares_[0] * injected_.col(0);
    row_volts_.setZero();
    for (int j = 0; j < columns; ++j) {
      row_volts_ = shares_[j] * (row_volts_ + feed_ohm[j] * injected_.col(j));
      flows_.col(j) += cells[j] * (volts_.col(j) - row_volts_);
      volts_.col(j) += crossbar_.drain_ohm[row] * flows_.col(j);
    }
  }

  /// Changes to the basis that has one volt on one column here.
  void rebase(int rows_done, bool last) {
    const MatrixXd inverse = volts_.partialPivLu().inverse();
    taken_.leftCols(rows_done) = inverse * taken_.leftCols(rows_done);
    if (last) return;
    flows_ = inverse * flows_;
    volts_.setIdentity();
  }

  const Crossbar& crossbar_;
  MatrixXd volts_;
  MatrixXd flows_;  ///< up each column
  MatrixXd injected_;
  MatrixXd taken_;  ///< by each row's driver
  Eigen::VectorXd row_volts_;
  std::vector<double> shares_;
};

}  // namespace

std::vector<double> effective_siemens(const Crossbar& crossbar) {
  ensure(crossbar.circuit == config::WiresConfig::Circuit::driven_rows,
         "gated cells are not a linear network");
  return Sweep(crossbar).run();
}

}  // namespace acim::analog
