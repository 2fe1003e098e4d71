#include <set>

#include "acim/analog/precision.hpp"
#include "analog/buckets.hpp"
#include "analog/effect_cases.hpp"
#include "analog/kernels.hpp"
#include "support/instruction_sets.hpp"

namespace acim::analog {
namespace {

using test::on_each_instruction_set;
using Weights = config::WeightsConfig;
using Input = config::InputConfig;
using Circuit = config::WiresConfig::Circuit;

/// Seeded choices for one case of a property.
struct Choices {
  int operator()(int least, int most) {
    return least + static_cast<int>(scramble(++state) % (most - least + 1));
  }
  std::uint64_t state;
};

/// Any encoding that holds all 8 bits.
Config any_encoding(Config config, Choices& between) {
  config.weights.bits = between(0, 3) == 0 ? between(8, 16) : 8;
  config.weights.encoding = static_cast<Weights::Encoding>(between(0, 2));
  config.weights.subtraction =
      static_cast<Weights::Subtraction>(between(0, 1) + (config.weights.paired() ? 0 : 1));
  if (between(0, 1) == 1) config.weights.cell_bits = between(1, 7);
  config.weights.combine_slices = config.weights.slices() > 1 &&
                                  config.weights.subtraction == Weights::Subtraction::analog &&
                                  between(0, 1) == 1;
  config.input.bits = between(0, 3) == 0 ? between(8, 16) : 8;
  config.input.bits_per_phase = between(1, 8);
  config.input.phases_per_conversion = between(1, config.input.phases_per_pass());
  config.input.sign = static_cast<Input::Sign>(between(0, 2));
  config.input.modulation = static_cast<Input::Modulation>(between(0, 1));
  return config;
}

TEST(Region, IdealIsTheIntegerSumForEveryEncoding) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Choices between{seed << 32};
    Product product{between(1, 300), between(1, 40), between(1, 13), seed};
    product.zero_point = between(0, 255);
    product.weights[0] = -128;
    ASSERT_EQ(product.run(any_encoding({}, between), {.ideal = true}), product.exact()) << seed;
  }
}

TEST(Region, AnalogPathWithoutEffectsIsTheIntegerSum) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Choices between{seed << 32};
    Product product{between(1, 70), between(1, 40), between(1, 6), seed};
    product.zero_point = between(0, 255);
    product.weights[0] = -128;
    Config config = any_encoding(flawless(), between);
    config.device.g_min_us = between(0, 1) * 1.3;
    const Totals got = product.run(config);
    const Totals want = product.exact();
    // Single precision rounds sums that a floor or wide operands take beyond 24 bits.
    const bool wide = config.device.g_min_us > 0 || config.weights.bits + config.input.bits > 16;
    const double rounding = wide ? 1 + 1e-6 * product.rows * 255 * 255 : 0;
    for (std::size_t i = 0; i < want.size(); ++i) ASSERT_NEAR(got[i], want[i], rounding) << seed;
  }
}

TEST(Region, NarrowLevelsAreNotRoundedAgain) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Choices between{seed << 32};
    Config config = any_encoding(flawless(), between);
    config.weights.bits = between(1, 7);
    if (config.weights.cell_bits)
      config.weights.cell_bits = between(1, config.weights.stored_bits());
    config.weights.combine_slices &= config.weights.slices() > 1;
    config.input.bits = between(1, 7);
    config.input.bits_per_phase = between(1, config.input.bits);
    config.input.phases_per_conversion = between(1, config.input.phases_per_pass());
    const WeightPrecision cells = WeightPrecision::of(config.weights);
    const InputGrid grid = InputPrecision::of(config.input).covering(-between(0, 1), 1);
    Product product{between(1, 70), between(1, 40), between(1, 6), seed};
    product.zero_point = grid.zero_point;
    for (std::uint8_t& code : product.inputs) code = between(0, grid.top);
    for (std::int8_t& weight : product.weights)
      weight = static_cast<std::int8_t>(between(cells.lowest_level(), cells.top_level()));
    ASSERT_EQ(product.run(config), product.exact()) << seed;
    product.weights[0] = static_cast<std::int8_t>(cells.top_level() + 1);
    ASSERT_THAT([&] { product.run(config); }, refuses("do not fit weights.bits"));
  }
}

