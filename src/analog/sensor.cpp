#include "analog/sensor.hpp"

#include <algorithm>
#include <cmath>

#include "acim/analog/effects.hpp"
#include "analog/planes.hpp"

namespace acim::analog {
namespace {

bool asks_for_each_cell(const config::AnalogConfig& config) {
  return config.device.read_noise_mode == config::DeviceConfig::ReadNoiseMode::per_cell;
}

}  // namespace

Sensor::Sensor(const Site& site, Cells cells, std::optional<Wiring> wiring)
    : code_(site.config().weights),
      drivers_(site, cells),
      width_(static_cast<int>(round_up(cells.columns, kPanel))),
      pulsed_(is_pulsed(site.config().input)),
      sums_inputs_(!site.config().weights.paired() &&
                   site.config().weights.reference_columns() == 0),
      signed_levels_(has_signed_levels(site.layout)),
      whole_squares_(drivers_.exact() && drivers_.code().top_level() == 1),
      reads_each_cell_(asks_for_each_cell(site.config()) && cells.model->read_sigma_us),
      noise_key_(site.key.with(-1, Source::read_noise)) {
  const CellModel& model = *cells.model;
  const Planes planes(cells, code_);
  const int top_level = drivers_.code().top_level();
  const double volts = pulsed_ ? model.volts : model.volts / top_level;
  if (model.quadratic_us_per_v)
    quadratics_ = {planes.curvature(model.quadratic_us_per_v, volts), top_level};
  if (model.cubic_us_per_v2)
    cubics_ = {planes.curvature(model.cubic_us_per_v2, volts * volts), top_level};
  if (reads_each_cell_ || (wiring && solves_each_phase(site.config()))) {
    noisy_ = model.read_variance_us2 && !reads_each_cell_;
    if (!reads_each_cell_) cells.us = std::vector<float>();
    cells_ = std::move(cells);
    wiring_ = std::move(wiring);
    return;
  }
  if (wiring) attenuation_.emplace(cells, code_, *wiring, width_, drivers_.pitch());
  std::optional<FixedMatrix> variances;
  if (model.read_variance_us2)
    variances = planes.variances(attenuation_ ? attenuation_->take_variance_shares()
                                              : std::vector<float>());
  noisy_ = variances && variances->kept_blocks() > 0;
  FixedMatrix means = wiring ? planes.means(*wiring) : planes.means();
  lay_out(means, noisy_ ? &*variances : nullptr);
}

/// Picks the fastest of the ways to multiply, which all give the same bits.
void Sensor::lay_out(FixedMatrix& means, FixedMatrix* variances) {
  const InputCode& code = drivers_.code();
  if (whole_squares_ && variances != nullptr) means.match_blocks(*variances);
  if (whole_squares_ && code.plain() && quadratics_.empty() && cubics_.empty())
    buckets_ = BucketMatrix::if_faster(means, variances, code.origin());
  if (buckets_) return;
  means_ = {means, code.top_level()};
  if (variances != nullptr) variances_ = {*variances, code.top_level()};
  twins_ = whole_squares_ && variances != nullptr && !signed_levels_;
}

Index Sensor::block() const {
  constexpr Index kLines = 32;
  return std::max<Index>(kLines / drivers_.phases(), 1);
}

void Sensor::sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
                   ColumnSums::Storage& out) const {
  thread_local Aligned<std::int16_t> level_buffer;
  thread_local Aligned<float> variance_buffer;
  const Index lines = firings.count * drivers_.phases();
  std::int16_t* levels = at_least(level_buffer, lines * drivers_.pitch());
  const bool wired = attenuation_ || wiring_;
  out.applied_sums.clear();
  for (Index firing = 0; firing < firings.count; ++firing) {
    const std::uint8_t* codes = drivers_.pad(inputs + firing * pitch);
    if (!buckets_ || wired)
      drivers_.set_levels(codes, levels + firing * drivers_.phases() * drivers_.pitch());
    if (!wired) out.driven_us += drivers_.driven_us(codes);
    if (sums_inputs_) out.applied_sums.push_back(drivers_.applied_sum(codes));
  }

  float* sums = at_least(out.sums, lines * line_length());
  float* variances = noisy_ ? at_least(variance_buffer, lines * line_length()) : nullptr;
  if (buckets_) {
    kernels::multiply(*buckets_, inputs, pitch, firings.count, sums, variances);
  } else {
    multiply(firings, levels, sums, variances);
  }
  if (wired) out.driven_us += read_wired(firings, levels, sums, variances);
  if (noisy_) add_noise(firings, variances, sums);
  if (drivers_.code().group_places().size() < drivers_.code().phases().size())
    accumulate(firings.count, sums);
}

