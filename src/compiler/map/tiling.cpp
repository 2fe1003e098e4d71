#include "compiler/map/tiling.hpp"

#include <algorithm>
#include <utility>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/windows.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Task;
using kernel::Operation;

/// The last of every `period` may be smaller than the others.
struct Slices {
  Index count = 1;
  Index period = 1;
};

/// Cuts a position's results into runs of at most `columns`, each of which is a box in the loops.
class Slicer {
 public:
  Slicer(const Stage& stage, Index columns) : stage_(stage), loop_(stage.position_loops) {
    const Shape& loops = stage.operation.loops;
    if (columns >= stage.width()) return;
    while (elements_from(loops, loop_ + 1) > columns) ++loop_;
    turns_ = columns / elements_from(loops, loop_ + 1);
    slices_.period = ceil_div(loops[loop_], turns_);
    slices_.count = slices_.period * stage.width() / elements_from(loops, loop_);
  }

  Slices slices() const { return slices_; }
  bool is_ragged() const {
    return slices_.count > 1 && stage_.operation.loops[loop_] % turns_ != 0;
  }

  /// Narrows the stage's operation to one slice.
  void apply(Operation& operation, Index slice) const {
    if (slices_.count == 1) return;
    const Shape& loops = stage_.operation.loops;
    const Index turn = slice % slices_.period * turns_;
    slice_axis(operation, loop_, {turn, std::min(turn + turns_, loops[loop_])});
    Index outer = slice / slices_.period;
    for (int loop = loop_ - 1; loop >= stage_.position_loops; --loop) {
      slice_axis(operation, loop, {outer % loops[loop], outer % loops[loop] + 1});
      outer /= loops[loop];
    }
    drop_unread_inputs(operation);
  }

 private:
  const Stage& stage_;
  int loop_;
  Index turns_ = 1;
  Slices slices_;
};

/// Gives the number of step loops. Two loops, of lines and of pixels, follow those of an `ace`
/// task.
int form_steps(const Stage& stage, const Tiling& tiling, Operation& operation) {
  const int positions = stage.position_loops;
  if (positions == 1 && operation.loops[0] % tiling.pixels != 0)
    pad_first_loop(operation, tiling.pixels);
  const int step_loops = widen_step(operation, positions, tiling.pixels);
  if (stage.engine != Engine::ace) return step_loops;
  if (tiling.pixels == 1) insert_loop(operation, step_loops);
  if (tiling.lines == 1) {
    insert_loop(operation, step_loops);
  } else {
    split_axis(operation, step_loops - 2, tiling.lines);
    swap_loops(operation, step_loops - 1);
  }
  return step_loops;
}

/// Uses the form with a pitch wherever it will do.
void set_output(Task& task, const Stage& stage, const kernel::Affine& address) {
  const Shape& loops = task.operation.loops;
  task.output = stage.output;
  task.output_offset = address.offset;
  task.output_pitch = artifact::results_per_step(task);
  for (int loop = 0; loop < task.step_loops; ++loop) {
    if (loops[loop] > 1) task.output_pitch = address.strides[loop];
  }
  const Shape pitched = artifact::output_strides(task);
  bool is_plain = element_count(loops) / artifact::results_per_step(task) * task.output_pitch <=
                  element_count(stage.operation.loops);
  for (std::size_t loop = 0; loop < loops.size(); ++loop)
    is_plain = is_plain && (loops[loop] == 1 || pitched[loop] == address.strides[loop]);
  if (is_plain) return;
  task.output_pitch = 0;
  task.output_strides = address.strides;
}

Task make_slice(const Stage& stage, const Tiling& tiling, Index slice) {
  Task task;
  task.layer = stage.layer;
  task.engine = stage.engine;
  task.phase = stage.phase;
  if (!stage.nodes.empty()) task.node = stage.nodes.front();
  task.blocking = tiling.blocking;
  Operation& operation = task.operation = stage.operation;
  // As an operand, the output's address follows each change of the loops.
  operation.operands.push_back(dense_view(stage.output, operation.loops));
  Slicer(stage, tiling.columns).apply(operation, slice);
  task.step_loops = form_steps(stage, tiling, operation);
  const kernel::Affine address = std::move(operation.operands.back().address);
  operation.operands.pop_back();
  set_output(task, stage, address);
  return task;
}