TEST(Region, TheLargestSumsDoNotOverflow) {
  Product product(4096, 1, 1);
  std::ranges::fill(product.weights, -128);
  std::ranges::fill(product.inputs, 255);
  Config config = flawless();
  config.array.rows = 4096;
  config.input.bits_per_phase = 8;
  EXPECT_EQ(product.run(config), product.exact());
  EXPECT_EQ(product.run(config, {.ideal = true}), product.exact());
}

std::vector<Config> noisy_configs() {
  std::vector<Config> configs(1);
  for (const Case& each : effect_cases()) each.apply(configs.emplace_back(), 1);
  Config& accumulated = configs.emplace_back();
  accumulated.input = {
      .bits_per_phase = 2, .phases_per_conversion = 3, .sign = Input::Sign::two_pass};
  accumulated.weights = {.cell_bits = 3,
                         .encoding = Weights::Encoding::offset,
                         .subtraction = Weights::Subtraction::digital};
  Config& retried = configs.emplace_back();
  retried.adc.range = 200;
  retried.adc.retries = 2;
  return configs;
}

TEST(Region, SingleFiringsGiveTheBitsOfABatch) {
  Product product(45, 21, 11);
  for (const Config& config : noisy_configs()) {
    const ProgrammedRegion region = product.program(config);
    Totals batch(Index{11} * 21, 5);
    Totals singles = batch;
    Activity batch_activity;
    Activity single_activity;
    region.fire({7, 3, 11, 2}, product.inputs.data(), 45, batch.data(), 21, batch_activity);
    ColumnSums sums;
    for (Index n = 10; n >= 0; --n) {
      region.sense({7, 3 + 2 * n}, &product.inputs[n * 45], 0, sums);
      region.convert(sums, &singles[n * 21], 0, single_activity);
    }
    EXPECT_EQ(batch, singles);
    EXPECT_EQ(batch_activity, single_activity);
  }
}

TEST(Region, EveryInstructionSetGivesTheSameBits) {
  Product product(290, 19, 3);
  product.zero_point = 77;
  for (const Config& config : noisy_configs()) {
    const Totals best = product.run(config);
    const Activity activity = product.activity;
    on_each_instruction_set([&] {
      EXPECT_EQ(product.run(config), best);
      EXPECT_EQ(product.activity, activity);
      EXPECT_EQ(product.run(config, {.ideal = true}), product.exact());
    });
  }
}

TEST(Region, NoiseDependsOnSeedSampleAndStep) {
  Product product(64, 16, 1);
  std::set<Totals> seen;
  for (const std::uint64_t seed : {0, 1}) {
    const ProgrammedRegion region = product.program({}, {seed});
    for (const Firings& firings : {Firings{0, 0}, Firings{1, 0}, Firings{0, 1}, Firings{0, 1}}) {
      Totals totals(16);
      region.fire(firings, product.inputs.data(), 64, totals.data(), 16, product.activity);
      seen.insert(totals);
    }
  }
  EXPECT_EQ(seen.size(), 6);
}

TEST(Region, EmptyCellsAddErrorOnlyWhenProgrammed) {
  Product product(96, 48, 4);
  for (int i = 0; i < 96 * 48; ++i) {
    product.used.push_back(i / 48 / 48 == i % 48 / 16 ? 1 : 0);
    if (product.used.back() == 0) product.weights[i] = 0;
  }
  EXPECT_EQ(product.run(flawless()), product.exact());
  Config config;
  config.device.model = "normal_independent";
  const auto last_block = [&] {
    const Totals totals = product.run(config);
    return Totals(totals.end() - 16, totals.end());
  };
  EXPECT_THAT(last_block(), testing::Each(0));
  EXPECT_EQ(product.program(config).programming_cost().cells, 2 * 96 * 16);
  config.weights.empty_cells = Weights::EmptyCells::programmed;
  EXPECT_THAT(last_block(), testing::Contains(testing::Ne(0)));
}

