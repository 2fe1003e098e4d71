#include "compiler/map/partition.hpp"

#include <algorithm>
#include <limits>

#include "compiler/map/enumerate.hpp"
#include "compiler/map/schedule.hpp"
#include "compiler/map/select.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;

/// From one phase's last result to the next one's first step.
constexpr double kTurnCycles = 500;
/// The share of the cells that replicas can be packed into.
constexpr double kUsableCells = 0.7;

/// What a stage adds to any phase that it is in.
struct Member {
  perf::Cycles share;  ///< of the whole chip's time
  double floor = 0;    ///< its own least interval
  double latency = 0;
  Index bytes = 0;  ///< for its own steps
  int last_reader = 0;
  Index output_bytes = 0;
};

class Partitioner {
 public:
  Partitioner(Dataflow& dataflow, Index batch, bool in_dram)
      : dataflow_(dataflow),
        stages_(dataflow.stages),
        idle_(dataflow),
        batch_(batch),
        in_dram_(in_dram) {
    const Index weights = std::max<Index>(1, count_array_weights(dataflow));
    const auto replicas =
        static_cast<Index>(kUsableCells * ratio(array_capacity(dataflow.chip()), weights));
    for (int position = 0; position < std::ssize(stages_); ++position) {
      const Stage& stage = stages_[position];
      const Option& usual = stage.options->front();
      Member& member = members_.emplace_back();
      member.share = least_share(dataflow, stage);
      member.floor = least_interval(
          dataflow, stage, stage.engine == Engine::ace ? replicas : dataflow.chip().tiles());
      member.latency =
          real(std::ranges::min_element(*stage.options, {}, &Option::latency)->latency);
      if (!stage.is_at_edge(dataflow.chip())) {
        member.bytes = stage.width() * size_of(dataflow.program.tensors[stage.output].type) *
                       std::min<Index>(usual.steps, 4);
        lasting_bytes_ += least_constants(stage);
      }
      for (const Read& read : stage.reads) {
        members_[read.writer].last_reader = position;
        if (!read.in_dram && read.history == 0) members_[read.writer].output_bytes = read.bytes();
        if (!read.in_dram && read.history > 0)
          lasting_bytes_ += (read.history + read.tokens) * read.token_bytes();
      }
    }
  }

  bool cut(double share, int most_phases) {
    const config::Chip& chip = dataflow_.chip();
    const double budget = share * (real(chip.sram.bytes) * chip.tiles() - real(lasting_bytes_));
    const auto count = static_cast<int>(stages_.size());
    std::vector<double> least(count + 1, std::numeric_limits<double>::infinity());
    std::vector<int> from(count + 1);
    least[0] = 0;
    Index entering = 0;  // the bytes of a sample that cross the cut in front of `first`
    for (int first = 0; first < count; ++first) {
      if (least[first] < std::numeric_limits<double>::infinity() && may_cut_before(first)) {
        try_phases(first, entering, budget, [&](int end, double cycles) {
          if (least[first] + cycles >= least[end]) return;
          least[end] = least[first] + cycles;
          from[end] = first;
        });
      }
      entering += crossing_change(first);
    }
    if (least[count] == std::numeric_limits<double>::infinity()) return false;
    std::vector<int> firsts;
    for (int end = count; end > 0; end = from[end]) firsts.insert(firsts.begin(), from[end]);
    if (std::ssize(firsts) > most_phases || firsts.size() == 1) return false;
    for (int position = 0; position < count; ++position)
      stages_[position].phase =
          static_cast<int>(std::ranges::upper_bound(firsts, position) - firsts.begin()) - 1;
    dataflow_.batch = batch_;
    return true;
  }

 private:
  static Index least_constants(const Stage& stage) {
    Index least = INT64_MAX;
    for (const Option& option : *stage.options) {
      Index bytes = 0;
      for (const Part& part : option.parts) bytes += part.alike * part.constant_bytes;
      least = std::min(least, bytes);
    }
    return least;
  }

  /// A load stays with its first reader, and a store with its writer.
  bool may_cut_before(int position) const {
    if (position == 0) return true;
    const auto is_transfer = [&](int stage, artifact::Home to) {
      return stages_[stage].engine == Engine::dma &&
             dataflow_.program.flows[stages_[stage].output].home == to;
    };
    return !is_transfer(position - 1, artifact::Home::stream) &&
           !is_transfer(position, artifact::Home::host);
  }

  /// By how much more crosses behind a stage than in front of it.
  Index crossing_change(int position) const {
    Index change = members_[position].output_bytes;
    for (const Read& read : stages_[position].reads) {
      if (members_[read.writer].last_reader == position)
        change -= members_[read.writer].output_bytes;
    }
    return change;
  }

  /// Calls `offer(end, cycles)` for each phase from `first` on that fits the budget.
  template <class Offer>
  void try_phases(int first, Index entering, double budget, Offer&& offer) const {
    perf::Cycles work;
    double floor = 0;
    double latency = kTurnCycles;
    std::vector<double> starts;  // in intervals, from the phase's start
    double depth = 0;
    Index inside = 0;
    Index leaving = 0;
    for (int last = first; last < std::ssize(stages_); ++last) {
      const Stage& stage = stages_[last];
      const Member& member = members_[last];
      work.add(member.share, 1);
      floor = std::max(floor, member.floor);
      latency += member.latency;
      inside += member.bytes;
      leaving += member.output_bytes;
      starts.push_back(0);
      for (std::size_t number = 0; number < stage.reads.size(); ++number) {
        const Read& read = stage.reads[number];
        const Member& writer = members_[read.writer];
        if (read.writer < first) continue;
        const double lead = read.lags->in_rounds_of(1).lead / real(read.tokens);
        starts.back() = std::max(starts.back(), starts[read.writer - first] + lead);
        depth = std::max(depth, starts.back());
        if (writer.output_bytes == 0) continue;
        if (!stage.is_at_edge(dataflow_.chip()))
          inside +=
              std::min(idle_[last].holds[number] + 2, batch_ * read.tokens) * read.token_bytes();
        if (writer.last_reader == last) leaving -= writer.output_bytes;
      }
      const Index waiting = in_dram_ ? 0 : batch_ * entering;
      if (real(inside + waiting) > budget && last > first) return;
      if (real(inside + waiting + (in_dram_ ? 0 : batch_ * leaving)) > budget) continue;
      if (in_dram_) work[perf::Resource::dram] += dram_cycles(entering + leaving);
      const double interval = std::max(work.most(), floor);
      if (in_dram_) work[perf::Resource::dram] -= dram_cycles(entering + leaving);
      offer(last + 1, interval * (real(batch_) + depth) + latency);
    }
  }

  double dram_cycles(Index bytes) const {
    return real(bytes) * dataflow_.chip().clock_hz / dataflow_.chip().memory.dram.bytes_per_s;
  }

  Dataflow& dataflow_;
  std::vector<Stage>& stages_;
  IdleSchedule idle_;
  Index batch_;
  bool in_dram_;
  std::vector<Member> members_;
  Index lasting_bytes_ = 0;
};

}  // namespace

bool partition(Dataflow& dataflow, Index batch, double share, bool in_dram, int most_phases) {
  return Partitioner(dataflow, batch, in_dram).cut(share, most_phases);
}

}  // namespace acim::compiler
