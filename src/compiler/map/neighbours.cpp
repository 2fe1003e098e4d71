#include "compiler/map/neighbours.hpp"

#include <algorithm>
#include <array>

#include "compiler/map/pack.hpp"
#include "compiler/map/select.hpp"

namespace acim::compiler {
namespace {

/// Bounds a descent, in pieces packed and in moves that gain nothing.
constexpr Index kDescentPieces = 12'000;
constexpr Index kFruitlessMoves = 48;
/// A neighbour's buffers are sized for a little less than the interval that it starts from.
constexpr double kAmbition = 0.98;

}  // namespace

/// Two times in three, one with a piece on a busiest node.
int Neighbours::draw_stage(const Mapping& mapping) {
  const std::vector<Stage>& stages = mapping.dataflow->stages;
  const std::vector<int>& busiest = mapping.packing.busiest_stages;
  const int stage = !busiest.empty() && below(3) > 0 ? busiest[below(std::ssize(busiest))]
                                                     : static_cast<int>(below(std::ssize(stages)));
  return stages[stage].leader.value_or(stage);
}

std::optional<Candidate> Neighbours::draw(const Mapping& mapping) {
  constexpr std::array kSizes{4.0, 2.0, 1.0, 1.0, 0.8, 0.55, 0.55, 0.35, 0.26, 0.13};
  Mapping next{mapping.dataflow, mapping.target, mapping.choices};
  for (std::size_t phase = 0; phase < next.target.intervals.size(); ++phase)
    next.target.intervals[phase] = kAmbition * mapping.packing.intervals[phase];
  next.target.shuffle = below(2) == 0 ? 0 : random_();
  std::vector<Change> changes(1 + below(2) * below(3));
  for (Change& change : changes)
    change = {draw_stage(mapping), kSizes.at(below(kSizes.size())), random_()};
  if (reselect(next, changes) || (pack(next, Filling::spread) && pack(next, Filling::compact)))
    return std::nullopt;
  const double interval = promised_interval(next);
  return Candidate{std::move(next), interval};
}

Candidate Neighbours::descend(Candidate from, double least_interval) {
  constexpr double kGain = 1.002;
  const auto rank = [](const Candidate& candidate) {
    return candidate.interval + candidate.mapping.packing.strain;
  };
  Candidate best = from;
  Index fruitless = 0;
  for (Index pieces = 0; pieces < kDescentPieces && fruitless < kFruitlessMoves &&
                         best.interval > kNearEnough * least_interval;
       pieces += std::ssize(from.mapping.packing.nodes)) {
    std::optional<Candidate> next = draw(from.mapping);
    ++fruitless;
    if (!next || rank(*next) * kGain > rank(from)) continue;
    from = std::move(*next);
    fruitless = 0;
    if (from.interval < best.interval) best = from;
  }
  return best;
}

}  // namespace acim::compiler
