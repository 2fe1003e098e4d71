#include <gmock/gmock.h>

#include <set>

#include "acim/config/io.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/perf/traffic.hpp"
#include "compiler/map/energy.hpp"
#include "compiler/networks.hpp"
#include "compiler/soundness.hpp"
#include "support/refusal.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Program;
using artifact::Task;
using test::Network;
using testing::HasSubstr;
using Settings = std::vector<std::string>;

Program compile_soundly(const QuantisedGraph& network, const Settings& settings = {}) {
  Program program = compile(network, config::with_settings({}, settings));
  test::expect_sound(network, program);
  return program;
}

std::string refusal(const QuantisedGraph& network, const Settings& settings) {
  return test::refusal_of([&] { compile(network, config::with_settings({}, settings)); });
}

double interval(const Program& program) { return perf::bounds(program, program.chip)[0].cycles; }

Index flits_received(const Program& program) {
  Index sum = 0;
  for (const auto& transfer : perf::transfers(program, program.chip)) {
    sum += transfer.flits * std::ssize(transfer.destinations);
  }
  return sum;
}

std::vector<Task> tasks_of(const Program& program, const std::string& layer,
                           Engine engine = Engine::ace) {
  std::vector<Task> tasks;
  std::ranges::copy_if(program.tasks, std::back_inserter(tasks), [&](const Task& task) {
    return program.layers[task.layer].name == layer && task.engine == engine;
  });
  return tasks;
}

/// How many distinct blocks of weights have each shape.
std::map<Shape, int> block_shapes(const Program& program) {
  std::set<int> blocks;
  for (const Task& task : program.tasks) {
    for (const artifact::Region& region : task.regions) blocks.insert(region.weights);
  }
  std::map<Shape, int> shapes;
  for (const int block : blocks) ++shapes[program.tensors[block].shape];
  return shapes;
}

bool has_layer_kind(const Program& program, const std::string& kind) {
  return std::ranges::count(program.layers, kind, &artifact::Layer::kind) > 0;
}

QuantisedGraph one_dense(Index vectors, Index terms, Index outputs) {
  Network net;
  return net.finish({net.dense(net.input({vectors, 1, terms}), outputs)});
}

QuantisedGraph one_convolution(const Shape& image, const test::Convolution& layer) {
  Network net;
  return net.finish({net.convolve(net.input(image), layer)});
}

QuantisedGraph small_resnet() {
  Network net;
  int image = net.convolve(net.input({16, 16, 3}), {16});
  for (int block = 0; block < 2; ++block) {
    image = net.convolve(net.convolve(image, {16}), {.channels = 16, .plus = image});
  }
  return net.finish({net.dense(net.mean(net.max_pool(image, 3, 2)), 10)});
}

/// The last layer adds the input, which must wait for the whole of its own transpose.
QuantisedGraph long_skip() {
  Network net;
  const int image = net.input({16, 16, 32});
  const int turned = net.transpose(net.dense(image, 2));
  return net.finish({net.convolve(turned, {.channels = 32, .plus = image})});
}

TEST(Mapping, ALargeProductBecomesTwelveWholeBlocks) {
  const Program program = compile_soundly(one_dense(2, 3072, 4096), {"mapper.objective=plain"});
  EXPECT_EQ(block_shapes(program), (std::map<Shape, int>{{{1024, 1024}, 12}}));
  for (const Task& shard : tasks_of(program, "conv0")) {
    EXPECT_EQ(shard.buffers[0].window.size(), 1024) << "a K shard receives only its slice";
  }
}

TEST(Mapping, TheLastShardIsRagged) {
  const Program program =
      compile_soundly(one_dense(1, 1152, 1024), {"array.rows=256", "array.columns=256"});
  EXPECT_EQ(block_shapes(program), (std::map<Shape, int>{{{256, 256}, 16}, {{128, 256}, 4}}));
  const std::vector<Task> shards = tasks_of(program, "conv0");
  for (const Task& sum : tasks_of(program, "conv0", Engine::simd)) {
    EXPECT_GT(std::ranges::count(shards, sum.node, &Task::node), 0) << sum.name;
  }
}

TEST(Mapping, ManyShardsAddUpInATree) {
  const Program program =
      compile_soundly(one_dense(2, 320, 16), {"array.rows=16", "array.columns=16", "adc.count=16"});
  const std::vector<Task> sums = tasks_of(program, "conv0", Engine::simd);
  EXPECT_GT(sums.size(), 2);
  for (const Task& sum : sums) EXPECT_LE(sum.buffers.size(), 8);
}

