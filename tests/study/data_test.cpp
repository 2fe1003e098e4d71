#include <cmath>

#include "acim/study/scoring.hpp"
#include "study/data_fixture.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

TEST_F(Data, SamplesAreRowsOrBatchesOfRows) {
  EXPECT_EQ(dataset({5, 28, 28}, {1, 1, 28, 28}).samples(), 5);
  EXPECT_EQ(dataset({3, 8, 8}, {1, 3, 8, 8}).samples(), 1);
  EXPECT_EQ(dataset({6, 7}, {2, 7}).samples(), 3);
  EXPECT_EQ(dataset({6, 2, 7}, {2, 7}).samples(), 6);
  EXPECT_EQ(dataset({6, 7}, {2, 7}).load(1).front().at(0), random_tensor({6, 7}, 1).at(14));
}

TEST_F(Data, MismatchesNameTheirCause) {
  EXPECT_REFUSAL(dataset({5, 8, 8, 3}, {1, 3, 8, 8}), "data are channels-last");
  EXPECT_REFUSAL(dataset({5, 3, 8, 8}, {1, 8, 8, 3}), "data are channels-first");
  EXPECT_REFUSAL(dataset({5, 7}, {2, 7}), "fixed batch of 2");
  EXPECT_REFUSAL(dataset({0, 7}, {1, 7}), "no samples");
  const std::string odd = file(tensor_of(DType::f32, {2, 2}, {1, 0.5, 3, std::nan("")}));
  EXPECT_REFUSAL(Dataset({odd}, {port({1, 2})}, "").check_values(2), "sample 1 has NaN");
  EXPECT_REFUSAL(Dataset({odd}, {port({1, 2}, "x", DType::u8)}, "").load(0), "takes uint8");
}

TEST_F(Data, SeveralInputsGoByNameOrOrder) {
  const Ports ports{port({1, 2}, "a"), port({1, 3}, "b")};
  const std::string a = file(random_tensor({4, 2}, 1));
  const std::string b = file(random_tensor({4, 3}, 2));
  EXPECT_EQ(Dataset({"b=" + b, a}, ports, "").load(3), Dataset({a, b}, ports, "").load(3));
  EXPECT_REFUSAL(Dataset({a}, ports, ""), "has 2 input(s)");
  EXPECT_REFUSAL(Dataset({a, "c=" + b}, ports, ""), "no input 'c'");
  EXPECT_REFUSAL(Dataset({a, file(random_tensor({5, 3}, 2))}, ports, ""), "has 5 samples but");
}

TEST_F(Data, LabelsAreIntegersOrOneHotForEachPosition) {
  const Dataset inputs = dataset({1, 4}, {1, 4});
  const Tensor scores = tensor_of(DType::f32, {1, 2, 3}, {0, 5, 1, 9, 2, 3});
  const auto right = [&](const Shape& shape, const std::vector<double>& labels) {
    return Labels(file(tensor_of(DType::i64, shape, labels)), port(scores.shape()), inputs, 1)
        .count_right(0, scores);
  };
  EXPECT_EQ(right({1, 2}, {1, 2}), 1);
  EXPECT_EQ(right({1, 2, 3}, {0, 1, 0, 1, 0, 0}), 2);
  EXPECT_EQ(right({1, 3}, {1, 0, 1}), 3);  // classes on axis 1
  EXPECT_REFUSAL(right({1, 2}, {1, 3}), "from 0 to 2");
  EXPECT_REFUSAL(right({1, 2, 3}, {0, 1, 1, 1, 0, 0}), "not one-hot");
  EXPECT_REFUSAL(right({3, 2}, {0, 0, 0, 0, 0, 0}), "has 3 labels");
}

}  // namespace
}  // namespace acim::study
