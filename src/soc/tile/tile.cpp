#include "acim/soc/tile/tile.hpp"

#include "acim/soc/control/controller.hpp"
#include "acim/soc/control/host_interface.hpp"
#include "acim/soc/memory/dram_port.hpp"
#include "acim/soc/memory/tensor_dma.hpp"
#include "acim/soc/noc/mesh.hpp"
#include "acim/soc/tile/adc_bank.hpp"
#include "acim/soc/tile/array.hpp"
#include "acim/soc/tile/dma.hpp"
#include "acim/soc/tile/sequencer.hpp"
#include "acim/soc/tile/simd.hpp"
#include "acim/soc/tile/sram.hpp"
#include "acim/soc/tile/systolic.hpp"

namespace acim::soc {
namespace {

using artifact::Engine;

constexpr LinkShape kNotices{.depth = 8};

}  // namespace

template <class Part, class... Arguments>
Part* Tile::add(const std::string& name, Arguments&&... arguments) {
  blocks_.push_back(
      std::make_unique<Part>(name.c_str(), context_, std::forward<Arguments>(arguments)...));
  return static_cast<Part*>(blocks_.back().get());
}

Tile::Tile(const sc_core::sc_module_name& name, Context& context, const config::Chip& chip,
           const NodePlan& plan, const DmaDriver& driver, result::Timeline& timeline)
    : sc_module(name), context_(context), chip_(chip), plan_(plan), timeline_(timeline) {
  dma_ = add<Dma>("dma", chip, plan);
  if (plan.serves_bursts) {
    dram_port_ = add<DramPort>("port", plan.has_values);
    wire_bursts(dram_port_->network);
  }
  if (plan.tasks.empty()) return;

  if (plan.node == chip.noc.host_terminal()) {
    control_ = add<HostInterface>("controller", *plan.program, chip);
  } else {
    control_ = add<Controller>("controller", *plan.program, chip, plan.node);
  }
  sram_ = add<Sram>("sram", chip.sram, artifact::sram_bytes(chip, plan.node), plan);
  control_->orders.connect(sram_->orders, kNotices);

  sram_->serve(dma_->sram, kDmaRead, kDmaWrite);
  sram_->dispatches.connect(dma_->dispatches, kNotices);
  dma_->updates.connect(sram_->updates, kNotices);
  control_->mail_out.connect(dma_->mail_out, kNotices);
  dma_->mail_in.connect(control_->mail_in, kNotices);

  if (uses(Engine::simd) || uses(Engine::ace)) {
    simd_ = add<Simd>("simd", chip.simd, plan);
    sram_->serve(simd_->sram, kSimdRead, kSimdWrite);
  }
  if (uses(Engine::simd)) wire_engine(Engine::simd, simd_->gate, simd_->simd_completions);
  if (uses(Engine::ace)) build_analog_engine();
  if (uses(Engine::systolic)) {
    systolic_ = add<Systolic>("systolic", chip, plan, timeline);
    sram_->serve(systolic_->sram, kSequencerRead, kSystolicWrite);
    wire_engine(Engine::systolic, systolic_->gate, systolic_->completions);
    wire_bursts(systolic_->dram.port);
  }
  if (uses(Engine::dma)) {
    tensor_dma_ = add<TensorDma>("tensor_dma", chip.memory, plan, driver);
    sram_->serve(tensor_dma_->sram, kTensorDmaRead, kTensorDmaWrite);
    wire_engine(Engine::dma, tensor_dma_->gate, tensor_dma_->completions);
  }
}

Tile::~Tile() {
  while (!blocks_.empty()) blocks_.pop_back();  // newest first, as ~Chip says
}

void Tile::attach_to(Mesh& mesh) { mesh.attach(plan_.node, dma_->to_network, dma_->from_network); }

void Tile::attach_to(PowerGovernor& governor) {
  for (Array* array : arrays_) governor.attach(array->power.value());
}

bool Tile::uses(Engine engine) const {
  return std::ranges::any_of(plan_.tasks,
                             [&](const TaskPlan& task) { return task.task->engine == engine; });
}

void Tile::wire_engine(Engine engine, StepGate& gate, CompletionPort& completions) {
  const auto position = static_cast<std::size_t>(engine);
  control_->commands[position].connect(
      gate.commands, {chip_.controller.queue_commands, static_cast<int>(plan_.tasks.size())});
  completions.connect(control_->completions[position], kNotices);
  sram_->pace(gate, engine);
}

void Tile::wire_bursts(BurstPort& port) {
  port.out.connect(dma_->bursts_out, {.depth = 2, .channels = kTrafficClasses});
  dma_->bursts_in.connect(port.in, kNotices);
}

void Tile::build_analog_engine() {
  Sequencer& sequencer = *add<Sequencer>("sequencer", chip_.sequencer, plan_);
  sram_->serve(sequencer.sram, kSequencerRead, std::nullopt);
  wire_engine(Engine::ace, sequencer.gate, simd_->ace_completions);
  for (int position = 0; position < std::ssize(plan_.array_slots); ++position)
    build_array(sequencer, position);
}

void Tile::build_array(Sequencer& sequencer, int position) {
  const int slot = plan_.array_slots[position];
  const std::string path = artifact::array_path(*plan_.program, {plan_.node, slot});
  const auto name = [&](std::string_view block) { return fmt::format("{}_{}", block, slot); };
  Array& array = *add<Array>(name("array"), path + ".array", plan_,
                             chip_.costs.power.analog_cap_w.has_value());
  AdcBank& bank = *add<AdcBank>(name("adc"), path + ".adc", plan_, timeline_);
  arrays_.push_back(&array);
  adc_banks_.push_back(&bank);

  // A pipelined bank holds the codes of every firing in flight, beside those being added up.
  Index in_flight = 1;
  for (const TaskPlan& task : plan_.tasks) {
    for (const RegionPlan& region : task.regions) {
      in_flight = std::max(in_flight, ceil_div(region.time.latency, region.time.interval));
    }
  }
  Sequencer::ArrayPort& port = sequencer.arrays[position];
  port.firings.connect(array.firings, {chip_.sequencer.input_registers});
  array.fired.connect(port.fired, kNotices);
  array.columns.connect(bank.columns);
  bank.codes.connect(simd_->codes[position], {static_cast<int>(in_flight) + 1});
}

std::vector<artifact::Wait> Tile::waits() const {
  return sram_ ? sram_->waits() : std::vector<artifact::Wait>{};
}

void Tile::add_tallies(std::vector<result::TaskTally>& tallies) const {
  if (simd_) simd_->add_tallies(tallies);
  if (systolic_) systolic_->add_tallies(tallies);
  for (const AdcBank* bank : adc_banks_) bank->add_tallies(tallies);
}

}  // namespace acim::soc