void Sensor::multiply(const Firings& firings, const std::int16_t* levels, float* sums,
                      float* variances) const {
  const Index lines = firings.count * drivers_.phases();
  std::fill_n(sums, lines * line_length(), 0.0F);
  if (noisy_) std::fill_n(variances, lines * line_length(), 0.0F);
  if (wiring_) return;  // the circuit gives them
  if (twins_) {
    kernels::multiply_twins(means_, variances_, levels, drivers_.pitch(), lines, sums, variances);
  } else if (drivers_.exact()) {
    kernels::multiply(means_, levels, drivers_.pitch(), lines, sums);
    if (whole_squares_ && noisy_) add_whole_variances(levels, lines, variances);
  }
  if (!drivers_.exact() || cells_ || (noisy_ && !whole_squares_) || !quadratics_.empty() ||
      !cubics_.empty()) {
    add_real_terms(firings, levels, sums, variances);
  }
}

/// What resistive wires do to each phase. Returns the conductance that the drivers saw, which is
/// rounded for each firing, so that it does not depend on how firings are grouped.
Index Sensor::read_wired(const Firings& firings, const std::int16_t* levels, float* sums,
                         float* variances) const {
  thread_local Aligned<float> buffer;
  const Index pitch = drivers_.pitch();
  const Index phases = drivers_.phases();
  float* drive = at_least(buffer, phases * pitch);
  Index driven_us = 0;
  for (Index firing = 0; firing < firings.count; ++firing) {
    if (wiring_)
      drivers_.distort(firings.sample, firings.step(firing), levels + firing * phases * pitch,
                       drive);
    double level_us = 0;
    for (Index phase = 0; phase < phases; ++phase) {
      const Index line = firing * phases + phase;
      float* line_variances = noisy_ ? variances + line * line_length() : nullptr;
      level_us += wiring_ ? solve_circuit(drive + phase * pitch, phase_key(firings, line),
                                          sums + line * line_length(), line_variances)
                          : attenuation_->apply(levels + line * pitch, line_variances);
    }
    driven_us += std::llround(level_us / drivers_.code().top_level());
  }
  return driven_us;
}

RandomKey Sensor::phase_key(const Firings& firings, Index line) const {
  const Index phases = drivers_.phases();
  return noise_key_.with(firings.sample, firings.step(line / phases), line % phases);
}

void Sensor::add_noise(const Firings& firings, const float* variances, float* sums) const {
  thread_local Aligned<float> buffer;
  const Index count = drivers_.phases() * line_length();
  for (Index firing = 0; firing < firings.count; ++firing) {
    const float* draws =
        draw_normals(noise_key_, firings.sample, firings.step(firing), count, buffer);
    kernels::add_noise(variances + firing * count, draws, count, sums + firing * count);
  }
}

void Sensor::add_whole_variances(const std::int16_t* levels, Index lines, float* variances) const {
  if (signed_levels_) {
    thread_local Aligned<std::int16_t> buffer;
    const Index count = lines * drivers_.pitch();
    std::int16_t* squares = at_least(buffer, count);
    std::transform(levels, levels + count, squares,
                   [](std::int16_t level) { return static_cast<std::int16_t>(level * level); });
    levels = squares;
  }
  kernels::multiply(variances_, levels, drivers_.pitch(), lines, variances);
}

