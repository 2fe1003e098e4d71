#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/survey.hpp"

namespace acim::compiler::quantiser {
namespace {

constexpr int kSteps = 255;
constexpr int kBins = 2048;
/// Histograms need the ranges first, and so a second look at every sample.
constexpr Index kKeptSampleBytes = Index{32} << 20;
constexpr kernel::Quantisation kPlaceholder{1.F / 16, 128};

/// Always holds zero.
struct Interval {
  double least = 0;
  double most = 0;

  void add(const Interval& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }
};

/// Whole counts, so the order of the samples cannot matter.
struct Histogram {
  std::array<Index, kBins> counts{};

  void add(const Histogram& other) {
    std::ranges::transform(counts, other.counts, counts.begin(), std::plus{});
  }
};

/// Infinite if a value is not finite.
Interval extremes(std::span<const float> values) {
  float least = 0;
  float most = 0;
  bool finite = true;
  for (const float value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
    finite &= std::isfinite(value);
  }
  return {least, finite ? most : HUGE_VAL};
}

void count(std::span<const float> values, Interval all, Histogram& histogram) {
  if (all.most == all.least) return;
  const double bins_per_unit = kBins / (all.most - all.least);
  for (const float value : values) {
    const int bin = std::min(static_cast<int>((value - all.least) * bins_per_unit), kBins - 1);
    histogram.counts[bin] += value != 0 ? 1 : 0;  // zero is always exact
  }
}

double squared_error(const Histogram& histogram, Interval all, Interval kept) {
  const double step = (kept.most - kept.least) / kSteps;
  double error = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    const double value = all.least + (bin + 0.5) * (all.most - all.least) / kBins;
    const double clipped = value - std::clamp(value, kept.least, kept.most);
    error += static_cast<double>(histogram.counts[bin]) * (clipped * clipped + step * step / 12);
  }
  return error;
}

/// Draws each end in, in turn, while that lowers the error.
Interval least_error(const Histogram& histogram, Interval all) {
  constexpr double kShrink = 0.98;
  Interval best = all;
  double lowest = squared_error(histogram, all, best);
  for (bool improved = true; improved;) {
    improved = false;
    for (double Interval::*end : {&Interval::least, &Interval::most}) {
      Interval trial = best;
      trial.*end *= kShrink;
      const double error = squared_error(histogram, all, trial);
      if (error >= lowest) continue;
      best = trial;
      lowest = error;
      improved = true;
    }
  }
  return best;
}

std::vector<Interval> measure(const graph::Graph& graph, const StoragePlan& storage,
                              const std::vector<int>& watched,
                              const config::QuantiserConfig& config,
                              const CalibrationSet& calibration) {
  const bool clips = config.activation_range != config::ActivationRange::min_max;
  Survey survey(graph, watched, calibration);
  if (clips) survey.keep_samples(graph, kKeptSampleBytes);
  std::vector<Interval> ranges =
      survey.run<Interval>([](std::size_t, std::span<const float> values, Interval& seen) {
        seen.add(extremes(values));
      });
  for (std::size_t i = 0; i < watched.size(); ++i) {
    require(std::isfinite(ranges[i].most),
            "the calibration samples make '{}' NaN or infinite; check them and their preprocessing",
            graph.tensors[watched[i]].name);
  }
  if (!clips) return ranges;
  const std::vector<Histogram> histograms =
      survey.run<Histogram>([&](std::size_t i, std::span<const float> values, Histogram& seen) {
        count(values, ranges[i], seen);
      });
  for (std::size_t i = 0; i < watched.size(); ++i) {
    // A float's precision does not depend on its range, so clipping would gain it nothing.
    if (storage.types[watched[i]] != DType::u8 || storage.balanced.contains(watched[i])) continue;
    ranges[i] = least_error(histograms[i], ranges[i]);
  }
  return ranges;
}

/// Calls visit(group, fill) for each padding value that a group's range must stretch to hold.
template <class Visit>
void for_each_fill(const graph::Graph& graph, const ScaleGroups& groups, Visit&& visit) {
  for (const kernel::Node& node : graph.nodes) {
    const auto consider = [&](const kernel::Operand& read, kernel::Reducer reducer) {
      // A pool's padding is there to lose, which the end of any range does as well.
      const bool loses = reducer == (read.fill < 0 ? kernel::Reducer::max : kernel::Reducer::min);
      const std::optional<int> group = groups[read.tensor];
      if (group && !read.guards.empty() && std::isnormal(read.fill) && !loses) {
        visit(*group, read.fill);
      }
    };
    for (const auto& input : node.operation.inputs) consider(input, node.operation.reducer);
    for (const auto& operand : node.operation.operands) consider(operand, kernel::Reducer::sum);
  }
}

/// The range of each group that needs one, at its leader's position.
std::vector<Interval> group_ranges(const graph::Graph& graph, const StoragePlan& storage,
                                   const std::vector<int>& unknown,
                                   const config::QuantiserConfig& config,
                                   const CalibrationSet& calibration) {
  const ScaleGroups& groups = storage.groups;
  std::vector<int> watched;  // the inputs too, so that a bad sample is blamed on its source
  std::ranges::copy_if(graph.inputs, std::back_inserter(watched),
                       [&](int input) { return graph.tensors[input].type == DType::f32; });
  watched.insert(watched.end(), unknown.begin(), unknown.end());
  const std::vector<Interval> measured = measure(graph, storage, watched, config, calibration);
  std::vector<Interval> ranges(graph.tensors.size());
  for (std::size_t i = 0; i < watched.size(); ++i) {
    if (const std::optional<int> group = groups[watched[i]]) ranges[*group].add(measured[i]);
  }
  for_each_fill(graph, groups, [&](int group, double fill) { ranges[group].add({fill, fill}); });
  return ranges;
}

bool is_never_negative(const graph::Graph& graph, const kernel::Node& node) {
  const std::optional<LinearForm> form = linear_form(node.operation, graph.tensors);
  return form && form->low >= 0;
}

}  // namespace

