#include "python/analog_array.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "acim/analog/effects.hpp"
#include "acim/base/error.hpp"

namespace acim::python {
namespace {

/// As many products of 255 and -128 as a 32-bit total holds.
constexpr Index kMostInputs = 65'536;
constexpr Index kVectorsPerTask = 64;

const MatrixView& checked_calibration(const MatrixView& weights, const MatrixView& calibration) {
  require(weights.rows > 0 && weights.columns > 0, "weights: the matrix is empty");
  require(weights.rows <= kMostInputs, "weights: {} rows could overflow 32 bits; use at most {}",
          weights.rows, kMostInputs);
  require(calibration.columns == weights.rows,
          "calib: its vectors have {} values, but the weights have {} rows; weights are "
          "[inputs, outputs]",
          calibration.columns, weights.rows);
  require(calibration.rows > 0, "calib: give at least one typical input vector");
  return calibration;
}

InputScale scale_inputs(const MatrixView& calibration, const ArrayRequest& request) {
  const auto precision = analog::InputPrecision::of(request.config.input);
  return within("calib", [&] { return InputScale(calibration, request.input_range, precision); });
}

Range piece(Index number, Index size, Index total) {
  return {number * size, std::min((number + 1) * size, total)};
}

std::vector<AnalogArray::Block> cut_into_blocks(const MatrixView& weights,
                                                const config::ArrayConfig& array) {
  std::vector<AnalogArray::Block> blocks;
  for (Index i = 0; i < ceil_div(weights.rows, array.rows); ++i) {
    for (Index j = 0; j < ceil_div(weights.columns, array.columns); ++j)
      blocks.push_back(
          {piece(i, array.rows, weights.rows), piece(j, array.columns, weights.columns)});
  }
  return blocks;
}

/// A single task needs no other thread, and does not pay for waking one.
void run_tasks(tbb::task_arena& arena, Index count, const std::function<void(Index)>& task) {
  if (count == 1) return task(0);
  arena.execute([&] { tbb::parallel_for(Index{0}, count, task); });
}

double find_adc_range(const analog::RegionLayout& layout, const std::uint8_t* codes, Index vectors,
                      Index pitch, const Poll& poll) {
  analog::RangeFinder finder(layout);
  for (Index first = 0; first < vectors; first += kVectorsPerTask) {
    poll();
    finder.observe(std::min(kVectorsPerTask, vectors - first), codes + first * pitch, pitch);
  }
  return finder.range();
}

}  // namespace

AnalogArray::AnalogArray(const MatrixView& weights, const MatrixView& calibration,
                         const ArrayRequest& request, const Poll& poll)
    : inputs_(weights.rows),
      input_scale_(scale_inputs(checked_calibration(weights, calibration), request)),
      blocks_(cut_into_blocks(weights, request.config.array)),
      vectors_per_task_(analog::solves_each_phase(request.config) ? 1 : kVectorsPerTask),
      arena_(request.threads.value_or(int{tbb::task_arena::automatic})) {
  analog::check(request.config);
  const WeightLevels levels =
      within("weights", [&] { return WeightLevels(weights, request.config); });
  for (const double step : levels.steps) output_steps_.push_back(step * input_scale_.step());
  firing_time_ = analog::firing_time(request.config, static_cast<int>(blocks_[0].columns.size()));
  program(levels, calibration, request, poll);
}

void AnalogArray::program(const WeightLevels& weights, const MatrixView& calibration,
                          const ArrayRequest& request, const Poll& poll) {
  std::vector<std::uint8_t> codes(calibration.rows * inputs_);
  within("calib", [&] { input_scale_.encode(calibration, {0, calibration.rows}, codes.data()); });
  run_tasks(arena_, std::ssize(blocks_), [&](Index number) {
    Block& block = blocks_[number];
    const std::vector<std::int8_t> levels = weights.cut(block.rows, block.columns);
    analog::RegionLayout layout;
    layout.rows = static_cast<int>(block.rows.size());
    layout.columns = static_cast<int>(block.columns.size());
    layout.weights = levels;
    layout.input_zero_point = input_scale_.zero_point();
    layout.config = &request.config;
    if (!request.instance.ideal) {
      block.adc_range = layout.adc_range =
          find_adc_range(layout, &codes[block.rows.first], calibration.rows, inputs_, poll);
    }
    block.region =
        analog::program_array(static_cast<int>(number), {&layout, 1}, request.instance).front();
  });
}

Clipping AnalogArray::multiply(const MatrixView& inputs, Outputs outputs, const Poll& poll) {
  require(inputs.columns == inputs_, "the inputs have {} values each, but the weights have {} rows",
          inputs.columns, inputs_);
  const Index first_read = reads.fetch_add(inputs.rows);
  Clipping clipping;
  run_tasks(arena_, ceil_div(inputs.rows, vectors_per_task_), [&](Index task) {
    if (task > 0) poll();
    const Usage used =
        multiply_rows(inputs, piece(task, vectors_per_task_, inputs.rows), first_read, outputs);
    const std::scoped_lock lock(mutex_);
    clipping += used.clipping;
    usage_.clipping += used.clipping;
    usage_.activity += used.activity;
  });
  return clipping;
}

Usage AnalogArray::multiply_rows(const MatrixView& inputs, Range rows, Index first_read,
                                 Outputs outputs) const {
  thread_local std::vector<std::uint8_t> codes;
  thread_local std::vector<std::int32_t> totals;
  const Index width = this->outputs();
  codes.resize(rows.size() * inputs_);
  totals.assign(rows.size() * width, 0);
  Usage used;
  used.clipping = within("inputs", [&] { return input_scale_.encode(inputs, rows, codes.data()); });
  for (const Block& block : blocks_) {
    block.region->fire({0, first_read + rows.first, rows.size()}, &codes[block.rows.first], inputs_,
                       &totals[block.columns.first], width, used.activity);
  }
  store(totals, rows.first, outputs);
  return used;
}

void AnalogArray::store(std::span<const std::int32_t> totals, Index first_row,
                        Outputs outputs) const {
  const Index width = this->outputs();
  std::visit(
      [&]<class T>(T* out) {
        out += first_row * width;
        for (Index first = 0; first < std::ssize(totals); first += width) {
          for (Index column = 0; column < width; ++column) {
            double value = totals[first + column] * output_steps_[column];
            if constexpr (std::is_integral_v<T>) value += std::copysign(0.5, value);
            out[first + column] = static_cast<T>(value);
          }
        }
      },
      outputs);
}

Usage AnalogArray::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

}  // namespace acim::python
