#pragma once

#include <deque>

#include "acim/result/counter_kinds.hpp"
#include "acim/soc/tile/engine_timer.hpp"
#include "acim/soc/tile/firing.hpp"
#include "acim/soc/tile/sram_port.hpp"

namespace acim::soc {

/// The ACE sequencer. For each step of a command it fetches the input vector from SRAM, while the
/// step before is still firing, and hands every region's array its share.
class Sequencer final : public Block {
 public:
  struct ArrayPort {
    LinkOut<Firing> firings;
    LinkIn<Fired> fired;
    Fifo<Firing> fetched;
    int backlog = 0;  ///< firings from the start of their fetch to their end

    ArrayPort(Sequencer& owner, const std::string& name);
  };

  StepGate gate;
  SramPort sram{*this};
  std::deque<ArrayPort> arrays;

  Sequencer(const sc_core::sc_module_name& name, Context& context,
            const config::SequencerConfig& config, const NodePlan& plan);

 private:
  void step(Cycle now) override;
  void start_steps(Cycle now);
  void distribute(const Access& reply);

  const config::SequencerConfig config_;
  const NodePlan& plan_;
  Staging staging_;
  Index backlog_ = 0;
  Index fetched_ = 0;  ///< of the backlog

  EngineTimer state_{*this, "No command is waiting", "An array has a firing"};
  Counter steps_{*this, result::kSequencerSteps};
  Counter high_water_{*this, {"queue_high_water", "firings", "The most firings under way at once"}};
};

}  // namespace acim::soc
