#include <algorithm>
#include <cmath>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/ranges.hpp"
#include "compiler/quantise/survey.hpp"

namespace acim::compiler::quantiser {
namespace {

/// Histograms need the ranges first, and so a second look at every sample.
constexpr Index kKeptSampleBytes = Index{32} << 20;
constexpr kernel::Quantisation kPlaceholder{1.F / 16, 128};

/// The values that a scale must serve.
struct Measured {
  Interval range;
  std::optional<analog::DistinctValues> distinct = analog::DistinctValues();

  void add(const Measured& other) {
    range.add(other.range);
    if (!other.distinct) distinct.reset();
    if (distinct && other.distinct) distinct->add(*other.distinct);
  }
};

/// An input may hold infinity, as a mask does; but it is the first to blame if it spreads.
void require_finite(const graph::Graph& graph, const StoragePlan& storage,
                    const std::vector<int>& watched, const std::vector<Extremes>& seen) {
  std::optional<int> first;
  for (std::size_t i = 0; i < watched.size(); ++i) {
    if (seen[i].is_finite()) continue;
    if (!first) first = watched[i];
    require(!storage.groups[watched[i]],
            "the calibration samples make '{}' NaN or infinite; check them and their preprocessing",
            graph.tensors[*first].name);
  }
}

std::vector<Measured> measure(const graph::Graph& graph, const StoragePlan& storage,
                              const std::vector<int>& watched,
                              const config::QuantiserConfig& config,
                              const CalibrationSet& calibration) {
  const bool clips = config.activation_range != config::ActivationRange::min_max;
  const std::vector<Ends> losing = find_losing_ends(graph);
  Survey survey(graph, watched, calibration);
  if (clips) survey.keep_samples(graph, kKeptSampleBytes);
  const std::vector<Extremes> extremes =
      survey.run<Extremes>([&](std::size_t i, std::span<const float> values, Extremes& seen) {
        seen.observe(values, losing[watched[i]]);
      });
  require_finite(graph, storage, watched, extremes);
  std::vector<Measured> measured;
  measured.reserve(extremes.size());
  for (const Extremes& seen : extremes) measured.push_back({seen.range(), seen.distinct()});
  if (!clips) return measured;

  // A float's precision does not depend on its range, so clipping would gain it nothing.
  const auto is_clipped = [&](int tensor) {
    return storage.types[tensor] == DType::u8 &&
           (storage.precisions[tensor].is_narrow() || !storage.balanced.contains(tensor));
  };
  const std::vector<Histogram> histograms =
      survey.run<Histogram>([&](std::size_t i, std::span<const float> values, Histogram& seen) {
        if (is_clipped(watched[i])) seen.observe(values, measured[i].range);
      });
  for (std::size_t i = 0; i < watched.size(); ++i) {
    if (!is_clipped(watched[i])) continue;
    Interval& range = measured[i].range;
    range = histograms[i].least_error(range, storage.precisions[watched[i]]);
  }
  return measured;
}

/// Calls visit(group, node, fill) for each padding value that a group must hold.
template <class Visit>
void for_each_fill(const graph::Graph& graph, const ScaleGroups& groups, Visit&& visit) {
  for (const kernel::Node& node : graph.nodes) {
    const auto consider = [&](const kernel::Operand& read, kernel::Reducer reducer) {
      // A pool's padding is there to lose, which the end of any range does as well.
      const bool loses = reducer == (read.fill < 0 ? kernel::Reducer::max : kernel::Reducer::min);
      const std::optional<int> group = groups[read.tensor];
      if (group && !read.guards.empty() && read.fill != 0 && !loses) visit(*group, node, read.fill);
    };
    for (const auto& input : node.operation.inputs) consider(input, node.operation.reducer);
    for (const auto& operand : node.operation.operands) consider(operand, kernel::Reducer::sum);
  }
}

/// The values of each group that needs a scale, at its leader's position.
std::vector<Measured> measure_groups(const graph::Graph& graph, const StoragePlan& storage,
                                     const std::vector<int>& unknown,
                                     const config::QuantiserConfig& config,
                                     const CalibrationSet& calibration) {
  const ScaleGroups& groups = storage.groups;
  std::vector<int> watched;  // the inputs too, so that a bad sample is blamed on its source
  std::ranges::copy_if(graph.inputs, std::back_inserter(watched),
                       [&](int input) { return graph.tensors[input].type == DType::f32; });
  watched.insert(watched.end(), unknown.begin(), unknown.end());
  const std::vector<Measured> measured = measure(graph, storage, watched, config, calibration);
  std::vector<Measured> totals(graph.tensors.size());
  for (std::size_t i = 0; i < watched.size(); ++i) {
    if (const std::optional<int> group = groups[watched[i]]) totals[*group].add(measured[i]);
  }
  const std::vector<Ends> losing = find_losing_ends(graph);
  for_each_fill(graph, groups, [&](int group, const kernel::Node& node, double fill) {
    if (!std::isfinite(fill) || ends_that_lose(node, losing).includes(fill)) return;
    Measured& total = totals[group];
    total.range.add({fill, fill});
    if (total.distinct) total.distinct->add(static_cast<float>(fill));
  });
  return totals;
}

/// What the graph alone says of a group's values.
struct Origins {
  int count = 0;
  bool is_signed = false;
  bool is_bounded = false;  ///< by a clamp that a range which lies within it makes needless

