#pragma once

#include <functional>

#include "acim/soc/memory/tensor_dma.hpp"
#include "acim/soc/tile/sram.hpp"

namespace acim::test {

/// A program that copies host tensor 0 to the last tensor, by `dma` tasks that all run on one node.
struct CopyProgram {
  artifact::Program program;

  /// The first task reads `view`, whose loops are `loops`, from an input of `elements`.
  CopyProgram(DType type, Index elements, const Shape& loops, int step_loops,
              const kernel::Affine& view)
      : type_(type),
        steps_(element_count({loops.begin(), loops.begin() + step_loops})),
        results_(element_count(loops) / steps_) {
    program.layers.emplace_back();
    add_tensor(artifact::Home::host, elements);
    add_tensor(artifact::Home::stream, steps_ * results_);
    add_task(loops, step_loops, view);
  }

  /// Copies the last tensor, through a buffer of `tokens` steps, to a new one.
  CopyProgram& then(artifact::Home home, Index tokens) {
    add_tensor(home, steps_ * results_);
    artifact::Task& task = add_task({steps_, results_}, 1, {0, {results_, 1}});
    Index& address = home == artifact::Home::stream ? dram_used_ : sram_used_;
    task.buffers.push_back({task.output - 1, {0, results_}, tokens, address});
    address += tokens * results_ * size_of(type_);
    return *this;
  }

  /// Shares the first task's steps among `ways` tasks.
  CopyProgram& split_load(Index ways) {
    program.tasks[0].step_stride = ways;
    for (Index way = 1; way < ways; ++way) {
      program.tasks.push_back(program.tasks[0]);
      program.tasks.back().first_step = way;
    }
    return *this;
  }

 private:
  void add_tensor(artifact::Home home, Index elements) {
    program.tensors.push_back(
        {"t" + std::to_string(program.tensors.size()), type_, {elements}, {}, {}});
    program.flows.push_back({.home = home, .token_elements = results_, .routing = {}});
  }

  artifact::Task& add_task(const Shape& loops, int step_loops, const kernel::Affine& view) {
    artifact::Task& task = program.tasks.emplace_back();
    task.output = static_cast<int>(program.tensors.size()) - 1;
    task.name = "copy" + std::to_string(task.output);
    task.node = program.chip.noc.host_terminal();
    task.engine = artifact::Engine::dma;
    task.operation.kernel = kernel::Kernel::copy;
    task.operation.loops = loops;
    task.operation.inputs.push_back({.tensor = task.output - 1, .address = view, .guards = {}});
    task.step_loops = step_loops;
    task.output_pitch = results_;
    return task;
  }

  DType type_;
  Index steps_;
  Index results_;
  Index sram_used_ = 0;
  Index dram_used_ = 40;  // so that rings are not aligned
};

/// Stands for the controller: one command for each task and sample, as far as the ring allows.
class Commander final : public soc::Block {
 public:
  soc::LinkOut<soc::Command> commands{*this, "commands"};
  soc::LinkIn<soc::Completion> completions{*this, "completions"};
  soc::LinkOut<soc::TileOrder> orders{*this, "orders"};
  soc::LinkIn<soc::Dispatch> dispatches{*this, "dispatches"};  ///< in the stream DMA's place

  std::function<void(Index sample)> prepare;
  std::function<void(Index sample)> finish;
  std::function<void(Cycle now)> meddle = [](Cycle /*now*/) {};
  /// When to cancel. The reset to the first unfinished sample follows once all is quiet.
  Cycle cancel_at = soc::kNever;
  std::vector<Cycle> finished;

  Commander(const sc_core::sc_module_name& name, soc::Context& context, const soc::NodePlan& plan,
            Index samples, Index ring_samples)
      : Block(name, context),
        plan_(plan),
        samples_(samples),
        ring_samples_(ring_samples),
        issued_(plan.tasks.size()),
        completed_(plan.tasks.size()) {}

 private:
  static constexpr Cycle kDrainCycles = 100000;

  void step(Cycle now) override {
    meddle(now);
    while (dispatches.peek(now) != nullptr) dispatches.pop(now);
    while (completions.peek(now) != nullptr) ++completed_[completions.pop(now).task];
    while (std::ssize(finished) < std::ranges::min(completed_)) {
      finish(std::ssize(finished));
      finished.push_back(now);
    }
    if (!recovering(now)) issue(now);
  }

