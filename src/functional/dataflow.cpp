#include "functional/dataflow.hpp"

#include <algorithm>

#include "acim/artifact/deadlock.hpp"

namespace acim::functional {
namespace {

/// Input vectors and totals of this many bytes stay in the second-level cache beside the weights.
constexpr Index kBlockBytes = Index{96} * 1024;

/// Lets the oldest sample go, and makes room for a new one at the end.
void advance_history(const kernel::Declaration& declared, Tensor& kept) {
  const Index elements = element_count(declared.shape);
  if (kept.bytes().empty()) kept = {declared.type, {declared.history + elements}};
  std::shift_left(kept.bytes().begin(), kept.bytes().end(), elements * size_of(declared.type));
}

void check_acyclic(const artifact::Program& program, const artifact::Wiring& wiring) {
  if (wiring.order().size() == program.tasks.size()) return;
  std::vector<bool> runs(program.tasks.size());
  for (const int task : wiring.order()) runs[task] = true;
  std::vector<artifact::Wait> waits;
  for (int writer = 0; writer < std::ssize(runs); ++writer) {
    if (runs[writer]) continue;
    for (const artifact::BufferRef buffer : wiring.fed_by(writer)) {
      waits.push_back({buffer.task, buffer, false});
    }
  }
  fail<InputError>(
      "the functional engine runs each task over a whole sample, so tasks cannot feed each other; "
      "use --engine cycle. Here that would be a {}",
      artifact::describe_deadlock(program, waits));
}

}  // namespace

Dataflow::Dataflow(const artifact::Program& program, const config::Chip& chip,
                   const analog::Instance& instance, Observer observer)
    : program_(program),
      simd_(chip.simd),
      wiring_(program),
      host_(program),
      observer_(std::move(observer)) {
  check_acyclic(program, wiring_);
  cells_ = artifact::program_weights(program, chip, instance);
  for (const artifact::Task& task : program.tasks) {
    Prepared prepared{
        {task.operation, program.tensors, program.tensors[task.output].type, task.step_loops},
        {},
        artifact::driven_inputs(program, task),
        {program, chip, task, task.step_loops},
        artifact::step_series(task),
        {program, task, size_of(program.tensors[task.output].type)}};
    if (task.engine == artifact::Engine::ace)
      prepared.input_vector = artifact::make_walks(program, task)[0];
    tasks_.push_back(std::move(prepared));
  }
  for (const kernel::Declaration& tensor : program.tensors) {
    if (!tensor.constant) sample_bytes_ += element_count(tensor.shape) * size_of(tensor.type);
    has_history_ = has_history_ || tensor.history > 0;
  }
}

Workspace Dataflow::make_workspace() const {
  Workspace workspace;
  for (const artifact::Task& task : program_.tasks)
    workspace.activity.emplace_back(task.regions.size());
  return workspace;
}

void Dataflow::begin(Sample& sample, Index index, std::vector<Tensor> inputs) const {
  sample.index = index;
  host_.prepare(std::move(inputs), sample.values);
  for (std::size_t tensor = 0; has_history_ && tensor < program_.tensors.size(); ++tensor) {
    const kernel::Declaration& declared = program_.tensors[tensor];
    if (declared.history > 0) advance_history(declared, sample.values[tensor]);
  }
  for (const artifact::Task& task : program_.tasks) {
    const kernel::Declaration& output = program_.tensors[task.output];
    if (sample.values[task.output].bytes().empty())
      sample.values[task.output] = {output.type, output.shape};
  }
}

void Dataflow::run_all(Sample& sample, Workspace& workspace) const {
  for (const int task : order()) run_task(task, sample, workspace);
}

/// `compute(results, pitch)` gives the steps' results, in their places if those are evenly spaced.
template <class Compute>
void Dataflow::store(int task, kernel::Steps steps, Sample& sample, Workspace& workspace,
                     Compute&& compute) const {
  const artifact::Task& described = program_.tasks[task];
  const artifact::Scatter& scatter = tasks_[task].scatter;
  const kernel::Declaration& declared = program_.tensors[described.output];
  const Index size = size_of(declared.type);
  std::byte* output = sample.values[described.output].bytes().data() + declared.history * size;
  if (scatter.is_plain())
    return compute(output + scatter.origin(steps.first), scatter.pitch() / size * steps.stride);
  const Index results = artifact::results_per_step(described);
  workspace.results.resize(
      std::max<std::size_t>(workspace.results.size(), steps.count * results * size));
  compute(workspace.results.data(), results);
  for (Index step = 0; step < steps.count; ++step) {
    const std::byte* dense = &workspace.results[step * results * size];
    scatter.for_each_run(steps.first + step * steps.stride, [&](Range run, Index first) {
      std::copy_n(dense + first, run.size(), output + run.first);
    });
  }
}

void Dataflow::run_task(int task, Sample& sample, Workspace& workspace) const {
  const artifact::Task& described = program_.tasks[task];
  const kernel::Operation& operation = described.operation;
  workspace.views.clear();
  for (const auto* list : {&operation.inputs, &operation.operands}) {
    for (const kernel::Operand& operand : *list) {
      const kernel::Declaration& declared = program_.tensors[operand.tensor];
      const Tensor& value = declared.constant ? *declared.constant : sample.values[operand.tensor];
      workspace.views.push_back({value.bytes().data(), -declared.history});
    }
  }
  const std::span<const kernel::View> views = workspace.views;
  const kernel::Sources sources{views.first(operation.inputs.size()),
                                views.last(operation.operands.size())};
  for (const kernel::Steps steps : tasks_[task].series) {
    if (described.engine == artifact::Engine::ace) {
      fire(task, steps, sample, workspace);
      continue;
    }
    tasks_[task].check_sums(steps, views);
    store(task, steps, sample, workspace, [&](std::byte* results, Index pitch) {
      tasks_[task].routine.run(steps, sources, results, pitch);
    });
  }
}

void Dataflow::fire(int task, kernel::Steps steps, Sample& sample, Workspace& workspace) const {
  const artifact::Task& described = program_.tasks[task];
  const Prepared& prepared = tasks_[task];
  const Index inputs = prepared.driven.size();
  const Index results = artifact::results_per_step(described);
  const Index block =
      std::min(steps.count, round_up(ceil_div(kBlockBytes, inputs + 4 * results), 8));
  workspace.vectors.resize(std::max<std::size_t>(workspace.vectors.size(), block * inputs));
  const auto* vectors = reinterpret_cast<const std::uint8_t*>(workspace.vectors.data());

  for (Index done = 0; done < steps.count; done += block) {
    const kernel::Steps part{steps.first + done * steps.stride, std::min(block, steps.count - done),
                             steps.stride};
    prepared.input_vector->gather(part, workspace.views[0], workspace.vectors.data(), inputs);
    workspace.totals.assign(part.count * results, 0);
    for (int position = 0; position < std::ssize(described.regions); ++position) {
      const artifact::Region& region = described.regions[position];
      const std::uint8_t* rows = vectors + (region.first_input - prepared.driven.first);
      if (observer_) observer_(task, position, part.count, rows, inputs);
      cells_[task][position].fire({sample.index, part.first, part.count, part.stride}, rows, inputs,
                                  &workspace.totals[region.first_output], results,
                                  workspace.activity[task][position]);
    }
    artifact::check_accumulators(workspace.totals, simd_, described);
    store(task, part, sample, workspace, [&](std::byte* place, Index pitch) {
      prepared.routine.finish(part, workspace.totals.data(), std::span(workspace.views).subspan(1),
                              place, pitch);
    });
  }
}

}  // namespace acim::functional
