#include "estimate/token_run.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include "acim/artifact/phases.hpp"
#include "estimate/analog_unit.hpp"
#include "estimate/crowded_network.hpp"
#include "estimate/dma_channel.hpp"
#include "estimate/phase_order.hpp"
#include "estimate/steady.hpp"
#include "estimate/systolic_unit.hpp"

namespace acim::estimate {
namespace {

/// The steps of a sample share these blocks, but each may have the least.
constexpr Index kFollowedBlocks = 25'000;
constexpr Index kLeastBlocks = 32;
/// Packets are followed link by link if a sample has no more hops than this.
constexpr Index kMostHops = 2'000'000;

Index blocks_for_each_step(const Work& work) {
  Index steps = 1;
  for (const TaskWork& task : work.tasks) steps += task.cost.step.product ? task.cost.steps : 0;
  return std::max(kLeastBlocks, kFollowedBlocks / steps);
}

class TokenRun {
 public:
  TokenRun(const Outline& outline, const Loads& loads, Index samples)
      : work_(loads.work), machine_(loads) {
    build_network();
    std::map<int, NodeTasks> nodes;
    tasks_.reserve(work_.tasks.size());
    for (int number = 0; number < std::ssize(work_.tasks); ++number) {
      const artifact::Task& task = work_.program.tasks[number];
      std::vector<Stepper*>& fellows = nodes[task.node][task.engine];
      tasks_.emplace_back(machine_, plan_, outline, number).place = fellows.size();
      fellows.push_back(&tasks_.back());
    }
    for (auto& [node, tasks] : nodes) build_node(node, tasks);
    plan_.samples = samples;
    plan_.batch = artifact::turn_samples(work_.program, work_.chip);
    plan_.on_completion = [this](const Stepper& task) { note_completion(task); };
    phases_.emplace(machine_, plan_, tasks_);
    stores_ = std::ranges::count_if(tasks_, stores_output);
  }

  Course run() && {
    machine_.agenda.open();
    for (Stepper& task : tasks_) task.resume();
    for (DmaChannel* channel : channels_) channel->wake_at(0);
    machine_.agenda.run();
    check_finished();
    for (const Stepper& task : tasks_) course_.first_sample.push_back(task.first_sample());
    return std::move(course_);
  }

 private:
  using NodeTasks = std::map<artifact::Engine, std::vector<Stepper*>>;

  /// A sample that some task has completed.
  struct Sample {
    Index incomplete = 0;  ///< tasks
    Index unstored = 0;    ///< outputs
    double stored = 0;
    double completed = 0;
  };

  static bool stores_output(const Stepper& task) {
    return task.work.memory && task.work.memory->on_host && !task.work.memory->loads;
  }

  template <class Kind, class... Arguments>
  Kind& add_engine(std::span<Stepper* const> tasks, Arguments&&... arguments) {
    auto made = std::make_unique<Kind>(machine_, std::forward<Arguments>(arguments)...);
    Kind& engine = *made;
    engines_.push_back(std::move(made));
    for (Stepper* task : tasks) task->connect(engine, *network_, tasks_);
    return engine;
  }

  void build_network() {
    if (const Index hops = crowded_hops(machine_.loads); hops > 0 && hops <= kMostHops) {
      network_ = std::make_unique<CrowdedNetwork>(machine_);
    } else {
      network_ = std::make_unique<OpenNetwork>(machine_);
    }
  }

  void build_node(int node, NodeTasks& tasks) {
    const std::vector<Stepper*>& analog = tasks[artifact::Engine::ace];
    if (const auto& vector = tasks[artifact::Engine::simd]; !vector.empty() || !analog.empty()) {
      auto& simd = add_engine<SimdUnit>(vector, node);
      if (!analog.empty()) add_engine<AnalogUnit>(analog, simd, analog);
    }
    if (const auto& products = tasks[artifact::Engine::systolic]; !products.empty())
      add_engine<SystolicUnit>(products, products, blocks_for_each_step(work_));
    for (Stepper* task : tasks[artifact::Engine::dma]) {
      Tags& tags = tags_.try_emplace(node, machine_).first->second;
      channels_.push_back(&add_engine<DmaChannel>({&task, 1}, plan_, tags, *task));
    }
  }

  void note_completion(const Stepper& task) {
    if (task.completed() > std::ssize(samples_)) samples_.push_back({std::ssize(tasks_), stores_});
    Sample& sample = samples_[task.completed() - 1];
    sample.completed = std::max(sample.completed, task.last_completion());
    if (stores_output(task)) {
      sample.stored = std::max(sample.stored, task.last_completion());
      if (--sample.unstored == 0) plan_.finished.add(sample.stored, machine_.now());
    }
    phases_->note_completion(task);
    if (--sample.incomplete > 0) return;
    course_.finished.push_back(sample.stored);
    course_.quiet = sample.completed;
    if (!course_.interval && task.completed() % plan_.batch == 0) stop_if_steady();
  }

  void stop_if_steady() {
    Milestone milestone{.time = machine_.now(), .events = machine_.agenda.events()};
    for (const Stepper& task : tasks_) {
      if (task.sample() == plan_.samples) return;  // the pipeline has begun to drain
      const double batches = real(task.started()) / real(task.work.cost.steps * plan_.batch);
      milestone.mean += batches / real(std::ssize(tasks_));
      milestone.leading = std::max(milestone.leading, batches);
    }
    const std::optional<double> period = steady_.add(milestone);
    if (!period) return;
    course_.interval = std::max(*period / real(plan_.batch), machine_.loads.most());
    course_.steady_from = std::ssize(course_.finished);
    if (plan_.samples == kEndless) return machine_.agenda.stop();
    // Whole batches are left out, so that the last one is as full as the run's.
    const Index claimed = std::ranges::max_element(tasks_, {}, &Stepper::sample)->sample() + 1;
    plan_.samples -= (plan_.samples - round_up(claimed, plan_.batch)) / plan_.batch * plan_.batch;
  }

  void check_finished() const {
    if (machine_.agenda.is_stopped() || std::ssize(course_.finished) == plan_.samples) return;
    std::vector<artifact::Wait> waits;
    for (const Stepper& task : tasks_) {
      if (task.sample() == plan_.samples) continue;
      for (const artifact::Wait& wait : task.waits()) waits.push_back(wait);
    }
    ensure(!waits.empty(), "the estimate stopped, though no task waits for a buffer");
    fail<ChipFailure>("{}", artifact::describe_deadlock(work_.program, waits));
  }

  const Work& work_;
  Machine machine_;
  Plan plan_;
  std::unique_ptr<Network> network_;
  std::vector<Stepper> tasks_;
  std::optional<PhaseOrder> phases_;
  std::map<int, Tags> tags_;  ///< of each node's tensor DMA
  std::vector<std::unique_ptr<Engine>> engines_;
  std::vector<DmaChannel*> channels_;
  Index stores_ = 0;  ///< the tasks that store an output
  std::vector<Sample> samples_;
  SteadyState steady_{real(work_.chip.memory.host.ring_samples) /
                      real(artifact::turn_samples(work_.program, work_.chip))};
  Course course_;
};

}  // namespace

Course run_tokens(const Outline& outline, const Loads& loads, Index samples) {
  return TokenRun(outline, loads, samples).run();
}

}  // namespace acim::estimate
