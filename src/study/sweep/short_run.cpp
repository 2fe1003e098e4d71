#include "study/sweep/short_run.hpp"

#include <algorithm>
#include <cmath>

namespace acim::study::sweep {
namespace {

constexpr double kSamePace = 0.002;
constexpr double kLeastShortSamples = 6;
/// The firmware's start-up is shared among the samples, and must add little to their energy.
constexpr double kLeastShortCycles = 100'000;
/// Short runs that do not suffice are wasted, so together they are this share of the long one at
/// most.
constexpr double kShortShare = 1.0 / 3;

bool same_pace(double a, double b) { return std::abs(a - b) <= kSamePace * b; }

bool engine_sets_pace(const result::Summary& summary) {
  const std::string block = summary.bottleneck_block.value_or("");
  if (!summary.interval_cycles || !(block.ends_with(".array") || block.ends_with(".simd")))
    return false;
  const double busy =
      summary.bottleneck_busy.value_or(0) * static_cast<double>(summary.run_cycles.value_or(0));
  return same_pace(*summary.interval_cycles, busy / static_cast<double>(summary.samples));
}

}  // namespace

std::vector<Index> short_run_samples(const result::Summary& estimated) {
  if (!engine_sets_pace(estimated)) return {};
  const double interval = estimated.interval_cycles.value_or(1);
  // With more than these, the first sample meets all the traffic that it would in a long run.
  const double in_flight = static_cast<double>(estimated.latency_cycles.value_or(0)) / interval;
  const double samples =
      std::ceil(std::max({kLeastShortSamples, in_flight + 1, kLeastShortCycles / interval}));
  std::vector<Index> tries;
  for (double next = samples, spent = samples;
       spent <= kShortShare * static_cast<double>(estimated.samples); next *= 2, spent += next) {
    tries.push_back(static_cast<Index>(next));
  }
  return tries;
}

bool short_run_suffices(const result::Summary& timed, const result::Summary& estimated) {
  return engine_sets_pace(timed) &&
         same_pace(timed.interval_cycles.value_or(0), estimated.interval_cycles.value_or(0));
}

}  // namespace acim::study::sweep
