#include "acim/analog/characterise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "acim/analog/effects.hpp"
#include "acim/analog/precision.hpp"
#include "acim/base/error.hpp"
#include "analog/draws.hpp"

namespace acim::analog {
namespace {

/// Values in steps of their codes, and those codes.
template <class Code>
struct Operand {
  void add(double value, double level, int zero_point) {
    values.push_back(value);
    codes.push_back(static_cast<Code>(level + zero_point));
  }
  void add_rounded(double value, bool real, int zero_point) {
    const double level = std::round(value);
    add(real ? value : level, level, zero_point);
  }

  std::vector<double> values;
  std::vector<Code> codes;
};

class Trial {
 public:
  Trial(const config::AnalogConfig& config, const MvmExperiment& experiment, int number)
      : experiment_(experiment),
        input_grid_(
            InputPrecision::of(config.input).covering(experiment.signed_inputs ? -1 : 0, 1)),
        number_(number),
        key_(RandomKey(experiment.instance.seed).with(-1, Source::test_data, number)) {
    const Index size = Index{experiment.rows} * experiment.columns;
    const double mean_weight = experiment.weight_std * std::sqrt(2 / std::numbers::pi);
    Aligned<float> buffer;
    const WeightPrecision precision = WeightPrecision::of(config.weights);
    for (const float draw : std::span(draw_normals(key_.with(0), 0, 0, size, buffer), size)) {
      const double weight = std::clamp(draw * experiment.weight_std, -1.0, 1.0);
      if (precision.bits == 1) {
        const double sign = std::copysign(1, weight);
        weights_.add(experiment.real_weights ? weight / mean_weight : sign, sign, 0);
      } else {
        weights_.add_rounded(precision.top_level() * weight, experiment.real_weights, 0);
      }
    }
    layout_.rows = experiment.rows;
    layout_.columns = experiment.columns;
    layout_.weights = weights_.codes;
    layout_.input_zero_point = experiment.signed_inputs ? (input_grid_.top + 1) / 2 : 0;
    layout_.config = &config;
    inputs_ = draw_inputs(key_.with(1), experiment.vectors);
  }

  /// Adds to the findings, and returns the trial's error.
  double run(MvmFindings& findings) {
    calibrate();
    const ProgrammedRegion region = program_array(number_, {&layout_, 1}, experiment_.instance)[0];
    std::vector<std::int32_t> totals(Index{experiment_.vectors} * layout_.columns);
    region.fire({.count = experiment_.vectors}, inputs_.codes.data(), layout_.rows, totals.data(),
                layout_.columns, findings.activity);
    double signal = 0;
    double error = 0;
    double agreement = 0;
    auto total = totals.begin();
    for (const double exact : exact_product()) {
      signal += exact * exact;
      error += (*total - exact) * (*total - exact);
      agreement += *total++ * exact;
    }
    require(
        signal > 0,
        "every exact output is zero, so error has no scale; use larger weights or more of them");
    findings.gain += agreement / signal / experiment_.trials;
    findings.adc_range += layout_.adc_range / experiment_.trials;
    findings.cost += region.programming_cost();
    findings.health += region.health();
    return std::sqrt(error / signal);
  }

  Netlist netlist() const {
    return export_netlist(number_, {&layout_, 1}, experiment_.instance, 0,
                          std::span(inputs_.codes).first(layout_.rows), 0);
  }

 private:
  Operand<std::uint8_t> draw_inputs(RandomKey key, Index vectors) const {
    Operand<std::uint8_t> inputs;
    const int zero = layout_.input_zero_point;
    const int above = input_grid_.top - zero;
    const int below = std::min(zero, std::max(above, 1));
    for (Index i = 0; i < vectors * layout_.rows; ++i) {
      const double draw = key.uniform(i);
      inputs.add_rounded((below + above) * draw - below, experiment_.real_inputs, zero);
    }
    return inputs;
  }

  void calibrate() {
    constexpr Index kVectors = 64;
    RangeFinder finder(layout_);
    finder.observe(kVectors, draw_inputs(key_.with(2), kVectors).codes.data(), layout_.rows);
    layout_.adc_range = finder.range();
  }

  std::vector<double> exact_product() const {
    const Index columns = layout_.columns;
    std::vector<double> outputs(experiment_.vectors * columns);
    for (Index vector = 0; vector < experiment_.vectors; ++vector) {
      for (Index row = 0; row < layout_.rows; ++row) {
        const double input = inputs_.values[vector * layout_.rows + row];
        for (Index j = 0; j < columns; ++j)
          outputs[vector * columns + j] += input * weights_.values[row * columns + j];
      }
    }
    return outputs;
  }

  const MvmExperiment& experiment_;
  InputGrid input_grid_;
  int number_;
  RandomKey key_;
  Operand<std::int8_t> weights_;
  Operand<std::uint8_t> inputs_;
  RegionLayout layout_;
};

void check_experiment(const config::AnalogConfig& config, const MvmExperiment& experiment) {
  analog::check(config);
  require(experiment.rows > 0 && experiment.columns > 0 && experiment.vectors > 0 &&
              experiment.trials > 0,
          "an experiment needs at least one row, column, vector and trial");
  require(experiment.rows <= config.array.rows && experiment.columns <= config.array.columns,
          "{} x {} weights do not fit an array of {} x {}; use fewer, or raise array.rows or "
          "array.columns",
          experiment.rows, experiment.columns, config.array.rows, config.array.columns);
}

FiringTime with_retries(FiringTime time, const Activity& activity, Index firings) {
  const Cycle retrying = ceil_div(activity.retry_rounds * time.retry_cycles, firings);
  time.rounds += static_cast<int>(ceil_div(activity.retry_rounds, firings));
  time.conversions += ceil_div(activity.retry_conversions, firings);
  time.interval += retrying;
  time.latency += retrying;
  return time;
}

}  // namespace

MvmFindings characterise(const config::AnalogConfig& config, const MvmExperiment& experiment) {
  check_experiment(config, experiment);
  MvmFindings findings;
  std::vector<double> errors;
  for (int trial = 0; trial < experiment.trials; ++trial) {
    errors.push_back(Trial(config, experiment, trial).run(findings));
    findings.nrmse += errors.back() / experiment.trials;
  }
  findings.firing = with_retries(firing_time(config, experiment.columns), findings.activity,
                                 Index{experiment.trials} * experiment.vectors);
  if (experiment.trials > 1) {
    double squares = 0;
    for (const double error : errors)
      squares += (error - findings.nrmse) * (error - findings.nrmse);
    findings.nrmse_standard_error =
        std::sqrt(squares / (experiment.trials - 1) / experiment.trials);
  }
  return findings;
}

Netlist first_netlist(const config::AnalogConfig& config, const MvmExperiment& experiment) {
  check_experiment(config, experiment);
  return Trial(config, experiment, 0).netlist();
}

}  // namespace acim::analog
