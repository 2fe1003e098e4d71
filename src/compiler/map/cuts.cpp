#include "compiler/map/cuts.hpp"

#include <algorithm>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/traffic.hpp"
#include "compiler/map/arrays.hpp"
#include "compiler/map/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using kernel::Operation;

/// Small pixels go several to a SIMD step, up to these sizes, to repay the cost of starting it.
constexpr Index kSimdStepBytes = 256;
constexpr Index kSimdStepTerms = 4096;
/// But a stage keeps this many steps, so that its readers can start before it ends.
constexpr Index kLeastSimdSteps = 8;
/// Smaller tokens travel several to a packet, since their writers take several to a step.
constexpr Index kTypicalPacketBytes = 64;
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

/// Cuts a position's results into runs of at most `columns`, each of which is a box in the loops.
class Slicer {
 public:
  Slicer(const Stage& stage, Index columns) : stage_(stage), loop_(stage.position_loops) {
    const Shape& loops = stage.operation.loops;
    if (columns >= stage.width()) return;
    while (elements_from(loops, loop_ + 1) > columns) ++loop_;
    turns_ = columns / elements_from(loops, loop_ + 1);
    across_ = ceil_div(loops[loop_], turns_);
    count_ = across_ * stage.width() / elements_from(loops, loop_);
  }

  Index count() const { return count_; }

  /// Narrows the stage's operation to one slice, and gives that slice's results.
  Range apply(Operation& operation, Index slice) const {
    if (count_ == 1) return {0, stage_.width()};
    const Shape& loops = stage_.operation.loops;
    const Index turn = slice % across_ * turns_;
    slice_axis(operation, loop_, {turn, std::min(turn + turns_, loops[loop_])});
    Index outer = slice / across_;
    const Index first = (outer * loops[loop_] + turn) * elements_from(loops, loop_ + 1);
    for (int loop = loop_ - 1; loop >= stage_.position_loops; --loop) {
      slice_axis(operation, loop, {outer % loops[loop], outer % loops[loop] + 1});
      outer /= loops[loop];
    }
    return {first, first + elements_from(operation.loops, stage_.position_loops)};
  }

 private:
  const Stage& stage_;
  int loop_;
  Index turns_ = 1;
  Index across_ = 1;
  Index count_ = 1;
};

/// Makes the shares of one stage.
class Cutter {
 public:
  Cutter(const Dataflow& dataflow, const Stage& stage)
      : program_(dataflow.program),
        chip_(program_.chip),
        stage_(stage),
        analog_(chip_.analog_for(program_.layers[stage.layer].name)) {}

  const config::AnalogConfig& analog() const { return analog_; }

  Index shards(const Cut& cut) const {
    if (stage_.engine != Engine::ace) return 1;
    const Shape& reduction = stage_.operation.reduction;
    return cut.rows ? ceil_div(element_count(reduction), *cut.rows)
                    : ceil_div(reduction.back(), cut.depth);
  }

  Share share(const Cut& cut, const Slicer& slicer, Index slice, int shard) const {
    Share share;
    share.slice = slice;
    share.shard = shard;
    artifact::Task& task = share.task;
    task.layer = stage_.layer;
    task.engine = stage_.engine;
    task.operation = stage_.operation;
    task.step_loops = stage_.position_loops;
    task.output = stage_.output;
    share.columns = slicer.apply(task.operation, slice);
    task.output_offset = share.columns.first;
    task.output_pitch = cut.pixels * stage_.width();
    if (cut.pixels > 1) split_axis(task.operation, task.step_loops - 1, cut.pixels);
    if (stage_.engine == Engine::ace) lay_out(share, cut);
    measure(share, cut);
    return share;
  }

 private:
  /// Turns the share's product into one input vector times one matrix, and cuts that into blocks.
  void lay_out(Share& share, const Cut& cut) const {
    Operation& operation = share.task.operation;
    const int pixel_loop = share.task.step_loops;
    if (cut.pixels == 1) insert_loop(operation, pixel_loop);
    if (shards(cut) > 1) {
      operation.operands.clear();
      operation.expression.clear();
    }
    if (!cut.rows) {
      const Index first = share.shard * cut.depth;
      slice_axis(operation, static_cast<int>(all_loops(operation).size()) - 1,
                 {first, std::min(first + cut.depth, operation.reduction.back())});
    }
    WeightLayout& layout = share.layout;
    layout.weights = operation.inputs[1];
    Shape& strides = layout.weights.address.strides;
    strides.erase(strides.begin(), strides.begin() + pixel_loop + 1);
    operation.inputs.pop_back();
    layout.pixels = cut.pixels;
    layout.groups = operation.loops[pixel_loop + 1];
    layout.channels = operation.loops[pixel_loop + 2];
    layout.taps = operation.reduction;

    constexpr int kSpares = 2;
    for (int spare = 0; spare < kSpares; ++spare) insert_reduction(operation, 0, 0);
    const Fold groups = fold_loop(operation, pixel_loop + 1, 1);
    const Fold pixels = fold_loop(operation, pixel_loop, 0);
    Shape rows = dense_strides(operation.reduction);
    layout.pixel_rows = rows[pixels.axis] * pixels.shift;
    rows[pixels.axis] *= pixels.spread;
    layout.group_rows = rows[groups.axis] * groups.shift;
    rows[groups.axis] *= groups.spread;
    layout.tap_rows.assign(rows.begin() + kSpares, rows.end());
    cut_blocks(share, cut, cut.pixels > 1 ? pixels : groups);
    simplify_reduction(operation);
  }

