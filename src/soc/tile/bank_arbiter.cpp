#include "acim/soc/tile/bank_arbiter.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace acim::soc {

using Arbitration = config::SramConfig::Arbitration;
using Interleave = config::SramConfig::Interleave;

BankArbiter::BankArbiter(const config::SramConfig& config, Index capacity_bytes)
    : config_(config),
      words_per_bank_(ceil_div(capacity_bytes, Index{config.word_bytes} * config.banks)) {}

int BankArbiter::bank_of(Index word) const {
  const auto banks = static_cast<unsigned>(config_.banks);
  const auto index = static_cast<unsigned>(word);
  switch (config_.interleave) {
    case Interleave::word: return static_cast<int>(index % banks);
    case Interleave::swizzle: return static_cast<int>((index + index / banks) % banks);
    default: return static_cast<int>(word / words_per_bank_);
  }
}

Index BankArbiter::start(Requester requester, std::span<const Range> addresses) {
  Port& port = ports_[requester];
  for (const Range run : addresses) {
    port.words_left += ceil_div(run.end, config_.word_bytes) - run.first / config_.word_bytes;
  }
  if (port.words_left == 0) return 0;
  port.run = addresses.data();
  enter_run(port);
  if (config_.arbitration == Arbitration::oldest) port.rank = now_;
  ++moving_;
  return port.words_left;
}

void BankArbiter::advance_to(Cycle now) {
  while (now_ < now && moving_ > 1) arbitrate_one_cycle();
  if (moving_ == 1) {
    Port& alone =
        *std::ranges::find_if(ports_, [](const Port& port) { return port.words_left > 0; });
    move_words(alone, now - now_);
  }
  now_ = now;
}

Cycle BankArbiter::next_finish() const {
  Index least = std::numeric_limits<Index>::max();
  for (const Port& port : ports_) {
    if (port.words_left > 0) least = std::min(least, port.words_left);
  }
  return now_ + least;
}

Cycle BankArbiter::take_lost_cycles(Requester requester) {
  return std::exchange(ports_[requester].lost, 0);
}

void BankArbiter::enter_run(Port& port) const {
  port.word = port.run->first / config_.word_bytes;
  port.run_end = ceil_div(port.run->end, config_.word_bytes);
}

void BankArbiter::move_words(Port& port, Index words) {
  port.words_left -= words;
  if (port.words_left == 0) {
    --moving_;
    return;
  }
  while (words >= port.run_end - port.word) {
    words -= port.run_end - port.word;
    ++port.run;
    enter_run(port);
  }
  port.word += words;
}

void BankArbiter::arbitrate_one_cycle() {
  struct Bid {
    Port* port;
    int bank;
    Cycle rank;
  };
  std::array<Bid, kRequesters> bids;
  int count = 0;
  for (Port& port : ports_) {
    if (port.words_left > 0) bids[count++] = {&port, bank_of(port.word), port.rank};
  }
  ++now_;
  for (int own = 0; own < count; ++own) {
    int rivals = 0;
    int ahead = 0;
    for (int other = 0; other < count; ++other) {
      if (other == own || bids[other].bank != bids[own].bank) continue;
      ++rivals;
      if (std::pair(bids[other].rank, other) < std::pair(bids[own].rank, own)) ++ahead;
    }
    Port& port = *bids[own].port;
    if (ahead >= config_.ports) {
      ++port.lost;
      continue;
    }
    if (rivals >= config_.ports && config_.arbitration == Arbitration::round_robin)
      port.rank = now_;
    move_words(port, 1);
  }
}

}  // namespace acim::soc
