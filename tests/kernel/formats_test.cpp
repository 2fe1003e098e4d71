#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "acim/base/narrow_float.hpp"
#include "kernel/nests.hpp"

namespace acim::kernel::test {
namespace {

/// The fields of IEEE 754's binary16, of bfloat16, and of the OCP's two 8-bit formats.
struct Layout {
  DType type;
  int exponent_bits;
  int mantissa_bits;
  double largest;
  double least;

  int sign() const { return 1 << (exponent_bits + mantissa_bits); }
  double value_of(int code) const {
    const int exponent = code >> mantissa_bits;
    const int significand = code % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
    const int bias = (1 << (exponent_bits - 1)) - 1;
    return std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
  }
};
constexpr std::array kLayouts{
    Layout{DType::bf16, 8, 7, 0x1.fep127, 0x1p-133}, Layout{DType::f16, 5, 10, 65504, 0x1p-24},
    Layout{DType::e4m3, 4, 3, 448, 0x1p-9}, Layout{DType::e5m2, 5, 2, 57344, 0x1p-16}};

int code_of(DType type, double value) {
  Tensor tensor(type, {1});
  tensor.set(0, value);
  int code = 0;
  std::memcpy(&code, tensor.bytes().data(), size_of(type));
  return code;
}

float value_in(DType type, int code) {
  float value = 0;
  widen(reinterpret_cast<const std::byte*>(&code), type, {&value, 1});
  return value;
}

TEST(NarrowFloats, EveryCodeHasItsValueAndTiesGoToTheEvenOne) {
  for (const Layout& layout : kLayouts) {
    const DType type = layout.type;
    SCOPED_TRACE(name_of(type));
    EXPECT_EQ(largest_float(type), layout.largest);
    EXPECT_EQ(value_in(type, 1), layout.least);
    int code = 0;
    for (; layout.value_of(code) <= layout.largest; ++code) {
      const double value = layout.value_of(code);
      ASSERT_EQ(value_in(type, code), value);
      ASSERT_EQ(value_in(type, code + layout.sign()), -value);
      ASSERT_EQ(code_of(type, -value), code + layout.sign());
      if (code == 0) continue;
      const double tie = (layout.value_of(code - 1) + value) / 2;
      ASSERT_EQ(code_of(type, tie), code / 2 * 2);
      ASSERT_EQ(code_of(type, std::nextafter(tie, 0)), code - 1);
      ASSERT_EQ(code_of(type, std::nextafter(tie, value)), code);
    }
    if (type != DType::e4m3) {
      EXPECT_EQ(value_in(type, code++), HUGE_VALF);
    }
    for (; code < layout.sign(); ++code) ASSERT_TRUE(std::isnan(value_in(type, code)));
  }
}

TEST(NarrowFloats, EightBitsSaturateAndSixteenOverflow) {
  const auto stored = [](DType type, double value) { return value_in(type, code_of(type, value)); };
  EXPECT_EQ(stored(DType::e4m3, 1e9), 448);
  EXPECT_EQ(stored(DType::e4m3, -HUGE_VAL), -448);
  EXPECT_EQ(stored(DType::e5m2, -1e9), -57344);
  EXPECT_EQ(stored(DType::e5m2, HUGE_VAL), HUGE_VALF);
  EXPECT_EQ(stored(DType::f16, 65519), 65504);
  EXPECT_EQ(stored(DType::f16, 65520), HUGE_VALF);
  for (const Layout& layout : kLayouts) {
    EXPECT_TRUE(std::isnan(stored(layout.type, NAN)));
    EXPECT_EQ(code_of(layout.type, -std::bit_cast<float>(0x7fffffff)), code_of(layout.type, NAN));
  }
}

TEST(NarrowFloats, TensorsConvertBetweenAnyTwoTypes) {
  Tensor integers(DType::i32, {2});
  integers.set(0, 257);
  integers.set(1, -259);
  const Tensor rounded = integers.converted_to(DType::bf16);
  EXPECT_EQ(integers.converted_to(DType::f32).converted_to(DType::bf16), rounded);
  EXPECT_THAT(rounded.converted_to(DType::f32).values<float>(), testing::ElementsAre(256, -260));
  EXPECT_EQ(rounded.converted_to(DType::e4m3).at(1), -256);
}

TEST(NarrowFloats, AProductRoundsItsSumsAsTensorsDo) {
  std::vector<float> terms;
  for (std::uint32_t top = 0; top < 1 << 16; ++top) {
    for (const std::uint32_t rest : {0, 0x0fff, 0x1000, 0x3000, 0x8000, 0x8001, 0xefff, 0xffff})
      terms.push_back(std::bit_cast<float>(top << 16 | rest));
  }
  const Index count = std::ssize(terms);
  const std::vector<Declaration> tensors{{"one", DType::f32, {1}, {}, {}},
                                         {"terms", DType::f32, {count}, {}, {}},
                                         {"sums", DType::f32, {count}, {}, {}}};
  std::vector<Tensor> values{Tensor(DType::f32, {1}), Tensor(DType::f32, {count}), {}};
  values[0].set(0, 1);
  std::ranges::transform(terms, values[1].values<float>().begin(), [](float x) { return 0 + x; });
  Node node{"sum", {}, 2};
  node.operation.kernel = Kernel::matmul;
  node.operation.loops = {count};
  node.operation.inputs = {{0, {0, {0}}, {}}, {1, {0, {1}}, {}}};
  for (const DType type : {DType::bf16, DType::f16}) {
    node.operation.float_sum = type;
    const Tensor expected = values[1].converted_to(type).converted_to(DType::f32);
    on_each_instruction_set([&] {
      Interpreter(tensors, {&node, 1}).run(values);
      EXPECT_TRUE(values[2] == expected) << name_of(type);
    });
  }
}

/// A row of ones times columns of ones.
class Ones : public testing::Test {
 protected:
  Ones() {
    product.kernel = Kernel::matmul;
    product.loops = {8};
    product.reduction = {4096};
    product.inputs = {{0, {0, {0, 0}}, {}}, {0, {0, {0, 0}}, {}}};
  }

