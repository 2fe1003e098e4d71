#include <bit>
#include <cmath>

#include "kernel/nests.hpp"

namespace acim::kernel::test {
namespace {

/// Applies a function to columns of arguments.
Tensor result(Function function, const std::vector<Tensor>& arguments) {
  const bool floats = (arguments[0].type() == DType::f32) != info(function).converts;
  Node node{"node", {}, info(function).arguments};
  node.operation.loops = arguments[0].shape();
  node.operation.expression = {{function, {}}};
  std::vector<Declaration> tensors;
  for (int i = 0; i < info(function).arguments; ++i) {
    tensors.push_back({"argument", arguments[i].type(), arguments[i].shape(), {}, {}});
    node.operation.operands.push_back({i, {0, {1}}, {}});
    node.operation.expression[0].arguments.push_back(Value::operand(i));
  }
  tensors.push_back({"result", floats ? DType::f32 : DType::i32, arguments[0].shape(), {}, {}});
  std::vector<Tensor> values = arguments;
  values.resize(tensors.size());
  Interpreter(tensors, {&node, 1}).run(values);
  return values.back();
}

double result(Function function, DType type, std::initializer_list<double> numbers) {
  std::vector<Tensor> arguments;
  for (const double number : numbers) arguments.emplace_back(type, Shape{1}).set(0, number);
  return result(function, arguments).at(0);
}

/// Awkward values, small ones and arbitrary bits.
std::vector<Tensor> varied_arguments(DType type) {
  const std::vector<double> awkward =
      type == DType::f32
          ? std::vector<double>{0, -0., 1, -1, 2, -3, .5, 1e-42, INFINITY, -INFINITY, NAN}
          : std::vector<double>{0, 1, -1, 31, 32, 63, INT32_MIN, INT32_MAX};
  RandomNests random(1);
  std::vector<Tensor> arguments(3, Tensor(type, {6000}));
  for (Tensor& column : arguments) {
    for (Index i = 0; i < column.size(); i += 3) {
      const auto bits = static_cast<std::int32_t>(random.between(INT32_MIN, INT32_MAX));
      column.set(i, awkward[random.between(0, std::ssize(awkward) - 1)]);
      column.set(i + 1, bits * 0x1p-28);
      column.set(i + 2, type == DType::f32 ? double{std::bit_cast<float>(bits)} : bits);
    }
  }
  return arguments;
}

TEST(Function, GivesTheSameBitsOnEveryInstructionSet) {
  for (const DType type : {DType::i32, DType::f32}) {
    const std::vector<Tensor> arguments = varied_arguments(type);
    for (int i = 0; i < kFunctions; ++i) {
      const auto function = static_cast<Function>(i);
      const FunctionInfo& row = info(function);
      if (!(type == DType::f32 ? row.float_passes : row.integer_passes)) continue;
      if (row.name.starts_with("checked_")) continue;  // these refuse most such arguments
      const Tensor first = result(function, arguments);
      on_each_instruction_set([&] { EXPECT_EQ(result(function, arguments), first) << row.name; });
    }
  }
}

TEST(Function, ACheckedOneIsExactUpTo32BitsAndRefusesMore) {
  using enum Function;
  on_each_instruction_set([] {
    EXPECT_EQ(result(checked_add, DType::i32, {INT32_MAX - 1, 1}), INT32_MAX);
    EXPECT_EQ(result(checked_sub, DType::i32, {-1, INT32_MAX}), INT32_MIN);
    EXPECT_EQ(result(checked_mul, DType::i32, {46'340, -46'341}), -2'147'441'940);
    EXPECT_EQ(result(checked_shift_left, DType::i32, {-1, 31}), INT32_MIN);
    EXPECT_EQ(result(checked_round, DType::f32, {2.5}), 2);
    EXPECT_EQ(result(checked_truncate, DType::f32, {-2.7}), -2);
    EXPECT_THROW(result(checked_add, DType::i32, {INT32_MAX, 1}), InputError);
    EXPECT_THROW(result(checked_sub, DType::i32, {-2, INT32_MAX}), InputError);
    EXPECT_THROW(result(checked_mul, DType::i32, {46'341, 46'341}), InputError);
    EXPECT_THROW(result(checked_shift_left, DType::i32, {1, 31}), InputError);
    EXPECT_THROW(result(checked_round, DType::f32, {0x1p31}), InputError);
    EXPECT_THROW(result(checked_truncate, DType::f32, {NAN}), InputError);
  });
}

TEST(Function, AgreesWithTheStandardLibrary) {
  using enum Function;
  const std::vector<std::pair<Function, double (*)(double, double)>> references{
      {exp, [](double x, double) { return std::exp(x); }},
      {log, [](double x, double) { return std::log(x); }},
      {pow, [](double x, double y) { return std::pow(x, y); }},
      {erf, [](double x, double) { return std::erf(x); }},
      {tanh, [](double x, double) { return std::tanh(x); }},
      {sigmoid, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
      {softplus, [](double x, double) { return x > 50 ? x : std::log1p(std::exp(x)); }},
      {sin, [](double x, double) { return std::sin(x); }},
      {cos, [](double x, double) { return std::cos(x); }}};
  const std::vector<Tensor> arguments = varied_arguments(DType::f32);
  for (const auto& [function, reference] : references) {
    const Tensor results = result(function, arguments);
    for (Index i = 0; i < results.size(); ++i) {
      const double x = arguments[0].at(i);
      const double y = arguments[1].at(i);
      if ((function == sin || function == cos) && std::isfinite(x) && std::abs(x) > 1e6) continue;
      const double expected = static_cast<float>(reference(x, y));
      const double got = results.at(i);
      const bool near =
          std::isfinite(expected) && std::abs(got - expected) <= 4e-7 * std::abs(expected) + 2e-45;
      ASSERT_TRUE(near || got == expected || (std::isnan(got) && std::isnan(expected)))
          << info(function).name << " of " << x << ", " << y << " is " << got << ", not "
          << expected;
    }
  }
}

TEST(Function, DefinesEveryIntegerCase) {
  using enum Function;
  const DType type = DType::i32;
  EXPECT_EQ(result(add, type, {INT32_MAX, 1}), INT32_MIN);
  EXPECT_EQ(result(div, type, {-7, 2}), -3);
  EXPECT_EQ(result(div, type, {7, 0}), 0);
  EXPECT_EQ(result(div, type, {INT32_MIN, -1}), INT32_MIN);
  EXPECT_EQ(result(rem, type, {-7, 3}), -1);
  EXPECT_EQ(result(mod, type, {-7, 3}), 2);
  EXPECT_EQ(result(mod, type, {7, -3}), -2);
  EXPECT_EQ(result(mod, type, {7, 0}), 0);
  EXPECT_EQ(result(shift_left, type, {1, 32}), 0);
  EXPECT_EQ(result(shift_right, type, {-8, -1}), -1);
  EXPECT_EQ(result(rescale, type, {5, 1, 1}), 3);
  EXPECT_EQ(result(rescale, type, {-5, 1, 1}), -2);
  EXPECT_EQ(result(rescale, type, {INT32_MIN, INT32_MIN, 99}), 1);
  EXPECT_EQ(result(rescale, type, {INT32_MAX, 4, 0}), INT32_MAX);
}

TEST(Function, RoundsToEvenAndSaturates) {
  EXPECT_EQ(result(Function::round, DType::f32, {2.5}), 2);
  EXPECT_EQ(result(Function::round, DType::f32, {-3.5}), -4);
  EXPECT_EQ(result(Function::round, DType::f32, {1e20}), INT32_MAX);
  EXPECT_EQ(result(Function::round, DType::f32, {NAN}), 0);
  EXPECT_EQ(result(Function::truncate, DType::f32, {-3.9}), -3);
  EXPECT_EQ(result(Function::truncate, DType::f32, {-INFINITY}), INT32_MIN);
}

TEST(Expression, ReadsWhatItWrites) {
  for (const std::string text : {"rescale(%0, $12, -31)", "clamp(acc, -inf, 6.0)", "mul($0, 1e-07)",
                                 "add(%3, 0.30000000000000004)"}) {
    EXPECT_EQ(to_string(parse_line(text)), text);
  }
  EXPECT_EQ(parse_line(" add ( acc,3 ) "), parse_line("add(acc, 3)"));
  for (const char* text : {"", "add", "add()", "add(acc)", "add(acc, 1,)", "plus(acc, 1)",
                           "neg(3000000000)", "neg($x)", "neg(1.0f)"}) {
    EXPECT_THROW(parse_line(text), InputError) << text;
  }
}

}  // namespace
}  // namespace acim::kernel::test
