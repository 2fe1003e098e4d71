#include <gtest/gtest.h>

#include "acim/base/npy.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"

namespace acim::test {
namespace {

using study::Engine;

/// Runs other people's trained models through the public interface.
class Workload : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_SHARED();
    request_.model = file("model.onnx");
    request_.calib = {file("calib.npy")};
    study::compile_to(request_, scratch_ / "artifact.json");
    request_ = {};
    request_.inputs = {file("inputs.npy")};
  }

  static std::string file(const std::string& name) {
    return shared_file("workloads") / GetParam() / name;
  }

  result::Result run(Engine engine, bool ideal, Index samples, const std::string& out) {
    fresh_kernel();
    study::RunRequest request = request_;
    request.model = scratch_ / "artifact.json";
    if (engine == Engine::reference) {
      request.model = file("model.onnx");
      request.calib = {file("calib.npy")};
    }
    if (engine == Engine::timing) request.inputs.clear();
    request.engine = engine;
    request.ideal = ideal;
    request.samples = samples;
    request.out = scratch_ / out;
    return study::run(request, soc::simulate);
  }

  Tensor outputs(const std::string& out) const { return read_npy(scratch_ / out / "outputs.npy"); }

  ScratchFolder scratch_;
  study::RunRequest request_;
};

TEST_P(Workload, RunsAlikeOnEveryEngine) {
  constexpr Index kSamples = 3;
  run(Engine::reference, false, kSamples, "reference");
  run(Engine::cycle, true, kSamples, "ideal");
  EXPECT_TRUE(outputs("ideal") == outputs("reference"));

  run(Engine::functional, false, kSamples, "functional");
  const result::Summary cycle = run(Engine::cycle, false, kSamples, "cycle").summary;
  EXPECT_TRUE(outputs("cycle") == outputs("functional"));

  const result::Summary timing = run(Engine::timing, false, kSamples, "timing").summary;
  EXPECT_EQ(timing.latency_cycles, cycle.latency_cycles);
  EXPECT_EQ(timing.run_cycles, cycle.run_cycles);
}

INSTANTIATE_TEST_SUITE_P(Trained, Workload,
                         testing::Values("mnist_cnn", "resnet8", "resnet20", "resnet20_qdq",
                                         "resnet32", "dscnn", "dscnn_qdq"),
                         [](const auto& test) { return std::string(test.param); });

TEST(Resnet20, KeepsItsAccuracyOnTheDefaultChip) {
  SKIP_WITHOUT_SHARED();
  const Tensor pixels = read_npy(shared_file("workloads/data/cifar10_test_images.npy"));
  constexpr std::array<float, 3> kMean{0.485F, 0.456F, 0.406F};
  constexpr std::array<float, 3> kDeviation{0.229F, 0.224F, 0.225F};
  Tensor images(DType::f32, {1000, 3, 32, 32});
  const std::uint8_t* from = pixels.values<std::uint8_t>().data();
  float* to = images.values<float>().data();
  for (Index position = 0, size = images.size(); position < size; ++position) {
    const Index colour = position / 1024 % 3;
    const Index source = position / 3072 * 3072 + position % 1024 * 3 + colour;
    const float pixel = from[source];
    to[position] = (pixel / 255 - kMean[colour]) / kDeviation[colour];
  }
  const ScratchFolder scratch;
  write_npy(scratch / "images.npy", images);

  study::RunRequest request;
  request.model = shared_file("workloads/resnet20/model.onnx");
  request.calib = {shared_file("workloads/resnet20/calib.npy")};
  request.inputs = {scratch / "images.npy"};
  request.labels = shared_file("workloads/data/cifar10_test_labels.npy");
  request.engine = Engine::functional;
  constexpr double kOnnxruntime = 0.911;
  const result::Summary noisy = study::run(request).summary;
  EXPECT_EQ(noisy.top1_float, kOnnxruntime);
  EXPECT_NEAR(noisy.top1.value(), kOnnxruntime, 0.02);
  request.ideal = true;
  EXPECT_NEAR(study::run(request).summary.top1.value(), kOnnxruntime, 0.01);
}

}  // namespace
}  // namespace acim::test
