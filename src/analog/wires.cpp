#include "acim/analog/wires.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "acim/base/error.hpp"

namespace acim::analog {
namespace {

using Circuit = config::WiresConfig::Circuit;
using Values = std::vector<double>;

/// Each column and its supply line are a ladder, eliminated from the top in one sweep. With I the
/// column's whole current and d the voltage across a row's cell, the current that has crossed so
/// far is `admittance * d + crossed * I`, and the supply has dropped by `sag * d + series * I`.
Values solve_source_lines(const Crossbar& crossbar, std::span<const double> volts) {
  const int columns = crossbar.columns;
  Values admittance(columns);
  Values crossed(columns);
  Values sag(columns);
  Values series(columns);
  double supply_v = 0;
  double feed = 0;  // since the last row that is switched on
  double drain = 0;
  for (int row = 0; row < crossbar.rows; ++row) {
    feed += crossbar.feed_ohm[row];
    if (volts[row] != 0) {
      supply_v = volts[row];
      const double loop = feed + drain;
      const double* cells = &crossbar.siemens[Index{row} * columns];
#pragma GCC ivdep
      for (int j = 0; j < columns; ++j) {
        const double share = 1 / (1 + admittance[j] * loop);
        const double through = admittance[j] * share;
        crossed[j] = (crossed[j] + admittance[j] * feed) * share;
        const double lost = sag[j] * loop + feed;
        series[j] += feed + sag[j] * feed - lost * crossed[j];
        sag[j] -= lost * through;
        admittance[j] = through + cells[j];
      }
      feed = 0;
      drain = 0;
    }
    drain += crossbar.drain_ohm[row];
  }
  Values currents(columns);
  for (int j = 0; j < columns; ++j) {
    if (admittance[j] == 0) continue;
    currents[j] = supply_v / (series[j] + drain + (1 + sag[j]) * (1 - crossed[j]) / admittance[j]);
  }
  return currents;
}

/// Solves for the cells' currents x by conjugate gradients. With R the resistance of the wire that
/// two cells share, (1/G + R) x = V; scaled by sqrt(G), that is close to the identity.
class CellCurrents {
 public:
  CellCurrents(const Crossbar& crossbar, std::span<const double> volts)
      : columns_(crossbar.columns), feed_ohm_(crossbar.feed_ohm) {
    for (int row = 0; row < crossbar.rows; ++row) {
      if (crossbar.circuit == Circuit::driven_rows || volts[row] != 0) {
        drain_ohm_.push_back(0);
        for (int j = 0; j < columns_; ++j) {
          roots_.push_back(std::sqrt(crossbar.siemens[Index{row} * columns_ + j]));
          residual_.push_back(roots_.back() * volts[row]);
        }
      }
      if (!drain_ohm_.empty()) drain_ohm_.back() += crossbar.drain_ohm[row];
    }
  }

  Values by_column() {
    constexpr double kTolerance = 1e-10;
    constexpr int kMostSteps = 20000;
    const std::size_t size = residual_.size();
    Values currents(columns_);
    Values direction = residual_;
    Values image(size);
    double norm = dot(residual_, residual_);
    const double goal = norm * kTolerance * kTolerance;
    for (int step = 0; norm > goal; ++step) {
      require(step < kMostSteps, "the wires' currents do not converge; lower their resistances");
      apply(direction, image);
      const double length = norm / dot(direction, image);
      for (int j = 0; j < columns_; ++j) currents[j] += length * flow_[j];
      for (std::size_t i = 0; i < size; ++i) residual_[i] -= length * image[i];
      const double next = dot(residual_, residual_);
      const double turn = next / norm;
      for (std::size_t i = 0; i < size; ++i) direction[i] = residual_[i] + turn * direction[i];
      norm = next;
    }
    return currents;
  }

 private:
  /// Summed by column first, which vectorises without reordering.
  double dot(const Values& a, const Values& b) const {
    Values sums(columns_);
    for (std::size_t first = 0; first < a.size(); first += columns_) {
      for (int j = 0; j < columns_; ++j) sums[j] += a[first + j] * b[first + j];
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  /// Also leaves each column's current in flow_.
  void apply(const Values& scaled, Values& image) {
    const Index rows = std::ssize(drain_ohm_);
    flow_.assign(columns_, 0);
    for (Index row = 0; row < rows; ++row) {
      const Index first = row * columns_;
      for (int j = 0; j < columns_; ++j) {
        flow_[j] += roots_[first + j] * scaled[first + j];
        image[first + j] = flow_[j] * drain_ohm_[row];
      }
    }
    Values column_v(columns_);
    Values onward(columns_);
    for (Index first = (rows - 1) * columns_; first >= 0; first -= columns_) {
      double sum = 0;
      for (int j = columns_ - 1; j >= 0; --j)
        onward[j] = sum += roots_[first + j] * scaled[first + j];
      double drop = 0;
      for (int j = 0; j < columns_; ++j) {
        drop += onward[j] * feed_ohm_[j];
        column_v[j] += image[first + j];
        image[first + j] = scaled[first + j] + roots_[first + j] * (drop + column_v[j]);
      }
    }
  }

  int columns_;
  const Values& feed_ohm_;
  Values drain_ohm_;
  Values roots_;
  Values residual_;
  Values flow_;
};

}  // namespace

Crossbar::Crossbar(const config::WiresConfig& wires, std::span<const int> row_positions,
                   std::span<const int> column_positions, int height)
    : circuit(wires.circuit),
      rows(static_cast<int>(row_positions.size())),
      columns(static_cast<int>(column_positions.size())),
      siemens(Index{rows} * columns) {
  int previous = -1;
  for (const int position :
       circuit == Circuit::gated_source_lines ? row_positions : column_positions) {
    feed_ohm.push_back((position - previous) * wires.row_ohm);
    previous = position;
  }
  feed_ohm.front() += wires.driver_ohm;
  for (int row = 0; row < rows; ++row) {
    const int next = row + 1 < rows ? row_positions[row + 1] : height;
    drain_ohm.push_back((next - row_positions[row]) * wires.column_ohm);
  }
  drain_ohm.back() += wires.sense_ohm;
}

Values column_currents(const Crossbar& crossbar, std::span<const double> volts) {
  ensure(std::ssize(volts) == crossbar.rows, "{} voltages for {} rows", volts.size(),
         crossbar.rows);
  if (crossbar.circuit == Circuit::gated_source_lines) return solve_source_lines(crossbar, volts);
  return CellCurrents(crossbar, volts).by_column();
}

}  // namespace acim::analog
