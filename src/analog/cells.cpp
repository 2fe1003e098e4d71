#include "analog/cells.hpp"

#include <numeric>

#include "acim/analog/precision.hpp"
#include "acim/base/error.hpp"
#include "analog/faults.hpp"
#include "analog/math.hpp"

namespace acim::analog {
namespace {

/// Programs and verifies rows of cells, and counts what that takes.
class Writer {
 public:
  Writer(const CellModel& model, const config::WriteConfig& config)
      : model_(model), config_(config) {}

  /// Cells stay open where `mask` is zero, unless it is empty.
  void write(CellModel::Targets targets, RandomKey key, int row, std::span<const std::uint8_t> mask,
             std::span<float> us) {
    const Index count = std::ssize(us);
    const Index written = count - std::ranges::count(mask, std::uint8_t{0});
    cells_ += written;
    count_attempt(written);
    if (model_.has_programming_error) {
      const float* draws = draw(key, row, 0, us);
      for (Index i = 0; i < count; ++i) us[i] = targets[i].us + targets[i].sigma_us * draws[i];
      if (config_.tolerance) verify(targets, key, row, mask, us);
    } else {
      for (Index i = 0; i < count; ++i) us[i] = targets[i].us;
    }
    model_.age(targets, key, row, us);
    for (Index i = 0; written < count && i < count; ++i)
      us[i] = mask[i] != 0 ? us[i] : Cells::kOpen;
  }

  Index unverified() const { return unverified_; }

  ProgrammingCost cost() const {
    const Index pulses = attempts_ * config_.pulses_per_attempt;
    return {.cells = cells_,
            .pulses = pulses,
            .time_s = static_cast<double>(batches_ * config_.pulses_per_attempt) *
                      (config_.pulse_s + config_.verify_s),
            .energy_j = static_cast<double>(pulses) * (config_.pulse_j + config_.verify_j)};
  }

 private:
  const float* draw(RandomKey key, int row, int attempt, std::span<const float> us) {
    return model_.draw_errors(key.with(Source::programming), row, attempt, std::ssize(us), draws_);
  }

  void count_attempt(Index cells) {
    attempts_ += cells;
    batches_ += ceil_div(cells, config_.parallel_cells);
  }

  void verify(CellModel::Targets targets, RandomKey key, int row,
              std::span<const std::uint8_t> mask, std::span<float> us) {
    const double window = *config_.tolerance * model_.conditions.g_max_us;
    const auto passes = [&](int i) {
      return std::abs(std::max(us[i], 0.0F) - targets[i].us) <= window;
    };
    std::vector<int> pending;
    for (int i = 0; i < std::ssize(us); ++i) {
      if ((mask.empty() || mask[i] != 0) && !passes(i)) pending.push_back(i);
    }
    for (int attempt = 1; attempt < config_.max_attempts && !pending.empty(); ++attempt) {
      count_attempt(std::ssize(pending));
      const float* draws = draw(key, row, attempt, us);
      for (const int i : pending) us[i] = targets[i].us + targets[i].sigma_us * draws[i];
      std::erase_if(pending, passes);
    }
    unverified_ += std::ssize(pending);
  }

  const CellModel& model_;
  const config::WriteConfig& config_;
  Aligned<float> draws_;
  Index cells_ = 0;
  Index attempts_ = 0;
  Index batches_ = 0;
  Index unverified_ = 0;
};

Cells program(const Site& site, const config::DeviceConfig& device,
              const config::WriteConfig& write) {
  Cells cells;
  cells.model = CellModel::of(device, site.config().weights);
  cells.crossbars = site.config().weights.cells_per_weight();
  cells.rows = site.layout.rows;
  cells.columns = site.columns();
  cells.us.resize(Index{cells.crossbars} * cells.rows * cells.columns);
  Writer writer(*cells.model, write);
  for (int row = 0; row < cells.rows; ++row) {
    const std::int8_t* weights = site.weights(row);
    const std::span<const std::uint8_t> mask =
        site.mask.empty() ? site.mask
                          : site.mask.subspan(Index{row} * cells.columns, cells.columns);
    for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
      writer.write(cells.model->targets(weights, crossbar), site.key.with(crossbar), row, mask,
                   cells.row(crossbar, row));
    }
  }
  cells.cost = writer.cost();
  cells.health.unverified_cells = writer.unverified();
  return cells;
}

void disturb(const config::FaultsConfig& faults, Cells& cells) {
  const auto kept = static_cast<float>(
      portable::exp(-faults.disturb_per_read * static_cast<double>(faults.reads)));
  const auto g_max = static_cast<float>(cells.model->conditions.g_max_us);
  for (float& cell : cells.us) {
    if (cell != Cells::kOpen) cell = g_max - (g_max - cell) * kept;
  }
}

config::WeightsConfig::Levels levels_in(const RegionLayout& layout) {
  using enum config::WeightsConfig::Levels;
  const WeightPrecision precision = WeightPrecision::of(layout.config->weights);
  if (precision.bits == 8) return symmetric;
  if (!layout.levels_fit) return int8;
  const auto [least, most] = std::ranges::minmax(layout.weights);
  require(least >= precision.lowest_level() && most <= precision.top_level(),
          "weights from {} to {} do not fit weights.bits={}, which holds {} to {}", int{least},
          int{most}, precision.bits, precision.lowest_level(), precision.top_level());
  return least < -precision.top_level() ? with_lowest : symmetric;
}

}  // namespace

