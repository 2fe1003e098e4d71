#include <algorithm>

#include "analog/state.hpp"

namespace acim::analog {

Activity& Activity::operator+=(const Activity& other) {
  saturations += other.saturations;
  retry_rounds += other.retry_rounds;
  retry_conversions += other.retry_conversions;
  driven_us += other.driven_us;
  range_used = std::max(range_used, other.range_used);
  return *this;
}

ProgrammingCost& ProgrammingCost::operator+=(const ProgrammingCost& other) {
  cells += other.cells;
  pulses += other.pulses;
  time_s += other.time_s;
  energy_j += other.energy_j;
  return *this;
}

Health& Health::operator+=(const Health& other) {
  stuck_off_cells += other.stuck_off_cells;
  stuck_on_cells += other.stuck_on_cells;
  dead_rows += other.dead_rows;
  dead_columns += other.dead_columns;
  remapped_columns += other.remapped_columns;
  unverified_cells += other.unverified_cells;
  return *this;
}

ColumnSums::ColumnSums() : storage_(std::make_unique<Storage>()) {}
ColumnSums::ColumnSums(ColumnSums&&) noexcept = default;
ColumnSums& ColumnSums::operator=(ColumnSums&&) noexcept = default;
ColumnSums::~ColumnSums() = default;

ExactPath::ExactPath(const Site& site, const Cells& nominal)
    : drivers_(site, nominal),
      weights_(FixedMatrix(site.layout.weights, site.layout.columns), kCodes - 1),
      zero_point_sums_(site.layout.columns) {
  const RegionLayout& layout = site.layout;
  for (int row = 0; layout.input_zero_point != 0 && row < layout.rows; ++row) {
    for (int column = 0; column < layout.columns; ++column) {
      zero_point_sums_[column] += layout.input_zero_point * site.weight(row, column);
    }
  }
}

void ExactPath::sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
                      ColumnSums::Storage& out) const {
  thread_local Aligned<std::int16_t> buffer;
  std::int16_t* levels = at_least(buffer, firings.count * drivers_.pitch());
  for (Index firing = 0; firing < firings.count; ++firing) {
    const std::uint8_t* codes = drivers_.pad(inputs + firing * pitch);
    kernels::split_digits(codes, 0, drivers_.pitch(), 8, levels + firing * drivers_.pitch());
    out.driven_us += drivers_.driven_us(codes);
  }
  const Index size = firings.count * weights_.columns;
  std::fill_n(at_least(out.exact_sums, size), size, 0);
  kernels::multiply(weights_, levels, drivers_.pitch(), firings.count, out.exact_sums.data());
}

void ExactPath::convert(const ColumnSums::Storage& sums, std::int32_t* totals, Index pitch,
                        Activity& /*activity*/) const {
  const Index columns = std::ssize(zero_point_sums_);
  for (Index firing = 0; firing < sums.firings.count; ++firing, totals += pitch) {
    const std::int32_t* exact = &sums.exact_sums[firing * weights_.columns];
    for (Index column = 0; column < columns; ++column)
      totals[column] += exact[column] - zero_point_sums_[column];
  }
}

void ProgrammedRegion::sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
                             ColumnSums& sums) const {
  ColumnSums::Storage& out = sums.storage();
  out.firings = firings;
  out.driven_us = 0;
  std::visit([&](const auto& path) { path.sense(firings, inputs, pitch, out); }, state_->path);
}

void ProgrammedRegion::convert(const ColumnSums& sums, std::int32_t* totals, Index pitch,
                               Activity& activity) const {
  activity.driven_us += sums.storage().driven_us * state_->drives;
  std::visit([&](const auto& path) { path.convert(sums.storage(), totals, pitch, activity); },
             state_->path);
}

void ProgrammedRegion::fire(const Firings& firings, const std::uint8_t* inputs, Index input_pitch,
                            std::int32_t* totals, Index total_pitch, Activity& activity) const {
  thread_local ColumnSums sums;
  const Index block = std::visit([](const auto& path) { return path.block(); }, state_->path);
  for (Index first = 0; first < firings.count; first += block) {
    const Firings part{firings.sample, firings.step(first), std::min(block, firings.count - first),
                       firings.step_stride};
    sense(part, inputs + first * input_pitch, input_pitch, sums);
    convert(sums, totals + first * total_pitch, total_pitch, activity);
  }
}

const ProgrammingCost& ProgrammedRegion::programming_cost() const { return state_->cost; }
const Health& ProgrammedRegion::health() const { return state_->health; }

}  // namespace acim::analog