kernel::Quantisation covering(double least, double most) {
  least = std::min(least, 0.);
  const auto scale = static_cast<float>((std::max(most, 0.) - least) / kSteps);
  if (!std::isnormal(scale)) return {1.F / kSteps, 0};  // all zeros, which any scale holds
  return {scale, static_cast<int>(std::nearbyint(-least / scale))};
}

kernel::Quantisation covering(double least, double most, DType type, double fp8_peak) {
  if (type == DType::u8) return covering(least, most);
  const auto scale = static_cast<float>(std::max(-least, most) / fp8_peak);
  return {std::isnormal(scale) ? scale : 1, 0};
}

Scales choose_scales(QuantisedGraph& network, const Formats& formats, const StoragePlan& storage,
                     const config::QuantiserConfig& config, const CalibrationSet& calibration) {
  const graph::Graph& graph = network.graph;
  const ScaleGroups& groups = storage.groups;
  Scales scales(groups.size());
  std::vector<int> unknown;
  std::vector<int> sources(groups.size());  // of each group's values
  std::vector<bool> is_signed(groups.size());
  for (const kernel::Node& node : graph.nodes) {
    const std::optional<int> group = groups[node.output];
    if (!group) continue;
    if (const DType type = storage.types[node.output]; !is_scaled(type)) {
      scales[node.output] = Scale{.quantisation = {}, .type = type};
      continue;
    }
    if (const auto& given = graph.tensors[*group].quantisation) {
      scales[node.output] = Scale{*given};
      continue;
    }
    unknown.push_back(node.output);
    const auto in_group = [&](const kernel::Operand& in) { return groups[in.tensor] == group; };
    const bool inherits =
        only_selects(node.operation) && std::ranges::all_of(node.operation.inputs, in_group);
    if (inherits) continue;
    ++sources[*group];
    if (!is_never_negative(graph, node)) is_signed[*group] = true;
  }
  for_each_fill(graph, groups, [&](int group, double fill) {
    ++sources[group];
    if (fill < 0) is_signed[group] = true;
  });
  network.calibrated = unknown.empty() || calibration.samples > 0;
  std::vector<Interval> ranges;
  if (!unknown.empty() && calibration.samples > 0) {
    ranges = group_ranges(graph, storage, unknown, config, calibration);
  }
  for (const int tensor : unknown) {
    const int group = groups[tensor].value_or(tensor);
    const DType type = storage.types[tensor];
    const kernel::Quantisation placeholder =
        type == DType::u8 ? kPlaceholder : kernel::Quantisation{};
    scales[tensor] = {
        ranges.empty() ? placeholder
                       : covering(ranges[group].least, ranges[group].most, type, formats.fp8_peak),
        group, sources[group] == 1, !is_signed[group], type};
  }
  return scales;
}

}  // namespace acim::compiler::quantiser
