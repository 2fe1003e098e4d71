#include "compiler/map/enumerate.hpp"

#include <algorithm>
#include <map>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/tilings.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using Options = std::shared_ptr<const std::vector<Option>>;

/// All that a stage's options depend on. Its tensors are numbered as it first reads them.
struct Likeness {
  struct Tensor {
    DType type = DType::f32;
    Index elements = 0;
    Index history = 0;
    artifact::Home home = artifact::Home::stream;
    Index token_elements = 0;

    bool operator==(const Tensor&) const = default;
  };

  Engine engine = Engine::simd;
  kernel::Operation operation;
  int position_loops = 0;
  std::vector<int> nodes;
  config::LayerMapping pins;
  config::ProductConfig product;
  config::AnalogConfig analog;
  std::optional<BlockShape> block;
  std::vector<Tensor> tensors{};

  bool operator==(const Likeness&) const = default;
};

Likeness likeness_of(const artifact::Program& program, const Stage& stage) {
  Likeness likeness{stage.engine, stage.operation, stage.position_loops,      stage.nodes,
                    stage.pins,   stage.product,   analog_of(program, stage), stage.block};
  std::map<int, int> numbers;
  const auto renumber = [&](int tensor) {
    const auto [known, is_new] = numbers.try_emplace(tensor, static_cast<int>(numbers.size()));
    const kernel::Declaration& declared = program.tensors[tensor];
    const artifact::Flow& flow = program.flows[tensor];
    if (is_new)
      likeness.tensors.push_back({declared.type, element_count(declared.shape), declared.history,
                                  flow.home, flow.token_elements});
    return known->second;
  };
  for_each_read(likeness.operation, [&](kernel::Operand& read) {
    read = {renumber(read.tensor), read.address, read.guards, 0, read.zero_point != 0 ? 1 : 0};
  });
  renumber(stage.output);
  // Scales differ from layer to layer, and matter only by the passes that the lanes make.
  const kernel::Passes passes = count_passes(stage.operation, program.tensors);
  likeness.operation.expression.clear();
  likeness.tensors.push_back({.elements = passes.per_result, .history = passes.per_term});
  return likeness;
}

/// The textbook mapping has the fewest blocks that a tile's SRAM allows.
void keep_plain(const Dataflow& dataflow, const Stage& stage, std::vector<Option>& options) {
  const auto rank = [&](const Option& option) {
    return std::pair(least_bytes(stage, option) > dataflow.chip().sram.bytes, option.area);
  };
  const auto best = rank(*std::ranges::min_element(options, {}, rank));
  std::erase_if(options, [&](const Option& option) { return rank(option) != best; });
}

Options list_options(const Dataflow& dataflow, const Stage& stage,
                     const config::AnalogConfig& analog) {
  std::vector<Option> options;
  for (Tiling& tiling : list_tilings(dataflow, analog, stage)) {
    if (stage.block) {
      tiling.block_rows = stage.block->rows;
      tiling.block_columns = stage.block->columns;
    }
    std::optional<Option> option = make_option(dataflow, analog, stage, tiling);
    if (option && option->steps >= stage.pins.replicas.value_or(1))
      options.push_back(std::move(*option));
  }
  require(!options.empty(),
          "layer '{}' cannot be cut as its mapping settings ask: its {} x {} results allow only "
          "pixels that divide a line, no more replicas than steps, and shards that fit a tile's "
          "arrays",
          stage.name, stage.positions(), stage.width());
  if (stage.engine == Engine::ace &&
      dataflow.chip().mapper.objective == config::MapperConfig::Objective::plain)
    keep_plain(dataflow, stage, options);
  // The likeliest come first, so that the search can dismiss most others by a glance.
  std::ranges::stable_sort(options, {}, [](const Option& option) {
    return std::pair(option.array_cycles, option.tasks);
  });
  return std::make_shared<const std::vector<Option>>(std::move(options));
}

}  // namespace

struct KnownOptions {
  std::multimap<Index, std::pair<Likeness, Options>> by_size;

  Options of(const Dataflow& dataflow, const Stage& stage) {
    Likeness likeness = likeness_of(dataflow.program, stage);
    const Index size = element_count(all_loops(stage.operation));
    for (auto [known, end] = by_size.equal_range(size); known != end; ++known) {
      if (known->second.first == likeness) return known->second.second;
    }
    Options options = list_options(dataflow, stage, likeness.analog);
    by_size.emplace(size, std::pair(std::move(likeness), options));
    return options;
  }
};

Index least_bytes(const Stage& stage, const Option& option) {
  Index most = 0;
  const Index round = option.tiling.lines > 1 ? option.tiling.positions() * option.line_steps
                                              : option.tiling.pixels;
  for (const Part& part : option.parts) {
    Index bytes = part.constant_bytes + part.result_bytes + part.role.terms.size() * part.sum_bytes;
    for (const Input& input : part.inputs) {
      const Read& read = stage.reads[input.read];
      if (!read.in_dram)
        bytes += read.lags->in_rounds_of(round).least * input.footprint.window.size() *
                 read.element_bytes;
    }
    most = std::max(most, bytes);
  }
  return most;
}

void enumerate_options(Dataflow& dataflow, Index most_bytes) {
  if (!dataflow.options) dataflow.options = std::make_shared<KnownOptions>();
  for (Stage& stage : dataflow.stages) {
    if (!stage.options) stage.options = dataflow.options->of(dataflow, stage);
    const auto fits = [&](const Option& option) {
      return least_bytes(stage, option) <= most_bytes;
    };
    if (stage.engine != Engine::simd || !stage.nodes.empty() ||
        std::ranges::any_of(*stage.options, fits))
      continue;
    stage.move_to_host(dataflow.chip().noc);
    stage.options = dataflow.options->of(dataflow, stage);
  }
  find_reads(dataflow);
}

}  // namespace acim::compiler
