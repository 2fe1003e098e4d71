#pragma once

#include <array>
#include <vector>

#include "estimate/gate.hpp"

namespace acim::estimate {

/// The ADC banks of a tile, as its SIMD unit sees them.
class CodeSource {
 public:
  /// Has the unit add up one firing of each bank that has codes. Returns when the next are there.
  virtual double give_codes(double now) = 0;

 protected:
  ~CodeSource() = default;
};

/// A node's SIMD unit. It runs the `simd` tasks, and adds up and finishes the arrays' steps.
class SimdUnit final : public Engine {
 public:
  SimdUnit(Machine& machine, int node);

  void grant(Stepper& task) override;
  void act(double now) override;

  /// No firing gives its codes sooner than `least_latency` after it is queued.
  void serve(CodeSource& banks, double least_latency);
  void expect_codes(double time);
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

  /// When no more than `jobs` steps hold operand registers.
  double down_to(Index jobs) const { return taken_.when(admitted_ - jobs); }
  double turn_for_codes(double codes) const;
  double next_start() const;
  void compute_all(double now);

  Machine& machine_;
  const int node_;
  Gate gate_;
  CodeSource* banks_ = nullptr;
  double least_latency_ = kNever;
  double next_codes_ = kNever;
  double lanes_free_ = 0;
  std::vector<Job> jobs_;  ///< that are not yet booked on the lanes, the next one last
  Index admitted_ = 0;
  Series taken_;                    ///< by the lanes
  std::array<double, 2> writes_{};  ///< the ends of the last two
};

}  // namespace acim::estimate
