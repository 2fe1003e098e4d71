#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "estimate/simd_unit.hpp"

namespace acim::estimate {

/// A tile's sequencer, with its arrays and their ADCs.
class AnalogUnit final : public Engine, public CodeSource {
 public:
  /// `tasks` are the tile's `ace` tasks.
  AnalogUnit(Machine& machine, SimdUnit& simd, std::span<Stepper* const> tasks);
  ~AnalogUnit() override;

  void grant(Stepper& task) override;
  void act(double now) override;
  double give_codes(double now) override;

 private:
  class Array;
  struct Duty;
  struct Region {
    Duty* duty = nullptr;
    Array* array = nullptr;
    double interval = 0;
    double latency = 0;
    double combine_cycles = 0;
    Index combined = 0;  ///< firings
  };
  struct Duty {
    Stepper* task = nullptr;
    std::vector<Region> regions;
    double finish_cycles = 0;  ///< of the lanes, once the codes are added up
    Index finished = 0;        ///< steps
    Index awaited = 0;         ///< regions that the next of those lacks
  };

  Duty& duty_of(const Stepper& task) { return duties_[task.place]; }
  double registers_free(const Stepper& task);
  double take_codes(Region& region, double now);

  Machine& machine_;
  SimdUnit& simd_;
  Gate gate_;
  std::vector<std::unique_ptr<Array>> arrays_;
  std::vector<Duty> duties_;
};

}  // namespace acim::estimate
