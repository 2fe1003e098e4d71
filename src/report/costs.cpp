#include "acim/report/costs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "acim/base/text.hpp"
#include "acim/report/table.hpp"

namespace acim::report {

using result::BlockCost;
using result::Result;

namespace {

std::string_view period_text(const Result& result) {
  if (!result.scenario)
    return result.summary.interval_cycles ? "" : " at the estimated steady rate";
  return result.scenario->latency ? ", idle time included" : ", fill and drain included";
}

}  // namespace

std::string largest(Shares shares, double total) {
  constexpr std::size_t kMostNamed = 5;
  constexpr double kLeastShare = 0.005;
  std::ranges::sort(shares, std::greater<>());
  std::vector<std::string> named;
  for (const auto& [amount, name] : shares) {
    if (named.size() == kMostNamed || amount <= kLeastShare * total) break;
    named.push_back(fmt::format("{} {}", name, percent(amount / total, 0)));
  }
  return join(named);
}

std::string energy_sentence(const Result& result) {
  const result::Summary& summary = result.summary;
  if (!summary.energy_per_inference_j) {
    if (summary.analog_energy_per_inference_j.value_or(0) == 0) return "";
    return fmt::format("{} an inference in cells, drivers and ADCs; the rest needs a timed engine",
                       with_prefix(*summary.analog_energy_per_inference_j, "J"));
  }
  Shares shares;
  double static_j = 0;
  for (const BlockCost& block : result.blocks) {
    shares.emplace_back(block.dynamic_j.value_or(0), block.name);
    static_j += block.energy_j.value_or(0) - block.dynamic_j.value_or(0);
  }
  shares.emplace_back(static_j, "static");
  return fmt::format("{} an inference, {:.3g} TOPS/W{}: {}",
                     with_prefix(*summary.energy_per_inference_j, "J"),
                     summary.tops_per_w.value_or(0), period_text(result),
                     largest(shares, *summary.energy_per_inference_j));
}

std::string power_sentence(const Result& result) {
  const result::Summary& summary = result.summary;
  if (!summary.power_w) return "";
  std::string text = fmt::format("{} {}", with_prefix(*summary.power_w, "W"),
                                 result.scenario ? "over this run" : "in the steady state");
  if (summary.peak_power_w > summary.power_w && result.power) {
    const double window_s = static_cast<double>(result.power->window_cycles) / result.chip.clock_hz;
    text += fmt::format(", {} in its busiest {}", with_prefix(*summary.peak_power_w, "W"),
                        with_prefix(window_s, "s"));
  }
  constexpr double kHottestDieK = 398;  // 125 C, the limit for which most chips are rated
  const double die_k = summary.temperature_k.value_or(0);
  return fmt::format("{}; the die at an estimated {:.0f} K{}", text, die_k,
                     die_k > kHottestDieK
                         ? ", which is too hot: it needs a lower thermal.resistance_k_per_w"
                         : "");
}

std::string area_sentence(const Result& result) {
  if (!result.summary.area_mm2) return "";
  Shares shares;
  for (const BlockCost& block : result.blocks) shares.emplace_back(block.area_mm2, block.name);
  const int chips = result.chip.noc.system.chips;
  return fmt::format("{:.4g} mm2 for {}: {}", *result.summary.area_mm2,
                     chips == 1 ? "the whole chip" : fmt::format("{} chips", chips),
                     largest(shares, *result.summary.area_mm2));
}

std::string programming_sentence(const Result& result) {
  const result::Summary& summary = result.summary;
  if (summary.programming_energy_j.value_or(0) == 0) return "";
  return fmt::format("{} and {} to write the weights, once",
                     with_prefix(*summary.programming_energy_j, "J"),
                     with_prefix(summary.programming_time_s.value_or(0), "s"));
}

}  // namespace acim::report
