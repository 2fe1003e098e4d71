#include "analog/drivers.hpp"

#include <algorithm>

#include "analog/math.hpp"

namespace acim::analog {
namespace {

/// Several partial sums, so that it vectorises without reordering.
double conductance_us(std::span<const float> cells) {
  std::array<float, 8> sums{};
  std::size_t next = 0;
  for (; next + sums.size() <= cells.size(); next += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += std::max(cells[next + lane], 0.0F);
  }
  double total = 0;
  for (const float cell : cells.subspan(next)) total += std::max(cell, 0.0F);
  for (const float sum : sums) total += sum;
  return total;
}

}  // namespace

Drivers::Drivers(const Site& site, const Cells& cells)
    : config_(site.config().input),
      code_(site.layout),
      rows_(site.layout.rows),
      exact_(!config_.time_constant_cycles &&
             config_.gain_sigma + config_.inl_lsb + config_.noise_lsb + config_.coupling == 0),
      row_loads_(round_up(rows_, kernels::kRowBlock)),
      noise_key_(site.key.with(-1, Source::dac_noise)) {
  weigh_rows(cells);
  for (int phase = 0; phase < phases(); ++phase) {
    for (int code = 0; code < kCodes; ++code)
      level_sums_[code] += std::abs(code_.levels(phase)[code]);
  }
  if (exact_) return;
  Aligned<float> buffer;
  const int first_row = site.layout.first_row;
  const float* draws =
      draw_normals(site.array_key.with(Source::driver_gain), 0, 0, first_row + rows_, buffer);
  for (int row = 0; row < rows_; ++row)
    gains_.push_back(static_cast<float>(1 + config_.gain_sigma * draws[first_row + row]));
  draws = draw_normals(site.array_key.with(Source::dac_levels), 0, 0, code_.top_level(), buffer);
  level_errors_.resize(code_.top_level() + 1);
  for (int level = 1; level < code_.top_level(); ++level)
    level_errors_[level] = static_cast<float>(config_.inl_lsb * draws[level]);
  if (config_.time_constant_cycles) {
    unsettled_ =
        static_cast<float>(portable::exp(-config_.settle_cycles / *config_.time_constant_cycles));
  }
}

void Drivers::weigh_rows(const Cells& cells) {
  std::vector<double> loads(rows_);
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    for (int row = 0; row < rows_; ++row) loads[row] += conductance_us(cells.row(crossbar, row));
  }
  load_unit_us_ = *std::ranges::max_element(loads) / std::numeric_limits<std::int16_t>::max();
  if (load_unit_us_ == 0) return;
  for (int row = 0; row < rows_; ++row)
    row_loads_[row] = static_cast<std::int16_t>(std::lround(loads[row] / load_unit_us_));
}

const std::uint8_t* Drivers::pad(const std::uint8_t* inputs) const {
  if (rows_ == pitch()) return inputs;
  thread_local Aligned<std::uint8_t> buffer;
  std::uint8_t* codes = at_least(buffer, pitch());
  std::fill_n(codes + pitch() - kernels::kRowBlock, kernels::kRowBlock,
              static_cast<std::uint8_t>(code_.origin()));
  std::copy_n(inputs, rows_, codes);
  return codes;
}

void Drivers::set_levels(const std::uint8_t* codes, std::int16_t* levels) const {
  if (code_.plain())
    return kernels::split_digits(codes, code_.origin(), pitch(), code_.bits_per_phase(), levels);
  for (int phase = 0; phase < phases(); ++phase, levels += pitch()) {
    const auto& table = code_.levels(phase);
    for (int row = 0; row < rows_; ++row) levels[row] = table[codes[row]];
    std::fill(levels + rows_, levels + pitch(), 0);
  }
}

Index Drivers::driven_us(const std::uint8_t* codes) const {
  Index load = 0;
  if (code_.plain()) {
    load = kernels::weigh_digits(codes, code_.origin(), row_loads_, code_.bits_per_phase());
  } else {
    for (int row = 0; row < rows_; ++row) load += Index{level_sums_[codes[row]]} * row_loads_[row];
  }
  return std::llround(static_cast<double>(load) * load_unit_us_ / code_.top_level());
}

Index Drivers::applied_sum(const std::uint8_t* codes) const {
  Index sum = 0;
  for (int row = 0; row < rows_; ++row) sum += code_.applied(codes[row]);
  return sum;
}

void Drivers::distort(Index sample, Index step, const std::int16_t* levels, float* drive) const {
  const Index count = phases() * pitch();
  std::copy_n(levels, count, drive);
  if (exact_) return;
  thread_local Aligned<float> buffer;
  const float* noise =
      config_.noise_lsb > 0 ? draw_normals(noise_key_, sample, step, count, buffer) : nullptr;
  for (Index first = 0; first < count; first += pitch()) {
    convert(levels + first, noise != nullptr ? noise + first : nullptr, drive + first);
    if (config_.coupling > 0) couple(drive + first);
    if (config_.time_constant_cycles)
      settle(first > 0 ? drive + first - pitch() : nullptr, drive + first);
  }
}

void Drivers::convert(const std::int16_t* levels, const float* noise, float* drive) const {
  for (int row = 0; row < rows_; ++row) {
    const float error = level_errors_[std::abs(levels[row])];
    drive[row] = (drive[row] + (levels[row] < 0 ? -error : error)) * gains_[row];
  }
  if (noise == nullptr) return;
  for (int row = 0; row < rows_; ++row)
    drive[row] += static_cast<float>(config_.noise_lsb) * noise[row];
}

void Drivers::couple(float* drive) const {
  const auto share = static_cast<float>(config_.coupling);
  float above = 0;
  for (int row = 0; row < rows_; ++row) {
    const float own = drive[row];
    drive[row] += share * (above + (row + 1 < rows_ ? drive[row + 1] : 0));
    above = own;
  }
}

/// A voltage starts from the phase before, and from rest in a firing's first. A pulse loses the
/// part of its rising edge that the settling time does not cover.
void Drivers::settle(const float* previous, float* drive) const {
  if (is_pulsed(config_)) {
    const auto lost = static_cast<float>(unsettled_ * config_.time_constant_cycles.value_or(0) /
                                         config_.pulse_cycles);
    for (int row = 0; row < rows_; ++row)
      drive[row] = std::copysign(std::max(std::abs(drive[row]) - lost, 0.0F), drive[row]);
    return;
  }
  for (int row = 0; row < rows_; ++row)
    drive[row] += ((previous != nullptr ? previous[row] : 0) - drive[row]) * unsettled_;
}

}  // namespace acim::analog