TEST(Matrix, BlocksOfZerosTakeNoSpace) {
  std::vector<std::int8_t> weights(Index{96} * 48);
  for (int i = 0; i < 96 * 48; ++i) weights[i] = i / 48 / 48 == i % 48 / 16 ? 1 : 0;
  EXPECT_EQ(PackedMatrix(FixedMatrix(weights, 48), 1).values.size(), 96 * 16);
}

/// Dense, or in two bands that overlap.
FixedMatrix random_matrix(int rows, int columns, bool banded, int least, Choices& between) {
  std::vector<float> dense(Index{rows} * columns);
  for (int i = 0; i < rows * columns; ++i) {
    const int row = i % columns < 128 ? i / columns : rows - 1 - i / columns;
    if (!banded || row < rows * 3 / 4) dense[i] = static_cast<float>(between(least, 32766));
  }
  return {dense, columns};
}

/// [firing][phase][column]. With `squared`, a negative input counts as a positive one.
std::vector<float> sums_by_phase(const FixedMatrix& matrix, const Product& product, bool squared) {
  Totals sums(Index{product.firings} * 8 * matrix.columns);
  for (Index line = 0; line < Index{product.firings} * 8; ++line) {
    for (int row = 0; row < product.rows; ++row) {
      const int value = product.inputs[line / 8 * product.rows + row] - product.zero_point;
      const int level = (std::abs(value) >> line % 8 & 1) * (value < 0 && !squared ? -1 : 1);
      const std::int16_t* cells = matrix.block(row, 0);
      std::int32_t* out = &sums[line * matrix.columns];
      for (int j = 0; level != 0 && j < matrix.columns; ++j) out[j] += level * cells[j];
    }
  }
  return {sums.begin(), sums.end()};
}

TEST(Matrix, BucketsGiveEachPhasesSumOnEveryInstructionSet) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Choices between{seed << 32};
    Product product(between(900, 1100), kPanel * between(14, 17), 2, seed);
    product.zero_point = seed % 3 == 0 ? between(1, 255) : 0;
    if (seed % 4 == 1) std::fill_n(product.inputs.begin(), product.rows, between(0, 1) * 255);
    const bool banded = between(0, 1) == 1;
    const bool noisy = seed % 2 == 0;
    const FixedMatrix means = random_matrix(product.rows, product.columns, banded, -32766, between);
    const FixedMatrix variances = random_matrix(product.rows, product.columns, banded, 0, between);
    const BucketMatrix matrix =
        BucketMatrix::if_faster(means, noisy ? &variances : nullptr, product.zero_point).value();
    const std::vector<float> want_sums = sums_by_phase(means, product, false);
    const std::vector<float> want_variances =
        noisy ? sums_by_phase(variances, product, true) : std::vector<float>();
    on_each_instruction_set([&] {
      std::vector<float> got_sums(want_sums.size(), -1);
      std::vector<float> got_variances(want_variances.size(), -1);
      kernels::multiply(matrix, product.inputs.data(), product.rows, product.firings,
                        got_sums.data(), got_variances.data());
      EXPECT_EQ(got_sums, want_sums);
      EXPECT_EQ(got_variances, want_variances);
    });
  }
}

TEST(Region, AWideOneWithoutEffectsIsTheIntegerSum) {
  Product product(701, 150, 5);
  for (const int zero_point : {0, 100}) {
    product.zero_point = zero_point;
    EXPECT_EQ(product.run(flawless()), product.exact());
  }
}

