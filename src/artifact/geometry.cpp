#include "acim/artifact/geometry.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "acim/base/lists.hpp"

namespace acim::artifact {
namespace {

int walk_count(const Task& task) {
  return static_cast<int>(task.operation.inputs.size() + task.operation.operands.size());
}

/// A walk that is asked only what a step touches, so its loops may come in any order. Those that
/// move nothing are left out, and the others nest by stride, which makes the fewest pieces.
kernel::Walk unordered_walk(const kernel::Operand& operand, DType type, const Shape& loops,
                            int step_loops) {
  std::vector<int> order;
  for (int loop = 0; loop < std::ssize(loops); ++loop) {
    if (loop < step_loops || varies(operand, loops, loop)) order.push_back(loop);
  }
  std::ranges::stable_sort(order.begin() + step_loops, order.end(), std::greater<>(),
                           [&](int loop) { return std::abs(operand.address.strides[loop]); });
  const auto reordered = [&](const Shape& shape) {
    Shape picked;
    for (const int loop : order) picked.push_back(shape[loop]);
    return picked;
  };
  kernel::Operand sorted = operand;
  for_each_affine(sorted,
                  [&](kernel::Affine& affine) { affine.strides = reordered(affine.strides); });
  return {sorted, type, reordered(loops), step_loops};
}

kernel::Walk make_walk(const Program& program, const Task& task, int walk) {
  const kernel::Operation& operation = task.operation;
  kernel::Operand operand = walked_operand(task, walk);
  const DType type = program.tensors[operand.tensor].type;
  Shape loops = operation.loops;
  if (walk >= std::ssize(operation.inputs))
    return unordered_walk(operand, type, loops, task.step_loops);

  loops.insert(loops.end(), operation.reduction.begin(), operation.reduction.end());
  if (task.engine == Engine::ace) {
    // One input vector serves all of a step's results.
    const auto drop_result_loops = [&](Shape& shape) {
      shape.erase(shape.begin() + task.step_loops, shape.begin() + std::ssize(operation.loops));
    };
    drop_result_loops(loops);
    for_each_affine(operand, [&](kernel::Affine& affine) { drop_result_loops(affine.strides); });
    return {operand, type, loops, task.step_loops, driven_inputs(program, task)};
  }
  if (operation.kernel == kernel::Kernel::gather && walk == 0) {
    // Until the indices are known, a step may read any entry of the table.
    loops.push_back(operation.lookup.extent);
    for_each_affine(operand, [](kernel::Affine& affine) { affine.strides.push_back(0); });
    operand.address.strides.back() = operation.lookup.stride;
  }
  return unordered_walk(operand, type, loops, task.step_loops);
}

std::vector<kernel::Walk> walks_over(const Program& program, const Task& task, int tensor) {
  std::vector<kernel::Walk> walks;
  for (int walk = 0; walk < walk_count(task); ++walk) {
    if (walked_operand(task, walk).tensor == tensor)
      walks.push_back(make_walk(program, task, walk));
  }
  return walks;
}

/// After `steps` of its own, a task reads a tensor in the same way, but `tokens` further on.
struct Period {
  Index steps = 0;
  Index tokens = 0;
};

/// There is one if the outermost loop moves every read of the tensor alike, and no guard.
std::optional<Period> period_of(const Task& task, int tensor, Index token) {
  const Shape& loops = task.operation.loops;
  int outer = 0;
  while (outer < task.step_loops && loops[outer] == 1) ++outer;
  if (outer == task.step_loops) return {};
  std::optional<Index> stride;
  for (int walk = 0; walk < walk_count(task); ++walk) {
    const kernel::Operand& read = walked_operand(task, walk);
    if (read.tensor != tensor) continue;
    const auto moves = [&](const kernel::Guard& guard) { return guard.index.strides[outer] != 0; };
    if (!stride) stride = read.address.strides[outer];
    if (stride != read.address.strides[outer] || std::ranges::any_of(read.guards, moves)) return {};
  }
  if (!stride) return {};
  const Index inner = element_count({loops.begin() + outer + 1, loops.begin() + task.step_loops});
  const Index for_tokens = token / std::gcd(*stride, token);
  const Index for_steps = task.step_stride / std::gcd(inner, task.step_stride);
  if (for_steps > loops[outer] / for_tokens) return {};
  const Index turns = for_tokens * for_steps;
  return Period{turns * inner / task.step_stride * task.step_run, turns * *stride / token};
}

/// The first token that each step reads and the one past its last, or `tokens` and 0 for none.
void find_tokens_read(const Program& program, const Task& task, int tensor, Index tokens,
                      std::vector<Index>& firsts, std::vector<Index>& ends) {
  const std::vector<kernel::Walk> walks = walks_over(program, task, tensor);
  const Index token = program.flows[tensor].token_elements;
  const Index steps = std::ssize(firsts);
  Period period = period_of(task, tensor, token).value_or(Period{steps, 0});
  for (Index step = 0; step < std::min(period.steps, steps); ++step) {
    Range reach;
    for (const kernel::Walk& walk : walks) reach = hull(reach, walk.reach(nest_step(task, step)));
    firsts[step] = reach.empty() ? tokens : floor_div(reach.first, token);
    ends[step] = reach.empty() ? 0 : floor_div(reach.end + token - 1, token);
    if (reach.empty()) period.steps = steps;
  }
  for (Index step = period.steps; step < steps; ++step) {
    firsts[step] = firsts[step - period.steps] + period.tokens;
    ends[step] = ends[step - period.steps] + period.tokens;
  }
}

bool writes_into(const Task& task, const Scatter& scatter, const Window& window) {
  if (window.keeps_all()) return true;
  const Index steps = std::min(step_count(task), scatter.period(task.turns(), window));
  for (Index step = 0; step < steps; ++step) {
    if (scatter.kept(nest_step(task, step), window).size > 0) return true;
  }
  return false;
}

}  // namespace

Index tokens_per_sample(const Program& program, int tensor) {
  return element_count(program.tensors[tensor].shape) / program.flows[tensor].token_elements;
}

Index tokens_per_sample(const Program& program, const Buffer& buffer) {
  return buffer.turns.before(tokens_per_sample(program, buffer.tensor));
}

Index nest_steps(const Task& task) {
  Index steps = 1;
  for (int loop = 0; loop < task.step_loops; ++loop) steps *= task.operation.loops[loop];
  return steps;
}

Index step_count(const Task& task) { return task.turns().before(nest_steps(task)); }

std::vector<kernel::Steps> step_series(const Task& task) {
  const Index end = nest_steps(task);
  const Index rounds = ceil_div(end - task.first_step, task.step_stride);
  std::vector<kernel::Steps> series;
  if (task.step_run <= rounds) {
    for (Index first = task.first_step; first < std::min(task.first_step + task.step_run, end);
         ++first)
      series.push_back({first, ceil_div(end - first, task.step_stride), task.step_stride});
    return series;
  }
  for (Index first = task.first_step; first < end; first += task.step_stride)
    series.push_back({first, std::min(task.step_run, end - first), 1});
  return series;
}

Index results_per_step(const Task& task) {
  Index results = 1;
  for (Index loop = task.step_loops; loop < std::ssize(task.operation.loops); ++loop) {
    results *= task.operation.loops[loop];
  }
  return results;
}

Range driven_inputs(const Program& program, const Task& task) {
  Range driven;
  for (const Region& region : task.regions) {
    const Index rows = program.tensors[region.weights].shape[0];
    driven = hull(driven, {region.first_input, region.first_input + rows});
  }
  return driven;
}

const kernel::Operand& walked_operand(const Task& task, int walk) {
  const Index inputs = std::ssize(task.operation.inputs);
  return walk < inputs ? task.operation.inputs[walk] : task.operation.operands[walk - inputs];
}

std::vector<kernel::Walk> make_walks(const Program& program, const Task& task) {
  std::vector<kernel::Walk> walks;
  walks.reserve(walk_count(task));
  for (int walk = 0; walk < walk_count(task); ++walk) {
    walks.push_back(make_walk(program, task, walk));
  }
  return walks;
}

Spread spread_of(std::vector<Stride> strides) {
  std::ranges::sort(strides, {}, [](Stride stride) { return std::abs(stride.elements); });
  Spread spread;
  Stride line;  // of evenly spaced runs, which a loop that overlaps it only lengthens
  for (const Stride stride : strides) {
    const Index gap = std::abs(stride.elements);
    if (gap <= spread.run_elements && line.elements == 0) {
      spread.run_elements += gap * (stride.turns - 1);
    } else if (line.elements > 0 && gap % line.elements == 0 && gap / line.elements <= line.turns) {
      line.turns += gap / line.elements * (stride.turns - 1);
    } else if (stride.turns > 1) {
      spread.runs *= std::exchange(line, {gap, stride.turns}).turns;
    }
  }
  spread.runs *= line.turns;
  return spread;
}

std::vector<int> tensors_read(const kernel::Operation& operation) {
  std::vector<int> tensors;
  for (const kernel::Operand& input : operation.inputs) tensors.push_back(input.tensor);
  for (const kernel::Operand& operand : operation.operands) tensors.push_back(operand.tensor);
  return tensors;
}

std::vector<int> constants_read(const Program& program, const Task& task) {
  std::vector<int> constants;
  if (task.engine == Engine::systolic) return constants;
  for (const int tensor : tensors_read(task.operation)) {
    if (program.flows[tensor].home == Home::constant) add_once(constants, tensor);
  }
  return constants;
}

Demand demand(const Program& program, const Task& task, const Buffer& buffer) {
  const int tensor = buffer.tensor;
  const Index tokens = tokens_per_sample(program, buffer);
  const Index steps = step_count(task);
  Demand held{std::vector<Index>(steps), std::vector<Index>(steps), tokens};
  find_tokens_read(program, task, tensor, tokens_per_sample(program, tensor), held.done_with,
                   held.needed);
  if (!buffer.turns.takes_all()) {
    for (Index& first : held.done_with) first = buffer.turns.before(first);
    for (Index& end : held.needed) end = buffer.turns.before(end);
  }
  for (Index most = 0; Index & needed : held.needed) needed = most = std::max(most, needed);
  // Each entry now holds its step's first token; going backwards makes it the least of the later.
  for (Index step = steps - 1; step >= 0; --step) {
    const Index first = std::exchange(held.done_with[step], held.skipped);
    held.skipped = std::min(held.skipped, first);
  }
  if (program.flows[tensor].home == Home::dram) {
    // Nothing drops a token on its way to DRAM, so none is given up before it is there.
    held.skipped = std::min<Index>(held.skipped, 0);
    std::ranges::transform(held.needed, held.done_with, held.needed.begin(),
                           [](Index read, Index done) { return std::max(read, done); });
  }
  if (held.history() > 0) {
    // The next sample reads this one's tokens without a wait of its own.
    std::ranges::fill(held.needed, tokens);
    for (Index step = 0; step + 1 < steps; ++step)
      held.done_with[step] = std::min(held.done_with[step], tokens - held.history());
  }
  return held;
}

std::optional<Range> unkept_read(const Program& program, const Task& task, const Buffer& buffer) {
  const Window window = window_of(program, buffer);
  if (window.keeps_all()) return std::nullopt;
  std::vector<Range> runs;
  for (const kernel::Walk& walk : walks_over(program, task, buffer.tensor)) {
    for (Index step = 0, steps = step_count(task); step < steps; ++step) {
      runs.clear();
      walk.runs(nest_step(task, step), runs);
      for (const Range run : runs) {
        if (window.positions(run).size() != run.size()) return run;
      }
    }
  }
  return std::nullopt;
}

Wiring::Wiring(const Program& program)
    : writers_(program.tensors.size()), fed_(program.tasks.size()) {
  const int tasks = static_cast<int>(program.tasks.size());
  scatters_.reserve(tasks);
  for (int task = 0; task < tasks; ++task) {
    writers_[program.tasks[task].output].push_back(task);
    scatters_.emplace_back(program, program.tasks[task]);
  }

  std::vector<int> awaited(tasks);
  for (int reader = 0; reader < tasks; ++reader) {
    const std::vector<Buffer>& buffers = program.tasks[reader].buffers;
    for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
      const Window window = window_of(program, buffers[buffer]);
      for (const int writer : writers_[buffers[buffer].tensor]) {
        if (!writes_into(program.tasks[writer], scatters_[writer], window)) continue;
        fed_[writer].push_back({reader, buffer});
        ++awaited[reader];
      }
    }
    if (awaited[reader] == 0) order_.push_back(reader);
  }
  for (std::size_t next = 0; next < order_.size(); ++next) {
    for (const BufferRef fed : fed_[order_[next]]) {
      if (--awaited[fed.task] == 0) order_.push_back(fed.task);
    }
  }
}

std::string array_path(const Program& program, ArraySite site) {
  const std::string tile = program.chip.noc.terminal_name(site.tile);
  return program.chip.analog.array.count == 1 ? tile : fmt::format("{}.ace_{}", tile, site.slot);
}

Index sram_bytes(const config::Chip& chip, int node) {
  if (node == chip.noc.host_terminal()) return chip.memory.host.buffer_bytes;
  if (node == chip.noc.dram_terminal()) return chip.memory.dram.buffer_bytes;
  return chip.sram.bytes;
}

Index buffer_bytes(const Program& program, const Buffer& buffer) {
  return buffer.tokens * buffer.window.size() * size_of(program.tensors[buffer.tensor].type);
}

Index outbox_bytes(const Program& program, const Task& task) {
  if (!task.outbox || program.flows[task.output].home == Home::dram) return 0;
  return task.outbox->steps * results_per_step(task) * size_of(program.tensors[task.output].type);
}

}  // namespace acim::artifact
