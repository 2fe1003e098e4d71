#pragma once

#include <array>
#include <deque>

#include "estimate/stepper.hpp"
#include "estimate/tags.hpp"

namespace acim::estimate {

/// One `dma` task in its node's tensor DMA.
class DmaChannel final : public Engine, public Waiter {
 public:
  DmaChannel(Machine& machine, Plan& plan, Tags& tags, Stepper& task);

  void grant(Stepper& task) override;
  void resume() override;
  void act(double now) override;

 private:
  struct Answer {
    double time = 0;
    Index steps = 0;
  };

  void issue_next(double now);
  void issue(Batch& batch, const MemoryTraffic& traffic);
  double access(const MemoryTraffic& traffic);
  void take_answers(double now);
  bool wants_descriptor(double now);
  bool has_room(double now);
  void start_step(double now);
  bool form_batch(double now);
  void pass_batch();

  Machine& machine_;
  Plan& plan_;
  Tags& tags_;
  Stepper& task_;
  const MemoryWork& memory_;
  const config::DmaConfig& config_;
  bool granted_ = false;
  bool awaits_ring_ = false;
  Series descriptors_;
  std::deque<double> unissued_;    ///< when each of these steps reached the burst engine
  std::array<double, 2> reads_{};  ///< when the last two give up their places at the SRAM
  Batch batch_;
  Index batch_steps_ = 0;  ///< the first of `unissued_`
  double issued_ = 0;      ///< when the last train left
  Index passed_ = 0;       ///< steps whose bursts have all left
  std::deque<Answer> answers_;
  Index statuses_ = 0;  ///< to write
};

}  // namespace acim::estimate
