#include "estimate/token_run.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include "acim/artifact/phases.hpp"
#include "acim/result/statistics.hpp"
#include "estimate/analog_unit.hpp"
#include "estimate/crowded_network.hpp"
#include "estimate/dma_channel.hpp"
#include "estimate/phase_order.hpp"
#include "estimate/steady.hpp"
#include "estimate/systolic_unit.hpp"

namespace acim::estimate {
namespace {

/// No more samples are followed than fit in so many steps and blocks, unless an interval needs
/// them.
constexpr Index kFollowedSteps = 100'000;
/// The steps of a sample share these blocks, but each may have the least.
constexpr Index kFollowedBlocks = 25'000;
constexpr Index kLeastBlocks = 32;
/// Packets are followed link by link if a sample has no more hops than this. Some count as a step.
constexpr Index kMostHops = 2'000'000;
constexpr Index kHopsForStep = 16;
constexpr Index kLeastBatches = 2;

Index blocks_for_each_step(const Work& work) {
  Index steps = 1;
  for (const TaskWork& task : work.tasks) steps += task.cost.step.product ? task.cost.steps : 0;
  return std::max(kLeastBlocks, kFollowedBlocks / steps);
}

class TokenRun {
 public:
  TokenRun(const Loads& loads, Index samples) : work_(loads.work), machine_(loads) {
    build_network();
    std::map<int, NodeTasks> nodes;
    tasks_.reserve(work_.tasks.size());
    for (int number = 0; number < std::ssize(work_.tasks); ++number) {
      const artifact::Task& task = work_.program.tasks[number];
      std::vector<Stepper*>& fellows = nodes[task.node][task.engine];
      tasks_.emplace_back(machine_, plan_, number).place = fellows.size();
      fellows.push_back(&tasks_.back());
      steps_ += work_.tasks[number].cost.steps;
    }
    for (auto& [node, tasks] : nodes) build_node(node, tasks);
    const Index batch = plan_.batch = artifact::turn_samples(work_.program, work_.chip);
    const Index least = batch == 1 ? result::kLeastSamplesForInterval : kLeastBatches * batch;
    // Whole batches are left out, so that the last one is as full as the run's.
    const Index spared = std::max<Index>(0, samples - std::max(least, kFollowedSteps / steps_));
    wanted_ = samples - spared / batch * batch;
    phases_.emplace(machine_, plan_, tasks_);
    plan_.samples = wanted_;
    plan_.on_completion = [this](const Stepper& task) { note_completion(task); };
    incomplete_.assign(wanted_, std::ssize(tasks_));
    unstored_.assign(wanted_, std::ranges::count_if(tasks_, stores_output));
    finished_.resize(wanted_);
  }

  Course run() && {
    machine_.agenda.open();
    for (Stepper& task : tasks_) task.resume();
    for (DmaChannel* channel : channels_) channel->wake_at(0);
    machine_.agenda.run();
    check_finished();
    return course();
  }

 private:
  using NodeTasks = std::map<artifact::Engine, std::vector<Stepper*>>;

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
      steps_ += hops / kHopsForStep;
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
      steps_ += add_engine<SystolicUnit>(products, products, blocks_for_each_step(work_)).blocks();
    for (Stepper* task : tasks[artifact::Engine::dma]) {
      Tags& tags = tags_.try_emplace(node, machine_).first->second;
      channels_.push_back(&add_engine<DmaChannel>({&task, 1}, plan_, tags, *task));
    }
  }

  void note_completion(const Stepper& task) {
    const Index sample = std::ssize(task.completions()) - 1;
    if (stores_output(task)) {
      finished_[sample] = std::max(finished_[sample], task.completions().back());
      if (--unstored_[sample] == 0) plan_.finished.add(finished_[sample], machine_.now());
    }
    phases_->note_completion(task);
    if (--incomplete_[sample] == 0 && plan_.samples == wanted_ && plan_.batch == 1)
      stop_if_steady(sample + 1);
  }

  /// Lets the pipeline drain, if the samples still to come would only repeat the latest.
  void stop_if_steady(Index finished) {
    Index claimed = 0;
    std::vector<std::span<const double>> completions;
    for (const Stepper& task : tasks_) {
      claimed = std::max(claimed, task.sample() + 1);
      completions.emplace_back(task.completions());
    }
    if (claimed >= wanted_) return;
    const std::optional<double> gap = steady_gap(completions);
    if (!gap) return;
    plan_.samples = claimed;
    steady_sample_ = finished;
    steady_gap_ = *gap;
  }

  void check_finished() const {
    if (incomplete_[plan_.samples - 1] == 0) return;
    std::vector<artifact::Wait> waits;
    for (const Stepper& task : tasks_) {
      if (task.sample() == plan_.samples) continue;
      for (const artifact::Wait& wait : task.waits()) waits.push_back(wait);
    }
    ensure(!waits.empty(), "the estimate stopped, though no task waits for a buffer");
    fail<ChipFailure>("{}", artifact::describe_deadlock(work_.program, waits));
  }

  Course course() const {
    Course course{{finished_.begin(), finished_.begin() + plan_.samples}, 0, {}};
    for (const Stepper& task : tasks_) {
      course.quiet = std::max(course.quiet, task.completions().back());
      course.first_sample.push_back(task.first_sample());
    }
    if (plan_.samples < wanted_)
      course.insert(steady_sample_, wanted_ - plan_.samples, steady_gap_);
    return course;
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
  Index steps_ = 0;   ///< and blocks, in one sample
  Index wanted_ = 0;  ///< samples
  /// For each sample, the tasks that have yet to complete it, and those of them that store it.
  std::vector<Index> incomplete_;
  std::vector<Index> unstored_;
  std::vector<double> finished_;
  Index steady_sample_ = 0;
  double steady_gap_ = 0;
};

}  // namespace

void Course::repeat_batch(Index batch, Index count) {
  const double period = finished[2 * batch - 1] - finished[batch - 1];
  const Index end = 2 * batch;
  for (double& time : std::span(finished).subspan(end)) time += period * real(count);
  finished.insert(finished.begin() + end, count * batch, 0);
  for (Index added = end; added < end + count * batch; ++added)
    finished[added] = finished[added - batch] + period;
  quiet += period * real(count);
}

void Course::insert(Index sample, Index count, double gap) {
  const double delay = gap * real(count);
  for (double& time : std::span(finished).subspan(sample)) time += delay;
  finished.insert(finished.begin() + sample, count, 0);
  for (Index added = sample; added < sample + count; ++added)
    finished[added] = finished[added - 1] + gap;
  quiet += delay;
}

Course run_tokens(const Loads& loads, Index samples) { return TokenRun(loads, samples).run(); }

}  // namespace acim::estimate
