#include "acim/artifact/check.hpp"

#include <algorithm>
#include <utility>

#include "acim/artifact/geometry.hpp"
#include "artifact/check_product.hpp"
#include "artifact/check_resources.hpp"
#include "artifact/tensor_file.hpp"

namespace acim::artifact {
namespace {

constexpr Index kMostSteps = Index{1} << 26;
constexpr Index kMostSampleBytes = Index{1} << 32;

bool in_range(Index position, const auto& values) {
  return position >= 0 && position < std::ssize(values);
}

bool is_buffered(Home home) { return home == Home::stream || home == Home::dram; }

void check_tensor(const kernel::Declaration& tensor, const Flow& flow) {
  const Index elements = element_count(tensor.shape);
  require(elements > 0, "shape: it has no elements");
  require((flow.home == Home::constant) == (tensor.constant != nullptr),
          "home: a tensor has values if, and only if, it is a constant");
  if (tensor.constant) {
    require(tensor.constant->type() == tensor.type &&
                (tensor.constant->size() == elements || is_blank(*tensor.constant)),
            "values: there are {}, but the shape has {}", tensor.constant->size(), elements);
  } else {
    require(elements * size_of(tensor.type) <= kMostSampleBytes,
            "shape: it exceeds 4 GiB a sample");
  }
  require(flow.token_elements > 0 && elements % flow.token_elements == 0,
          "token_elements: {} must divide its {} elements", flow.token_elements, elements);
  require(tensor.history == 0 || (is_buffered(flow.home) && tensor.history > 0 &&
                                  tensor.history % flow.token_elements == 0),
          "history: only a stream has one, and it is a whole number of tokens");
}

/// Follows the host's tensors from the inputs, through the chip, to the outputs.
class HostCheck {
 public:
  explicit HostCheck(const Program& program) : program_(program), known_(program.tensors.size()) {}

  void run() {
    require(!program_.inputs.empty() && !program_.outputs.empty(),
            "inputs and outputs: a program needs at least one of each");
    for (const int tensor : program_.inputs) within("inputs", [&] { define(tensor); });
    for (const kernel::Node& node : program_.before) convert(node);
    for (const Task& task : program_.tasks) {
      for (const int tensor : tensors_read(task.operation)) {
        if (program_.flows[tensor].home == Home::host) within(task.name, [&] { use(tensor); });
      }
    }
    const std::vector<bool> before_chip = known_;
    bool stores = false;
    for (const Task& task : program_.tasks) {
      if (program_.flows[task.output].home != Home::host) continue;
      require(!before_chip[task.output], "task '{}' stores into '{}', which the host has written",
              task.name, program_.tensors[task.output].name);
      stores = known_[task.output] = true;
    }
    require(stores, "tasks: none stores a result in the host's memory");
    for (const kernel::Node& node : program_.after) convert(node);
    for (const int tensor : program_.outputs) within("outputs", [&] { use(tensor); });
  }

 private:
  void define(int tensor) {
    require(in_range(tensor, known_), "there is no tensor {}", tensor);
    require(program_.flows[tensor].home == Home::host && !known_[tensor],
            "'{}' must have the home 'host' and be written once", program_.tensors[tensor].name);
    known_[tensor] = true;
  }

  void use(int tensor) const {
    require(in_range(tensor, known_), "there is no tensor {}", tensor);
    require(known_[tensor], "'{}' must be a host tensor that is written before this",
            program_.tensors[tensor].name);
  }

  void convert(const kernel::Node& node) {
    within("conversion '" + node.name + "'", [&] {
      require(in_range(node.output, known_), "there is no tensor {}", node.output);
      const kernel::Declaration& output = program_.tensors[node.output];
      kernel::check(node.operation, program_.tensors, output.type);
      require(node.operation.kernel != kernel::Kernel::matmul || node.operation.inputs.size() >= 2,
              "inputs: on the host a matmul has its weights among them");
      require(element_count(node.operation.loops) == element_count(output.shape),
              "loops: {} must fill '{}'", to_string(node.operation.loops), output.name);
      for (const int tensor : tensors_read(node.operation)) {
        if (program_.flows[tensor].home != Home::constant) use(tensor);
      }
      define(node.output);
    });
  }