  /// Covers the matrix with blocks, leaving out rows that are empty in a block's columns. The
  /// rows that those use repeat along the reduction axis that took the outermost folded loop.
  void cut_blocks(Share& share, const Cut& cut, const Fold& fold) const {
    const Shape& reduction = share.task.operation.reduction;
    const Index all_rows = element_count(reduction);
    const Range shard = cut.rows ? Range{share.shard * *cut.rows, (share.shard + 1) * *cut.rows}
                                 : Range{0, all_rows};
    const Index all_columns = artifact::results_per_step(share.task);
    const Index turns = cut.pixels > 1 ? cut.pixels : share.layout.groups;
    const Index columns_a_turn = all_columns / turns;
    const Index period = elements_from(reduction, fold.axis);
    const Index rows_a_turn = fold.shift * period / reduction[fold.axis];
    for (Index first = 0; first < all_columns; first += cut.block_columns) {
      const Range columns{first, std::min(first + cut.block_columns, all_columns)};
      const analog::FiringTime time =
          analog::firing_time(analog_, static_cast<int>(columns.size()));
      const Index before = first / columns_a_turn * rows_a_turn;
      const Index after = (turns - ceil_div(columns.end, columns_a_turn)) * rows_a_turn;
      Index limit = 0;  // of the rows that the last block can reach
      for (Index start = 0; start < all_rows; start += period) {
        Range run = overlap({start + before, start + period - after}, shard);
        while (!run.empty()) {
          if (run.first >= limit) {
            share.blocks.push_back({{run.first, run.first}, columns, time});
            limit = run.first + analog_.array.rows;
          }
          run.first = share.blocks.back().rows.end = std::min(run.end, limit);
        }
      }
    }
  }

  /// An upper estimate of the elements of each token that an operand touches.
  Index width_read(const Share& share, const kernel::Operand& operand) const {
    const Operation& operation = share.task.operation;
    const Index token = program_.flows[operand.tensor].token_elements;
    if (operation.kernel == kernel::Kernel::gather && &operand == operation.inputs.data() &&
        operation.lookup.stride % token != 0) {
      return token;
    }
    const Shape shape = all_loops(operation);
    Index width = 1;
    for (std::size_t axis = 0; axis < operand.address.strides.size(); ++axis) {
      width += std::abs(operand.address.strides[axis]) % token * (shape[axis] - 1);
    }
    return std::min(width, token);
  }

  void measure_memory(Share& share, const Cut& cut) const {
    const Operation& operation = share.task.operation;
    for (const int tensor : streams_read(program_, operation)) {
      if (program_.flows[tensor].home == Home::dram) continue;
      const Index token = program_.flows[tensor].token_elements;
      Index width = 0;
      for_each_operand(operation, [&](const kernel::Operand& operand) {
        if (operand.tensor == tensor) width += width_read(share, operand);
      });
      if (cut.rows && stage_.operation.reduction.size() == 1 && *cut.rows < token &&
          stage_.operation.reduction[0] == token && tensor == operation.inputs[0].tensor) {
        width = *cut.rows;
      }
      share.kept.push_back(
          {tensor, std::min(width, token) * size_of(program_.tensors[tensor].type)});
    }
    for_each_operand(operation, [&](const kernel::Operand& operand) {
      if (program_.flows[operand.tensor].home != Home::constant) return;
      const kernel::Declaration& constant = program_.tensors[operand.tensor];
      const Index elements =
          std::min(element_count(visited_shape(operation, operand)), element_count(constant.shape));
      const Index kept = operand.guards.empty() ? elements : element_count(constant.shape);
      share.constant_bytes += round_up(kept * size_of(constant.type), chip_.sram.word_bytes);
    });
  }

