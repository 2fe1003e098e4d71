#include "study/exact_chip.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

class Hiding : public ExactChip {
 protected:
  /// Of [1, 8, 16] elements. The first token is always shown.
  static bool is_shown(Index i) { return i / 16 % 8 == 0 || draw(i, 0, 2) > 0; }

  std::string product(const std::string& x, Index outputs) {
    return model_.node("MatMul", {x, model_.random({16, outputs}, 0.4)});
  }

  std::string hide(const std::string& how, double value) {
    const Shape shape{1, 8, 16};
    const auto masked = [&](Index i) { return is_shown(i) ? draw(i, -999, 999, 5) / 700 : value; };
    if (how == "in an input") return input(shape, masked);
    const std::string x = product(input(shape), 16);
    const std::string hider = model_.scalar(value);
    if (how == "by an input") return model_.node("Add", {x, input(shape, masked)});
    if (how == "by a constant")
      return model_.node("Add", {x, model_.constant(filled(shape, masked))});
    if (how == "by padding")
      return model_.node("Pad", {x, model_.integers({0, 1, 0, 0, 1, 0}), hider});
    if (how == "by joining") {
      const Tensor tokens = filled({1, 2, 16}, [&](Index) { return value; });
      return model_.node("Concat", {x, model_.constant(tokens)}, {{"axis", 1}});
    }
    const std::string mask = input(shape, is_shown);
    if (how == "by choice") {
      return model_.node("Where", {model_.node("Equal", {mask, model_.scalar(0)}), hider, x});
    }
    const std::string hidden = model_.node("Sub", {mask, model_.scalar(1)});
    return model_.node("Add", {x, model_.node("Mul", {hidden, model_.scalar(-value)})});
  }

  std::string consume(const std::string& how, const std::string& x) {
    if (how == "softmax") return model_.node("Softmax", {x}, {{"axis", 1}});
    if (how == "sigmoid") return product(model_.node("Sigmoid", {x}), 4);
    if (how == "min") {
      return product(model_.node("ReduceMin", {model_.node("Neg", {x})}, {{"axes", Shape{1}}}), 4);
    }
    const std::string largest = model_.node("ReduceMax", {x}, {{"axes", Shape{1}}});
    return how == "max" ? largest : product(largest, 4);
  }
};

TEST_F(Hiding, ValuesTakeNoPartOfARange) {
  for (const double value : {-HUGE_VAL, -1e9, -1e4}) {
    for (const std::string how : {"in an input", "by an input", "by a constant", "by padding",
                                  "by joining", "by choice", "by arithmetic"}) {
      if (std::isinf(value) && how == "by arithmetic") continue;  // 0 times infinity
      for (const std::string reader : {"max", "max and product", "min", "softmax", "sigmoid"}) {
        start_again();
        EXPECT_LT(error_of(consume(reader, hide(how, value))), 0.04)
            << value << " " << how << " before " << reader;
      }
    }
  }
}

TEST_F(Hiding, AComparedInputIsExactEvenIfAProductReadsItToo) {
  for (const char* test : {"Equal", "Greater", "LessOrEqual"}) {
    start_again();
    const std::string keys = input({4, 16}, [](Index i) {
      return std::array{0.3, 0.3001, 7.77, -1.}.at(i * 7 % 4);
    });
    const std::string chosen = model_.node(test, {keys, model_.scalar(0.3)});
    EXPECT_LT(error_of(model_.node("Where", {chosen, product(keys, 16), model_.scalar(0)})), 0.04)
        << test;
  }
}

TEST_F(Hiding, FloatsThatAreRoundedOrRankedAreExact) {
  const std::string sum = model_.node("Add", {input({4, 16}), input({4, 16})});
  EXPECT_LT(
      error_of(model_.node("Mul", {model_.node("Floor", {sum}), product(input({4, 16}), 16)})),
      0.02);
  start_again();
  EXPECT_EQ(error_of(model_.node("ArgMax", {input({4, 300})}, {{"axis", 1}}), {}, DType::i64), 0);
}

TEST_F(Hiding, IntegersBeyond32BitsAreRefusedWhereverTheyArise) {
  const auto error_with = [&](double size, const std::string& op, Index constant) {
    start_again();
    const std::string x = input(
        {4}, [&](Index i) { return size + static_cast<double>(i); }, DType::i64);
    return error_of(model_.node(op, {x, model_.integers({1, 2, 3, constant})}), {}, DType::i64);
  };
  EXPECT_EQ(error_with(1000, "Mul", 1000), 0);
  EXPECT_REFUSAL(error_with(1e10, "Add", 1), "32-bit");
  EXPECT_REFUSAL(error_with(2e9, "Add", 2'000'000'000), "32-bit");
  EXPECT_REFUSAL(error_with(1e5, "Mul", 1'000'003), "32-bit");
  EXPECT_REFUSAL(error_with(1, "Add", Index{1} << 40), "32-bit");
}

}  // namespace
}  // namespace acim::study
