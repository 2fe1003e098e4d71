#pragma once

#include <deque>
#include <vector>

#include "estimate/blocks.hpp"
#include "estimate/gate.hpp"
#include "estimate/tags.hpp"

namespace acim::estimate {

/// A digital tile's engine: its loader, its array and its output unit, around the scratchpad.
class SystolicUnit final : public Engine {
 public:
  /// `tasks` are the tile's `systolic` tasks, of whose steps up to `most_blocks` are followed.
  SystolicUnit(Machine& machine, std::span<Stepper* const> tasks, Index most_blocks);

  void grant(Stepper& task) override;
  void act(double now) override;

 private:
  struct Duty {
    Stepper* task = nullptr;
    Blocks blocks;
  };
  /// A block's operands or its sums, in the scratchpad.
  struct Held {
    const Duty* duty = nullptr;
    Index position = 0;  ///< among the step's
    double ready = 0;    ///< from the SRAM, or from the output unit
    Batch bursts;

    double done() const { return bursts.left > 0 ? kNever : std::max(ready, bursts.answered); }
  };
  /// A part of the scratchpad, whose blocks leave in order.
  class Space {
   public:
    Index bytes() const { return bytes_; }
    void take(Index bytes) { bytes_ += bytes; }
    void leave_at(double time, Index bytes) { leaving_.emplace_back(time, bytes); }
    /// Frees what has left by `now`, and returns when more will.
    double sweep(double now);

   private:
    Index bytes_ = 0;
    std::deque<std::pair<double, Index>> leaving_;
  };

  void drain(double now);
  void load(double now);
  bool begin_step(double now);
  bool has_room(const Blocks& blocks) const;
  void compute(double now);
  void issue_bursts(double now);

  Machine& machine_;
  const config::DigitalConfig& config_;
  Gate gate_;
  Tags tags_;
  std::vector<Duty> duties_;
  Index steps_ = 0;                ///< under way
  const Duty* loading_ = nullptr;  ///< until the last block of its step has room
  Index next_block_ = 0;
  std::deque<Held> operands_;
  std::deque<Held> sums_;
  std::size_t stored_ = 0;  ///< of `sums_`, those with no burst left to issue
  Space operand_space_;
  Space sum_space_;
  Index sum_reserve_ = 0;
  double loader_free_ = 0;
  double array_free_ = 0;
  double array_empty_ = 0;
  double output_free_ = 0;
  double port_free_ = 0;
};

}  // namespace acim::estimate
