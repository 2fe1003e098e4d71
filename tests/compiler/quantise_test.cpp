#include "acim/compiler/quantise.hpp"

#include <gmock/gmock.h>
#include <tbb/task_arena.h>

#include <cmath>
#include <random>
#include <set>

#include "acim/base/npy.hpp"
#include "compiler/quantised.hpp"
#include "compiler/workloads.hpp"
#include "support/files.hpp"

namespace acim::compiler {
namespace {

using graph::Graph;
using graph::Reference;
using kernel::Kernel;
using kernel::Operand;
using kernel::Operation;
using test::shared_file;

/// What quantise.hpp promises to the rest of the compiler.
void expect_contract(const QuantisedGraph& network) {
  const Graph& graph = network.graph;
  std::set<int> readable;
  std::set<int> from_chip;
  for (Index i = 0; i < std::ssize(graph.nodes); ++i) {
    const kernel::Node& node = graph.nodes[i];
    SCOPED_TRACE(node.name);
    const Operation& operation = node.operation;
    kernel::check(operation, graph.tensors, graph.tensors[node.output].type);
    if (i >= network.on_chip.end) {
      EXPECT_TRUE(from_chip.contains(operation.inputs.at(0).tensor));
      from_chip.insert(node.output);  // the host may rearrange it again
      continue;
    }
    readable.insert(node.output);
    if (i < network.on_chip.first) continue;
    from_chip.insert(node.output);
    for (const auto* reads : {&operation.inputs, &operation.operands}) {
      for (const Operand& read : *reads) {
        EXPECT_TRUE(graph.tensors[read.tensor].constant || readable.contains(read.tensor));
      }
    }
    if (operation.kernel == Kernel::matmul && graph.tensors[operation.inputs[1].tensor].constant) {
      EXPECT_EQ(graph.tensors[operation.inputs[0].tensor].type, DType::u8);
      EXPECT_EQ(graph.tensors[operation.inputs[1].tensor].type, DType::i8);
      EXPECT_TRUE(operation.inputs[1].guards.empty());
    }
  }
  for (const int output : graph.outputs) EXPECT_FALSE(readable.contains(output));
}

/// Builds float graphs on [kPixels, kChannels] tensors.
class SmallNetwork : public testing::Test {
 protected:
  static constexpr Index kPixels = 12;
  static constexpr Index kChannels = 8;

  SmallNetwork() { model.inputs = {input}; }

  static Tensor random(const Shape& shape, Index seed) {
    Tensor values(DType::f32, shape);
    std::mt19937 engine(seed);
    for (float& value : values.values<float>()) value = static_cast<float>(engine() * 0x1p-31 - 1);
    return values;
  }

  int declare(const Shape& shape, std::shared_ptr<const Tensor> values = {}) {
    model.tensors.push_back(
        {fmt::format("t{}", model.tensors.size()), DType::f32, shape, std::move(values), {}});
    return static_cast<int>(model.tensors.size()) - 1;
  }
  int constant(const Tensor& values) {
    return declare(values.shape(), std::make_shared<Tensor>(values));
  }
  static Operand whole(int tensor) { return {tensor, {0, {kChannels, 1}}, {}}; }
  Operand per_channel() { return {constant(random({kChannels}, ++seed_)), {0, {0, 1}}, {}}; }

  int add(const std::string& name, Operation operation) {
    if (operation.loops.empty()) operation.loops = {kPixels, kChannels};
    model.nodes.push_back({name, operation, declare(operation.loops)});
    model.outputs = {model.nodes.back().output};
    return model.outputs[0];
  }
  int dense(const std::string& name, int x, const std::optional<Tensor>& weights = {}) {
    Operation product;
    product.kernel = Kernel::matmul;
    product.reduction = {kChannels};
    product.inputs = {{x, {0, {kChannels, 0, 1}}, {}},
                      {constant(weights.value_or(random({kChannels, kChannels}, ++seed_))),
                       {0, {0, kChannels, 1}},
                       {}}};
    return add(name, product);
  }
  int map(std::vector<Operand> operands, std::initializer_list<std::string_view> lines) {
    Operation map;
    map.operands = std::move(operands);
    for (const std::string_view line : lines) map.expression.push_back(kernel::parse_line(line));
    return add(fmt::format("map{}", model.nodes.size()), map);
  }

