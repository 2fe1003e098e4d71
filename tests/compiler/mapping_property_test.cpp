#include <gmock/gmock.h>

#include "acim/config/io.hpp"
#include "acim/perf/bounds.hpp"
#include "compiler/dice.hpp"
#include "compiler/soundness.hpp"
#include "compiler/workloads.hpp"
#include "support/files.hpp"

namespace acim::compiler {
namespace {

/// The tokens that each step must wait for, straight from the address generators.
std::vector<Index> tokens_awaited(const artifact::Program& program, const artifact::Task& task,
                                  const artifact::Buffer& buffer) {
  const int tensor = buffer.tensor;
  const std::vector<kernel::Walk> walks = artifact::make_walks(program, task);
  std::vector<Index> awaited;
  Index end = 0;
  for (Index step = 0; step < artifact::step_count(task); ++step) {
    for (int walk = 0; walk < std::ssize(walks); ++walk) {
      const Range reach = walks[walk].reach(artifact::nest_step(task, step));
      if (artifact::walked_operand(task, walk).tensor == tensor && !reach.empty())
        end = std::max(end, reach.end);
    }
    awaited.push_back(buffer.turns.before(ceil_div(end, program.flows[tensor].token_elements)));
  }
  return awaited;
}

void expect_demands_follow_walks(const artifact::Program& program) {
  for (const artifact::Task& task : program.tasks) {
    for (const artifact::Buffer& buffer : task.buffers) {
      if (program.flows[buffer.tensor].home != artifact::Home::stream) continue;
      EXPECT_EQ(artifact::demand(program, task, buffer).needed,
                tokens_awaited(program, task, buffer))
          << task.name;
    }
  }
}

TEST(Mapping, RandomNetworksAreExactAndLiveOnRandomChips) {
  constexpr unsigned kCases = 400;
  unsigned compiled = 0;
  for (unsigned seed = 1; seed <= kCases; ++seed) {
    test::Dice dice(seed);
    const QuantisedGraph network = dice.network();
    const std::vector<std::string> settings = dice.settings();
    SCOPED_TRACE(testing::PrintToString(std::pair(seed, settings)));
    const config::Chip chip = config::with_settings({}, settings);
    std::optional<artifact::Program> program;
    try {
      program = compile(network, chip);
    } catch (const InputError& refused) {
      EXPECT_THAT(refused.what(), testing::ContainsRegex("[0-9] (too few|more)")) << "no shortfall";
      continue;
    }
    test::expect_sound(network, *program);
    expect_demands_follow_walks(*program);
    ++compiled;
  }
  EXPECT_GT(compiled, kCases * 2 / 3);
}

TEST(Mapping, TrainedModelsAreExactOnLargeAndSmallChips) {
  SKIP_WITHOUT_SHARED();
  const config::Chip small = config::with_settings(
      {}, {"noc.width=4", "array.rows=128", "array.columns=64", "array.count=6", "adc.count=16"});
  for (const char* name :
       {"mnist_cnn", "resnet8", "resnet20", "resnet32", "dscnn", "stories260k"}) {
    SCOPED_TRACE(name);
    const graph::Graph model = workload(name);
    for (const config::Chip& chip : {config::Chip{}, small}) {
      const QuantisedGraph network =
          quantise(model, chip, {1, [&](Index) { return test::seeded_inputs(model); }});
      test::expect_sound(network, compile(network, chip));
    }
  }
}

TEST(Mapping, ImageNetGraphsFitTheDefaultChipButForVgg) {
  SKIP_WITHOUT_SHARED();
  const config::Chip chip;
  const auto rate = [&](const std::string& name) {
    const artifact::Program program = compile(quantise(workload("light_" + name), chip, {}), chip);
    artifact::check(program);
    return chip.clock_hz / perf::bounds(program, chip).front().cycles;
  };
  for (const char* name : {"resnet50", "squeezenet", "inception_v1", "densenet121", "shufflenet"}) {
    EXPECT_GE(rate(name), 700) << name;
  }
  EXPECT_LE(rate("resnet50"), 1000) << "the ADCs allow no more";
  EXPECT_THAT([&] { rate("vgg19"); },
              testing::ThrowsMessage<InputError>(testing::AllOf(
                  testing::HasSubstr("137 tiles"), testing::HasSubstr("system.chips=2"))));
}

}  // namespace
}  // namespace acim::compiler
