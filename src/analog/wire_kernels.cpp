#include <algorithm>
#include <cmath>
#include <numeric>

#include "acim/base/error.hpp"
#include "analog/kernels.hpp"
#include "analog/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/wire_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The compiler vectorises these loops for each target, and only across independent sums.
HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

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
  Values by_column(const Crossbar& crossbar, std::span<const double> volts) {
    constexpr double kTolerance = 1e-10;
    constexpr int kMostSteps = 20000;
    start(crossbar, volts);
    Values currents(columns_);
    double norm = dot(residual_, residual_);
    double turn = 0;
    const double goal = norm * kTolerance * kTolerance;
    for (int step = 0; norm > goal; ++step) {
      require(step < kMostSteps, "the wires' currents do not converge; lower their resistances");
      turn_and_drain(turn);
      column_v_.assign(columns_, 0);
      for (Index row = rows() - kTogether; row >= 0; row -= kTogether) {
        find_row_drops(row * columns_, crossbar.feed_ohm.data());
        finish_image(row * columns_);
      }
      const double length = norm / dot(direction_, image_);
      for (Index j = 0; j < columns_; ++j) currents[j] += length * flow_[j];
      const double next = advance(length);
      turn = next / norm;
      norm = next;
    }
    return currents;
  }

 private:
  using Cells = Aligned<double>;

  /// A row's sums wait for each other, so this many rows go side by side.
  static constexpr Index kTogether = 8;

  Index rows() const { return std::ssize(drain_ohm_); }

  /// Keeps the rows that conduct, and pads them with open ones.
  void start(const Crossbar& crossbar, std::span<const double> volts) {
    columns_ = crossbar.columns;
    drain_ohm_.clear();
    const Index most = round_up(crossbar.rows, kTogether) * columns_;
    for (Cells* cells : {&roots_, &residual_, &direction_, &image_}) at_least(*cells, most);
    at_least(drops_, kTogether * columns_);
    for (int row = 0; row < crossbar.rows; ++row) {
      if (crossbar.circuit == Circuit::driven_rows || volts[row] != 0)
        add_row(&crossbar.siemens[row * columns_], volts[row]);
      if (!drain_ohm_.empty()) drain_ohm_.back() += crossbar.drain_ohm[row];
    }
    const Values open(columns_);
    while (rows() % kTogether != 0) add_row(open.data(), 0);
  }

  void add_row(const double* siemens, double volts) {
    const Index first = rows() * columns_;
    drain_ohm_.push_back(0);
#pragma GCC ivdep
    for (Index j = 0; j < columns_; ++j) {
      roots_[first + j] = std::sqrt(siemens[j]);
      residual_[first + j] = roots_[first + j] * volts;
      direction_[first + j] = 0;
    }
  }

  /// Of `term(cell)`, by column first.
  HWY_INLINE double sum_over_cells(auto term) {
    sums_.assign(columns_, 0);
    for (Index first = 0; first < rows() * columns_; first += columns_) {
#pragma GCC ivdep
      for (Index j = 0; j < columns_; ++j) sums_[j] += term(first + j);
    }
    return std::accumulate(sums_.begin(), sums_.end(), 0.0);
  }

  double dot(const Cells& a, const Cells& b) {
    return sum_over_cells([&](Index cell) HWY_ATTR { return a[cell] * b[cell]; });
  }

  /// Returns the new residual's norm.
  double advance(double length) {
    return sum_over_cells([&](Index cell) HWY_ATTR {
      const double residual = residual_[cell] -= length * image_[cell];
      return residual * residual;
    });
  }

  /// Takes the next direction. Leaves each column's current in flow_, and the drop behind each cell
  /// in image_.
  void turn_and_drain(double turn) {
    flow_.assign(columns_, 0);
    for (Index row = 0; row < rows(); ++row) {
      const double ohm = drain_ohm_[row];
#pragma GCC ivdep
      for (Index j = 0; j < columns_; ++j) {
        const Index cell = row * columns_ + j;
        direction_[cell] = residual_[cell] + turn * direction_[cell];
        flow_[j] += roots_[cell] * direction_[cell];
        image_[cell] = flow_[j] * ohm;
      }
    }
  }

  /// The drop from the driver to each cell, for the rows from cell `first` on.
  void find_row_drops(Index first, const double* feed_ohm) {
    namespace hn = hwy::HWY_NAMESPACE;
    double* const drops = drops_.data();
#pragma GCC ivdep
    for (Index j = 0; j < columns_; ++j) {
      HWY_UNROLL(8) for (Index row = 0; row < kTogether; ++row) {
        const Index cell = first + row * columns_ + j;
        drops[j * kTogether + row] = roots_[cell] * direction_[cell];
      }
    }
    const hn::CappedTag<double, kTogether> tag;
    const Index columns = columns_;
    for (double* lanes = drops; lanes < drops + kTogether; lanes += hn::Lanes(tag)) {
      auto onward = hn::Zero(tag);
      for (Index j = columns - 1; j >= 0; --j)
        hn::Store(onward += hn::Load(tag, lanes + j * kTogether), tag, lanes + j * kTogether);
      auto drop = hn::Zero(tag);
      for (Index j = 0; j < columns; ++j) {
        drop += hn::Load(tag, lanes + j * kTogether) * hn::Set(tag, feed_ohm[j]);
        hn::Store(drop, tag, lanes + j * kTogether);
      }
    }
  }

  /// For the same rows, from the sense circuits up.
  void finish_image(Index first) {
#pragma GCC ivdep
    for (Index j = 0; j < columns_; ++j) {
      double volts = column_v_[j];
      HWY_UNROLL(8) for (Index row = kTogether - 1; row >= 0; --row) {
        const Index cell = first + row * columns_ + j;
        volts += image_[cell];
        image_[cell] = direction_[cell] + roots_[cell] * (drops_[j * kTogether + row] + volts);
      }
      column_v_[j] = volts;
    }
  }

  Index columns_ = 0;
  Values drain_ohm_;
  Cells roots_;
  Cells residual_;
  Cells direction_;
  Cells image_;  ///< of the direction
  Cells drops_;  ///< [column][kTogether]
  // For each column:
  Values flow_;
  Values column_v_;
  Values sums_;
};

Values solve_wires(const Crossbar& crossbar, std::span<const double> volts) {
  if (crossbar.circuit == Circuit::gated_source_lines) return solve_source_lines(crossbar, volts);
  thread_local CellCurrents solver;
  return solver.by_column(crossbar, volts);
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(solve_wires);

std::vector<double> solve_wires(const Crossbar& crossbar, std::span<const double> volts) {
  return HWY_DYNAMIC_DISPATCH(solve_wires)(crossbar, volts);
}

}  // namespace acim::analog::kernels
#endif
