#include "compiler/map/options.hpp"

#include <algorithm>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/arrays.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Program;

/// Small pixels go several to a SIMD step, up to these sizes, to repay the cost of starting it.
constexpr Index kSimdStepBytes = 256;
constexpr Index kSimdStepTerms = 4096;
/// A step on the host must repay a round trip over the host link.
constexpr Index kHostStepBytes = 4096;
/// But a stage keeps this many steps, so that its readers can start before it ends.
constexpr Index kLeastSimdSteps = 8;
/// More rows in one task could overflow its 32-bit totals.
constexpr Index kMostRows = 65536;

/// 1, 2, 3, 4, 6, 8, 12 and so on, up to `most`.
std::vector<Index> ladder(Index most) {
  std::vector<Index> rungs;
  for (Index power = 1; power <= most; power *= 2) {
    rungs.push_back(power);
    if (power > 1 && power + power / 2 <= most) rungs.push_back(power + power / 2);
  }
  return rungs;
}

config::AnalogConfig settings_of(const Program& program, const Stage& stage) {
  return program.chip.analog_for(program.layers[stage.layer].name);
}

/// The most columns that take no longer to convert than one.
Index round_width(const config::AnalogConfig& analog) {
  Range widths{1, analog.array.columns + 1};
  while (widths.size() > 1) {
    const auto middle = static_cast<int>(widths.first + widths.size() / 2);
    const bool same =
        analog::firing_time(analog, middle).rounds == analog::firing_time(analog, 1).rounds;
    (same ? widths.first : widths.end) = middle;
  }
  return widths.first;
}

Range driven_rows(const Share& share) {
  Range rows;
  for (const Block& block : share.blocks) rows = hull(rows, block.rows);
  return rows;
}

Index last_position_extent(const Stage& stage) {
  return stage.position_loops == 0 ? 1 : stage.operation.loops[stage.position_loops - 1];
}

/// The pairs of pixels and columns worth trying for an `ace` stage.
std::set<std::pair<Index, Index>> ace_outlines(const config::MapperConfig& mapper,
                                               const config::AnalogConfig& analog,
                                               const Stage& stage) {
  const Index width = stage.width();
  const Index channels = stage.operation.loops.back();
  const Index terms = element_count(stage.operation.reduction);
  const Index tile_columns = Index{analog.array.columns} * analog.array.count;
  std::set<Index> columns{width};
  const auto add = [&](Index count) {
    if (count > 0 && count < width)
      columns.insert(count < channels ? count : count - count % channels);
  };
  const Index round = round_width(analog);
  for (const Index rung : ladder(width)) {
    if (rung * round <= tile_columns) add(rung * round);
    if (rung <= analog.array.count) add(rung * analog.array.columns);
    if (channels < width) add(rung * analog.array.rows / terms * channels);
    if (channels < width) add(rung * channels);
  }
  for (const Index parts : {2, 4, 8, 32}) add(ceil_div(std::min(round, width), parts));
  if (stage.pins.columns) columns = {*stage.pins.columns};

  std::set<std::pair<Index, Index>> outlines;
  if (stage.pins.pixels.value_or(1) == 1) {
    for (const Index count : columns) outlines.emplace(1, count);
  }
  const Index extent = last_position_extent(stage);
  const Index most = mapper.pack_pixels ? mapper.max_pixels.value_or(extent) : 1;
  for (Index pixels = 2; pixels <= extent && *columns.rbegin() >= width; ++pixels) {
    const bool wanted = stage.pins.pixels ? pixels == *stage.pins.pixels
                                          : pixels <= most && pixels * width <= tile_columns;
    if (wanted && extent % pixels == 0) outlines.emplace(pixels, width);
  }
  return outlines;
}