/// Leaves a task with its bare results, which it writes step after step to a stream of their own.
void write_partial_sums(Task& task) {
  task.operation.operands.clear();
  task.operation.expression.clear();
  task.output_offset = 0;
  task.output_pitch = artifact::results_per_step(task);
  task.output_strides.clear();
}

/// Turns a product into one input vector times one matrix, and cuts that into blocks.
class MatrixCutter {
 public:
  MatrixCutter(const config::AnalogConfig& analog, const Tiling& tiling, Shard& shard)
      : analog_(analog),
        tiling_(tiling),
        shard_(shard),
        layout_(shard.layout),
        groups_apart_(empty_cells_add_error(analog)) {}

  void cut(Index number) {
    Operation& operation = shard_.task.operation;
    const int line_loop = shard_.task.step_loops;
    if (!tiling_.rows) {
      const Index first = number * tiling_.depth;
      slice_axis(operation, static_cast<int>(all_loops(operation).size()) - 1,
                 {first, std::min(first + tiling_.depth, operation.reduction.back())});
    }
    layout_.weights = operation.inputs[1];
    Shape& strides = layout_.weights.address.strides;
    strides.erase(strides.begin(), strides.begin() + line_loop + 2);
    operation.inputs.pop_back();
    layout_.pixels = tiling_.pixels;
    layout_.groups = operation.loops[line_loop + 2];
    layout_.channels = operation.loops[line_loop + 3];
    layout_.taps = operation.reduction;

    constexpr int kSpares = 3;
    for (int spare = 0; spare < kSpares; ++spare) insert_reduction(operation, 0, 0);
    const Fold groups = fold_loop(operation, line_loop + 2, 2, !groups_apart_);
    const Fold pixels = fold_loop(operation, line_loop + 1, 1);
    const Fold lines = fold_loop(operation, line_loop, 0);
    Shape rows = dense_strides(operation.reduction);
    const auto unfold = [&](const Fold& fold) {
      return std::exchange(rows[fold.axis], rows[fold.axis] * fold.spread) * fold.shift;
    };
    layout_.line_rows = unfold(lines);
    layout_.pixel_rows = unfold(pixels);
    layout_.group_rows = unfold(groups);
    layout_.tap_rows.assign(rows.begin() + kSpares, rows.end());

    const Range all{0, element_count(operation.reduction)};
    const Range own = tiling_.rows ? shifted({0, *tiling_.rows}, number * *tiling_.rows) : all;
    if (tiling_.lines > 1) {
      cover(own, lines, tiling_.lines);
    } else if (tiling_.pixels > 1) {
      cover(own, pixels, tiling_.pixels);
    } else {
      cover(own, groups, layout_.groups);
    }
    simplify_reduction(operation);
  }

 private:
  /// Covers some rows with blocks, leaving out those that are empty in a block's columns. The rows
  /// that those use repeat along the reduction axis that took the outermost folded loop.
  void cover(Range own, const Fold& fold, Index turns) {
    const Shape& reduction = shard_.task.operation.reduction;
    const Index all_rows = element_count(reduction);
    const Index all_columns = artifact::results_per_step(shard_.task);
    const Index columns_a_turn = all_columns / turns;
    const Index period = elements_from(reduction, fold.axis);
    const Index rows_a_turn = fold.shift * period / reduction[fold.axis];
    std::vector<Block>& blocks = shard_.blocks;
    for (Range columns; columns.end < all_columns;) {
      const Index edge = groups_apart_ && tiling_.positions() == 1
                             ? round_up(columns.end + 1, layout_.channels)
                             : all_columns;
      columns = {columns.end, std::min(columns.end + tiling_.block_columns, edge)};
      const bool is_as_wide = !blocks.empty() && blocks.back().columns.size() == columns.size();
      const analog::FiringTime time =
          is_as_wide ? blocks.back().time
                     : analog::firing_time(analog_, static_cast<int>(columns.size()));
      const Index before = columns.first / columns_a_turn * rows_a_turn;
      const Index after = (turns - ceil_div(columns.end, columns_a_turn)) * rows_a_turn;
      Index limit = 0;  // of the rows that the last block can reach
      for (Index start = 0; start < all_rows; start += period) {
        Range run = overlap({start + before, start + period - after}, own);
        while (!run.empty()) {
          if (run.first >= limit) {
            blocks.push_back({{run.first, run.first}, columns, time});
            limit = run.first + tiling_.block_rows;
          }
          run.first = blocks.back().rows.end = std::min(run.end, limit);
        }
      }
    }
  }