  const Program& program_;
  std::vector<bool> known_;
};

void check_steps(const Task& task) {
  const Shape& loops = task.operation.loops;
  require(task.step_loops >= 0 && task.step_loops <= std::ssize(loops),
          "step_loops: {} must be at most the {} loops", task.step_loops, loops.size());
  require(element_count(loops) > 0, "loops: none may be empty");
  const Index steps = nest_steps(task);
  require(steps <= kMostSteps, "loops: {} steps exceed the limit of {}", steps, kMostSteps);
  require(task.first_step >= 0 && task.first_step < steps,
          "first_step: {} must be one of the nest's {} steps", task.first_step, steps);
  require(task.step_stride >= 1 && task.step_stride <= kMostSteps,
          "step_stride: it must be from 1 to {}", kMostSteps);
  require(task.step_run >= 1 && task.step_run <= task.step_stride,
          "step_run: it must be from 1 to step_stride");
  require(task.pacing.delay_cycles >= 0 && task.pacing.delay_cycles <= 1'000'000'000,
          "delay_cycles: it must be from 0 to 1e9");
}

/// Later results lie further on, both within a step and from step to step.
void check_output_strides(const Task& task, Index elements) {
  const Shape& loops = task.operation.loops;
  require(task.output_strides.size() == loops.size(), "output: strides: give one for each loop");
  Index spanned = 1;
  for (auto loop = std::ssize(loops) - 1; loop >= 0; --loop) {
    if (loop + 1 == task.step_loops) spanned = 1;
    const Index stride = task.output_strides[loop];
    require(stride >= 0 && stride <= 2 * elements && spanned <= 2 * elements &&
                (loops[loop] == 1 || (stride >= spanned && loops[loop] - 1 <= elements / stride)),
            "output: strides: loop {} must pass all that the later ones write, within the tensor",
            loop);
    spanned += stride * (loops[loop] - 1);
  }
}

void check_output(const Program& program, const Task& task) {
  const kernel::Declaration& output = program.tensors[task.output];
  const Index elements = element_count(output.shape);
  const bool is_scattered = !task.output_strides.empty();
  if (is_scattered) check_output_strides(task, elements);
  const auto stays_inside = [&] {
    const Index last = Scatter(program, task).origin(nest_step(task, step_count(task) - 1));
    return last + (is_scattered ? 1 : results_per_step(task)) <= elements;
  };
  require(task.output_offset >= 0 && task.output_offset < elements && task.output_pitch >= 0 &&
              task.output_pitch <= elements && stays_inside(),
          "output: with offset {} and pitch {} its steps leave the {} elements of '{}'",
          task.output_offset, task.output_pitch, elements, output.name);
}

void check_dma(const Program& program, const Task& task) {
  const config::NocConfig& noc = program.chip.noc;
  require(task.node >= noc.host_terminal(), "node: a dma task runs on 'host' or 'dram'");
  const kernel::Operation& operation = task.operation;
  require(operation.kernel == kernel::Kernel::copy && operation.inputs.size() == 1 &&
              operation.operands.empty() && operation.expression.empty() &&
              operation.inputs[0].guards.empty() && operation.inputs[0].zero_point == 0 &&
              program.tensors[operation.inputs[0].tensor].type == program.tensors[task.output].type,
          "operation: a dma task is a copy of one input to the same type, with no guard, zero "
          "point or expression");
  require(task.step_run == 1 && task.output_strides.empty(),
          "a dma task has neither a step_run nor strides for its output");
  const kernel::Operand& input = operation.inputs[0];
  const Home memory = task.node == noc.host_terminal() ? Home::host : Home::dram;
  const Home from = program.flows[input.tensor].home;
  const Home to = program.flows[task.output].home;
  require((from == memory && to == Home::stream) || (from == Home::stream && to == memory),
          "operation: a dma task copies between a stream and a tensor whose home is its node");
  if (from == Home::host) return;
  const Shape dense = dense_strides(operation.loops);
  for (std::size_t loop = 0; loop < dense.size(); ++loop) {
    require(operation.loops[loop] == 1 || input.address.strides[loop] == dense[loop],
            "strides: a dma task reads a buffer in order, so they must be {}", to_string(dense));
  }
}

void check_compute(const Program& program, const Task& task) {
  for (const int tensor : tensors_read(task.operation)) {
    const Home home = program.flows[tensor].home;
    require(home == Home::stream || home == Home::constant,
            "'{}' is neither a stream nor a constant: load it with a dma task",
            program.tensors[tensor].name);
  }
  require(program.flows[task.output].home == Home::stream,
          "output: '{}' must be a stream; store it with a dma task",
          program.tensors[task.output].name);
  const kernel::Operation& operation = task.operation;
  const bool lacks_weights =
      operation.kernel == kernel::Kernel::matmul && operation.inputs.size() == 1;
  require(lacks_weights == (task.engine == Engine::ace),
          "operation: an ace task, and no other, is a matmul with one input");
  if (task.engine != Engine::ace) return;
  require(task.node < program.chip.tiles(), "node: only tiles have arrays");
  const kernel::Operand& input = operation.inputs[0];
  require(program.tensors[input.tensor].type == DType::u8 && input.zero_point >= 0 &&
              input.zero_point <= 255,
          "inputs: an array takes uint8, with a zero point from 0 to 255");
  for (Index loop = task.step_loops; loop < std::ssize(operation.loops); ++loop) {
    const bool moves = input.address.strides[loop] != 0 ||
                       std::ranges::any_of(input.guards, [&](const kernel::Guard& guard) {
                         return guard.index.strides[loop] != 0;
                       });
    require(!moves || operation.loops[loop] == 1,
            "strides: one firing serves a whole step, so the input cannot move with loop {}", loop);
  }
}

void check_buffer(const Program& program, const Task& task, const Buffer& buffer) {
  const Range token{0, program.flows[buffer.tensor].token_elements};
  require(!buffer.window.empty() && token.contains(buffer.window),
          "window: [{}, {}] must lie within a token's {} elements", buffer.window.first,
          buffer.window.end, token.end);
  const Turns& turns = buffer.turns;
  require(turns.run >= 1 && turns.run <= turns.stride && turns.stride <= kMostSampleBytes &&
              turns.first > -turns.run && turns.first + turns.run <= turns.stride &&
              tokens_per_sample(program, buffer) > 0,
          "turns: a run of {} from token {} must keep some token, and end within the stride of {}",
          turns.run, turns.first, turns.stride);
  require(turns.takes_all() || program.tensors[buffer.tensor].history == 0,
          "turns: a buffer with a history keeps every token");
  require(window_of(program, buffer).keeps_all() || program.flows[buffer.tensor].home != Home::dram,
          "window: a buffer in DRAM keeps whole tokens, and all of them");
  if (const std::optional<Range> run = unkept_read(program, task, buffer)) {
    fail<InputError>("window: the task reads elements [{}, {}], of which it keeps too few",
                     run->first, run->end);
  }
  const Demand held = demand(program, task, buffer);
  Index least = 1;
  for (std::size_t step = 0; step < held.needed.size(); ++step) {
    least =
        std::max(least, held.needed[step] - (step == 0 ? held.skipped : held.done_with[step - 1]));
  }
  require(buffer.tokens >= least && buffer.tokens <= kMostSampleBytes / buffer.window.size(),
          "tokens: it has {}, but a step needs {} at once, and the most is 4 Gi elements",
          buffer.tokens, least);
}

void check_buffers(const Program& program, const Task& task) {
  const std::vector<int> read = tensors_read(task.operation);
  for (const int tensor : read) {
    const Index buffers = std::ranges::count(task.buffers, tensor, &Buffer::tensor);
    require(buffers == (is_buffered(program.flows[tensor].home) ? 1 : 0),
            "buffers: it has {} for '{}', and needs one for each stream that it reads", buffers,
            program.tensors[tensor].name);
  }
  for (const Buffer& buffer : task.buffers) {
    require(std::ranges::count(read, buffer.tensor) > 0,
            "buffers: one is for a tensor that it never reads");
    within("buffer for '" + program.tensors[buffer.tensor].name + "'",
           [&] { check_buffer(program, task, buffer); });
  }
}

void check_task(const Program& program, const Task& task) {
  const config::Chip& chip = program.chip;
  require(in_range(task.layer, program.layers), "layer: there is no layer {}", task.layer);
  require(task.node >= 0 && task.node < chip.noc.terminals(), "node: the chip has no node {}",
          task.node);
  require(task.node != chip.noc.dram_terminal() || chip.memory.dram.attached,
          "node: the chip has no DRAM; set dram.attached");
  require(in_range(task.output, program.tensors), "output: there is no tensor {}", task.output);
  kernel::check(task.operation, program.tensors, program.tensors[task.output].type);
  check_steps(task);
  check_output(program, task);
  require(task.blocking.has_value() == (task.engine == Engine::systolic),
          "blocking: a systolic task, and no other, has one");
  if (task.engine == Engine::dma) {
    check_dma(program, task);
  } else if (task.engine == Engine::systolic) {
    check_product(program, task);
  } else {
    check_compute(program, task);
  }
  check_regions(program, task);
  check_buffers(program, task);
}

void check_written_once(const Program& program, const std::vector<int>& writers, int tensor) {
  std::vector<Range> parts;
  for (const int writer : writers) {
    const Task& task = program.tasks[writer];
    const Scatter scatter(program, task);
    for (Index step = 0, steps = step_count(task); step < steps; ++step)
      scatter.for_each_run(nest_step(task, step), [&](Range run, Index) { parts.push_back(run); });
  }
  std::ranges::sort(parts, {}, &Range::first);
  const Index elements = element_count(program.tensors[tensor].shape);
  parts.push_back({elements, elements});
  Index next = 0;
  for (const Range part : parts) {
    require(part.first == next,
            "tensor '{}': element {} is written {}; the tasks must write each once",
            program.tensors[tensor].name, std::min(next, part.first),
            part.first < next ? "twice" : "by no task");
    next = part.end;
  }
}

void check_wiring(const Program& program) {
  const Wiring wiring(program);
  std::vector<int> readers(program.tensors.size());
  std::vector<int> latest_phase(program.chip.noc.terminals());
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    const Task& task = program.tasks[position];
    require(task.phase >= std::exchange(latest_phase[task.node], task.phase),
            "task '{}': phase: list a node's tasks in the order of their phases", task.name);
    for (const Buffer& buffer : task.buffers) ++readers[buffer.tensor];
    const bool sends = std::ranges::any_of(wiring.fed_by(position), [&](BufferRef buffer) {
      return program.tasks[buffer.task].node != task.node;
    });
    for (const BufferRef buffer : wiring.fed_by(position)) {
      require(program.tasks[buffer.task].phase >= task.phase,
              "task '{}': phase: it cannot come before that of '{}', whose results it reads",
              program.tasks[buffer.task].name, task.name);
    }
    require(!sends || task.outbox,
            "task '{}': outbox: it needs one, as its results go to another node", task.name);
  }
  for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
    if (readers[tensor] > 0 || !wiring.writers(tensor).empty())
      check_written_once(program, wiring.writers(tensor), tensor);
    if (program.flows[tensor].home != Home::dram || wiring.writers(tensor).empty()) continue;
    const std::string& name = program.tensors[tensor].name;
    require(readers[tensor] > 0, "tensor '{}': some task must read a tensor in DRAM", name);
    require(program.chip.memory.dram.attached, "tensor '{}': home: set dram.attached", name);
    require(program.flows[tensor].notice == Notice::counted,
            "tensor '{}': notice: a tensor in DRAM is counted", name);
  }
}

}  // namespace

void check(const Program& program) {
  ensure(program.flows.size() == program.tensors.size(), "every tensor has a flow");
  for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
    within("tensor '" + program.tensors[tensor].name + "'",
           [&] { check_tensor(program.tensors[tensor], program.flows[tensor]); });
  }
  check_array_sites(program);
  for (const Task& task : program.tasks) {
    within("task '" + task.name + "'", [&] { check_task(program, task); });
  }
  HostCheck(program).run();
  check_wiring(program);
  check_cells(program);
  check_memory(program);
}

}  // namespace acim::artifact
