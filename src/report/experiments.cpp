#include <fmt/core.h>

#include <cmath>
#include <span>

#include "acim/report/table.hpp"
#include "report/sections.hpp"

namespace acim::report {
namespace {

using result::Outcome;

std::string with_interval(const std::optional<result::Statistic>& statistic) {
  if (!statistic) return "";
  std::string mean = percent(statistic->mean, 2);
  if (!statistic->confidence95) return mean;
  return fmt::format("{} +-{:.2f}", mean, 100 * *statistic->confidence95);
}

std::string outcome_table(const std::string& heading, const std::vector<Outcome>& outcomes,
                          std::optional<double> top1_ideal, Layers layers) {
  if (outcomes.empty()) return "";
  Table table(
      {{heading, Table::Align::left}, {"top-1"}, {"points lost"}, {"output error"}, {"SNR"}});
  const std::size_t shown = rows_shown(outcomes.size(), layers);
  for (const Outcome& outcome : std::span(outcomes).first(shown)) {
    std::string lost;
    if (outcome.top1 && top1_ideal) {
      // Adding zero turns a rounded -0 into 0.
      lost =
          fmt::format("{:.2f}", std::round(1e4 * (*top1_ideal - outcome.top1->mean)) / 100 + 0.0);
    }
    table.add({shown_name(outcome.name, layers), with_interval(outcome.top1), lost,
               with_interval(outcome.output_error), decibels(outcome.output_error.mean)});
  }
  return fmt::format("\n{}{}", table.text(), folded_line(shown, outcomes.size()));
}

}  // namespace

std::string experiments_text(const result::Experiments& experiments, const result::Summary& summary,
                             Layers layers) {
  const std::optional<double> ideal = experiments.top1_ideal;
  const std::string about =
      fmt::format("{}{}, against the ideal chip{}", counted(experiments.trials, "chip instance"),
                  experiments.trials > 1 ? " (means with 95% confidence intervals)" : "",
                  ideal ? fmt::format(", whose top-1 is {}", percent(ideal, 2)) : "");
  std::vector<Outcome> chips{experiments.chip};
  if (experiments.without_replicas) chips.push_back(*experiments.without_replicas);
  return fmt::format(
      "\n{}{}{}{}{}{}", line("Experiments", about), outcome_table("chip", chips, ideal, layers),
      outcome_table(experiments.over_key.value_or(""), experiments.over, ideal, Layers::all),
      outcome_table("effect alone", experiments.effects, ideal, layers),
      outcome_table("layer alone", experiments.layers, ideal, layers),
      outcome_table("against the float model",
                    experiments.quantisation.value_or(std::vector<Outcome>()), summary.top1_float,
                    layers));
}

}  // namespace acim::report
