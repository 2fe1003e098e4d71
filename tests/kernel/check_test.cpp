#include <gmock/gmock.h>

#include "kernel/nests.hpp"

namespace acim::kernel::test {
namespace {

TEST(Check, BoundsAddressesExactly) {
  for (int seed = 0; seed < 1500; ++seed) {
    RandomNests random(seed);
    Operation map;
    map.loops = random.shape(0, 4);
    map.operands = {random.operand(map.loops, DType::u8)};
    ASSERT_NO_THROW(check(map, random.tensors, DType::u8)) << seed;
    if (random.values[0]->size() == 0) continue;
    map.operands[0].address.offset += random.one_in(2) ? 1 : -1;
    ASSERT_THROW(check(map, random.tensors, DType::u8), InputError) << seed;
  }
}

/// A padded 3x3 convolution over a large image.
class Convolution : public testing::Test {
 protected:
  static constexpr Index kSide = 20000;

  Convolution() {
    operation.kernel = Kernel::matmul;
    operation.loops = {kSide, kSide, 8};
    operation.reduction = {3, 3, 4};
    operation.inputs = {{0,
                         {-4 * kSide - 4, {4 * kSide, 4, 0, 4 * kSide, 4, 1}},
                         {{{-1, {1, 0, 0, 1, 0, 0}}, kSide}, {{-1, {0, 1, 0, 0, 1, 0}}, kSide}}},
                        {1, {0, {0, 0, 36, 12, 4, 1}}, {}}};
    operation.expression = parse({"rescale(acc, 5, 3)", "max(%0, 0)"});
  }

  template <class Change>
  void expect_refusal(const std::string& words, Change&& change) const {
    Operation changed = operation;
    change(changed);
    EXPECT_THAT([&] { check(changed, tensors, DType::u8); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(words)));
  }

  std::vector<Declaration> tensors{{"image", DType::u8, {kSide, kSide, 4}, {}, {}},
                                   {"weights", DType::i8, {8, 3, 3, 4}, {}, {}},
                                   {"floats", DType::f32, {8, 3, 3, 4}, {}, {}}};
  Operation operation;
};

TEST_F(Convolution, PassesAndIsCosted) {
  check(operation, tensors, DType::u8);
  const Passes passes = count_passes(operation, tensors);
  EXPECT_EQ(passes.per_term, 1);
  EXPECT_EQ(passes.per_result,
            *info(Function::rescale).integer_passes + *info(Function::max).integer_passes);
}

TEST_F(Convolution, NamesABadOperand) {
  expect_refusal("inputs[0]: tensor 'image': at loop indices",
                 [](Operation& o) { o.inputs[0].guards.pop_back(); });
  expect_refusal("beyond 2^48", [](Operation& o) { o.inputs[1].address.strides[0] = INT64_MIN; });
  expect_refusal("5 strides", [](Operation& o) { o.inputs[1].address.strides.pop_back(); });
  expect_refusal("no tensor 7", [](Operation& o) { o.inputs[1].tensor = 7; });
  expect_refusal("all integers or all floats", [](Operation& o) { o.inputs[1].tensor = 2; });
  expect_refusal("fill 256", [](Operation& o) { o.inputs[0].fill = 256; });
  expect_refusal("negative", [](Operation& o) { o.loops[0] = -1; });
  expect_refusal("reducer", [](Operation& o) { o.reducer = Reducer::max; });
  expect_refusal("a map takes only operands", [](Operation& o) { o.kernel = Kernel::map; });
}

TEST_F(Convolution, NamesABadLine) {
  const auto ending = [](const char* line) {
    return [line](Operation& o) { o.expression.push_back(parse_line(line)); };
  };
  expect_refusal("expression[2], add(%1, 1.0): it mixes", ending("add(%1, 1.0)"));
  expect_refusal("%2 is not an earlier line", ending("neg(%2)"));
  expect_refusal("no $0", ending("neg($0)"));
  expect_refusal("exp does not take an integer", ending("exp(%1)"));
  expect_refusal("gives a float, but the output is uint8", ending("to_float(%1)"));
}

}  // namespace
}  // namespace acim::kernel::test
