#include "study/sweep/front.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace acim::study::sweep {
namespace {

/// A point's objectives, signed so that less is better.
using Costs = std::vector<double>;

bool beats(const Costs& winner, const Costs& loser, double margin) {
  bool leads = false;
  for (std::size_t i = 0; i < winner.size(); ++i) {
    if (winner[i] > loser[i]) return false;
    leads = leads || loser[i] - winner[i] > margin * std::abs(loser[i]);
  }
  return leads;
}

}  // namespace

std::vector<Objective> default_objectives(const std::vector<Row>& rows) {
  std::vector<Objective> objectives{
      {"top1", true},       {"output_error", false},           {"inferences_per_s", true},
      {"latency_s", false}, {"energy_per_inference_j", false}, {"area_mm2", false}};
  std::erase_if(objectives, [&](const Objective& objective) {
    return std::ranges::none_of(
        rows, [&](const Row& row) { return row.metric(objective.name).has_value(); });
  });
  return objectives;
}

std::vector<Index> near_front(const std::vector<Row>& rows, const std::vector<Index>& points,
                              const std::vector<Objective>& objectives, double margin) {
  std::set<std::pair<Costs, Index>> sorted;
  for (const Index point : points) {
    if (rows[point].status != Status::ok || objectives.empty()) continue;
    Costs costs;
    for (const Objective& objective : objectives) {
      if (const std::optional<double> value = rows[point].metric(objective.name))
        costs.push_back(objective.maximise ? -*value : *value);
    }
    if (costs.size() == objectives.size()) sorted.emplace(std::move(costs), point);
  }
  // In this order, whatever dominates a point comes before it.
  std::vector<const Costs*> front;
  std::vector<Index> near;
  for (const auto& entry : sorted) {
    const auto is_beaten = [&](double lead) {
      return std::ranges::any_of(
          front, [&](const Costs* best) { return beats(*best, entry.first, lead); });
    };
    if (is_beaten(margin)) continue;
    near.push_back(entry.second);
    const bool is_new = front.empty() || *front.back() != entry.first;
    if (is_new && !is_beaten(0)) front.push_back(&entry.first);
  }
  return near;
}

}  // namespace acim::study::sweep
