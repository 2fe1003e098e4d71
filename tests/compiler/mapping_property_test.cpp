#include <gmock/gmock.h>

#include "acim/config/io.hpp"
#include "acim/perf/bounds.hpp"
#include "compiler/networks.hpp"
#include "compiler/soundness.hpp"
#include "compiler/workloads.hpp"
#include "support/files.hpp"

namespace acim::compiler {
namespace {

/// Seeded networks and chips of awkward sizes.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed), net_(seed) {}

  QuantisedGraph network() {
    std::vector<int> made{net_.input({between(1, 12), between(1, 12), between(1, 24)})};
    if (between(0, 3) == 0)
      made.push_back(net_.add(made[0], net_.input(Shape(net_.shape(made[0])))));
    for (Index left = between(1, 7); left > 0; --left) made.push_back(layer(made));
    std::vector<int> outputs{made.back()};
    if (made.size() > 3 && between(0, 2) == 0) outputs.push_back(made[2]);
    return net_.finish(outputs);
  }

  std::vector<std::string> settings() {
    std::vector<std::string> all;
    const auto set = [&](const std::string& key, std::initializer_list<const char*> values) {
      all.push_back(key + "=" + values.begin()[between(0, std::ssize(values) - 1)]);
    };
    set("noc.width", {"1", "2", "3", "7"});
    set("noc.height", {"1", "2", "5"});
    set("array.rows", {"7", "32", "100", "256", "1024"});
    set("array.columns", {"5", "32", "64", "256"});
    set("array.count", {"1", "1", "3", "16"});
    set("adc.count", {"4", "16", "256"});
    set("adc.step_cycles", {"1", "24"});
    set("sram.bytes", {"1024", "4096", "16384", "65536"});
    set("dram.attached", {"false", "false", "true"});
    set("mapper.objective", {"throughput", "throughput", "latency", "energy"});
    set("mapper.share_arrays", {"true", "true", "true", "false"});
    return all;
  }

 private:
  Index between(Index least, Index most) {
    return least + static_cast<Index>(random_() % (most - least + 1));
  }

  /// The earliest tensor with these first extents.
  int like(const std::vector<int>& made, const Shape& shape) const {
    return *std::ranges::find_if(made, [&](int tensor) {
      return std::equal(shape.begin(), shape.end(), net_.shape(tensor).begin());
    });
  }

  int layer(const std::vector<int>& made) {
    const int last = made.back();
    const Shape in = net_.shape(last);
    const Index size = between(1, 3);
    switch (between(0, 13)) {
      case 0: return net_.max_pool(last, size, between(1, 2));
      case 1: return net_.add(like(made, in), last);
      case 2: return net_.concatenate(like(made, {in[0], in[1]}), last);
      case 3: return net_.transpose(last);
      case 4: return net_.add(last, net_.dense(net_.mean(last), in[2]));
      case 5: return net_.correlate(last);
      case 6: return net_.embed(last, between(1, 12));
      case 7: return net_.dense(net_.flatten(last), between(1, 20));
      case 8: return net_.convolve(last, {.channels = in[2], .plus = like(made, in)});
      default: return convolution(last);
    }
  }

  int convolution(int image) {
    const Shape in = net_.shape(image);
    test::Convolution layer{0, between(1, 4), between(1, 3), between(0, 2), between(1, 2)};
    const Index span = layer.dilation * (layer.kernel - 1) + 1;
    layer.pad = std::max(layer.pad, ceil_div(span - std::min(in[0], in[1]), 2));
    layer.groups = between(0, 2) == 0 ? between(1, in[2]) : 1;
    while (in[2] % layer.groups != 0) ++layer.groups;
    layer.channels = layer.groups * between(1, std::max<Index>(2, 30 / layer.groups));
    return net_.convolve(image, layer);
  }

  std::mt19937 random_;
  test::Network net_;
};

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
    Dice dice(seed);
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