/// Adds the ways to cut the reduction under one outline: whole, by input channels, or by rows.
void add_shardings(const Program& program, const config::AnalogConfig& analog, const Stage& stage,
                   Cut cut, std::vector<Cut>& cuts) {
  const config::ArrayConfig& array = analog.array;
  const Index depth = stage.operation.reduction.back();
  const Index terms = element_count(stage.operation.reduction);
  const bool dense = cut.pixels == 1 && cut.columns <= stage.operation.loops.back();
  cut.depth = depth;
  const Share whole = make_share(program, analog, stage, cut, 0, 0);
  const Index all_rows = element_count(whole.task.operation.reduction);
  const Index columns = artifact::results_per_step(whole.task);
  const Index most_rows = Index{array.rows} * array.columns * array.count / columns;

  std::set<Index> heights;
  for (const Index blocks : ladder(ceil_div(all_rows, array.rows))) {
    if (blocks * array.rows <= most_rows) heights.insert(blocks * array.rows);
  }
  if (all_rows <= most_rows * (dense ? 1 : 8)) heights.insert(all_rows);
  // Thinner shards than the arrays ask for hold fewer channels of a long line.
  Index line_bytes = stage.reads[0].lag.least_tokens * whole.kept[0].bytes;
  for (Index rows = all_rows / 2; line_bytes > program.chip.sram.bytes / 4 && rows > 0; rows /= 2) {
    if (rows <= most_rows) heights.insert(rows);
    line_bytes /= 2;
  }
  if (stage.pins.rows) heights = {dense ? *stage.pins.rows : *stage.pins.rows * all_rows / terms};

  std::set<Index> depths;
  for (const Index rows : heights) {
    const Index channels = std::min(rows * depth / all_rows, depth);
    const bool exact = channels * all_rows == std::min(rows, all_rows) * depth;
    if (channels > 0 && (exact || !dense || !stage.pins.rows)) depths.insert(channels);
    if (dense && !exact) cuts.push_back({1, cut.columns, depth, rows, cut.block_columns});
  }
  for (const Index channels : depths) {
    cuts.push_back({cut.pixels, cut.columns, channels, std::nullopt, cut.block_columns});
  }
}

std::vector<Cut> ace_cuts(const Program& program, const config::AnalogConfig& analog,
                          const Stage& stage) {
  const Index round = round_width(analog);
  std::vector<Cut> cuts;
  for (const auto& [pixels, columns] : ace_outlines(program.chip.mapper, analog, stage)) {
    add_shardings(program, analog, stage, {pixels, columns, 1, {}, analog.array.columns}, cuts);
    if (analog.array.count > 1 && round < std::min<Index>(analog.array.columns, pixels * columns)) {
      add_shardings(program, analog, stage, {pixels, columns, 1, {}, round}, cuts);
    }
  }
  return cuts;
}

std::vector<Cut> simd_cuts(const Dataflow& dataflow, const Stage& stage, const Cut* like) {
  const auto cut = [](Index pixels, Index columns) { return Cut{pixels, columns, 1, {}, 1}; };
  const Index width = std::min(stage.width(), like != nullptr ? like->columns : stage.width());
  if (stage.engine == Engine::dma) return {cut(1, width)};
  const Index bytes = width * size_of(dataflow.program.tensors[stage.output].type);
  const Index terms = width * element_count(stage.operation.reduction);
  const Index worth_starting =
      stage.pins.on_host ? std::min(kHostStepBytes, dataflow.program.chip.sram.bytes / 16) / bytes
                         : std::min(kSimdStepBytes / bytes, kSimdStepTerms / terms);
  const Index most_pixels = std::min(worth_starting, stage.positions() / kLeastSimdSteps);
  const Index extent = last_position_extent(stage);
  const Index pixels = stage.pins.pixels.value_or(
      like != nullptr ? like->pixels : largest_divisor(extent, most_pixels));
  const bool may_split = stage.pins.pixels.value_or(1) == 1;

  std::vector<Cut> cuts;
  if (pixels > 1 && extent % pixels == 0 && stage.pins.columns.value_or(width) >= stage.width()) {
    cuts.push_back(cut(pixels, width));
  }
  if (may_split && stage.pins.columns) cuts.push_back(cut(1, *stage.pins.columns));
  for (const Index parts : ladder(may_split && !stage.pins.columns ? width : 0)) {
    cuts.push_back(cut(1, ceil_div(width, parts)));
  }
  return cuts;
}

