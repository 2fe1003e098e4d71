#include "compiler/map/lags.hpp"

#include <numeric>

#include "compiler/nest.hpp"

namespace acim::compiler {

const Lag& Lags::in_rounds_of(Index positions) const {
  const auto [known, is_new] = known_.try_emplace(positions);
  if (is_new) known->second = measure(positions);
  return known->second;
}

Lag Lags::measure(Index positions) const {
  constexpr Index kMostRoundsFollowed = 4096;
  const Index all = std::ssize(demand_.needed);
  const double each = static_cast<double>(tokens_) / static_cast<double>(all);
  if (positions > 1 && all / positions > kMostRoundsFollowed) {
    const Lag single = in_rounds_of(1);
    const double lead = single.lead + each * static_cast<double>(positions - 1);
    return {lead, single.trail, static_cast<Index>(lead + single.trail) + 1, 1};
  }
  const auto needed = [&](Index first) {
    return demand_.needed[std::min(first + positions, all) - 1];
  };
  const auto given_up = [&](Index first) {
    return first == 0 ? demand_.skipped : demand_.done_with[first - 1];
  };
  Lag lag{0, -static_cast<double>(tokens_), 1, 0};
  for (Index first = 0; first < all && lag.unit != 1; first += positions) {
    lag.unit = std::gcd(lag.unit, needed(first) % tokens_);
    lag.unit = std::gcd(lag.unit, given_up(first));
  }
  if (lag.unit == 0) lag.unit = tokens_;
  for (Index first = 0; first < all; first += positions) {
    const double place = each * static_cast<double>(first);
    lag.lead = std::max(lag.lead, static_cast<double>(round_up(needed(first), lag.unit)) - place);
    lag.trail = std::max(lag.trail, place - static_cast<double>(given_up(first)));
    lag.least = std::max(lag.least, needed(first) - given_up(first));
  }
  return lag;
}

std::shared_ptr<const Lags> KnownLags::of(const artifact::Program& program,
                                          const artifact::Task& task, int tensor) {
  const artifact::Flow& flow = program.flows[tensor];
  const Index tokens = artifact::tokens_per_sample(program, tensor);
  Walk walk{task.operation, task.step_loops, flow.home, flow.token_elements};
  walk.operation.expression.clear();
  for_each_read(walk.operation, [&](kernel::Operand& read) {
    read =
        read.tensor == tensor ? kernel::Operand{1, read.address, read.guards} : kernel::Operand{};
  });
  const std::pair size(artifact::step_count(task), tokens);
  for (auto [known, end] = known_.equal_range(size); known != end; ++known) {
    if (known->second.first == walk) return known->second.second;
  }
  auto lags =
      std::make_shared<const Lags>(artifact::demand(program, task, {tensor, {}, 0, 0}), tokens);
  known_.emplace(size, std::pair(std::move(walk), lags));
  return lags;
}

}  // namespace acim::compiler
