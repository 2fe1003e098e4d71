#pragma once

#include <vector>

#include "acim/soc/memory/burst_engine.hpp"
#include "acim/soc/memory/dma_driver.hpp"
#include "acim/soc/tile/sram_port.hpp"
#include "acim/soc/tile/step_gate.hpp"

namespace acim::soc {

/// The engine of the host node's or the DRAM node's `dma` tasks: it loads streams from external
/// memory and stores them there. A step starts only once the SRAM has granted it, so a read is
/// never issued without room to land.
///
/// A command is also the doorbell: the descriptors of its samples must be armed before it arrives.
/// Its Completion follows the data and, at the end of a sample, the descriptors' status.
class TensorDma final : public Block {
 public:
  tlm::tlm_initiator_socket<> memory{"memory"};
  StepGate gate;
  SramPort sram{*this};
  CompletionPort completions{*this, "completions"};

  /// `driver` gives the chains of the plan's tasks, and need not outlive this call.
  TensorDma(const sc_core::sc_module_name& name, Context& context,
            const config::MemoryConfig& config, const NodePlan& plan, const DmaDriver& driver);

 private:
  enum class State {
    idle,
    input_starved,
    output_blocked,
    transfer_wait,
    descriptor_stall,
    translation_stall,
    tag_stall,
    busy,
  };

  /// One `dma` task, and the engine's channel with the same number.
  struct Lane {
    int task = 0;
    bool loads = false;
    Index next_step = 0;
    Index under_way = 0;     ///< steps between their start and their completion
    Fifo<Step> moving{};     ///< in the burst engine
    Fifo<Step> finishing{};  ///< that end a command, and wait only for their descriptors
  };

  void step(Cycle now) override;
  void check_drained() const override { engine_.check_drained(); }

  bool can_start(const Step& step, Cycle now);
  void start(const Step& step, Cycle now);
  void move(const Step& step, Bytes data, Cycle now);
  void take_replies(Cycle now);
  void write_finished(Cycle now);
  void complete(int channel, Cycle now);
  void read_doorbell(int channel, Cycle now);
  bool reads_dram(const Step& step) const;
  State state_for(BurstEngine::Activity activity) const;

  const NodePlan& plan_;
  BurstEngine engine_;
  std::vector<Lane> lanes_;
  std::vector<int> channel_of_task_;
  int write_turn_ = 0;

  StateTimer state_{
      *this,
      {{"idle_cycles", "No command"},
       {"input_starved_cycles", "Nothing under way, and a step waits for its input"},
       {"output_blocked_cycles", "Nothing under way, and a step waits for room to land"},
       {"transfer_wait_cycles", "Nothing to issue, and steps wait for memory or the SRAM"},
       {"descriptor_stall_cycles", "A step waits for its descriptor to be fetched"},
       {"translation_stall_cycles", "A burst waits for a page-table walk or a page fault"},
       {"tag_stall_cycles", "An access waits for a free tag, or for the target to accept the last"},
       {"busy_cycles", "An access is issued"}}};
};

}  // namespace acim::soc
