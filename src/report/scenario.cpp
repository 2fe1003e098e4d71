#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "acim/base/text.hpp"
#include "acim/report/table.hpp"
#include "acim/result/latencies.hpp"
#include "report/sections.hpp"

namespace acim::report {
namespace {

using result::Scenario;

std::string queries_text(Index count) {
  return fmt::format("{} {}", grouped(count), count == 1 ? "query" : "queries");
}

std::string load_text(const Scenario& scenario, Index batch) {
  std::string text = fmt::format("{}, {}", scenario.name, queries_text(scenario.queries));
  if (scenario.samples_per_query > 1)
    text += fmt::format(" of {} samples", grouped(scenario.samples_per_query));
  if (batch > 1) text += fmt::format(" of {} inferences", grouped(batch));
  if (scenario.qps && scenario.saturation_qps) {
    text += fmt::format(" at {} a second, {} of saturation", rate_text(*scenario.qps),
                        percent(*scenario.qps / *scenario.saturation_qps));
  }
  return text + " (in the style of MLPerf; not an MLPerf result)";
}

std::string percentiles_text(const result::Latencies& latency) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, std::optional<double> seconds) {
    if (seconds) parts.push_back(fmt::format("{} {}", name, with_prefix(*seconds, "s")));
  };
  add("mean", latency.mean_s);
  add("median", latency.p50_s);
  add("90th", latency.p90_s);
  add("99th", latency.p99_s);
  add("99.9th", latency.p99_9_s);
  add("worst", latency.most_s);
  return join(parts);
}

std::string tail_text(const result::Latencies& latency) {
  const Index one_in = std::llround(100 / std::clamp(100 - latency.tail_percentile, 1.0, 50.0));
  const std::optional<double> measured = one_in == 10 ? latency.p90_s : latency.p99_s;
  const std::string name = fmt::format("the {:g}th percentile", latency.tail_percentile);
  if (!measured) return fmt::format("unknown: {} needs at least {} queries", name, one_in);
  const std::string estimate =
      latency.tail_estimate_s
          ? "is " + with_prefix(*latency.tail_estimate_s, "s")
          : fmt::format("needs {}", queries_text(result::queries_to_allow(1, one_in)));
  return fmt::format("{} at {}; MLPerf's early-stopping estimate of it {}",
                     with_prefix(*measured, "s"), name, estimate);
}

std::string allowance_text(Index queries) {
  constexpr Index kOneIn = 100;
  if (const std::optional<Index> allowed = result::most_late(queries, kOneIn))
    return fmt::format(", where MLPerf's early-stopping rule allows {}", grouped(allowed));
  return fmt::format(", but MLPerf's early-stopping rule needs at least {}",
                     queries_text(result::queries_to_allow(0, kOneIn)));
}

std::string verdict_text(const Scenario& scenario, Index batch) {
  if (!scenario.verdict || !scenario.latency_bound_s) return "";
  std::string text = fmt::format("{}: {} over the bound of {}", *scenario.verdict,
                                 queries_text(scenario.late_queries.value_or(0)),
                                 with_prefix(*scenario.latency_bound_s, "s"));
  if (scenario.verdict == "overloaded") return text + ", and no bound holds beyond saturation";
  text += allowance_text(scenario.queries);
  if (!scenario.search) return text;
  const double qps = scenario.qps.value_or(0);
  const std::string inferences =
      fmt::format(" ({} inferences/s)", rate_text(qps * static_cast<double>(batch)));
  return fmt::format("{}. To within 1%, {} queries/s{} is the highest rate that meets it", text,
                     rate_text(qps), batch > 1 ? inferences : "");
}

}  // namespace

std::string scenario_lines(const Scenario& scenario, Index batch) {
  std::string text = line("Scenario", load_text(scenario, batch));
  if (!scenario.latency) return text;
  return text + line("Latency", percentiles_text(*scenario.latency)) +
         line("Tail", tail_text(*scenario.latency)) +
         line("Verdict", verdict_text(scenario, batch));
}

std::string search_table(const Scenario& scenario) {
  if (!scenario.search) return "";
  std::vector<result::ServerTrial> trials = *scenario.search;
  std::ranges::sort(trials, {}, &result::ServerTrial::qps);
  Table table(
      {{"queries/s"}, {"99th percentile"}, {"late"}, {"of"}, {"bound", Table::Align::left}});
  for (const result::ServerTrial& trial : trials) {
    table.add({rate_text(trial.qps), trial.p99_s ? with_prefix(*trial.p99_s, "s") : "",
               grouped(trial.late_queries), grouped(trial.queries.value_or(scenario.queries)),
               trial.verdict});
  }
  return fmt::format("\n{}", table.text());
}

}  // namespace acim::report
