#include <gmock/gmock.h>

#include <set>

#include "acim/config/io.hpp"
#include "compiler/networks.hpp"
#include "compiler/soundness.hpp"
#include "support/refusal.hpp"

/// Models that fit only because they stream, spread over tiles, or run in phases.
namespace acim::compiler::capacity_test {
namespace {

using artifact::Buffer;
using artifact::Program;
using artifact::Task;
using Settings = std::vector<std::string>;
using test::Network;

Program compiled(const QuantisedGraph& network, const Settings& settings,
                 std::string_view preset = config::kDefaultChip) {
  return compile(network, config::with_settings(config::load_chip(preset), settings));
}

Index tiles_buffer_bytes(const Program& program) {
  Index bytes = 0;
  for (const Task& task : program.tasks) {
    if (task.node >= program.chip.tiles()) continue;
    bytes += artifact::outbox_bytes(program, task);
    for (const Buffer& buffer : task.buffers) bytes += artifact::buffer_bytes(program, buffer);
  }
  return bytes;
}

void expect_all_on_tiles(const Program& program) {
  const auto is_elsewhere = [&](const Task& task) {
    return (task.node >= program.chip.tiles() && task.engine != artifact::Engine::dma) ||
           program.flows[task.output].home == artifact::Home::dram;
  };
  EXPECT_EQ(std::ranges::count_if(program.tasks, is_elsewhere), 0);
}

QuantisedGraph pooled_cnn(Index height, Index width) {
  Network net;
  const int image = net.convolve(net.input({height, width, 3}), {16});
  return net.finish({net.mean(net.convolve(image, {16}))});
}

TEST(Capacity, AGlobalPoolHoldsLinesAndNotTheImage) {
  const Program square = compiled(pooled_cnn(362, 362), {});
  EXPECT_NO_THROW(artifact::check(square));
  expect_all_on_tiles(square);

  // Buffers take what room there is, so the same small SRAM must do for any number of lines.
  for (const Index lines : {362, 4 * 362}) {
    expect_all_on_tiles(
        compiled(pooled_cnn(lines, 64), {"noc.width=2", "noc.height=2", "sram.bytes=8192"}));
  }
}

TEST(Capacity, AStreamedPoolIsExact) {
  const QuantisedGraph network = pooled_cnn(91, 45);
  const Program program = compiled(network, {"noc.width=2", "noc.height=2", "sram.bytes=8192"});
  EXPECT_LT(program.chip.tiles() * program.chip.sram.bytes, 91 * 45 * 16);
  expect_all_on_tiles(program);
  test::expect_sound(network, program);
}

TEST(Capacity, ADeepResidualChainKeepsItsActivationsInOneSram) {
  constexpr Index kLayers = 512;
  constexpr Index kSramBytes = 262144;
  const Shape shape{8, 8, 32};
  Network net;
  int image = net.input(shape);
  for (Index layer = 0; layer < kLayers; layer += 2)
    image = net.convolve(net.convolve(image, {32}), {.channels = 32, .plus = image});
  const Program program =
      compiled(net.finish({image}),
               {fmt::format("sram.bytes={}", kSramBytes), "digital.activations=sram"}, "machine-m");
  EXPECT_NO_THROW(artifact::check(program));
  expect_all_on_tiles(program);
  EXPECT_GT(tiles_buffer_bytes(program), kSramBytes) << "so buffers share their addresses";
}

TEST(Capacity, WeightsBeyondOneSramAreSplitOverTiles) {
  Network net;
  const QuantisedGraph network = net.finish({net.dense(net.input({4, 1, 256}), 384)});
  const Program program =
      compiled(network, {"noc.width=2", "noc.height=2", "digital.everywhere=true",
                         "digital.weights=sram", "sram.bytes=40960", "dram.attached=true"});
  test::expect_sound(network, program);
  std::set<int> tiles;
  for (const Task& task : program.tasks) {
    if (!task.blocking) continue;
    tiles.insert(task.node);
    EXPECT_TRUE(task.blocking->sram_address.has_value()) << task.name;
    EXPECT_FALSE(task.blocking->dram_address.has_value()) << task.name;
  }
  EXPECT_GE(std::ssize(tiles), ceil_div(Index{256} * 384, program.chip.sram.bytes));
}

TEST(Capacity, AReplicaKeepsOnlyTheTokensThatItReads) {
  Network net;
  const QuantisedGraph network = net.finish({net.dense(net.input({12, 10, 64}), 64)});
  const Program program =
      compiled(network, {"layers.conv0.mapping.replicas=4", "layers.conv0.mapping.pixels=1",
                         "layers.conv0.mapping.columns=64"});
  test::expect_sound(network, program);
  int replicas = 0;
  for (const Task& task : program.tasks) {
    if (task.regions.empty()) continue;
    ++replicas;
    const Buffer& buffer = task.buffers.at(0);
    EXPECT_EQ(artifact::tokens_per_sample(program, buffer) * buffer.window.size(),
              artifact::step_count(task) * 64);
  }
  EXPECT_EQ(replicas, 4);
}

/// Each transpose holds nearly all of its image, and the images together exceed the SRAM.
TEST(Capacity, LayersThatCannotAllHoldTheirInputsTakeTurns) {
  Network net;
  int image = net.input({16, 16, 16});
  for (int layer = 0; layer < 12; ++layer) image = net.dense(net.transpose(image), 16);
  const QuantisedGraph network = net.finish({image});
  Settings settings{"noc.width=2", "noc.height=1", "sram.bytes=16384", "host.buffer_bytes=8192"};
  const Program program = compiled(network, settings);
  EXPECT_GT(artifact::count_phases(program), 1);
  expect_all_on_tiles(program);
  test::expect_sound(network, program);

  settings.emplace_back("mapper.max_phases=1");
  EXPECT_REFUSAL(compiled(network, settings), "It fits if you set mapper.max_phases=none");
}

QuantisedGraph chain(int layers) {
  Network net;
  int image = net.input({8, 8, 16});
  for (int layer = 0; layer < layers; ++layer) image = net.convolve(image, {16});
  return net.finish({image});
}

/// The value that a refusal advises for a key.
Index advised(const std::string& refusal, const std::string& key) {
  const std::size_t found = refusal.find("set " + key + "=");
  EXPECT_NE(found, std::string::npos) << refusal;
  return std::stoll(refusal.substr(refusal.find('=', found) + 1));
}

TEST(Capacity, ARefusalAdvisesAboutTheLeastThatFits) {
  const auto expect_least = [](const QuantisedGraph& network, Settings settings,
                               const std::string& key, double too_little) {
    const Index value = advised(test::refusal_of([&] { compiled(network, settings); }), key);
    settings.push_back(fmt::format("{}={}", key, value));
    EXPECT_NO_THROW(compiled(network, settings));
    settings.back() = fmt::format("{}={:.0f}", key, too_little * static_cast<double>(value));
    EXPECT_REFUSAL(compiled(network, settings), "It fits if");
  };
  expect_least(chain(48), {"noc.width=1", "noc.height=2", "sram.bytes=1024"}, "sram.bytes", 0.5);
  expect_least(
      chain(64),
      {"noc.width=1", "noc.height=1", "array.rows=256", "array.columns=64", "adc.count=64"},
      "system.chips", 0.75);
}

TEST(Capacity, ARefusalOfThePlainMappingCountsArrays) {
  const std::string refusal = test::refusal_of([] {
    compiled(chain(5), {"noc.width=1", "noc.height=2", "mapper.objective=plain"});
  });
  EXPECT_THAT(refusal, testing::HasSubstr("3 more than the chip's 2 arrays"));
  EXPECT_THAT(refusal, testing::HasSubstr("set mapper.objective=throughput"));
  EXPECT_EQ(advised(refusal, "system.chips"), 3);
}

}  // namespace
}  // namespace acim::compiler::capacity_test