TEST(Region, DrivenConductanceIsTheSumOverActiveCells) {
  Product product(70, 9, 3);
  product.zero_point = 100;
  for (const auto sign : {Input::Sign::offset, Input::Sign::bipolar}) {
    Config config = flawless();
    config.input.sign = sign;
    double expected = 0;
    for (int i = 0; i < 3 * 70; ++i) {
      const unsigned magnitude =
          std::abs(product.inputs[i] - (sign == Input::Sign::offset ? 0 : 100));
      for (int j = 0; j < 9; ++j)
        expected +=
            std::popcount(magnitude) * std::abs(product.weights[i % 70 * 9 + j]) * 16.0 / 127;
    }
    for (const bool ideal : {false, true}) {
      product.run(config, {.ideal = ideal});
      EXPECT_NEAR(product.activity.driven_us, expected, 3);
    }
  }
}

TEST(Region, SlicesRecombine) {
  Product product(1, 2, 1);
  product.weights = {13, -13};
  product.inputs = {5};
  Config config = flawless();
  config.adc = {};
  config.weights.cell_bits = 2;
  EXPECT_EQ(product.run(config), (Totals{65, -65}));
  config.weights.cell_bits = 4;
  EXPECT_EQ(product.program(config).programming_cost().cells,
            2 * product.program({}).programming_cost().cells);
}

TEST(Inputs, BipolarEqualsOffsetAtAZeroPointOfZero) {
  Product product(45, 21, 3);
  std::vector<Config> configs = noisy_configs();
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Choices between{seed << 32};
    configs.push_back(any_encoding({}, between));
  }
  for (Config& config : configs) {
    config.input.sign = Input::Sign::offset;
    const Totals offset = product.run(config);
    config.input.sign = Input::Sign::bipolar;
    EXPECT_EQ(product.run(config), offset);
  }
}

TEST(Inputs, ByDefaultAZeroPointAddsNoNoise) {
  Product product(64, 16, 4);
  product.zero_point = 200;
  std::ranges::fill(product.inputs, 200);
  EXPECT_THAT(product.run({}), testing::Each(0));
}

TEST(Inputs, EitherPolarityHasTheSameReadNoise) {
  Product product(40, 16, 4);
  std::ranges::fill(product.weights, 0);
  Config config = flawless();
  config.device = {.model = "normal_independent", .programming_error = false};
  const Totals positive = product.run(config);
  product.zero_point = 255;
  for (std::uint8_t& code : product.inputs) code = 255 - code;
  EXPECT_THAT(positive, testing::Contains(testing::Ne(0)));
  EXPECT_EQ(product.run(config), positive);
}

TEST(Inputs, SwitchesCannotDriveBelowAZeroPoint) {
  Product product(8, 4, 1);
  product.zero_point = 9;
  Config config;
  config.wires = {.circuit = Circuit::gated_source_lines, .row_ohm = 1};
  EXPECT_THAT([&] { product.run(config); }, refuses("set input.sign to offset"));
}

TEST(Inputs, SettlingFollowsTheSequencersTime) {
  Product product(1, 1, 1);
  product.weights = {100};
  product.inputs = {200};
  Config config = flawless();
  config.input.bits_per_phase = 8;
  config.input.time_constant_cycles = 4;
  for (const int cycles : {4, 12}) {
    config.input.settle_cycles = cycles;
    EXPECT_NEAR(product.run(config)[0], 20000 * (1 - std::exp(-cycles / 4.0)), 1);
  }
}

TEST(Inputs, CouplingReachesBothNeighbours) {
  Product product(3, 1, 1);
  product.weights = {10, 100, 30};
  product.inputs = {0, 200, 0};
  Config config = flawless();
  config.input.coupling = 0.1;
  EXPECT_EQ(product.run(config)[0], 200 * (100 + 4));
}

}  // namespace
}  // namespace acim::analog