TEST(Mapping, ArraysOfOneTileAddTheirPartialsLocally) {
  const Program program =
      compile_soundly(one_dense(1, 500, 64),
                      {"array.rows=64", "array.columns=64", "adc.count=64", "array.count=8"});
  ASSERT_EQ(tasks_of(program, "conv0").size(), 1);
  EXPECT_EQ(program.arrays.size(), 8);
  EXPECT_TRUE(tasks_of(program, "conv0", Engine::simd).empty());
}

TEST(Mapping, OneTileHoldsAWholeNetworkInOneArray) {
  const Program program = compile_soundly(small_resnet(), {"noc.width=1", "noc.height=1"});
  EXPECT_EQ(program.arrays.size(), 1);
}

TEST(Mapping, UnsharedArraysHoldOneTaskEach) {
  const Program program =
      compile_soundly(small_resnet(), {"noc.width=2", "mapper.share_arrays=false"});
  std::map<int, std::set<std::string>> users;
  for (const Task& task : program.tasks) {
    for (const artifact::Region& region : task.regions) users[region.array].insert(task.name);
  }
  for (const auto& [array, names] : users) EXPECT_EQ(names.size(), 1);
}

TEST(Mapping, PackingAndReplicasDivideTheArraysTime) {
  const QuantisedGraph network = one_convolution({16, 16, 16}, {64});
  const auto firing = static_cast<double>(analog::firing_time({}, 256).interval);
  const auto firings = [&](const Settings& settings) {
    return interval(compile_soundly(network, settings)) / firing;
  };
  EXPECT_EQ(firings({"mapper.replicate=false", "mapper.pack_pixels=false"}), 256);
  EXPECT_EQ(firings({"mapper.replicate=false", "mapper.max_pixels=2"}), 128);
  EXPECT_NEAR(firings({"mapper.replicate=false"}), 64, 2) << "four pixels fill the 256 ADCs";
  EXPECT_NEAR(firings({"mapper.max_replicas=4"}), 16, 0.5);
  EXPECT_NEAR(firings({"noc.width=2"}), 8, 0.25) << "all eight tiles";
}

TEST(Mapping, ReplicationStopsAtTheHostLink) {
  const Program program =
      compile_soundly(one_convolution({16, 16, 16}, {64}), {"host.link_bytes_per_s=3e8"});
  EXPECT_EQ(perf::bounds(program, program.chip)[0].resource, perf::Resource::host_link_out);
  EXPECT_EQ(tasks_of(program, "conv0").size(), 2);
}

TEST(Mapping, DepthwiseLayersLieAlongTheDiagonal) {
  const Program program =
      compile_soundly(one_convolution({5, 5, 96}, {.channels = 96, .groups = 96}),
                      {"mapper.replicate=false", "mapper.pack_pixels=false"});
  const std::vector<Task> tasks = tasks_of(program, "conv0");
  ASSERT_EQ(tasks.size(), 1);
  const auto used =
      program.tensors[tasks[0].regions[0].used.value()].constant->values<std::uint8_t>();
  EXPECT_EQ(std::ranges::count(used, 1), 9 * artifact::results_per_step(tasks[0]));
}

TEST(Mapping, UnrolledStepsShareTheirCells) {
  Network net;
  int state = net.dense(net.input({1, 1, 64}), 64);
  const int weights = net.weights_of_last_layer();
  for (int step = 0; step < 9; ++step)
    state = net.convolve(state, {64, 1, 1, 0, 1, 1, {}, weights});
  const Program program = compile_soundly(
      net.finish({state}),
      {"noc.width=1", "noc.height=1", "array.rows=64", "array.columns=64", "adc.count=64"});
  EXPECT_EQ(block_shapes(program), (std::map<Shape, int>{{{64, 64}, 1}}));
}

TEST(Mapping, GlobalPoolingSplitsByChannel) {
  Network net;
  const Program program = compile_soundly(net.finish({net.mean(net.input({7, 7, 2048}))}));
  const std::vector<Task> parts = tasks_of(program, "mean0", Engine::simd);
  EXPECT_GT(parts.size(), 1);
  for (const Task& part : parts) EXPECT_LT(part.node, program.chip.tiles());
}

TEST(Mapping, WhatFitsNoTileRunsOnTheHostAndSaysSo) {
  Network net;
  const QuantisedGraph network = net.finish({net.transpose(net.input({40, 40, 1}))});
  EXPECT_TRUE(has_layer_kind(compile_soundly(network, {"sram.bytes=1024"}), "copy on host"));
}

