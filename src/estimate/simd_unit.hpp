#pragma once

#include <array>
#include <deque>

#include "estimate/gate.hpp"

namespace acim::estimate {

/// A node's SIMD unit. It runs the `simd` tasks, and adds up and finishes the arrays' steps.
class SimdUnit final : public Engine {
 public:
  SimdUnit(Machine& machine, int node);

  void grant(Stepper& task) override;
  void act(double now) override;

  /// The soonest that it may take codes, as far as is known by `now`.
  double next_turn_for_codes(double now) const;
  /// Adds up one firing's codes, and returns when that is done.
  double combine(double cycles, double now);
  /// Reads a step's operands from `from` on, takes `cycles` of the lanes and writes its results.
  void admit(Stepper& task, double cycles, double from);

 private:
  struct Job {
    Stepper* task = nullptr;
    double cycles = 0;
    double operands = 0;  ///< when they are there
  };

  double registers_free() const;
  void compute(const Job& job);

  Machine& machine_;
  const int node_;
  const int lanes_;
  Gate gate_;
  std::deque<Job> reading_;
  double codes_turn_ = -1;  ///< the last
  Index admitted_ = 0;
  Series taken_;                    ///< by the lanes
  std::array<double, 2> writes_{};  ///< the ends of the last two
};

}  // namespace acim::estimate