Site::Site(const RegionLayout& region, RandomKey array)
    : layout(region), array_key(array), key(array.with(-1, region.first_row, region.first_column)) {
  const Index size = Index{layout.rows} * layout.columns;
  ensure(layout.config != nullptr && layout.rows > 0 && layout.columns > 0 &&
             std::ssize(layout.weights) == size &&
             (layout.used.empty() || std::ssize(layout.used) == size),
         "a region needs a configuration, and a weight for each of its {} x {} cells", layout.rows,
         layout.columns);
  ensure(layout.input_zero_point >= 0 && layout.input_zero_point < kCodes,
         "{} is not a uint8 zero point", layout.input_zero_point);
  settings = *layout.config;
  settings.weights.levels = levels_in(layout);
  const config::WeightsConfig& weights = config().weights;
  if (weights.paired() && weights.empty_cells == config::WeightsConfig::EmptyCells::erased)
    mask = layout.used;
  physical_columns.resize(layout.columns);
  std::iota(physical_columns.begin(), physical_columns.end(), layout.first_column);
  if (weights.reference_columns() > 0) {
    physical_columns.push_back(config().array.columns + config().array.spare_columns +
                               layout.first_column);
  }
}

const std::int8_t* Site::weights(int row) const {
  const std::int8_t* own = &layout.weights[Index{row} * layout.columns];
  if (columns() == layout.columns) return own;
  thread_local std::vector<std::int8_t> padded;
  padded.assign(own, own + layout.columns);
  padded.resize(columns());
  return padded.data();
}

Cells write_cells(const Site& site, const config::AnalogConfig& config) {
  Cells cells = program(site, config.device, config.write);
  if (config.faults.reads > 0) disturb(config.faults, cells);
  if (config.faults.any_defects()) apply_faults(site, cells);
  return cells;
}

Cells nominal_cells(const Site& site) {
  config::DeviceConfig device;
  device.model = site.config().device.model;
  device.g_min_us = site.config().device.g_min_us;
  device.g_max_us = site.config().device.g_max_us;
  device.read_voltage_v = site.config().device.read_voltage_v;
  device.programming_error = false;
  device.read_noise = false;
  return program(site, device, site.config().write);
}

CellSamples sample_cells(const config::AnalogConfig& config, double target_us, int count,
                         std::uint64_t seed) {
  const auto model = CellModel::of(config.device, config.weights);
  const Interval valid = model->device->valid_us;
  require(valid.contains(target_us),
          "{} has data from {} to {} uS; choose a target within that, not {}", model->device->name,
          valid.least, valid.most, target_us);
  require(count > 0, "expected at least one cell, not {}", count);
  const CellModel::Target target = model->target(target_us);
  const RandomKey key(seed);
  const std::vector<std::int8_t> weights(count);
  CellSamples samples;
  samples.stored_us.resize(count);
  Writer(*model, config.write).write({&target, weights.data()}, key, 0, {}, samples.stored_us);
  samples.read_us = samples.stored_us;
  if (model->read_sigma_us) {
    Aligned<float> buffer;
    float* reads = model->draw_errors(key.with(Source::read_noise), 0, 0, count, buffer);
    model->read(samples.stored_us, reads);
    samples.read_us.assign(reads, reads + count);
  }
  return samples;
}

}  // namespace acim::analog
