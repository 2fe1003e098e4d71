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

/// How the voltage d across a row's cell follows from that across the next conducting row's, and
/// from the column's whole current I: d = share * (next d + ohm * I).
struct Rungs {
  std::vector<int> rows;   ///< that conduct
  Aligned<double> shares;  ///< [conducting row][column], from the row before it
  Aligned<double> ohms;
};

/// A cell's change reaches the sense circuit as (its voltage / the supply's) squared, by
/// reciprocity. `volts` starts as the last conducting row's.
void add_ladder_noise(const Crossbar& crossbar, const Rungs& rungs, Values volts, double supply_v,
                      Readout& readout) {
  const Index columns = crossbar.columns;
  const double per_volt = 1 / supply_v;
  for (Index rung = std::ssize(rungs.rows) - 1; rung >= 0; --rung) {
    const Index first = rungs.rows[rung] * columns;
#pragma GCC ivdep
    for (Index j = 0; j < columns; ++j) {
      const double sensed = crossbar.siemens[first + j] * volts[j] * volts[j] * per_volt;
      readout.variances[j] += crossbar.relative_variances[first + j] * sensed * sensed;
      const Index at = rung * columns + j;
      volts[j] = rungs.shares[at] * (volts[j] + rungs.ohms[at] * readout.currents[j]);
    }
  }
}

/// Each column and its supply line are a ladder, eliminated from the top in one sweep. With I the
/// column's whole current and d the voltage across a row's cell, the current that has crossed so
/// far is `admittance * d + crossed * I`, and the supply has dropped by `sag * d + series * I`.
Readout solve_source_lines(const Crossbar& crossbar, std::span<const double> volts) {
  const int columns = crossbar.columns;
  Values admittance(columns);
  Values crossed(columns);
  Values sag(columns);
  Values series(columns);
  thread_local Rungs rungs;
  const bool noisy = !crossbar.relative_variances.empty();
  rungs.rows.clear();
  at_least(rungs.shares, noisy ? std::ssize(crossbar.siemens) : columns);
  at_least(rungs.ohms, noisy ? std::ssize(crossbar.siemens) : columns);
  double supply_v = 0;
  double feed = 0;  // since the last row that is switched on
  double drain = 0;
  for (int row = 0; row < crossbar.rows; ++row) {
    feed += crossbar.feed_ohm[row];
    if (volts[row] != 0) {
      supply_v = volts[row];
      const double loop = feed + drain;
      const double* cells = &crossbar.siemens[Index{row} * columns];
      double* shares = &rungs.shares[rungs.rows.size() * columns];
      double* ohms = &rungs.ohms[rungs.rows.size() * columns];
      if (noisy) rungs.rows.push_back(row);
#pragma GCC ivdep
      for (int j = 0; j < columns; ++j) {
        const double share = 1 / (1 + admittance[j] * loop);
        shares[j] = share;
        ohms[j] = feed - loop * crossed[j];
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
  Readout readout(columns);
  Values last_volts(columns);
  for (int j = 0; j < columns; ++j) {
    if (admittance[j] == 0) continue;
    readout.currents[j] =
        supply_v / (series[j] + drain + (1 + sag[j]) * (1 - crossed[j]) / admittance[j]);
    readout.drawn[j] = std::abs(readout.currents[j]);
    last_volts[j] = readout.currents[j] * (1 - crossed[j]) / admittance[j];
  }
  if (!rungs.rows.empty())
    add_ladder_noise(crossbar, rungs, std::move(last_volts), supply_v, readout);
  return readout;
}

/// Solves for the cells' currents x by conjugate gradients. With R the resistance of the wire that
/// two cells share, (1/G + R) x = V; scaled by sqrt(G), that is close to the identity.
class CellCurrents {
 public:
  Readout by_column(const Crossbar& crossbar, std::span<const double> volts) {
    constexpr double kTolerance = 1e-10;
    constexpr int kMostSteps = 20000;
    start(crossbar, volts);
    Readout readout(columns_);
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
      for (Index j = 0; j < columns_; ++j) readout.currents[j] += length * flow_[j];
      const double next = advance(length);
      turn = next / norm;
      norm = next;
    }
    add_drawn(volts, readout.drawn);
    if (!crossbar.relative_variances.empty()) add_noise(crossbar, readout.variances);
    return readout;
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
    conducting_.clear();
    const Index most = round_up(crossbar.rows, kTogether) * columns_;
    for (Cells* cells : {&roots_, &solution_, &residual_, &direction_, &image_})
      at_least(*cells, most);
    at_least(drops_, kTogether * columns_);
    for (int row = 0; row < crossbar.rows; ++row) {
      if (crossbar.circuit == Circuit::driven_rows || volts[row] != 0) {
        conducting_.push_back(row);
        add_row(&crossbar.siemens[row * columns_], volts[row]);
      }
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
      solution_[first + j] = 0;
    }
  }

  void add_drawn(std::span<const double> volts, Values& drawn) const {
    for (Index row = 0; row < std::ssize(conducting_); ++row) {
      if (volts[conducting_[row]] == 0) continue;
      const double sign = std::copysign(1.0, volts[conducting_[row]]);
#pragma GCC ivdep
      for (Index j = 0; j < columns_; ++j)
        drawn[j] += sign * roots_[row * columns_ + j] * solution_[row * columns_ + j];
    }
  }

  /// A cell's noise is a share of its current. On its way down the column, part of it turns back
  /// through the cells above each length of wire.
  void add_noise(const Crossbar& crossbar, Values& variances) const {
    Values admittances(columns_);
    for (Index row = 0; row < std::ssize(conducting_); ++row) {
      const float* relative = &crossbar.relative_variances[conducting_[row] * columns_];
      const double ohm = drain_ohm_[row];
#pragma GCC ivdep
      for (Index j = 0; j < columns_; ++j) {
        const double root = roots_[row * columns_ + j];
        const double amps = root * solution_[row * columns_ + j];
        const double admittance = admittances[j] + root * root;
        const double share = 1 / (1 + admittance * ohm);
        admittances[j] = admittance * share;
        variances[j] = (variances[j] + relative[j] * amps * amps) * share * share;
      }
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
      solution_[cell] += length * direction_[cell];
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
  std::vector<int> conducting_;  ///< the crossbar's rows that are kept
  Cells roots_;
  Cells solution_;  ///< each cell's current over its root
  Cells residual_;
  Cells direction_;
  Cells image_;  ///< of the direction
  Cells drops_;  ///< [column][kTogether]
  // For each column:
  Values flow_;
  Values column_v_;
  Values sums_;
};

Readout solve_wires(const Crossbar& crossbar, std::span<const double> volts) {
  if (crossbar.circuit == Circuit::gated_source_lines) return solve_source_lines(crossbar, volts);
  thread_local CellCurrents solver;
  return solver.by_column(crossbar, volts);
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(solve_wires);

Readout solve_wires(const Crossbar& crossbar, std::span<const double> volts) {
  return HWY_DYNAMIC_DISPATCH(solve_wires)(crossbar, volts);
}

}  // namespace acim::analog::kernels
#endif