TEST(Mapping, ALongSkipWaitsInARelayOrInTheDram) {
  EXPECT_TRUE(has_layer_kind(compile_soundly(long_skip(), {"sram.bytes=4096"}), "relay"));
  EXPECT_TRUE(has_layer_kind(compile_soundly(long_skip(), {"sram.bytes=4096", "noc.width=1",
                                                           "noc.height=2", "dram.attached=true"}),
                             "spill to dram"));
  EXPECT_FALSE(has_layer_kind(compile_soundly(long_skip()), "relay"));
}

TEST(Mapping, PinsAreKept) {
  const Program program = compile_soundly(
      small_resnet(),
      {"layers.conv1.mapping.replicas=3", "layers.conv1.mapping.pixels=2",
       "layers.conv1.mapping.tiles=tile_18_3 tile_17_3", "layers.conv2.mapping.rows=72",
       "layers.conv2.mapping.columns=6", "layers.conv2.mapping.replicas=1"});
  ASSERT_EQ(tasks_of(program, "conv1").size(), 3);
  for (const Task& task : tasks_of(program, "conv1")) {
    EXPECT_GE(task.node, 74);
    EXPECT_EQ(artifact::results_per_step(task), 2 * 16);
  }
  EXPECT_EQ(tasks_of(program, "conv2").size(), 2 * 3);
}

TEST(Mapping, BadPinsAreRefused) {
  EXPECT_THAT(refusal(small_resnet(), {"layers.conv1.mapping.pixels=5"}), HasSubstr("conv1"));
  EXPECT_THAT(refusal(small_resnet(), {"layers.conv1.mapping.tiles=tile_19_0"}),
              HasSubstr("tile_18_3"));
  EXPECT_THAT(refusal(small_resnet(), {"layers.pool5.mapping.rows=4"}), HasSubstr("mapping.rows"));
  EXPECT_THAT(refusal(small_resnet(),
                      {"layers.conv1.mapping.on_host=true", "layers.conv1.mapping.replicas=2"}),
              HasSubstr("mapping.on_host"));
}

TEST(Mapping, RefusalsNameTheResourceAndTheShortfall) {
  EXPECT_THAT(refusal(one_dense(1, 1024, 1025), {"noc.width=1", "noc.height=1"}),
              HasSubstr("1024 too few"));
  EXPECT_THAT(refusal(small_resnet(), {"noc.width=1", "noc.height=1", "sram.bytes=2048"}),
              HasSubstr("sram.bytes"));
}

TEST(Mapping, ObjectivesPullTheirOwnWays) {
  const QuantisedGraph network = one_dense(1, 1024, 1024);
  const auto widest = [&](const std::string& objective) {
    return block_shapes(compile_soundly(network, {"mapper.objective=" + objective}))
        .rbegin()
        ->first[1];
  };
  EXPECT_EQ(widest("plain"), 1024);
  EXPECT_LE(widest("throughput"), 256) << "one round of the ADCs";
  EXPECT_LE(widest("latency"), 256);
}

TEST(Mapping, TheEnergyObjectiveWeighsStaticPowerAgainstTraffic) {
  const auto compiled = [](const std::string& objective, const std::string& watts) {
    return compile_soundly(
        small_resnet(),
        {"mapper.objective=" + objective, "power.always_on_w=" + watts,
         "leakage.analog_w_per_mm2=0", "leakage.memory_w_per_mm2=0", "leakage.logic_w_per_mm2=0"});
  };
  const auto frugal = [&](const std::string& watts) {
    Program program = compiled("energy", watts);
    EXPECT_EQ(program.chip.mapper.objective, config::MapperConfig::Objective::energy);
    for (const std::string other : {"throughput", "latency"}) {
      EXPECT_LE(estimate_energy_j(program), estimate_energy_j(compiled(other, watts))) << other;
    }
    return program;
  };
  const Program unhurried = frugal("0");
  const Program hurried = frugal("10");
  EXPECT_LT(2 * interval(hurried), interval(unhurried));
  EXPECT_LT(2 * flits_received(unhurried), flits_received(hurried));
}

TEST(Mapping, AWaitingSkipShardsNoReader) {
  Network net;
  const int image = net.convolve(net.input({32, 32, 3}), {16});
  const int sum = net.convolve(net.convolve(image, {16}), {.channels = 16, .plus = image});
  const Program program = compile_soundly(net.finish({sum}), {"sram.bytes=8192"});
  for (const Task& task : program.tasks) EXPECT_THAT(task.name, testing::Not(HasSubstr("/sum")));
}

