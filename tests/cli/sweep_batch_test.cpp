#include "cli/sweep_fixture.hpp"

namespace acim::sweep_test {
namespace {

TEST_F(Sweep, ComparesBatchesByTheirItems) {
  for (const Index batch : {1, 32}) {
    test::OnnxBuilder model;
    model.output(model.dense(model.input({batch, 64}), 64, 64));
    model.save(folder_ / ("batch" + std::to_string(batch) + ".onnx"));
  }
  EXPECT_THAT(shell("\"$A\" sweep batch1.onnx --vary model=batch1.onnx,batch32.onnx --chip tiny "
                    "--engine estimate --out out"),
              says(""));
  const std::vector<double> rates = numbers("inferences_per_s");
  const std::vector<double> joules = numbers("energy_per_inference_j");
  EXPECT_GT(rates.at(1), rates.at(0));
  EXPECT_LT(joules.at(1), joules.at(0));
}

}  // namespace
}  // namespace acim::sweep_test