  void add(const std::optional<LinearForm>& form) {
    ++count;
    is_signed |= !form || form->low < 0;
    if (!form || form->grid) return;
    is_bounded |= std::isfinite(form->high) || (std::isfinite(form->low) && form->low != 0);
  }
};

/// The model's own step, if the levels of it that occur fit, as those after a ReLU may.
std::optional<analog::InputGrid> with_given_step(const analog::InputGrid& exact,
                                                 const analog::DistinctValues& values, double step,
                                                 analog::InputPrecision precision) {
  if (std::abs(std::remainder(step / exact.step, 1)) > 1e-4) return {};
  const auto [least, most] = std::ranges::minmax(values.all_but_zero());
  const auto below = static_cast<int>(std::max(std::nearbyint(-least / step), 0.));
  const auto above = static_cast<int>(std::max(std::nearbyint(most / step), 0.));
  if (!precision.holds(below, above)) return {};
  return precision.with_step(step, below, above);
}

/// Values that lie on a grid keep it, even if it leaves levels unused.
kernel::Quantisation grid_for(const Measured& values, const Origins& origins,
                              const std::optional<kernel::Quantisation>& given,
                              analog::InputPrecision precision) {
  std::optional<analog::InputGrid> grid;
  if (values.distinct && (precision.is_narrow() || !origins.is_bounded))
    grid = precision.exactly(*values.distinct);
  if (grid && given && values.distinct)
    grid = with_given_step(*grid, *values.distinct, given->scale, precision).value_or(*grid);
  return quantisation_of(grid.value_or(precision.covering(values.range.least, values.range.most)));
}

kernel::Quantisation placeholder(DType type, analog::InputPrecision precision) {
  if (type != DType::u8) return {};
  return precision.is_narrow() ? quantisation_of(precision.covering(-8, 8)) : kPlaceholder;
}

}  // namespace

kernel::Quantisation quantisation_of(const analog::InputGrid& grid) {
  return {static_cast<float>(grid.step), grid.zero_point, grid.top};
}

kernel::Quantisation covering(double least, double most) {
  return quantisation_of(analog::InputPrecision().covering(least, most));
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
  std::vector<Origins> origins(groups.size());
  for (const kernel::Node& node : graph.nodes) {
    const std::optional<int> group = groups[node.output];
    if (!group) continue;
    if (const DType type = storage.types[node.output]; !is_scaled(type)) {
      scales[node.output] = Scale{.quantisation = {}, .type = type};
      continue;
    }
    if (const auto given = given_grid(graph.tensors[*group], storage.precisions[*group])) {
      scales[node.output] = Scale{*given};
      continue;
    }
    unknown.push_back(node.output);
    const auto in_group = [&](const kernel::Operand& in) { return groups[in.tensor] == group; };
    const bool inherits =
        only_selects(node.operation) && std::ranges::all_of(node.operation.inputs, in_group);
    if (!inherits) origins[*group].add(linear_form(node.operation, graph.tensors));
  }
  for_each_fill(graph, groups, [&](int group, const kernel::Node& /*node*/, double fill) {
    ++origins[group].count;
    origins[group].is_signed |= fill < 0;
  });
  network.calibrated = unknown.empty() || calibration.samples > 0;
  std::vector<Measured> measured;
  if (!unknown.empty() && calibration.samples > 0) {
    measured = measure_groups(graph, storage, unknown, config, calibration);
  }
  for (const int tensor : unknown) {
    const int group = groups[tensor].value_or(tensor);
    const DType type = storage.types[tensor];
    const analog::InputPrecision precision = storage.precisions[tensor];
    Scale& scale = scales[tensor].emplace(
        Scale{.quantisation = placeholder(type, precision),
              .measured_group = group,
              .is_own = origins[group].count == 1,
              .is_unsigned = !origins[group].is_signed,
              .type = type,
              .is_narrow = precision.is_narrow(),
              .replaces_grid = graph.tensors[tensor].quantisation.has_value()});
    if (measured.empty()) continue;
    const Interval range = measured[group].range;
    scale.quantisation = type == DType::u8
                             ? grid_for(measured[group], origins[group],
                                        graph.tensors[tensor].quantisation, precision)
                             : covering(range.least, range.most, type, formats.fp8_peak);
  }
  return scales;
}

}  // namespace acim::compiler::quantiser