TEST(Mapping, NarrowLinksDoNotSplitPoolingIntoTinySteps) {
  Network net;
  const int pooled = net.max_pool(net.convolve(net.input({28, 28, 1}), {8}), 2, 2);
  const Program program =
      compile_soundly(net.finish({net.convolve(pooled, {4})}), {"noc.flit_bytes=4"});
  int pools = 0;
  for (const Task& task : program.tasks) {
    if (task.engine != Engine::simd) continue;
    ++pools;
    EXPECT_GT(artifact::results_per_step(task), 8) << task.name << " takes one pixel a step";
  }
  EXPECT_GT(pools, 0);
}

TEST(Mapping, AToleranceTradesSpeedForTiles) {
  const Program fastest = compile_soundly(small_resnet(), {"mapper.tolerance=0"});
  const Program smaller = compile_soundly(small_resnet(), {"mapper.tolerance=3"});
  EXPECT_LT(smaller.arrays.size(), fastest.arrays.size());
  EXPECT_LE(interval(smaller), 4 * interval(fastest));
}

TEST(Placement, PutsAChainOnNeighbouringTiles) {
  Network net;
  int image = net.input({8, 8, 32});
  for (int layer = 0; layer < 12; ++layer) image = net.dense(image, 32);
  const Program program = compile_soundly(
      net.finish({image}), {"mapper.objective=plain", "noc.width=8", "noc.height=8"});
  int hops = 0;
  for (std::size_t task = 1; task < program.tasks.size(); ++task) {
    hops += config::hops_between(program.chip.noc, program.tasks[task - 1].node,
                                 program.tasks[task].node);
  }
  EXPECT_LE(hops, 16) << "a loop through twelve tiles takes 12";
}

TEST(Placement, CutsAChainOnceBetweenTwoChips) {
  Network net;
  int image = net.input({8, 8, 32});
  for (int layer = 0; layer < 14; ++layer) image = net.dense(image, 32);
  const Program program =
      compile_soundly(net.finish({image}),
                      {"mapper.replicate=false", "noc.width=3", "noc.height=3", "system.chips=2"});
  int crossings = 0;
  for (std::size_t task = 1; task < program.tasks.size(); ++task) {
    crossings += config::crossings_between(program.chip.noc, program.tasks[task - 1].node,
                                           program.tasks[task].node);
  }
  EXPECT_EQ(crossings, 2) << "there, and back to the host";
}

TEST(Placement, ASecondChipBehindASlowLinkCostsNoSpeed) {
  const Settings one{"noc.width=3", "noc.height=3"};
  Settings two = one;
  two.insert(two.end(), {"system.chips=2", "system.link_bytes_per_s=1e7"});
  const Program program = compile_soundly(small_resnet(), two);
  EXPECT_EQ(program.chip.noc.system.chips, 2);
  EXPECT_EQ(interval(program), interval(compile_soundly(small_resnet(), one)));
}

TEST(Placement, ChangesNoArraysNumber) {
  const auto layout = [](const std::string& seed) {
    const Program program = compile(small_resnet(), config::with_settings({}, {seed}));
    std::pair<std::vector<int>, std::vector<int>> nodes_and_arrays;
    for (const Task& task : program.tasks) {
      nodes_and_arrays.first.push_back(task.node);
      for (const auto& region : task.regions) nodes_and_arrays.second.push_back(region.array);
    }
    return nodes_and_arrays;
  };
  const auto first = layout("mapper.placement_seed=1");
  const auto second = layout("mapper.placement_seed=2");
  EXPECT_EQ(first, layout("mapper.placement_seed=1"));
  EXPECT_NE(first.first, second.first);
  EXPECT_EQ(first.second, second.second);
}

TEST(Bounds, FollowTheFormulas) {
  const Program program = compile_soundly(
      one_dense(10, 128, 300), {"noc.width=1", "noc.height=1", "mapper.pack_pixels=false"});
  std::map<perf::Resource, double> cycles;
  using enum perf::Resource;
  for (const perf::Load& load : perf::loads(program, program.chip)) {
    const bool is_host_link = load.resource == host_link_in || load.resource == host_link_out;
    if (is_host_link || load.place != "host") cycles.emplace(load.resource, load.cycles);
  }
  EXPECT_EQ(cycles[array], 10 * analog::firing_time({}, 300).interval);
  EXPECT_EQ(cycles[sequencer_reads], 10 * 128 / 32);
  // Five bursts in and twelve out each have a header both ways, at two bytes a cycle.
  EXPECT_DOUBLE_EQ(cycles[host_link_in], (10 * 128 + (5 + 12) * 24) / 2.0);
  EXPECT_DOUBLE_EQ(cycles[host_link_out], (10 * 300 + (5 + 12) * 24) / 2.0);
  EXPECT_EQ(cycles[injection], 10 * (9 + 2) + 10) << "results in two packets, and credits";
}

}  // namespace
}  // namespace acim::compiler
