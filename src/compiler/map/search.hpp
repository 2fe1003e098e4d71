#pragma once

#include <cmath>
#include <optional>

#include "compiler/map/mapping.hpp"

namespace acim::compiler {

/// A packed mapping, and the cycles for a sample that its loads promise.
struct Candidate {
  Mapping mapping;
  double interval = 0;
};

/// Within this factor of the least interval, nothing more is tried.
inline constexpr double kNearEnough = 1.02;

/// A phase takes its interval for each sample of a batch, and as long again as its pipeline is
/// deep.
double promised_interval(const Mapping& mapping);

/// Looks for the shortest intervals at which one dataflow can be selected and packed.
class IntervalSearch {
 public:
  explicit IntervalSearch(std::shared_ptr<const Dataflow> dataflow);

  /// No mapping of this dataflow is quicker, whatever the SRAM and the cells.
  double least_interval() const { return least_; }

  /// The best that keep to all of `target` but its intervals; none if nothing fits within
  /// `ceiling` cycles.
  std::vector<Candidate> scan(const Target& target, double ceiling = HUGE_VAL);
  /// One trial, at `scale` times the least interval.
  std::optional<Candidate> attempt(Target target, double scale, Filling filling = Filling::spread);

  /// What the trial that came nearest to fitting lacked.
  const Shortfall& shortfall() const { return shortfall_; }
  /// Whether SRAM has held any trial back.
  bool lacked_sram() const { return lacked_sram_; }

 private:
  void note(const Shortfall& shortfall, double scale);

  std::shared_ptr<const Dataflow> dataflow_;
  std::vector<double> phase_intervals_;  ///< the least of each
  double least_ = 0;
  double ample_scale_ = 1;       ///< beyond which time limits no choice
  std::vector<Choice> choices_;  ///< of the latest trial
  double shape_price_ = 1;
  Shortfall latest_;
  Shortfall shortfall_;
  double shortfall_scale_ = 0;
  bool lacked_sram_ = false;
};

}  // namespace acim::compiler
