#include <gmock/gmock.h>

#include <set>

#include "acim/config/io.hpp"
#include "compiler/networks.hpp"
#include "compiler/soundness.hpp"

/// The mapper adds no analog error of its own.
namespace acim::compiler::fidelity_test {
namespace {

using artifact::Program;
using artifact::Region;
using artifact::Task;
using Settings = std::vector<std::string>;

/// Narrow layers, which packing, replicas and shared arrays would all speed up.
QuantisedGraph narrow_layers() {
  test::Network net;
  int image = net.convolve(net.input({16, 16, 3}), {8});
  image = net.convolve(image, {.channels = 8, .groups = 8});
  return net.finish({net.convolve(image, {.channels = 16, .stride = 2})});
}

constexpr Index kNarrowWeights = 9 * (3 * 8 + 8 + 8 * 16);

Program compiled(Settings settings) {
  settings.insert(settings.end(), {"noc.width=3", "noc.height=2", "array.count=2"});
  const QuantisedGraph network = narrow_layers();
  Program program = compile(network, config::with_settings({}, settings));
  test::expect_sound(network, program);
  return program;
}

struct Cells {
  Index filled = 0;
  Index empty = 0;
};

Cells count_cells(const Program& program) {
  Cells cells;
  for (const Task& task : program.tasks) {
    for (const Region& region : task.regions) {
      cells.filled += element_count(program.tensors[region.weights].shape);
      if (!region.used) continue;
      const auto used = program.tensors[*region.used].constant->values<std::uint8_t>();
      const Index empty = std::ranges::count(used, 0);
      cells.filled -= empty;
      cells.empty += empty;
    }
  }
  return cells;
}

bool shares_arrays(const Program& program) {
  std::set<int> taken;
  for (const Task& task : program.tasks) {
    for (const Region& region : task.regions) {
      if (!taken.insert(region.array).second) return true;
    }
  }
  return false;
}

bool packs_pixels(const Program& program) {
  return std::ranges::any_of(program.tasks, [&](const Task& task) {
    const Index channels = program.tensors[task.output].shape.back();
    return !task.regions.empty() && artifact::results_per_step(task) > channels;
  });
}

TEST(Fidelity, ErasedPairsAreFreeToPackAndShare) {
  const Program program = compiled({});
  EXPECT_TRUE(packs_pixels(program));
  EXPECT_GT(count_cells(program).empty, 0);
  EXPECT_GT(count_cells(program).filled, kNarrowWeights);
}

TEST(Fidelity, ThePlainMappingHoldsEachWeightOnceInAnArrayOfItsLayers) {
  const Program program = compiled({"mapper.objective=plain"});
  EXPECT_EQ(count_cells(program).filled, kNarrowWeights);
  EXPECT_EQ(program.arrays.size(), 3);
  EXPECT_FALSE(packs_pixels(program));
  EXPECT_FALSE(shares_arrays(program));
}

TEST(Fidelity, NoEmptyCellIsReadWhereItWouldAddError) {
  for (const Settings& settings :
       {Settings{"weights.encoding=offset", "weights.subtraction=digital"},
        {"weights.empty_cells=programmed"},
        {"faults.stuck_on=0.01"}}) {
    SCOPED_TRACE(settings.front());
    const Program program = compiled(settings);
    EXPECT_FALSE(packs_pixels(program));
    EXPECT_EQ(count_cells(program).empty, 0);
  }
}

TEST(Fidelity, ResistiveWiresCarryOneBlockWhileArraysLast) {
  test::Network net;
  const QuantisedGraph network =
      net.finish({net.convolve(net.convolve(net.input({16, 16, 3}), {8}), {8})});
  for (const std::string wire : {"row_ohm", "column_ohm"}) {
    SCOPED_TRACE(wire);
    const Program program =
        compile(network,
                config::with_settings({}, {"noc.width=3", "noc.height=1", "wires." + wire + "=1"}));
    EXPECT_FALSE(packs_pixels(program));
    EXPECT_FALSE(shares_arrays(program));
  }
}

}  // namespace
}  // namespace acim::compiler::fidelity_test
