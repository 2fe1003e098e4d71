#include <gtest/gtest.h>

#include "acim/base/npy.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"

namespace acim::study {
namespace {

TEST(TopK, ValuesThatFeedAProductSurviveEightBits) {
  test::OnnxBuilder model;
  const std::string scores = model.dense(model.input({1, 16}), 16, 16);
  model.output(model.dense(model.node("TopK", {scores, model.integers({3})}, {}, 2)[0], 3, 8));
  const test::ScratchFolder folder;
  write_npy(folder / "x.npy", test::random_tensor({32, 16}, 1));

  RunRequest request;
  request.model = model.save(folder / "model.onnx");
  request.inputs = request.calib = {folder / "x.npy"};
  request.engine = Engine::functional;
  request.ideal = true;
  EXPECT_LT(run(request).summary.float_error.value(), 0.03);
}

}  // namespace
}  // namespace acim::study
