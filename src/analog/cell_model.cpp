#include "analog/cell_model.hpp"

#include <deque>
#include <mutex>

#include "acim/base/error.hpp"
#include "analog/math.hpp"

namespace acim::analog {
namespace {

struct Moments {
  double bias = 0;
  double variance = 0;
};

/// Of max(mean + sigma * draw, 0).
Moments floored(double mean, double sigma, bool uniform) {
  const double reach = sigma * (uniform ? std::numbers::sqrt3 : 5);
  if (mean >= reach) return {0, sigma * sigma};
  double first = 0;
  double second = 0;
  if (uniform) {
    const double top = mean + reach;
    first = top * top / (4 * reach);
    second = top * top * top / (6 * reach);
  } else {
    const double kept = portable::normal_below(mean / sigma);
    const double edge = sigma * portable::normal_density(mean / sigma);
    first = mean * kept + edge;
    second = (mean * mean + sigma * sigma) * kept + mean * edge;
  }
  return {first - mean, second - first * first};
}

}  // namespace

Table::Table(const std::function<double(double)>& curve, double g_max_us)
    : per_us_(static_cast<float>(kIntervals / (2 * g_max_us))), points_(kIntervals + 1) {
  for (int i = 0; i <= kIntervals; ++i) {
    points_[i] = static_cast<float>(curve(i * (2 * g_max_us / kIntervals)));
  }
  if (std::ranges::count(points_, 0.0F) == std::ssize(points_)) points_.clear();
}

const float* Table::operator()(std::span<const float> us) const {
  thread_local Aligned<float> buffer;
  float* values = at_least(buffer, std::ssize(us));
  const std::size_t whole = us.size() / kPanel * kPanel;
  kernels::interpolate(points_, per_us_, us.first(whole), values);
  for (std::size_t i = whole; i < us.size(); ++i) values[i] = us[i] >= 0 ? (*this)(us[i]) : 0;
  return values;
}

std::shared_ptr<const CellModel> CellModel::of(const config::DeviceConfig& device,
                                               const config::WeightsConfig& weights) {
  struct Entry {
    config::DeviceConfig device;
    config::WeightsConfig weights;
    std::shared_ptr<const CellModel> model;
  };
  constexpr std::size_t kRemembered = 16;
  static std::mutex mutex;
  static std::deque<Entry> latest;

  const std::shared_ptr<const Device> data = find_device(device.model);
  const std::scoped_lock lock(mutex);
  for (const Entry& entry : latest) {
    if (entry.model->device == data && entry.device == device && entry.weights == weights) {
      return entry.model;
    }
  }
  latest.push_front({device, weights, std::make_shared<CellModel>(data, device, weights)});
  if (latest.size() > kRemembered) latest.pop_back();
  return latest.front().model;
}

CellModel::CellModel(std::shared_ptr<const Device> data, const config::DeviceConfig& config,
                     const config::WeightsConfig& weights)
    : device(std::move(data)),
      conditions(conditions_of(*device, config)),
      volts(config.read_voltage_v.value_or(device->read_voltage_v)),
      programming_error_(config.programming_error),
      aged_(conditions.age_s > device->valid_ages_s.front().least) {
  check_spreads();
  const WeightCode code(weights);
  const double grain = (code.top_level() + 1) / 4096.0;
  level_us = (conditions.g_max_us - conditions.g_min_us) / code.top_level();
  floor_levels = std::round(conditions.g_min_us / level_us / grain) * grain;
  if (device->drift_mean) log_age_ = portable::log(1 + conditions.age_s / device->drift_start_s);
  if (config.read_noise) {
    flicker_share_ = tabulate(device->flicker_share, "flicker_share");
    flicker_us_ = tabulate(device->flicker_us, "flicker_us");
    tabulate_read_noise();
  }
  if (conditions.temperature_k != device->temperature_k) {
    at_temperature_us_ = tabulate(device->at_temperature_us, "temperature");
  }
  if (config.nonlinear) {
    quadratic_us_per_v = tabulate(device->quadratic_us_per_v, "quadratic_us_per_v");
    cubic_us_per_v2 = tabulate(device->cubic_us_per_v2, "cubic_us_per_v2");
  }
  for (int crossbar = 0; crossbar < code.crossbars(); ++crossbar) {
    for (int bits = 0; bits < kCodes; ++bits) {
      const double level = code.cell_level(static_cast<std::int8_t>(bits), crossbar);
      targets_.push_back(target((level + floor_levels) * level_us));
      has_programming_error |= targets_.back().sigma_us > 0;
      shifted_ |= targets_.back().shift_us != 0;
    }
  }
}

double CellModel::evaluate(const Curve& curve, std::string_view name, double us,
                           const Conditions& at) const {
  const double value = curve ? curve(us, at) : 0;
  require(std::abs(value) < 1e15,
          "{}: {} is {} at {} uS and {} s; it must be finite from 0 to twice g_max", device->name,
          name, value, us, at.age_s);
  return value;
}

/// Only between g_min and g_max: beyond its data, a good fit may well turn negative.
void CellModel::check_spread(const Curve& curve, std::string_view name,
                             const Conditions& at) const {
  constexpr int kSteps = 256;
  for (int step = 0; curve && step <= kSteps; ++step) {
    const double us = at.g_min_us + (at.g_max_us - at.g_min_us) * step / kSteps;
    const double value = evaluate(curve, name, us, at);
    require(value >= 0,
            "{}: {} is {} at {} uS and {} s, but a spread cannot be negative; correct it, or write "
            "max(..., 0) around a fit that dips below zero",
            device->name, name, value, us, at.age_s);
  }
}

void CellModel::check_spreads() const {
  check_spread(device->sigma_us, "sigma_us", fresh_conditions());
  check_spread(device->sigma_us, "sigma_us", conditions);
  check_spread(device->drift_sigma, "drift.sigma", conditions);
  check_spread(device->flicker_share, "flicker_share", conditions);
  check_spread(device->flicker_us, "flicker_us", conditions);
  check_spread(device->read_sigma_us, "read_sigma_us", conditions);
}

Conditions CellModel::fresh_conditions() const {
  Conditions fresh = conditions;
  fresh.age_s = device->valid_ages_s.front().least;
  return fresh;
}

Table CellModel::tabulate(const Curve& curve, std::string_view name) const {
  if (!curve) return {};
  return {[&](double us) { return evaluate(curve, name, us, conditions); }, conditions.g_max_us};
}

void CellModel::tabulate_read_noise() {
  read_sigma_us = tabulate(device->read_sigma_us, "read_sigma_us");
  if (!read_sigma_us) return;
  const auto moments = [&](double us) {
    return floored(us, std::abs(read_sigma_us(static_cast<float>(us))), device->uniform_errors);
  };
  read_bias_us = {[&](double us) { return moments(us).bias; }, conditions.g_max_us};
  read_variance_us2 = {[&](double us) { return moments(us).variance; }, conditions.g_max_us};
}

CellModel::Target CellModel::target(double us) const {
  const Conditions fresh = fresh_conditions();
  const double now = std::max(evaluate(device->sigma_us, "sigma_us", us, conditions), 0.0);
  const double written = std::clamp(evaluate(device->sigma_us, "sigma_us", us, fresh), 0.0, now);
  // A shift that is there from the start is part of the programming error.
  const double shift = evaluate(device->shift_us, "shift_us", us, conditions) -
                       (programming_error_ ? 0 : evaluate(device->shift_us, "shift_us", us, fresh));
  return {
      .us = static_cast<float>(us),
      .sigma_us = static_cast<float>(programming_error_ ? written : 0),
      .shift_us = static_cast<float>(shift),
      .relaxation_us = static_cast<float>(std::sqrt(now * now - written * written)),
      .drift_mean = static_cast<float>(evaluate(device->drift_mean, "drift.mean", us, conditions)),
      .drift_sigma =
          static_cast<float>(evaluate(device->drift_sigma, "drift.sigma", us, conditions))};
}

float* CellModel::draw_errors(RandomKey key, Index first_name, Index second_name, Index count,
                              Aligned<float>& buffer) const {
  float* draws = draw_normals(key, first_name, second_name, count, buffer);
  if (!device->uniform_errors) return draws;
  for (float& draw : std::span(draws, count)) {
    draw = static_cast<float>((2 * portable::normal_below(draw) - 1) * std::numbers::sqrt3);
  }
  return draws;
}

void CellModel::read(std::span<const float> us, float* draws) const {
  const float* sigmas = read_sigma_us(us);
  for (std::size_t i = 0; i < us.size(); ++i)
    draws[i] = std::max(us[i] + sigmas[i] * draws[i], 0.0F);
}

void CellModel::age(Targets targets, RandomKey key, int row, std::span<float> us) const {
  const Index count = std::ssize(us);
  if (aged_) {
    thread_local Aligned<float> buffer;
    const float* draws = draw_normals(key.with(Source::relaxation), row, 0, count, buffer);
    for (Index i = 0; i < count; ++i) us[i] += targets[i].relaxation_us * draws[i];
  }
  for (Index i = 0; targets.shifted && i < count; ++i) us[i] += targets[i].shift_us;
  for (float& cell : us) cell = std::max(cell, 0.0F);
  if (log_age_ > 0 || flicker_share_ || flicker_us_) drift(targets, key, row, us);
  if (aged_ && device->bounded) {
    const auto least = static_cast<float>(conditions.g_min_us);
    const auto most = static_cast<float>(conditions.g_max_us);
    for (float& cell : us) cell = std::clamp(cell, least, most);
  }
  if (at_temperature_us_) {
    for (float& cell : us) cell = std::max(at_temperature_us_(cell), 0.0F);
  }
}

void CellModel::drift(Targets targets, RandomKey key, int row, std::span<float> us) const {
  thread_local Aligned<float> exponent_buffer;
  thread_local Aligned<float> flicker_buffer;
  const Index count = std::ssize(us);
  const RandomKey epoch = key.with(Source::flicker, std::bit_cast<std::uint64_t>(conditions.age_s));
  const float* exponents = draw_normals(key.with(Source::drift), row, 0, count, exponent_buffer);
  const float* flickers = draw_normals(epoch, row, 0, count, flicker_buffer);
  for (Index i = 0; i < count; ++i) {
    if (us[i] == 0 && !flicker_us_) continue;
    const float exponent = std::abs(targets[i].drift_mean + targets[i].drift_sigma * exponents[i]);
    const float drifted =
        log_age_ > 0 ? us[i] * static_cast<float>(portable::exp(-exponent * log_age_)) : us[i];
    const float sigma = (flicker_share_ ? drifted * flicker_share_(us[i]) : 0) +
                        (flicker_us_ ? flicker_us_(drifted) : 0);
    us[i] = std::max(drifted + sigma * flickers[i], 0.0F);
  }
}

}  // namespace acim::analog
