#include <gmock/gmock.h>

#include "compiler/decoder.hpp"
#include "support/refusal.hpp"

namespace acim::compiler {
namespace {

using config::Unit;
using testing::HasSubstr;
using UnitSettings = std::vector<config::Setting>;

/// The decoder's products are MatMul0 to MatMul8, of which 3 and 4 are attention's.
std::string decoder_units(const UnitSettings& settings) {
  static const graph::Graph kModel = test::Decoder({}).import();
  std::string letters;
  for (const auto& entry : quantise(kModel, test::chip_with(settings), {}).units) {
    letters += entry.second == Unit::analog ? 'a' : entry.second == Unit::digital ? 'd' : 's';
  }
  return letters;
}

std::string unit_refusal(const UnitSettings& settings) {
  return test::refusal_of([&] { decoder_units(settings); });
}

TEST(Units, FollowTheRuleUnlessTheUserChooses) {
  EXPECT_EQ(decoder_units({}), "aaassaaaa");
  EXPECT_EQ(decoder_units({{"digital.tiles", "1"}}), "aaaddaaaa");
  EXPECT_EQ(decoder_units({{"digital.everywhere", "true"}}), "ddddddddd");
  EXPECT_EQ(decoder_units({{"digital.tiles", "1"},
                           {"mapper.weights_on", "simd"},
                           {"layers.MatMul0.mapping.unit", "analog"}}),
            "assddssss");
  EXPECT_EQ(decoder_units({{"digital.tiles", "1"}, {"layers.*.mapping.unit", "digital"}}),
            "ddddddddd");
}

TEST(Units, TheLeastUsedWeightsLeaveFullArrays) {
  test::OnnxBuilder builder;
  auto x = builder.conv(builder.conv(builder.input({1, 60, 2, 2}), 60, 60, 1), 60, 60, 1, 2);
  builder.output(builder.conv(x, 60, 8, 1));
  const test::ScratchFolder folder;
  const graph::Graph model = graph::import_onnx(builder.save(folder / "model.onnx"));
  UnitSettings settings{{"noc.width", "3"},
                        {"noc.height", "1"},
                        {"digital.tiles", "1"},
                        {"array.rows", "64"},
                        {"array.columns", "64"}};
  using Units = std::map<std::string, Unit>;
  EXPECT_EQ(quantise(model, test::chip_with(settings), {}).units,
            (Units{{"Conv0", Unit::analog}, {"Conv1", Unit::digital}, {"Conv2", Unit::analog}}));
  settings.push_back({"layers.Conv1.mapping.unit", "analog"});
  EXPECT_EQ(quantise(model, test::chip_with(settings), {}).units,
            (Units{{"Conv0", Unit::digital}, {"Conv1", Unit::analog}, {"Conv2", Unit::analog}}));
}

TEST(Units, ImpossibleChoicesAreRefusedWithTheFix) {
  const config::Setting hybrid{"digital.tiles", "1"};
  EXPECT_THAT(unit_refusal({{"mapper.weights_on", "digital"}}), HasSubstr("set digital.tiles"));
  EXPECT_THAT(unit_refusal({{"layers.MatMul0.mapping.unit", "digital"}}),
              HasSubstr("no digital tile"));
  EXPECT_THAT(unit_refusal({{"digital.everywhere", "true"}, {"mapper.weights_on", "analog"}}),
              HasSubstr("every tile is digital"));
  EXPECT_THAT(unit_refusal({{"layers.MatMul3.mapping.unit", "analog"}}),
              HasSubstr("two activations"));
  EXPECT_THAT(unit_refusal({hybrid, {"digital.widest_format", "int8"}, {"digital.format", "e4m3"}}),
              HasSubstr("set digital.widest_format=e4m3"));
  EXPECT_THAT(unit_refusal({hybrid, {"layers.MatMul0.digital.format", "bf16"}}),
              HasSubstr("set its mapping.unit=digital"));
  EXPECT_THAT(unit_refusal({hybrid, {"layers.MatMul3.digital.format", "int4"}}),
              HasSubstr("constant weights"));
  EXPECT_THAT(unit_refusal({hybrid, {"layers.MatMul3.digital.scale_block", "16"}}),
              HasSubstr("in int4"));
  EXPECT_THAT(unit_refusal({hybrid, {"layers.Softmax*.mapping.unit", "digital"}}),
              HasSubstr("is a product"));
}

}  // namespace
}  // namespace acim::compiler