  bool recovering(Cycle now) {
    if (cancel_at == soc::kNever) return false;
    const Cycle reset_at = cancel_at + kDrainCycles;
    for (const Cycle cycle : {cancel_at, reset_at, reset_at + kDrainCycles}) {
      if (cycle > now) wake_at(cycle);
    }
    if (now == cancel_at) orders.send({soc::TileOrder::Kind::cancel, 0}, now);
    if (now == reset_at) {
      orders.send({soc::TileOrder::Kind::reset, std::ssize(finished)}, now);
      std::ranges::fill(issued_, std::ssize(finished));
      completed_ = issued_;
    }
    return cancel_at <= now && now < reset_at + kDrainCycles;
  }

  void issue(Cycle now) {
    while (prepared_ < std::min(samples_, std::ssize(finished) + ring_samples_))
      prepare(prepared_++);
    for (int task = 0; task < std::ssize(issued_); ++task) {
      const Index steps = plan_.tasks[task].steps;
      while (issued_[task] < prepared_ && commands.can_send(now, task)) {
        commands.send({task, issued_[task]++ * steps, steps}, now, task);
      }
    }
  }

  const soc::NodePlan& plan_;
  Index samples_;
  Index ring_samples_;
  Index prepared_ = 0;
  std::vector<Index> issued_;
  std::vector<Index> completed_;
};

/// A tensor DMA with its SRAM, a commander and a driver. The test binds `dma.memory`.
struct DmaBench : sc_core::sc_module {
  static constexpr soc::Address kHostBase = 1 << 16;

  const artifact::Program& program;
  soc::Context& context;
  std::vector<soc::NodePlan> plans;
  const soc::NodePlan& plan = plans[program.chip.noc.host_terminal()];
  soc::DmaDriver driver{program, program.chip.memory, kHostBase};
  soc::Sram sram{"sram", context, program.chip.sram, 1 << 16, plan};
  soc::TensorDma dma{"dma", context, program.chip.memory, plan, driver};
  Commander commander;
  std::vector<soc::Bytes> outputs;

  DmaBench(const sc_core::sc_module_name& name, soc::Context& shared, const artifact::Program& copy,
           Index samples, bool values = true)
      : sc_module(name),
        program(copy),
        context(shared),
        plans(plan_with(copy, values)),
        commander("commander", context, plan, samples, driver.ring_samples()) {
    sram.serve(dma.sram, soc::kTensorDmaRead, soc::kTensorDmaWrite);
    sram.pace(dma.gate, artifact::Engine::dma);
    commander.commands.connect(dma.gate.commands, {4, static_cast<int>(plan.tasks.size())});
    commander.orders.connect(sram.orders);
    sram.dispatches.connect(commander.dispatches, {});
    dma.completions.connect(commander.completions, {2});
  }

  const char* kind() const override { return "acim_chip"; }

  soc::Bytes input(Index sample) const {
    soc::Bytes bytes(tensor_bytes(0));
    for (Index i = 0; i < std::ssize(bytes); ++i) bytes[i] = std::byte(scramble(sample << 32 | i));
    return bytes;
  }

  /// Has the commander play the driver on `memory`'s back door.
  template <class Memory>
  void drive(Memory& memory) {
    const auto write = [&memory](soc::Address address, std::span<const std::byte> bytes) {
      memory.write(address, bytes);
    };
    driver.write_standing_chains(write);
    commander.prepare = [this, write](Index sample) {
      write(driver.address_of(0, sample), input(sample));
      driver.arm(sample, write);
    };
    commander.finish = [this, &memory](Index sample) {
      const int tensor = driver.stored().at(0);
      memory.read(driver.address_of(tensor, sample), outputs.emplace_back(tensor_bytes(tensor)));
    };
  }

  result::Readings run() {
    context.run();
    context.check_drained();
    return context.read_counters(context.now());
  }

 private:
  Index tensor_bytes(int tensor) const {
    return element_count(program.tensors[tensor].shape) * size_of(program.tensors[tensor].type);
  }

  static std::vector<soc::NodePlan> plan_with(const artifact::Program& program, bool values) {
    artifact::Job job{program, program.chip, {}, 1, {}, {}, {}};
    if (values) job.load = [](Index /*sample*/) { return std::vector<Tensor>{}; };
    return soc::plan_nodes(job);
  }
};

}  // namespace acim::test