  static std::vector<Tensor> sample(Index number) {
    return {random({kPixels, kChannels}, 1000 + number)};
  }

  /// Also compares it with the float graph, and with what is made without data.
  QuantisedGraph quantised() const {
    QuantisedGraph network = quantise(model, {}, {16, sample});
    expect_contract(network);
    EXPECT_TRUE(network.calibrated);
    EXPECT_LT(relative_error(Reference(network.graph).run(sample(3))[0],
                             Reference(model).run(sample(3))[0]),
              0.02);
    EXPECT_EQ(outline(network), outline(quantise(model, {}, {})));
    return network;
  }

  Graph model;
  int input = declare({kPixels, kChannels});

 private:
  Index seed_ = 0;
};

TEST_F(SmallNetwork, FusesAResidualBlockIntoItsLaterProduct) {
  const int skip = dense("skip", input);
  const int normalised = map({whole(dense("main", input)), per_channel(), per_channel()},
                             {"mul($0, $1)", "add(%0, $2)"});
  const int sum = map({whole(normalised), whole(skip)}, {"add($0, $1)"});
  dense("last", map({whole(sum)}, {"max($0, 0.0)"}));
  EXPECT_THAT(outline(quantised()),
              testing::ElementsAre("skip uint8: rescale add shift_right",
                                   "main uint8: rescale add rescale add shift_right",
                                   "last float32: to_float mul"));
}

TEST_F(SmallNetwork, RunsOtherChainsInFloatLanes) {
  const int x = dense("first", input);
  dense("last", map({whole(x), whole(map({whole(x)}, {"sigmoid($0)"}))}, {"mul($0, $1)"}));
  EXPECT_EQ(outline(quantised())[0], "first uint8: to_float mul sigmoid mul mul add round");
}

TEST_F(SmallNetwork, KeepsANormalisationWide) {
  const int x = dense("first", input);
  Operation largest;
  largest.kernel = Kernel::reduce;
  largest.reducer = kernel::Reducer::max;
  largest.loops = {kPixels};
  largest.reduction = {kChannels};
  largest.inputs = {whole(x)};
  dense("last", map({whole(x), {add("largest", largest), {0, {1, 0}}, {}}}, {"sub($0, $1)"}));
  EXPECT_THAT(outline(quantised()),
              testing::IsSupersetOf({"first float32: to_float mul", "largest float32:"}));
}

TEST_F(SmallNetwork, JoinsTensorsOfOneScaleOrOfTheModelsOwn) {
  Operation join;
  join.kernel = Kernel::copy;
  const int clipped = map({whole(dense("a", input))}, {"clamp($0, 0.0, 0.5)"});
  join.inputs = {whole(clipped), whole(dense("b", input))};
  join.inputs[0].guards = {{{0, {0, 1}}, kChannels / 2}};
  dense("last", add("join", join));
  EXPECT_THAT(outline(quantised()), testing::Contains("join uint8:"));
  model.tensors[join.inputs[0].tensor].quantisation = {0.025F, 128};
  model.tensors[join.inputs[1].tensor].quantisation = {0.026F, 120};
  EXPECT_THAT(outline(quantised()), testing::Contains("join uint8: rescale add shift_right"));
}

TEST_F(SmallNetwork, StretchesARangeForPaddingUnlessAPoolIgnoresIt) {
  Operation pool;
  pool.kernel = Kernel::reduce;
  pool.reducer = kernel::Reducer::max;
  pool.reduction = {2};
  const int clipped = map({whole(dense("first", input))}, {"clamp($0, 0.0, 0.5)"});
  pool.inputs = {{clipped, {0, {kChannels, 1, kChannels}}, {{{0, {1, 0, 1}}, kPixels}}}};
  dense("last", add("pool", pool));
  for (const double fill : {-3e38, 2.}) {
    model.nodes[2].operation.inputs[0].fill = fill;
    EXPECT_THAT(outline(quantised()), testing::Contains("pool uint8:"));
  }
}

TEST_F(SmallNetwork, RecoversWeightsThatLieOnAGrid) {
  Tensor weights = random({kChannels, kChannels}, 5);
  for (float& weight : weights.values<float>()) weight = std::round(weight * 100) * 0.003F;
  std::ranges::fill(weights.values<float>().first(kChannels), 0);
  const int x = map({whole(input)}, {"mul($0, 100.0)", "nearest(%0)", "mul(%1, 0.01)"});
  model.tensors[x].quantisation = {0.01F, 128};
  dense("only", x, weights);
  const QuantisedGraph network = quantise(model, {}, {});
  EXPECT_TRUE(network.calibrated);
  EXPECT_LT(relative_error(Reference(network.graph).run(sample(0))[0],
                           Reference(model).run(sample(0))[0]),
            1e-6);
}

TEST_F(SmallNetwork, RefusesSamplesThatAreNotFinite) {
  dense("only", input);
  EXPECT_FALSE(quantise(model, {}, {}).calibrated);
  const auto spoilt = [](Index number) {
    std::vector<Tensor> inputs = sample(number);
    if (number == 2) inputs[0].set(5, NAN);
    return inputs;
  };
  const CalibrationSet calibration{4, spoilt};
  EXPECT_THAT([&] { quantise(model, {}, calibration); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("'t0' NaN or infinite")));
}

CalibrationSet rows_of(const std::filesystem::path& file) {
  const NpyReader reader(file);
  return {reader.rows(), [reader](Index i) { return std::vector{reader.read({i, i + 1})}; }};
}

TEST(Quantise, GivesTheSameGraphOnAnyNumberOfThreads) {
  SKIP_WITHOUT_SHARED();
  const Graph model = workload("resnet8");
  const auto scales_on = [&](int threads) {
    std::vector<std::optional<kernel::Quantisation>> scales;
    tbb::task_arena(threads).execute([&] {
      const auto network = quantise(model, {}, rows_of(shared_file("workloads/resnet8/calib.npy")));
      for (const auto& tensor : network.graph.tensors) scales.push_back(tensor.quantisation);
    });
    return scales;
  };
  EXPECT_EQ(scales_on(1), scales_on(tbb::task_arena::automatic));
}

TEST(Quantise, NeedsNoDataForTiming) {
  SKIP_WITHOUT_SHARED();
  for (const std::string name :
       {"resnet50", "vgg19", "squeezenet", "inception_v1", "densenet121", "shufflenet"}) {
    SCOPED_TRACE(name);
    const Graph model = workload("light_" + name);
    const QuantisedGraph network = quantise(model, {}, {});
    expect_contract(network);
    EXPECT_EQ(graph::count_macs(network.graph), graph::count_macs(model));
    for (const kernel::Node& node : network.graph.nodes) {
      if (node.operation.kernel != Kernel::matmul) continue;
      if (network.graph.tensors[node.output].type != DType::u8) continue;
      EXPECT_EQ(node.operation.expression.at(0).function, kernel::Function::rescale) << node.name;
    }
  }
}

Index best_class(const Tensor& scores, Range classes) {
  Index best = classes.first;
  for (Index i = classes.first; i < classes.end; ++i)
    best = scores.at(i) > scores.at(best) ? i : best;
  return best - classes.first;
}

TEST(Quantise, PicksTheClassesThatOnnxruntimePicks) {
  SKIP_WITHOUT_SHARED();
  for (const std::string name :
       {"mnist_cnn", "resnet8", "resnet20", "resnet32", "dscnn", "resnet20_qdq", "dscnn_qdq"}) {
    SCOPED_TRACE(name);
    const auto folder = shared_file("workloads") / name;
    const QuantisedGraph network =
        quantise(workload(name), {},
                 name.ends_with("qdq") ? CalibrationSet{} : rows_of(folder / "calib.npy"));
    expect_contract(network);
    EXPECT_TRUE(network.calibrated);
    const Reference reference(network.graph);
    const CalibrationSet inputs = rows_of(folder / "inputs.npy");
    const Tensor expected = read_npy(folder / "expected.npy");
    Index differences = 0;
    for (Index i = 0; i < inputs.samples; ++i) {
      const Tensor scores = reference.run(inputs.load(i))[0];
      const Range own{i * scores.size(), (i + 1) * scores.size()};
      differences += best_class(scores, {0, scores.size()}) != best_class(expected, own) ? 1 : 0;
    }
    EXPECT_LE(differences, inputs.samples / 50);
  }
}

TEST(Quantise, HoldsATransformersPerplexity) {
  SKIP_WITHOUT_SHARED();
  const auto folder = shared_file("workloads/stories260k");
  const QuantisedGraph network =
      quantise(workload("stories260k"), {}, rows_of(folder / "calib.npy"));
  expect_contract(network);
  const Reference reference(network.graph);
  const CalibrationSet inputs = rows_of(folder / "inputs.npy");
  const Tensor labels = read_npy(folder / "labels.npy");
  double loss = 0;
  Index token = 0;
  for (Index i = 0; i < inputs.samples; ++i) {
    const Tensor logits = reference.run(inputs.load(i))[0];
    const Index words = logits.shape().back();
    for (Index first = 0; first < logits.size(); first += words) {
      double sum = 0;
      for (const float logit : logits.values<float>().subspan(first, words)) sum += std::exp(logit);
      loss += std::log(sum) - logits.at(first + static_cast<Index>(labels.at(token++)));
    }
  }
  EXPECT_LT(std::exp(loss / static_cast<double>(token)), 4.351 * 1.05);
}

TEST(Quantise, FollowsTheFloatGraphOnEveryOnnxOperator) {
  SKIP_WITHOUT_SHARED();
  config::Chip chip;
  chip.quantiser.activation_range = config::ActivationRange::min_max;
  int compared = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(shared_file("reference/onnx-node"))) {
    if (!entry.is_directory()) continue;
    SCOPED_TRACE(entry.path().filename());
    Graph model;
    try {
      model = graph::import_onnx(entry.path() / "model.onnx");
    } catch (const InputError&) {
      continue;  // its shapes depend on the values of its inputs
    }
    std::vector<Tensor> inputs;
    for (const int input : model.inputs) {
      Tensor& values = inputs.emplace_back(model.tensors[input].type, model.tensors[input].shape);
      for (Index i = 0; i < values.size(); ++i) {
        // Positive for roots and powers, and small enough that no gate saturates.
        const double real = 0.1 + static_cast<double>(scramble(i * 8 + input) % 1000) / 2500;
        values.set(i, values.type() == DType::f32 ? real : std::floor(real * 3));
      }
    }
    const QuantisedGraph network = quantise(model, chip, {1, [&](Index) { return inputs; }});
    expect_contract(network);
    const std::vector<Tensor> expected = Reference(model).run(inputs);
    const std::vector<Tensor> got = Reference(network.graph).run(inputs);
    for (std::size_t i = 0; i < got.size(); ++i)
      EXPECT_LT(relative_error(got[i], expected[i]), 0.03);
    for (const auto format : {config::Format::bf16, config::Format::e4m3, config::Format::int4}) {
      config::Chip digital = chip;
      digital.digital.everywhere = true;
      digital.digital.product.format = format;
      const Graph other = quantise(model, digital, {1, [&](Index) { return inputs; }}).graph;
      EXPECT_LT(relative_error(Reference(other).run(inputs)[0], expected[0]),
                format == config::Format::bf16 ? 0.03 : 0.12);
    }
    ++compared;
  }
  EXPECT_GT(compared, 150);
}

}  // namespace
}  // namespace acim::compiler
