#include <algorithm>

#include "acim/functional/engine.hpp"
#include "functional/workers.hpp"

namespace acim::functional {
namespace {

/// Each layer's tasks in dependency order, and the tensors that leave it.
struct LayerShare {
  std::vector<int> tasks;
  std::vector<int> written;
  std::vector<int> results;
};

std::vector<LayerShare> layer_shares(const artifact::Program& program,
                                     const std::vector<int>& order) {
  std::vector<LayerShare> layers(program.layers.size());
  for (const int position : order) {
    const artifact::Task& task = program.tasks[position];
    if (task.engine == artifact::Engine::dma) continue;
    LayerShare& layer = layers[task.layer];
    layer.tasks.push_back(position);
    for (const artifact::Buffer& buffer : task.buffers) std::erase(layer.results, buffer.tensor);
    if (std::ranges::count(layer.written, task.output) > 0) continue;
    layer.written.push_back(task.output);
    layer.results.push_back(task.output);
  }
  return layers;
}

/// Over the last `count` elements of each, which leaves out a history.
double squared_distance(const Tensor& tensor, const Tensor& other, Index count) {
  if (is_narrow_float(tensor.type())) {
    return squared_distance(tensor.converted_to(DType::f32), other.converted_to(DType::f32), count);
  }
  return with_type(tensor.type(), [&]<class T>(T) {
    const auto left = tensor.values<T>().last(count);
    const auto right = other.values<T>().last(count);
    double sum = 0;
    for (std::size_t position = 0; position < left.size(); ++position) {
      const double difference =
          static_cast<double>(left[position]) - static_cast<double>(right[position]);
      sum += difference * difference;
    }
    return sum;
  });
}

Tensor zero_of(const kernel::Declaration& declared) {
  Tensor zero(declared.type, declared.shape);
  if (declared.type == DType::u8 && declared.quantisation) {
    std::ranges::fill(zero.values<std::uint8_t>(), declared.quantisation->zero_point);
  }
  return zero;
}

/// One sample as an ideal chip and the real one have run it, and room to run single layers.
struct Versions {
  Sample& exact;
  Sample& noisy;
  Sample& isolated;
};

std::vector<LayerError> compare_layers(const artifact::Program& program,
                                       std::span<const LayerShare> layers, const Dataflow& real,
                                       Versions sample, Workspace& workspace) {
  sample.isolated = sample.exact;
  std::vector<LayerError> errors;
  for (const LayerShare& layer : layers) {
    for (const int task : layer.tasks) real.run_task(task, sample.isolated, workspace);
    LayerError& error = errors.emplace_back();
    for (const int tensor : layer.results) {
      const Tensor& wanted = sample.exact.values[tensor];
      const Index count = element_count(program.tensors[tensor].shape);
      error.signal += squared_distance(wanted, zero_of(program.tensors[tensor]), count);
      error.total += squared_distance(wanted, sample.noisy.values[tensor], count);
      error.own += squared_distance(wanted, sample.isolated.values[tensor], count);
    }
    for (const int tensor : layer.written)
      sample.isolated.values[tensor] = sample.exact.values[tensor];
  }
  return errors;
}

}  // namespace

std::vector<LayerError> layer_errors(const artifact::Job& job) {
  const artifact::Program& program = job.program;
  const Dataflow ideal(program, job.chip, {.ideal = true});
  const Dataflow real(program, job.chip, job.instance);
  const std::vector<LayerShare> layers = layer_shares(program, real.order());
  Workers workers(real, 3, real.has_history());
  std::vector<LayerError> sums(layers.size());
  workers.for_each_group(
      job.samples, 1,
      [&](Range index, Worker& worker) {
        const Versions sample{worker.samples[0], worker.samples[1], worker.samples[2]};
        const std::vector<Tensor> inputs = job.load(index.first);
        ideal.begin(sample.exact, index.first, inputs);
        real.begin(sample.noisy, index.first, inputs);
        ideal.run_all(sample.exact, worker.workspace);
        real.run_all(sample.noisy, worker.workspace);
        return compare_layers(program, layers, real, sample, worker.workspace);
      },
      [&](const std::vector<LayerError>& errors) {
        for (std::size_t layer = 0; layer < sums.size(); ++layer) {
          sums[layer].signal += errors[layer].signal;
          sums[layer].total += errors[layer].total;
          sums[layer].own += errors[layer].own;
        }
      });
  return sums;
}

}  // namespace acim::functional
