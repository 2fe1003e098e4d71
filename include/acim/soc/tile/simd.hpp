#pragma once

#include <deque>
#include <memory>

#include "acim/result/counter_kinds.hpp"
#include "acim/result/measurement.hpp"
#include "acim/soc/filled_links.hpp"
#include "acim/soc/tile/engine_timer.hpp"
#include "acim/soc/tile/firing.hpp"
#include "acim/soc/tile/sram_port.hpp"

namespace acim::soc {

/// The vector unit. It adds up the arrays' codes and finishes their steps, and runs the `simd`
/// tasks. A step's operands are read, computed and written in three stages that overlap with
/// those of other steps; the lanes do one thing at a time.
class Simd final : public Block {
 public:
  StepGate gate;
  SramPort sram{*this};
  std::deque<LinkIn<Firing>> codes;  ///< from each ADC bank
  CompletionPort ace_completions{*this, "ace_completions"};
  CompletionPort simd_completions{*this, "simd_completions"};

  Simd(const sc_core::sc_module_name& name, Context& context, const config::SimdConfig& config,
       const NodePlan& plan);

  /// Adds what it did for each task, by the task's place in the program.
  void add_tallies(std::vector<result::TaskTally>& tallies) const;

 private:
  struct Job {
    Step step;
    std::vector<std::int32_t> totals;
    Index firings = 0;
    std::optional<Access> operands;
    std::optional<Access> table;  ///< of a gather
  };

  struct Share {
    Fifo<std::unique_ptr<Job>> combining;  ///< consecutive steps that lack some firings
    Cycle cycles = 0;
    Range first_sample;
  };

  void step(Cycle now) override;
  void check_drained() const override;

  void take_replies(Cycle now);
  void request_table(Job& job, Cycle now);
  void start_reads(Cycle now);
  void compute(Cycle now);
  void combine(Cycle now);
  void add_codes(Firing firing);
  void occupy_lanes(int task, Cycle cycles, Cycle now);
  Index jobs() const {
    return static_cast<Index>(combined_.size() + reading_.size() + ready_.size());
  }

  const config::SimdConfig config_;
  const NodePlan& plan_;
  std::vector<Share> shares_;  ///< for each of the node's tasks
  FilledLinks banks_with_codes_;
  Fifo<std::unique_ptr<Job>> combined_;
  Fifo<std::unique_ptr<Job>> reading_;
  Fifo<std::unique_ptr<Job>> ready_;
  Cycle lanes_free_ = 0;
  std::string_view lanes_task_;  ///< for the trace
  Index writes_ = 0;
  Staging staging_;
  Bytes results_;

  EngineTimer state_{*this, "No codes have come from the arrays, and no simd task has a command",
                     result::kSimdBusy.meaning};
  Counter operations_{*this, result::kOperations};
  Counter combine_time_{
      *this, {"combine_time", "cycles", "Of the busy cycles, those that shift and add ADC codes"}};
  Counter high_water_{
      *this, {"queue_high_water", "steps", "The most steps waiting for operands or for the lanes"}};
  std::optional<Counter> call_bytes_;  ///< only where the unit stands for the host's processor
};

}  // namespace acim::soc