  const config::AnalogConfig& analog_;
  const Tiling& tiling_;
  Shard& shard_;
  WeightLayout& layout_;
  bool groups_apart_;  ///< each group has blocks of its own, with no empty cell
};

}  // namespace

Range Shard::terms() const {
  if (blocks.empty()) return {0, element_count(task.operation.reduction)};
  Range rows;
  for (const Block& block : blocks) rows = hull(rows, block.rows);
  return rows;
}

bool empty_cells_add_error(const config::AnalogConfig& analog) {
  return !analog.weights.paired() ||
         analog.weights.empty_cells == config::WeightsConfig::EmptyCells::programmed ||
         analog.faults.stuck_on > 0 || analog.wires.resistive();
}

Index count_slices(const Stage& stage, const Tiling& tiling) {
  return Slicer(stage, tiling.columns).slices().count;
}

std::vector<std::pair<Index, Index>> typical_slices(const Stage& stage, const Tiling& tiling) {
  const Slicer slicer(stage, tiling.columns);
  const Slices slices = slicer.slices();
  if (has_parts(stage)) {
    std::vector<std::pair<Index, Index>> all;
    for (Index slice = 0; slice < slices.count; ++slice) all.emplace_back(slice, 1);
    return all;
  }
  if (!slicer.is_ragged()) return {{0, slices.count}};
  const Index periods = slices.count / slices.period;
  return {{0, slices.count - periods}, {slices.period - 1, periods}};
}

bool has_parts(const Stage& stage) {
  bool found = false;
  for_each_read(stage.operation, [&](const kernel::Operand& operand) {
    for (const kernel::Guard& guard : operand.guards) {
      for (Index loop = stage.position_loops; loop < std::ssize(stage.operation.loops); ++loop)
        found = found || guard.index.strides[loop] != 0;
    }
  });
  return found && stage.engine == Engine::simd;
}

Index count_shards(const Stage& stage, const Tiling& tiling) {
  if (stage.engine != Engine::ace) return 1;
  const Shape& reduction = stage.operation.reduction;
  return tiling.rows ? ceil_div(element_count(reduction), *tiling.rows)
                     : ceil_div(reduction.back(), tiling.depth);
}

Index count_line_steps(const Stage& stage, const Tiling& tiling) {
  const Shape& loops = stage.operation.loops;
  Index pixels = tiling.pixels;
  int loop = stage.position_loops - 1;
  for (; loop > 0 && pixels > loops[loop]; --loop) pixels /= loops[loop];
  return loop < 0 ? 1 : ceil_div(loops[loop], pixels);
}

Shard make_shard(const config::AnalogConfig& analog, const Stage& stage, const Tiling& tiling,
                 Index slice, Index shard) {
  Shard made{make_slice(stage, tiling, slice), {}, {}};
  if (stage.engine != Engine::ace) return made;
  if (count_shards(stage, tiling) > 1) write_partial_sums(made.task);
  MatrixCutter(analog, tiling, made).cut(shard);
  return made;
}

Task make_sum(const Stage& stage, const Tiling& tiling, Index slice,
              const std::vector<int>& partials, bool last) {
  using Kind = kernel::Value::Kind;
  Task task = make_slice(stage, tiling, slice);
  if (!last) write_partial_sums(task);
  task.engine = Engine::simd;
  Operation rest = std::exchange(task.operation, {});
  Operation& sum = task.operation;
  sum.loops = rest.loops;
  sum.operands = std::move(rest.operands);
  kernel::Value total;
  for (bool first = true; const int partial : partials) {
    const kernel::Value term = kernel::Value::operand(static_cast<int>(sum.operands.size()));
    sum.operands.push_back(dense_view(partial, sum.loops));
    if (!std::exchange(first, false))
      sum.expression.push_back({kernel::Function::add, {total, term}});
    total = sum.expression.empty() ? term : result_of(sum);
  }
  for (kernel::Line& line : rest.expression) {
    for (kernel::Value& argument : line.arguments) {
      if (argument.kind == Kind::line) argument.index += total.index + 1;
      if (argument.kind == Kind::accumulator) argument = total;
    }
    sum.expression.push_back(std::move(line));
  }
  return task;
}

}  // namespace acim::compiler
