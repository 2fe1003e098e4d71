#pragma once

#include <map>
#include <string>
#include <vector>

#include "acim/artifact/check.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/artifact/job.hpp"
#include "acim/config/io.hpp"

namespace acim::test {

inline Tensor random_tensor(DType type, const Shape& shape, std::uint64_t seed, int least,
                            int most) {
  Tensor tensor(type, shape);
  for (Index position = 0; position < tensor.size(); ++position) {
    const auto draw = scramble(scramble(seed) + position) % (most - least + 1);
    tensor.set(position, least + static_cast<int>(draw));
  }
  return tensor;
}

/// Writes small programs by hand: a load of `vectors` vectors, tasks that take one vector a step,
/// and a store.
class Pipeline {
 public:
  artifact::Program program;
  Index buffer_tokens = 8;

  Pipeline(const std::vector<std::string>& settings, Index vectors, Index width)
      : vectors_(vectors) {
    program.chip = config::with_settings({}, settings);
    program.inputs = {add_tensor("x", DType::u8, width, artifact::Home::host)};
    input_ = add_copy("load", program.chip.noc.host_terminal(), artifact::Engine::dma,
                      program.inputs[0], artifact::Home::stream);
  }

  int input() const { return input_; }
  artifact::Task& last_task() { return program.tasks.back(); }

  int copy(const std::string& name, int tile, int from) {
    return add_copy(name, tile, artifact::Engine::simd, from, artifact::Home::stream);
  }

  /// Integer lanes: the expression's operands are `from`, in order.
  int map(const std::string& name, int tile, const std::vector<int>& from,
          const std::vector<std::string>& expression, DType type) {
    const Index width = width_of(from[0]);
    artifact::Task& task = add_task(name, tile, artifact::Engine::simd,
                                    add_tensor(name, type, width, artifact::Home::stream));
    for (const int tensor : from) task.operation.operands.push_back(read(task, tensor, {width, 1}));
    for (const std::string& line : expression)
      task.operation.expression.push_back(kernel::parse_line(line));
    return task.output;
  }

  /// Multiplies the elements of each vector from `first` on by `weights`, in a new array, to int32.
  int product(const std::string& name, int tile, int from, const Tensor& weights, Index first = 0) {
    const Index rows = weights.shape()[0];
    artifact::Task& task =
        add_task(name, tile, artifact::Engine::ace,
                 add_tensor(name, DType::i32, weights.shape()[1], artifact::Home::stream));
    task.operation.kernel = kernel::Kernel::matmul;
    task.operation.reduction = {rows};
    task.operation.inputs = {read(task, from, {width_of(from), 0, 1})};
    task.operation.inputs[0].address.offset = first;
    task.buffers[0].window = {first, first + rows};
    artifact::Region& region = task.regions.emplace_back();
    region.array = static_cast<int>(program.arrays.size());
    region.weights = static_cast<int>(program.tensors.size());
    region.adc_range = 16.0 * static_cast<double>(rows) + 200;
    program.arrays.push_back({tile, slots_[tile]++});
    program.tensors.push_back(
        {name + ".weights", DType::i8, weights.shape(), std::make_shared<Tensor>(weights), {}});
    program.flows.emplace_back().home = artifact::Home::constant;
    return task.output;
  }

  void store(int from) {
    const std::string name = "y" + std::to_string(program.outputs.size());
    program.outputs.push_back(add_copy(name, program.chip.noc.host_terminal(),
                                       artifact::Engine::dma, from, artifact::Home::host));
  }

  const artifact::Program& checked() const {
    artifact::check(program);
    return program;
  }

 private:
  Index width_of(int tensor) const { return program.tensors[tensor].shape[1]; }

  Index allocate(int node, Index bytes) {
    const Index address = used_[node];
    used_[node] += round_up(bytes, program.chip.sram.word_bytes);
    return address;
  }

  int add_tensor(const std::string& name, DType type, Index width, artifact::Home home) {
    program.tensors.push_back({name, type, {vectors_, width}, nullptr, {}});
    program.flows.emplace_back().home = home;
    if (home == artifact::Home::stream) program.flows.back().token_elements = width;
    return static_cast<int>(program.tensors.size()) - 1;
  }

  artifact::Task& add_task(const std::string& name, int node, artifact::Engine engine, int output) {
    artifact::Task& task = program.tasks.emplace_back();
    task.name = name;
    task.layer = static_cast<int>(program.layers.size());
    task.node = node;
    task.engine = engine;
    task.operation.loops = {vectors_, width_of(output)};
    task.step_loops = 1;
    task.output = output;
    task.output_pitch = width_of(output);
    task.outbox = artifact::Outbox{8, 0};
    task.outbox->address = allocate(node, artifact::outbox_bytes(program, task));
    program.layers.push_back({name, "test", 0});
    return task;
  }

  kernel::Operand read(artifact::Task& task, int tensor, Shape strides) {
    if (program.flows[tensor].home == artifact::Home::stream) {
      artifact::Buffer buffer{tensor, {0, width_of(tensor)}, buffer_tokens, 0};
      buffer.address = allocate(task.node, artifact::buffer_bytes(program, buffer));
      task.buffers.push_back(buffer);
    }
    kernel::Operand operand;
    operand.tensor = tensor;
    operand.address.strides = std::move(strides);
    return operand;
  }

  int add_copy(const std::string& name, int node, artifact::Engine engine, int from,
               artifact::Home home) {
    artifact::Task& task = add_task(
        name, node, engine, add_tensor(name, program.tensors[from].type, width_of(from), home));
    task.operation.kernel = kernel::Kernel::copy;
    task.operation.inputs = {read(task, from, {width_of(from), 1})};
    return task.output;
  }

  Index vectors_;
  int input_ = 0;
  std::map<int, Index> used_;
  std::map<int, int> slots_;
};

inline std::vector<Tensor> random_inputs(const std::vector<kernel::Declaration>& tensors,
                                         const std::vector<int>& inputs, Index sample) {
  std::vector<Tensor> values;
  for (const int input : inputs) {
    const bool is_signed = tensors[input].type != DType::u8;
    values.push_back(random_tensor(tensors[input].type, tensors[input].shape,
                                   sample * 64 + std::ssize(values), is_signed ? -100 : 0,
                                   is_signed ? 100 : 255));
  }
  return values;
}

/// A job on seeded random inputs that keeps its outputs.
struct RecordedJob {
  std::vector<std::vector<Tensor>> outputs;
  artifact::Job job;

  RecordedJob(const artifact::Program& program, const config::Chip& chip, Index samples,
              analog::Instance instance)
      : job{program, chip, instance, samples, {}, {}, {}} {
    job.load = [&program](Index sample) {
      return random_inputs(program.tensors, program.inputs, sample);
    };
    job.store = [this](Index, std::vector<Tensor> tensors) {
      outputs.push_back(std::move(tensors));
    };
  }
  RecordedJob(const RecordedJob&) = delete;
  RecordedJob& operator=(const RecordedJob&) = delete;
};

}  // namespace acim::test
