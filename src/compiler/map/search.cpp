#include "compiler/map/search.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/map/pack.hpp"
#include "compiler/map/pressure.hpp"
#include "compiler/map/select.hpp"

namespace acim::compiler {
namespace {

using Kind = Shortfall::Kind;

/// The bisection on the interval stops within this factor.
constexpr double kResolution = 1.02;
/// Beyond the shortest target that fits, so many more are tried, since they may pack more evenly.
constexpr int kLaterTrials = 3;
/// Each time that the blocks fit by their area but not by their shapes, shapes cost this much more.
constexpr double kShapeInflation = 1.07;
constexpr double kMostShapePrice = 2;
constexpr double kLeastPhase = 0.1;  // of the mean

/// The cells of a stage's replicas, in arrays, times the interval that they allow.
double least_cell_cycles(const Stage& stage) {
  double least = HUGE_VAL;
  for (const Option& option : *stage.options)
    least = std::min(least, option.area * option.step_cycles * real(option.steps * stage.members));
  return least;
}

}  // namespace

double promised_interval(const Mapping& mapping) {
  constexpr double kTightSram = 0.7;  // beyond which buffers cannot be deepened much
  const Dataflow& dataflow = *mapping.dataflow;
  std::vector<double> depths(dataflow.phases());
  for (std::size_t stage = 0; stage < dataflow.stages.size() && depths.size() > 1; ++stage) {
    double& depth = depths[dataflow.stages[stage].phase];
    depth = std::max(depth, mapping.choices[stage].start);
  }
  double cycles = 0;
  for (std::size_t phase = 0; phase < depths.size(); ++phase) {
    const double packed = mapping.packing.intervals[phase];
    const double aimed = mapping.target.intervals[phase];
    cycles += (mapping.sram_use > kTightSram ? std::max(packed, aimed) : packed) +
              aimed * depths[phase] / real(2 * dataflow.batch);
  }
  return cycles;
}

IntervalSearch::IntervalSearch(std::shared_ptr<const Dataflow> dataflow)
    : dataflow_(std::move(dataflow)), phase_intervals_(dataflow_->phases(), 1) {
  constexpr double kMargin = 64;  // for latencies to become negligible
  std::vector<perf::Cycles> work(dataflow_->phases());
  std::vector<double> cell_cycles(dataflow_->phases());
  double serial = 0;
  for (const Stage& stage : dataflow_->stages) {
    work[stage.phase].add(least_share(*dataflow_, stage), 1);
    double& interval = phase_intervals_[stage.phase];
    interval = std::max({interval, work[stage.phase].most(),
                         compiler::least_interval(*dataflow_, stage, INT32_MAX)});
    if (!stage.leader) cell_cycles[stage.phase] += least_cell_cycles(stage);
    double slowest = 0;
    for (const Option& option : *stage.options)
      slowest = std::max(
          slowest, real(option.tasks * option.steps) * (option.step_cycles + real(option.latency)));
    serial += slowest;
  }
  // Replicas trade cells for time, and the phases' intervals add up to the least if each goes as
  // the root of that product.
  double roots = 0;
  for (const double product : cell_cycles) roots += std::sqrt(product);
  const double arrays = count_units(dataflow_->chip())[perf::Resource::array];
  for (std::size_t phase = 0; double& interval : phase_intervals_) {
    interval = std::max(interval, std::sqrt(cell_cycles[phase++]) * roots / arrays);
    least_ += interval;
  }
  // A phase that is over at once would be cut finely for no gain.
  for (double& interval : phase_intervals_)
    interval = std::max(interval, kLeastPhase * least_ / dataflow_->phases());
  ample_scale_ = std::max(1.0, kMargin * serial / std::ranges::min(phase_intervals_));
}

void IntervalSearch::note(const Shortfall& shortfall, double scale) {
  latest_ = shortfall;
  lacked_sram_ =
      lacked_sram_ || shortfall.kind == Kind::node_sram || shortfall.kind == Kind::total_sram;
  if (shortfall.kind == Kind::time || scale < shortfall_scale_) return;
  shortfall_ = shortfall;
  shortfall_scale_ = scale;
}

std::optional<Candidate> IntervalSearch::attempt(Target target, double scale, Filling filling) {
  target.intervals.clear();
  for (const double interval : phase_intervals_) target.intervals.push_back(interval * scale);
  target.shape_price = shape_price_;
  Mapping mapping{dataflow_, std::move(target), choices_};
  std::optional<Shortfall> shortfall = select(mapping);
  if (std::ranges::all_of(mapping.choices, &Choice::option)) choices_ = mapping.choices;
  if (!shortfall) {
    shortfall = pack(mapping, filling);
    if (shortfall && filling == Filling::spread) shortfall = pack(mapping, Filling::compact);
    if (shortfall && shortfall->kind == Kind::cells)
      shape_price_ = std::min(shape_price_ * kShapeInflation, kMostShapePrice);
  }
  if (shortfall) {
    note(*shortfall, scale);
    return std::nullopt;
  }
  const double interval = promised_interval(mapping);
  return Candidate{std::move(mapping), interval};
}

std::vector<Candidate> IntervalSearch::scan(const Target& target, double ceiling) {
  constexpr double kHopeless = 3;  // a stride beyond which the ample interval is worth a look
  std::vector<Candidate> found;
  const auto fits = [&](double scale) {
    std::optional<Candidate> candidate = attempt(target, scale);
    if (candidate) found.push_back(std::move(*candidate));
    return candidate.has_value();
  };
  // Lengthen the interval until something fits, by what time lacks or else by growing strides.
  const double last = std::min(ample_scale_, ceiling / least_);
  double failed = 1;
  double scale = 1;
  bool may_fit = false;
  for (double stride = kResolution; !fits(scale);) {
    if (scale >= last) return found;
    failed = std::max(scale, latest_.kind == Kind::time ? scale * latest_.excess / kResolution : 0);
    scale = std::min(last, scale * std::max(stride, latest_.excess * std::sqrt(kResolution)));
    stride = std::min(stride * stride, 4.0);
    if (stride > kHopeless && !may_fit && !fits(last)) return found;
    may_fit = may_fit || stride > kHopeless;
  }
  while (scale > failed * kResolution * kResolution) {
    const double middle = std::sqrt(scale * failed);
    (fits(middle) ? scale : failed) = middle;
  }
  const auto packed_scale = [&] {
    const Mapping& best = std::ranges::min_element(found, {}, &Candidate::interval)->mapping;
    return best.packing.interval() / least_;
  };
  for (int left = kLaterTrials; left > 0 && packed_scale() > scale * kResolution; --left) {
    scale *= std::max(kResolution, left == 1 ? std::sqrt(packed_scale() / scale)
                                             : std::sqrt(std::sqrt(packed_scale() / scale)));
    fits(scale);
  }
  std::ranges::stable_sort(found, {}, &Candidate::interval);
  found.erase(found.begin() + std::min<Index>(std::ssize(found), 2), found.end());
  return found;
}

}  // namespace acim::compiler