  void measure(Share& share, const Cut& cut) const {
    measure_memory(share, cut);
    std::vector<artifact::Firing> firings;
    for (const Block& block : share.blocks) firings.push_back({0, block.rows, block.time});
    const DType type = shards(cut) > 1 ? DType::i32 : program_.tensors[stage_.output].type;
    const artifact::StepCost cost = step_cost(program_, chip_, share.task, firings, type);
    share.result_bytes = artifact::results_per_step(share.task) * size_of(type);
    share.step_cycles = cost.digital_latency;

    const auto steps = static_cast<double>(artifact::step_count(share.task));
    const auto each_step = [&](Index cycles) { return steps * static_cast<double>(cycles); };
    const auto port_cycles = [&](Index bytes) {
      return std::max(artifact::message_flits(chip_.noc, bytes, true),
                      ceil_div(bytes, chip_.sram.word_bytes));
    };
    auto& cycles = share.usage.cycles;
    cycles[Usage::simd] = each_step(std::max({cost.simd, cost.simd_reads, cost.simd_writes}));
    cycles[Usage::fetch] = each_step(cost.sequencer_reads) + steps * cost.memory_reads;
    cycles[Usage::store] = steps * cost.memory_writes;
    if (program_.flows[stage_.output].home == Home::stream) {
      cycles[Usage::send] = each_step(port_cycles(share.result_bytes));
    }
    for (const Kept& kept : share.kept) {
      const Index tokens = artifact::tokens_per_sample(program_, kept.tensor);
      const Index together = ceil_div(kTypicalPacketBytes, kept.bytes);
      cycles[Usage::receive] +=
          static_cast<double>(ceil_div(tokens, together) * port_cycles(together * kept.bytes));
    }
  }

  const artifact::Program& program_;
  const config::Chip& chip_;
  const Stage& stage_;
  config::AnalogConfig analog_;
};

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
void add_shardings(const Cutter& cutter, const Stage& stage, Index sram_bytes, Cut cut,
                   std::vector<Cut>& cuts) {
  const config::ArrayConfig& array = cutter.analog().array;
  const Index depth = stage.operation.reduction.back();
  const Index terms = element_count(stage.operation.reduction);
  const bool dense = cut.pixels == 1 && cut.columns <= stage.operation.loops.back();
  cut.depth = depth;
  const Share whole = cutter.share(cut, Slicer(stage, cut.columns), 0, 0);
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
  for (Index rows = all_rows / 2; line_bytes > sram_bytes / 4 && rows > 0; rows /= 2) {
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

std::vector<Cut> ace_cuts(const Cutter& cutter, const config::Chip& chip, const Stage& stage) {
  const config::AnalogConfig& analog = cutter.analog();
  const Index round = round_width(analog);
  std::vector<Cut> cuts;
  for (const auto& [pixels, columns] : ace_outlines(chip.mapper, analog, stage)) {
    add_shardings(cutter, stage, chip.sram.bytes, {pixels, columns, 1, {}, analog.array.columns},
                  cuts);
    if (analog.array.count > 1 && round < std::min<Index>(analog.array.columns, pixels * columns)) {
      add_shardings(cutter, stage, chip.sram.bytes, {pixels, columns, 1, {}, round}, cuts);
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
  const Index most_pixels = std::min(
      {kSimdStepBytes / bytes, kSimdStepTerms / terms, stage.positions() / kLeastSimdSteps});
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

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (std::size_t part = 0; part < cycles.size(); ++part) cycles[part] += other.cycles[part];
  return *this;
}

Usage Usage::part(double share) const {
  Usage each = *this;
  for (const Part work : {simd, fetch, store, send}) each.cycles[work] *= share;
  return each;
}

double Usage::busiest() const { return std::ranges::max(cycles); }

std::vector<Option> list_options(const Dataflow& dataflow, const Stage& stage, const Cut* like) {
  const Cutter cutter(dataflow, stage);
  const config::ArrayConfig& array = cutter.analog().array;
  const bool on_arrays = stage.engine == Engine::ace;
  std::vector<Option> options;
  for (const Cut& cut : on_arrays ? ace_cuts(cutter, dataflow.program.chip, stage)
                                  : simd_cuts(dataflow, stage, like)) {
    const Slicer slicer(stage, cut.columns);
    Option option{cut, slicer.count(), cutter.shards(cut), stage.positions() / cut.pixels,
                  cutter.share(cut, slicer, 0, 0)};
    const Share& first = option.first;
    option.fill = static_cast<double>(stage.width()) /
                  static_cast<double>(first.columns.size() * option.slices);
    if (on_arrays) {
      const auto cycles = step_cycles_alone(array, first.blocks);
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

std::vector<Share> make_shares(const Dataflow& dataflow, const Stage& stage, const Cut& cut) {
  const Cutter cutter(dataflow, stage);
  const Slicer slicer(stage, cut.columns);
  std::vector<Share> shares;
  for (Index slice = 0; slice < slicer.count(); ++slice) {
    for (int shard = 0; shard < cutter.shards(cut); ++shard) {
      shares.push_back(cutter.share(cut, slicer, slice, shard));
    }
  }
  return shares;
}

}  // namespace acim::compiler