/// A step's rows share one pass over the weights, so more of them save loads and cost SRAM. With
/// its streams in DRAM a stage costs none, and is cut only to spread it over the tiles.
std::vector<Cut> systolic_cuts(const Program& program, const Stage& stage) {
  constexpr Index kMostSlices = 32;
  const auto tiles = std::ssize(stage.nodes);
  const auto in_dram = [&](int tensor) {
    return program.flows[tensor].home == artifact::Home::dram;
  };
  const bool buffered =
      !in_dram(stage.output) || !std::ranges::all_of(stage.reads, in_dram, &Read::tensor);
  const Index positions = stage.positions();
  std::set<Index> pixels;
  for (Index most = 1; buffered && most < positions; most *= 2) pixels.insert(most);
  for (const Index parts : ladder(tiles)) pixels.insert(ceil_div(positions, parts));
  if (const auto limit = program.chip.mapper.max_pixels; limit && *pixels.rbegin() > *limit) {
    pixels.erase(pixels.upper_bound(*limit), pixels.end());
    pixels.insert(*limit);
  }
  if (stage.pins.columns) pixels = {1};
  if (stage.pins.pixels) pixels = {*stage.pins.pixels};

  std::vector<Cut> cuts;
  for (const Index most : pixels) {
    const Index taken = most_turns(stage.operation, stage.position_loops, most);
    if (stage.pins.pixels ? taken != most : !cuts.empty() && cuts.back().pixels == taken) continue;
    if (taken == 1 || stage.pins.columns.value_or(stage.width()) >= stage.width())
      cuts.push_back({taken, stage.pins.columns.value_or(stage.width()), 1, {}, 1});
  }
  if (positions > 1 || stage.pins.columns || cuts.empty()) return cuts;
  for (const Index parts : ladder(std::min({tiles, kMostSlices, stage.width()}))) {
    if (parts > 1) cuts.push_back({1, ceil_div(stage.width(), parts), 1, {}, 1});
  }
  return cuts;
}

std::vector<Cut> list_cuts(const Dataflow& dataflow, const config::AnalogConfig& analog,
                           const Stage& stage, const Cut* like) {
  switch (stage.engine) {
    case Engine::ace: return ace_cuts(dataflow.program, analog, stage);
    case Engine::systolic: return systolic_cuts(dataflow.program, stage);
    default: return simd_cuts(dataflow, stage, like);
  }
}

}  // namespace

std::vector<Option> list_options(const Dataflow& dataflow, const Stage& stage, const Cut* like) {
  const config::AnalogConfig analog = settings_of(dataflow.program, stage);
  const config::ArrayConfig& array = analog.array;
  const bool on_arrays = stage.engine == Engine::ace;
  std::vector<Option> options;
  for (const Cut& cut : list_cuts(dataflow, analog, stage, like)) {
    Option option{cut, count_slices(stage, cut), count_shards(stage, cut),
                  stage.positions() / cut.pixels,
                  make_share(dataflow.program, analog, stage, cut, 0, 0)};
    const Share& first = option.first;
    option.fill = static_cast<double>(stage.width()) /
                  static_cast<double>(first.columns.size() * option.slices);
    if (on_arrays) {
      const auto cycles = step_cycles_alone(array, first);
      if (!cycles || driven_rows(first).size() > kMostRows) continue;
      option.array_cycles = *cycles;
      const Index terms = element_count(stage.operation.reduction);
      option.fill *=
          static_cast<double>(terms) /
          static_cast<double>(option.shards * cut.rows.value_or(element_count(first.layout.taps)));
      option.whole_width =
          cut.block_columns == array.columns &&
          (cut.columns >= stage.operation.loops.back() || cut.columns % array.columns == 0);
    }
    options.push_back(std::move(option));
  }
  return options;
}

std::vector<Share> make_shares(const Dataflow& dataflow, const Stage& stage, const Option& option) {
  const config::AnalogConfig analog = settings_of(dataflow.program, stage);
  std::vector<Share> shares;
  for (Index slice = 0; slice < option.slices; ++slice) {
    for (int shard = 0; shard < option.shards; ++shard) {
      shares.push_back(make_share(dataflow.program, analog, stage, option.cut, slice, shard));
    }
  }
  return shares;
}

}  // namespace acim::compiler
