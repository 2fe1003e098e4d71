#include "acim/functional/engine.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <tbb/task_arena.h>

#include "support/pipeline.hpp"

namespace acim::functional {
namespace {

using test::RecordedJob;

/// Two products, with a rescale to uint8 between them.
struct TwoLayers : test::Pipeline {
  Tensor first = test::random_tensor(DType::i8, {50, 20}, 1, -127, 127);
  Tensor second = test::random_tensor(DType::i8, {20, 7}, 2, -127, 127);

  TwoLayers() : Pipeline({}, 5, 50) {
    const int scaled =
        map("scale", 0, {product("first", 0, input(), first)}, {"rescale($0, 1, 10)"}, DType::u8);
    store(product("second", 1, scaled, second));
  }

  std::vector<std::vector<Tensor>> outputs(Index samples, analog::Instance instance) const {
    RecordedJob recorded(checked(), program.chip, samples, instance);
    run(recorded.job);
    return recorded.outputs;
  }
};

Tensor multiply(const Tensor& vectors, const Tensor& weights) {
  const Index rows = weights.shape()[0];
  const Index columns = weights.shape()[1];
  Tensor product(DType::i32, {vectors.shape()[0], columns});
  for (Index position = 0; position < product.size(); ++position) {
    double sum = 0;
    for (Index row = 0; row < rows; ++row) {
      sum += vectors.at(position / columns * rows + row) *
             weights.at(row * columns + position % columns);
    }
    product.set(position, sum);
  }
  return product;
}

TEST(Functional, AnIdealChipGivesTheIntegerProducts) {
  const TwoLayers layers;
  Tensor hidden = multiply(test::random_inputs(layers.program.tensors, layers.program.inputs, 2)[0],
                           layers.first);
  for (std::int32_t& value : hidden.values<std::int32_t>())
    value = std::clamp((value + 512) >> 10, 0, 255);
  EXPECT_EQ(layers.outputs(3, {.ideal = true})[2][0], multiply(hidden, layers.second));
}

TEST(Functional, NoiseDependsOnTheSeedButNotOnThreadsOrBatch) {
  const TwoLayers layers;
  const auto many = layers.outputs(70, {.seed = 1});
  tbb::task_arena(1).execute([&] { EXPECT_EQ(layers.outputs(70, {.seed = 1}), many); });
  EXPECT_EQ(layers.outputs(2, {.seed = 1})[1], many[1]);
  EXPECT_NE(layers.outputs(2, {.seed = 2})[1], many[1]);
}

TEST(Functional, WhereAnArrayIsPlacedChangesNoValue) {
  TwoLayers layers;
  const auto before = layers.outputs(2, {.seed = 1});
  layers.program.tasks[3].node = layers.program.arrays[1].tile = 9;
  EXPECT_EQ(layers.outputs(2, {.seed = 1}), before);
}

TEST(Functional, ErrorStartsInTheLayerThatClipsAndCalibrationCuresIt) {
  TwoLayers layers;
  layers.program.chip = config::with_settings(
      {}, {"device.programming_error=false", "device.read_noise=false", "adc.bits=14"});
  RecordedJob recorded(layers.program, layers.program.chip, 4, {});
  calibrate(layers.program, 4, recorded.job.load);
  const std::vector<LayerError> calibrated = layer_errors(recorded.job);
  EXPECT_LT(calibrated[3].own, 1e-5 * calibrated[3].signal);

  layers.program.tasks[3].regions[0].adc_range = 50;
  const std::vector<LayerError> clipped = layer_errors(recorded.job);
  EXPECT_EQ(clipped[1].total, calibrated[1].total);
  EXPECT_EQ(clipped[2].own, 0) << "a digital layer adds no error of its own";
  EXPECT_GT(clipped[3].own, 1e-2 * clipped[3].signal);
  EXPECT_GT(run(recorded.job).tasks[3].saturations, 0);
}

TEST(Functional, TasksThatNameTheSameWeightsAreCalibratedAtTheirOwnZeroPoints) {
  const auto second_range = [](bool same_tensor) {
    test::Pipeline pipeline({}, 5, 50);
    const Tensor weights = test::random_tensor(DType::i8, {50, 20}, 1, -127, 127);
    const int first = pipeline.product("first", 0, pipeline.input(), weights);
    const int second = pipeline.product("second", 1, pipeline.input(), weights);
    pipeline.store(pipeline.map("sum", 0, {first, second}, {"add($0, $1)"}, DType::i32));
    artifact::Program& program = pipeline.program;
    program.tasks[2].operation.inputs[0].zero_point = 200;
    if (same_tensor) program.tasks[2].regions[0].weights = program.tasks[1].regions[0].weights;
    calibrate(program, 4, RecordedJob(program, program.chip, 4, {}).job.load);
    return program.tasks[2].regions[0].adc_range;
  };
  EXPECT_EQ(second_range(true), second_range(false));
}

TEST(Functional, AHistoryHoldsTheSamplesBeforeAndStartsAsZeros) {
  test::Pipeline pipeline({}, 2, 4);
  const int kept = pipeline.copy("keep", 0, pipeline.input());
  pipeline.store(pipeline.copy("delay", 1, kept));
  artifact::Program& program = pipeline.program;
  program.tensors[kept].history = 16;
  program.tasks[2].operation.inputs[0].address.offset = -16;
  RecordedJob recorded(program, program.chip, 40, {});
  run(recorded.job);
  for (Index sample = 0; sample < 40; ++sample) {
    const Tensor earlier = sample < 2 ? Tensor(DType::u8, {8}) : recorded.job.load(sample - 2)[0];
    EXPECT_TRUE(std::ranges::equal(recorded.outputs[sample][0].bytes(), earlier.bytes())) << sample;
  }
  EXPECT_EQ(layer_errors(recorded.job)[2].total, 0);
}

TEST(Functional, RefusesTasksThatFeedEachOther) {
  test::Pipeline pipeline({}, 2, 4);
  const int ping =
      pipeline.map("ping", 0, {pipeline.input(), pipeline.input()}, {"add($0, $1)"}, DType::u8);
  const int pong = pipeline.copy("pong", 1, ping);
  pipeline.store(pong);
  pipeline.program.tasks[1].operation.operands[1].tensor =
      pipeline.program.tasks[1].buffers[1].tensor = pong;
  RecordedJob recorded(pipeline.checked(), pipeline.program.chip, 1, {});
  EXPECT_THAT([&] { run(recorded.job); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr(
                  "task 'pong' on tile_1_0 waits for 'ping' from task 'ping' on tile_0_0")));
}

}  // namespace
}  // namespace acim::functional