/// All that whole levels times whole conductances cannot express.
void Sensor::add_real_terms(const Firings& firings, const std::int16_t* levels, float* sums,
                            float* variances) const {
  thread_local Aligned<float> drive_buffer;
  thread_local Aligned<float> power_buffer;
  const Index pitch = drivers_.pitch();
  const Index phases = drivers_.phases();
  const Index lines = firings.count * phases;
  float* drive = at_least(drive_buffer, lines * pitch);
  for (Index firing = 0; firing < firings.count; ++firing) {
    drivers_.distort(firings.sample, firings.step(firing), levels + firing * phases * pitch,
                     drive + firing * phases * pitch);
  }
  if (!drivers_.exact()) kernels::multiply(means_, drive, pitch, lines, sums);
  for (Index line = 0; cells_ && line < lines; ++line)
    read_cells(drive + line * pitch, phase_key(firings, line), sums + line * line_length());

  const auto add_term = [&](const PackedMatrix& matrix, float* out, auto power) {
    if (matrix.empty()) return;
    float* powers = at_least(power_buffer, lines * pitch);
    std::transform(drive, drive + lines * pitch, powers, power);
    kernels::multiply(matrix, powers, pitch, lines, out);
  };
  if (!whole_squares_) add_term(variances_, variances, [](float x) { return x * x; });
  // A pulse has one height, so every term of its current grows as its length.
  add_term(quadratics_, sums, [pulsed = pulsed_](float x) { return pulsed ? std::abs(x) : x * x; });
  add_term(cubics_, sums, [pulsed = pulsed_](float x) { return pulsed ? x : x * x * x; });
}

/// One read of a row's cells, valid until this thread's next call.
const float* Sensor::read_row(int crossbar, int row, RandomKey key) const {
  thread_local Aligned<float> buffer;
  float* reads = cells_->model->draw_errors(key, crossbar, row, cells_->columns, buffer);
  cells_->model->read(cells_->row(crossbar, row), reads);
  return reads;
}

void Sensor::read_cells(const float* drive, RandomKey key, float* sums) const {
  for (int crossbar = 0; crossbar < cells_->crossbars; ++crossbar) {
    const auto scale = static_cast<float>(code_.share(crossbar) / cells_->model->level_us);
    float* out = sums + Index{code_.plane_of(crossbar)} * width_;
    for (int row = 0; row < cells_->rows; ++row) {
      if (drive[row] == 0) continue;
      const float* us = read_row(crossbar, row, key);
      const float factor = drive[row] * scale;
      for (int column = 0; column < cells_->columns; ++column) out[column] += us[column] * factor;
    }
  }
}

/// Returns what the drivers supply, in uS times levels.
double Sensor::solve_circuit(const float* drive, RandomKey key, float* sums,
                             float* variances) const {
  const std::vector<double> volts = wiring_->volts(drive, 1);
  std::vector<Crossbar> noisy;
  if (reads_each_cell_) noisy = wiring_->circuits();
  for (int crossbar = 0; reads_each_cell_ && crossbar < cells_->crossbars; ++crossbar) {
    std::vector<double>& siemens = noisy[wiring_->circuit_of(crossbar)].siemens;
    for (int row = 0; row < cells_->rows; ++row) {
      const float* us = read_row(crossbar, row, key);
      for (int column = 0; column < cells_->columns; ++column) {
        siemens[wiring_->position(crossbar, row, column)] = us[column] * 1e-6;
      }
    }
  }
  const std::vector<Crossbar>& circuits = reads_each_cell_ ? noisy : wiring_->circuits();
  double drawn = 0;
  for (int crossbar = 0; crossbar < cells_->crossbars; ++crossbar) {
    if (!wiring_->begins_circuit(crossbar)) continue;
    const Readout readout = read_columns(circuits[wiring_->circuit_of(crossbar)], volts);
    const double scale = code_.share(crossbar) * 1e6 / cells_->model->level_us;
    const Index plane = Index{code_.plane_of(crossbar)} * width_;
    for (int column = 0; column < cells_->columns; ++column) {
      const int wired = wiring_->column(column);
      sums[plane + column] += static_cast<float>(readout.currents[wired] * scale);
      drawn += readout.drawn[wired];
      if (variances != nullptr)
        variances[plane + column] += static_cast<float>(readout.variances[wired] * scale * scale);
    }
  }
  return drawn * 1e6;
}

/// Adds each group's phases in place, leaving a line for each group.
void Sensor::accumulate(Index firings, float* sums) const {
  const Index length = line_length();
  const Index groups = std::ssize(drivers_.code().group_places());
  const float* in = sums;
  for (Index firing = 0; firing < firings; ++firing) {
    for (const InputCode::Phase& phase : drivers_.code().phases()) {
      float* out = sums + (firing * groups + phase.group) * length;
      if (phase.weight > 1) {
        for (Index i = 0; i < length; ++i) out[i] += in[i] * phase.weight;
      } else if (out != in) {
        std::copy_n(in, length, out);
      }
      in += length;
    }
  }
}

}  // namespace acim::analog
