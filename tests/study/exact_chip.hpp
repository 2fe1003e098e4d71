#pragma once

#include <cmath>

#include "acim/base/log.hpp"
#include "acim/config/io.hpp"
#include "acim/graph/graph.hpp"
#include "acim/study/study.hpp"
#include "study/data_fixture.hpp"

namespace acim::study {

/// The largest difference over the largest expected value.
inline double peak_error(const Tensor& got, const Tensor& expected) {
  EXPECT_EQ(got.size(), expected.size());
  double error = 0;
  double peak = 0;
  for (Index i = 0; i < expected.size(); ++i) {
    const double difference = std::abs(got.at(i) - expected.at(i));
    error = std::isnan(difference) ? HUGE_VAL : std::max(error, difference);
    peak = std::max(peak, std::abs(expected.at(i)));
  }
  return error / peak;
}

/// Runs a model through the arrays of a chip that has no analog error.
class ExactChip : public Data {
 protected:
  static constexpr Index kSamples = 12;

  ExactChip() {
    set_quiet(true);
    request_.chip = "tiny";
    request_.engine = Engine::functional;
    request_.out = folder_ / "out";
  }

  void start_again() {
    model_ = test::OnnxBuilder();
    data_.clear();
    request_.inputs.clear();
  }

  /// An input whose element i of all the samples is value(i).
  std::string input(Shape shape, const std::function<double(Index)>& value,
                    DType type = DType::f32) {
    std::string name = model_.input(shape, type);
    shape.insert(shape.begin(), kSamples);
    request_.inputs.push_back(file(data_.emplace_back(filled(shape, value, type))));
    return name;
  }
  std::string input(const Shape& shape) {
    return input(shape,
                 [seed = data_.size()](Index i) { return draw(i, -1000, 1000, seed) / 501.3; });
  }

  static Tensor filled(const Shape& shape, const std::function<double(Index)>& value,
                       DType type = DType::f32) {
    Tensor tensor(type, shape);
    for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, value(i));
    return tensor;
  }
  static double draw(Index i, int least, int most, std::uint64_t seed = 99) {
    return least + static_cast<double>(scramble(scramble(seed) + i) % (most - least + 1));
  }

  /// The error of the chip against the model as written, in floats.
  double error_of(const std::string& output, std::vector<std::string> settings = {},
                  DType type = DType::f32) {
    model_.output(output, type);
    request_.model = model_.save(folder_ / "model.onnx");
    settings.insert(settings.end(), {"device.programming_error=false", "device.read_noise=false",
                                     "adc.rounding=false", "adc.clipping=false"});
    request_.settings = config::parse_settings(settings);
    result_ = run(request_);
    const Tensor got = read_npy(request_.out / "outputs.npy");
    return peak_error(got, float_outputs(got.shape()));
  }

  test::OnnxBuilder model_;
  RunRequest request_;
  result::Result result_;

 private:
  Tensor float_outputs(const Shape& shape) const {
    const graph::Reference reference(graph::import_onnx(request_.model));
    Tensor all(DType::f32, shape);
    for (Index sample = 0; sample < kSamples; ++sample) {
      std::vector<Tensor> inputs;
      for (const Tensor& data : data_) {
        const Index size = data.size() / kSamples;
        inputs.push_back(filled(
            {size}, [&](Index i) { return data.at(sample * size + i); }, data.type()));
      }
      const Tensor own = reference.run(inputs).front();
      for (Index i = 0; i < own.size(); ++i) all.set(sample * own.size() + i, own.at(i));
    }
    return all;
  }

  std::vector<Tensor> data_;
};

}  // namespace acim::study
