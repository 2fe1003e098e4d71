#pragma once

#include <memory>
#include <vector>

#include "acim/artifact/deadlock.hpp"
#include "acim/result/measurement.hpp"
#include "acim/soc/control/control_block.hpp"
#include "acim/soc/tile/node_plan.hpp"

namespace acim::soc {

class AdcBank;
class Array;
struct BurstPort;
class CompletionPort;
class Dma;
class DmaDriver;
class DramPort;
class Mesh;
class PowerGovernor;
class Sequencer;
class Simd;
class Sram;
class StepGate;
class Systolic;
class TensorDma;

/// The blocks of one node, wired together: an analog or a digital tile, or the host or DRAM node,
/// which has a tensor DMA in place of arrays. Blocks that no task uses are not built.
class Tile : public sc_core::sc_module {
 public:
  Tile(const sc_core::sc_module_name& name, Context& context, const config::Chip& chip,
       const NodePlan& plan, const DmaDriver& driver, result::Timeline& timeline);
  ~Tile() override;

  void attach_to(Mesh& mesh);
  void attach_to(PowerGovernor& governor);

  /// Null on a DRAM node that only serves bursts.
  ControlBlock* control() const { return control_; }
  /// Null unless this is the DRAM node, and digital tiles use it.
  DramPort* dram_port() const { return dram_port_; }
  /// Null without `dma` tasks.
  TensorDma* tensor_dma() const { return tensor_dma_; }

  std::vector<artifact::Wait> waits() const;
  void add_tallies(std::vector<result::TaskTally>& tallies) const;

 private:
  /// Builds a block that lives as long as the tile.
  template <class Part, class... Arguments>
  Part* add(const std::string& name, Arguments&&... arguments);
  bool uses(artifact::Engine engine) const;
  void wire_engine(artifact::Engine engine, StepGate& gate, CompletionPort& completions);
  void wire_bursts(BurstPort& port);
  void build_analog_engine();
  void build_array(Sequencer& sequencer, int position);

  Context& context_;
  const config::Chip& chip_;
  const NodePlan& plan_;
  result::Timeline& timeline_;
  std::vector<std::unique_ptr<Block>> blocks_;
  // Those that are needed again after they are wired.
  ControlBlock* control_ = nullptr;
  Sram* sram_ = nullptr;
  Dma* dma_ = nullptr;
  Simd* simd_ = nullptr;
  std::vector<Array*> arrays_;
  std::vector<const AdcBank*> adc_banks_;
  TensorDma* tensor_dma_ = nullptr;
  Systolic* systolic_ = nullptr;
  DramPort* dram_port_ = nullptr;
};

}  // namespace acim::soc