  double sum() const {
    std::vector<Tensor> values(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      values[i] = Tensor(tensors[i].type, tensors[i].shape);
      values[i].set(0, 1);
    }
    const Node node{"sum", product, 2};
    Interpreter(tensors, {&node, 1}).run(values);
    return values[2].at(7);
  }

  void expect_refusal(const std::string& words) const {
    EXPECT_THAT([&] { sum(); }, testing::ThrowsMessage<InputError>(testing::HasSubstr(words)));
  }

  std::vector<Declaration> tensors{{"float", DType::bf16, {1}, {}, {}},
                                   {"integer", DType::i8, {1}, {}, {}},
                                   {"sums", DType::f32, {8}, {}, {}}};
  Operation product;
};

TEST_F(Ones, StickWhereTheSumRunsOutOfBits) {
  EXPECT_EQ(sum(), 4096);
  product.float_sum = DType::bf16;
  EXPECT_EQ(sum(), 256);
  product.float_sum = DType::f16;
  EXPECT_EQ(sum(), 2048);
  product.float_sum = DType::i32;
  expect_refusal("float_sum: int32");
}

TEST_F(Ones, AreScaledABlockAtATime) {
  product.reduction = {1024, 4};
  product.inputs = {{1, {0, {0, 0, 0}}, {}}, {1, {0, {0, 0, 0}}, {}}, {0, {0, {0, 0, 0}}, {}}};
  product.float_sum = DType::bf16;
  EXPECT_EQ(sum(), 4 * 256);
  const Passes passes = count_passes(product, tensors);
  EXPECT_EQ(passes.per_term, 1);
  EXPECT_GE(passes.per_result, 1024);
  product.inputs[2].guards = {{{0, {0, 0, 1}}, 2}};
  expect_refusal("the scales do not change");
  product.inputs[2] = product.inputs[0];
  expect_refusal("their scales as floats");
}

TEST_F(Ones, HaveZerosBeforeTheFirstSample) {
  product.inputs[0].address = {-4095, {0, 1}};
  tensors[0].history = 4094;
  expect_refusal("element -4095 of a tensor of 1 with a history of 4094");
  tensors[0].history = 4095;
  EXPECT_EQ(sum(), 1);
}

}  // namespace
}  // namespace acim::kernel::test
