#include "compiler/map/cuts.hpp"

#include <algorithm>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/traffic.hpp"
#include "compiler/map/blocking.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using kernel::Operation;

/// Smaller tokens travel several to a packet, since their writers take several to a step.
constexpr Index kTypicalPacketBytes = 64;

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
  Cutter(const artifact::Program& program, const config::AnalogConfig& analog, const Stage& stage)
      : program_(program), chip_(program.chip), stage_(stage), analog_(analog) {}

  Share share(const Cut& cut, Index slice, int shard) const {
    Share share;
    share.slice = slice;
    share.shard = shard;
    artifact::Task& task = share.task;
    task.layer = stage_.layer;
    task.engine = stage_.engine;
    if (stage_.pins.on_host) task.node = chip_.noc.host_terminal();
    task.operation = stage_.operation;
    task.step_loops = stage_.position_loops;
    task.output = stage_.output;
    share.columns = Slicer(stage_, cut.columns).apply(task.operation, slice);
    task.output_offset = share.columns.first;
    task.output_pitch = cut.pixels * stage_.width();
    task.step_loops = widen_step(task.operation, task.step_loops, cut.pixels);
    if (stage_.engine == Engine::systolic) {
      task.node = stage_.nodes.front();
      task.blocking = choose_blocking(program_, task, stage_.product, stage_.weights_in_dram);
    }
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
    if (count_shards(stage_, cut) > 1) {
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
    const auto time_of = [&](Index width) {
      return analog::firing_time(analog_, static_cast<int>(width));
    };
    const analog::FiringTime usual = time_of(std::min(cut.block_columns, all_columns));
    for (Index first = 0; first < all_columns; first += cut.block_columns) {
      const Range columns{first, std::min(first + cut.block_columns, all_columns)};
      const bool is_ragged = first > 0 && columns.size() < cut.block_columns;
      const analog::FiringTime time = is_ragged ? time_of(columns.size()) : usual;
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
      for_each_read(operation, [&](const kernel::Operand& operand) {
        if (operand.tensor == tensor) width += width_read(share, operand);
      });
      if (cut.rows && stage_.operation.reduction.size() == 1 && *cut.rows < token &&
          stage_.operation.reduction[0] == token && tensor == operation.inputs[0].tensor) {
        width = *cut.rows;
      }
      share.kept.push_back(
          {tensor, std::min(width, token) * size_of(program_.tensors[tensor].type)});
    }
    const std::optional<artifact::Blocking>& blocking = share.task.blocking;
    if (blocking && blocking->sram_address)
      share.constant_bytes = artifact::Product(program_, share.task).image_bytes(blocking->format);
    for_each_read(operation, [&](const kernel::Operand& operand) {
      if (blocking || program_.flows[operand.tensor].home != Home::constant) return;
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
    firings.reserve(share.blocks.size());
    for (const Block& block : share.blocks) {
      firings.push_back({0, block.rows, block.time});
      share.bulk.cells += block.cells();
      share.bulk.cycles += block.time.interval;
    }
    const DType type =
        count_shards(stage_, cut) > 1 ? DType::i32 : program_.tensors[stage_.output].type;
    const artifact::StepCost cost = step_cost(program_, chip_, share.task, firings, type);
    if (program_.flows[stage_.output].home != Home::dram)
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
    if (cost.product) {
      cycles[Usage::systolic] = each_step(std::max(cost.product->interval, cost.simd_writes));
      cycles[Usage::simd] = 0;
      cycles[Usage::dram] = steps * cost.product->dram_cycles;
    } else if (stage_.nodes == std::vector{chip_.noc.dram_terminal()}) {
      cycles[Usage::dram] = steps * (cost.memory_reads + cost.memory_writes);
    }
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
  const config::AnalogConfig& analog_;
};

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (std::size_t part = 0; part < cycles.size(); ++part) cycles[part] += other.cycles[part];
  return *this;
}

Usage Usage::part(double share) const {
  Usage each = *this;
  for (const Part work : {simd, fetch, store, send, systolic, dram}) each.cycles[work] *= share;
  return each;
}

double Usage::busiest() const { return std::ranges::max(cycles); }

Index count_slices(const Stage& stage, const Cut& cut) {
  return Slicer(stage, cut.columns).count();
}

Index count_shards(const Stage& stage, const Cut& cut) {
  if (stage.engine != Engine::ace) return 1;
  const Shape& reduction = stage.operation.reduction;
  return cut.rows ? ceil_div(element_count(reduction), *cut.rows)
                  : ceil_div(reduction.back(), cut.depth);
}

Share make_share(const artifact::Program& program, const config::AnalogConfig& analog,
                 const Stage& stage, const Cut& cut, Index slice, int shard) {
  return Cutter(program, analog, stage).share(cut, slice, shard);
}

}  // namespace acim::compiler
