#include "acim/soc/tile/simd.hpp"

#include "acim/artifact/sum_check.hpp"
#include "acim/perf/cost.hpp"
#include "acim/result/counter_kinds.hpp"

namespace acim::soc {
namespace {

constexpr Index kMostJobs = 4;  // steps that have operand registers

bool is_gather(const TaskPlan& task) {
  return task.task->operation.kernel == kernel::Kernel::gather;
}
bool is_analog(const TaskPlan& task) { return task.task->engine == artifact::Engine::ace; }

}  // namespace

Simd::Simd(const sc_core::sc_module_name& name, Context& context, const config::SimdConfig& config,
           const NodePlan& plan)
    : Block(name, context),
      gate(*this, plan, artifact::Engine::simd),
      config_(config),
      plan_(plan),
      shares_(plan.tasks.size()) {
  for (const int slot : plan.array_slots) {
    banks_with_codes_.watch(codes.emplace_back(*this, ("codes_" + std::to_string(slot)).c_str()));
  }
  if (std::ranges::any_of(plan.tasks, &TaskPlan::host_call_bytes)) {
    call_bytes_.emplace(*this, result::kCallBytes);
  }
}

void Simd::step(Cycle now) {
  gate.poll(now);
  ace_completions.flush(now);
  simd_completions.flush(now);
  take_replies(now);
  if (lanes_free_ <= now) compute(now);
  if (lanes_free_ <= now && jobs() < kMostJobs) combine(now);
  start_reads(now);
  high_water_.raise_to(jobs());
  state_.update(EngineTimer::work(lanes_free_ > now, jobs() + writes_ > 0), gate.stall(), now,
                lanes_task_);
}

void Simd::take_replies(Cycle now) {
  while (sram.replies.peek(now, kWrite) != nullptr) {
    const Step step = sram.replies.pop(now, kWrite).step;
    const TaskPlan& task = plan_.tasks[step.task];
    (is_analog(task) ? ace_completions : simd_completions).finish(step, now);
    if (step.index < task.steps) shares_[step.task].first_sample.end = now;
    --writes_;
  }
  while (sram.replies.peek(now, kRead) != nullptr) {
    Job& job = *reading_.front();
    const bool wants_table = is_gather(plan_.tasks[job.step.task]) && !job.operands;
    if (wants_table && !sram.requests.can_send(now, kRead)) return;
    (job.operands ? job.table : job.operands) = sram.replies.pop(now, kRead);
    if (wants_table) request_table(job, now);
    (wants_table ? reading_ : ready_).push(reading_.pop());
  }
}

void Simd::request_table(Job& job, Cycle now) {
  const TaskPlan& task = plan_.tasks[job.step.task];
  kernel::View indices;
  if (plan_.has_values) {
    staging_.unpack(task, *job.operands);
    indices = staging_.views()[1];
  } else {
    indices.data =
        plan_.program->tensors[task.task->operation.inputs[1].tensor].constant->bytes().data();
  }
  std::vector<Range> runs;
  task.routine->looked_up_runs(task.nest_step(job.step.index).first, indices, runs);
  sram.requests.send(read_table(plan_, job.step, runs), now, kRead);
}

void Simd::start_reads(Cycle now) {
  while (sram.requests.can_send(now, kRead)) {
    std::unique_ptr<Job> job;
    if (!combined_.empty()) {
      job = combined_.pop();
    } else {
      // The last registers are kept for the arrays, whose time costs most.
      const auto step = gate.start(now, [&](const Step&) { return jobs() < kMostJobs - 1; });
      if (!step) return;
      job = std::make_unique<Job>();
      job->step = *step;
      if (step->index == 0) shares_[step->task].first_sample.first = now;
    }
    // The arrays have had an `ace` task's input, and a gather's table must await its indices.
    const TaskPlan& task = plan_.tasks[job->step.task];
    const Range sources{is_analog(task) || is_gather(task) ? 1 : 0, std::ssize(task.sources)};
    sram.requests.send(read_step(plan_, job->step, sources), now, kRead);
    reading_.push(std::move(job));
  }
}

void Simd::compute(Cycle now) {
  if (ready_.empty() || !sram.requests.can_send(now, kWrite)) return;
  const std::unique_ptr<Job> job = ready_.pop();
  const TaskPlan& task = plan_.tasks[job->step.task];
  if (plan_.has_values) {
    if (job->operands) staging_.unpack(task, *job->operands);
    if (job->table) staging_.unpack(task, *job->table);
    const std::size_t inputs = task.task->operation.inputs.size();
    const auto views = job->operands ? staging_.views() : std::span<const kernel::View>{};
    const auto operands = views.last(task.sources.size() - inputs);
    const kernel::Steps step = task.nest_step(job->step.index);
    const Index pitch = task.step_bytes / task.element_bytes;
    results_.resize(task.step_bytes);
    if (is_analog(task)) {
      task.routine->finish(step, job->totals.data(), operands, results_.data(), pitch);
    } else {
      task.routine->run(step, {views.first(inputs), operands}, results_.data(), pitch);
    }
  }
  operations_ += task.simd_operations;
  if (call_bytes_) *call_bytes_ += task.host_call_bytes;
  occupy_lanes(job->step.task, task.simd_cycles, now);
  wake_at(lanes_free_);
  sram.requests.send_at(write_step(plan_, job->step, results_), now,
                        lanes_free_ + config_.pipeline_cycles - 1, kWrite);
  ++writes_;
}

void Simd::combine(Cycle now) {
  banks_with_codes_.for_each([&](std::size_t position) {
    LinkIn<Firing>& bank = codes[position];
    if (bank.peek(now) == nullptr) return;
    Firing firing = bank.take();
    const analog::FiringTime& time = firing.region->time;
    const Cycle cycles = perf::combine_cycles(config_, time.conversions);
    Range& first_sample = shares_[firing.step.task].first_sample;
    if (firing.step.index == 0 && first_sample.first == 0) first_sample.first = now - time.latency;
    operations_ += time.conversions;
    combine_time_ += cycles;
    occupy_lanes(firing.step.task, cycles, now);
    bank.release(lanes_free_);
    add_codes(std::move(firing));
  });
  if (lanes_free_ > now) wake_at(lanes_free_);
}

void Simd::add_codes(Firing firing) {
  const TaskPlan& task = plan_.tasks[firing.step.task];
  Fifo<std::unique_ptr<Job>>& combining = shares_[firing.step.task].combining;
  // Each array fires a task's steps in order, so a step that is new comes last.
  const Index position = combining.empty() ? 0 : firing.step.index - combining.front()->step.index;
  if (position == static_cast<Index>(combining.size())) {
    combining.push(std::make_unique<Job>());
    combining.back()->step = firing.step;
    if (plan_.has_values) combining.back()->totals.resize(task.step_bytes / task.element_bytes);
  }
  Job& job = *combining[position];
  if (plan_.has_values) {
    const auto totals = job.totals.begin() + firing.region->outputs.first;
    const std::vector<std::int32_t>& added = firing.values->totals;
    std::transform(added.begin(), added.end(), totals, totals, std::plus{});
  }
  if (++job.firings < std::ssize(task.regions)) return;
  artifact::check_accumulators(job.totals, config_, *task.task);
  const bool has_operands = task.sources.size() > 1;
  (has_operands ? combined_ : ready_).push(combining.pop());
}

void Simd::occupy_lanes(int task, Cycle cycles, Cycle now) {
  lanes_free_ = std::max(lanes_free_, now) + cycles;
  shares_[task].cycles += cycles;
  lanes_task_ = plan_.tasks[task].task->name;
}

void Simd::check_drained() const {
  const bool combining =
      std::ranges::any_of(shares_, [](const Share& share) { return !share.combining.empty(); });
  if (combining || jobs() + writes_ > 0) fail<ChipFailure>("{} ends with steps under way", path());
}

void Simd::add_tallies(std::vector<result::TaskTally>& tallies) const {
  for (std::size_t task = 0; task < shares_.size(); ++task) {
    if (shares_[task].cycles == 0) continue;
    result::TaskTally& tally = tallies[plan_.tasks[task].id];
    tally.simd_cycles = shares_[task].cycles;
    tally.first_sample = shares_[task].first_sample;
  }
}

}  // namespace acim::soc
