#include "acim/soc/tile/sram.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "support/kernel_test.hpp"

namespace acim::soc {
namespace {

using Arbitration = config::SramConfig::Arbitration;
using Interleave = config::SramConfig::Interleave;

/// Makes one read in cycle 0, and notes when the reply comes.
class Reader final : public Block {
 public:
  SramPort port{*this};
  Cycle answered = 0;

  Reader(const sc_core::sc_module_name& name, Context& context, std::vector<Range> addresses)
      : Block(name, context), addresses_(std::move(addresses)) {}

 private:
  void step(Cycle now) override {
    if (now == 0) {
      Access access;
      access.addresses = addresses_;
      port.requests.send(std::move(access), now, kRead);
    }
    for (; port.replies.peek(now, kRead) != nullptr; port.replies.pop(now, kRead)) answered = now;
  }

  std::vector<Range> addresses_;
};

struct Outcome {
  std::vector<Cycle> answered;
  std::map<std::string, Index> counters;
};

Outcome read_together(const config::SramConfig& config,
                      const std::vector<std::vector<Range>>& reads) {
  test::fresh_kernel();
  Context context;
  const NodePlan plan;
  Sram sram("sram", context, config, config.bytes, plan);
  std::vector<std::unique_ptr<Reader>> readers;
  for (const std::vector<Range>& addresses : reads) {
    const auto requester = static_cast<Requester>(readers.size());
    readers.push_back(
        std::make_unique<Reader>(sc_core::sc_gen_unique_name("reader"), context, addresses));
    sram.serve(readers.back()->port, requester, std::nullopt);
  }
  context.run();
  context.check_drained();
  Outcome outcome;
  for (const auto& reader : readers) outcome.answered.push_back(reader->answered);
  for (const auto& reading : context.read_counters(context.now()))
    outcome.counters[reading.path()] = reading.value;
  return outcome;
}

std::vector<Range> strided(Index first, Index stride, Index count) {
  std::vector<Range> runs;
  for (Index run = 0; run < count; ++run)
    runs.push_back({first + run * stride, first + run * stride + 32});
  return runs;
}

constexpr Cycle kRequestLink = 1;

TEST(Sram, ALoneAccessTakesItsWordsPlusTheLatency) {
  config::SramConfig config;
  config.latency_cycles = 5;
  // 10 whole words, then 40 bytes that straddle 3.
  const Outcome outcome = read_together(config, {{{0, 320}, {1023, 1063}}});
  EXPECT_EQ(outcome.answered[0], kRequestLink + 13 + config.latency_cycles);
  EXPECT_EQ(outcome.counters.at("sram.words_read"), 13);
  EXPECT_EQ(outcome.counters.at("sram.busy_cycles"), 13);
  EXPECT_EQ(outcome.counters.at("sram.conflicts"), 0);
}

TEST(Sram, ArbitrationDecidesWhoWaitsAtOneBank) {
  config::SramConfig config;
  config.banks = 1;
  const Cycle fixed = kRequestLink + config.latency_cycles;
  const std::vector<std::vector<Range>> reads{{{0, 320}}, {{320, 640}}};

  const Outcome in_turn = read_together(config, reads);
  EXPECT_EQ(in_turn.answered, (std::vector<Cycle>{fixed + 19, fixed + 20}));
  EXPECT_EQ(in_turn.counters.at("sram.conflicts_sequencer"), 9);
  EXPECT_EQ(in_turn.counters.at("sram.conflicts_simd_read"), 10);

  config.arbitration = Arbitration::priority;
  const Outcome ranked = read_together(config, reads);
  EXPECT_EQ(ranked.answered, (std::vector<Cycle>{fixed + 10, fixed + 20}));
  EXPECT_EQ(ranked.counters.at("sram.conflicts_sequencer"), 0);

  config.ports = 2;
  EXPECT_EQ(read_together(config, reads).answered, (std::vector<Cycle>{fixed + 10, fixed + 10}));
}

TEST(Sram, ASwizzleSpreadsAStrideThatInterleavingSendsToOneBank) {
  config::SramConfig config;
  const Index lap = Index{config.banks} * config.word_bytes;
  const std::vector<std::vector<Range>> reads{strided(0, lap, 16), strided(16 * lap, lap, 16)};
  EXPECT_EQ(read_together(config, reads).counters.at("sram.conflicts"), 31);
  config.interleave = Interleave::swizzle;
  EXPECT_EQ(read_together(config, reads).counters.at("sram.conflicts"), 1);
}

TEST(Sram, BlocksKeepDistantBuffersApart) {
  config::SramConfig config;
  config.interleave = Interleave::block;
  const Index bank = config.bytes / config.banks;
  EXPECT_EQ(read_together(config, {{{0, 320}}, {{bank, bank + 320}}}).counters.at("sram.conflicts"),
            0);
  EXPECT_EQ(read_together(config, {{{0, 320}}, {{320, 640}}}).counters.at("sram.conflicts"), 19);
}

TEST(BankArbiter, TheOldestAccessKeepsTheBank) {
  config::SramConfig config;
  config.banks = 1;
  config.arbitration = Arbitration::oldest;
  BankArbiter banks(config, config.bytes);
  const std::vector<Range> words{{0, 320}};
  banks.start(kDmaRead, words);
  banks.advance_to(3);
  banks.start(kSequencerRead, words);
  banks.advance_to(10);
  EXPECT_FALSE(banks.moving(kDmaRead));
  EXPECT_EQ(banks.take_lost_cycles(kSequencerRead), 7);
}

TEST(BankArbiter, LookingEveryCycleChangesNothing) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    config::SramConfig config;
    config.banks = 1 + static_cast<int>(random() % 6);
    config.ports = 1 + static_cast<int>(random() % 2);
    config.interleave = static_cast<Interleave>(random() % 3);
    config.arbitration = static_cast<Arbitration>(random() % 3);
    std::array<std::vector<Range>, kRequesters> accesses;
    for (std::vector<Range>& runs : accesses) {
      for (auto run = random() % 4; run > 0; --run) {
        const auto first = static_cast<Index>(random() % 60000);
        runs.push_back({first, first + 1 + static_cast<Index>(random() % 400)});
      }
    }
    const auto finishes = [&](bool every_cycle) {
      BankArbiter banks(config, config.bytes);
      std::array<Cycle, kRequesters> ends{};
      for (int port = 0; port < kRequesters; ++port)
        ends[port] = banks.start(static_cast<Requester>(port), accesses[port]);
      std::array<Cycle, kRequesters> seen{};
      for (Cycle now = 0; banks.any_moving();) {
        now = every_cycle ? now + 1 : banks.next_finish();
        for (int port = 0; port < kRequesters; ++port) {
          if (banks.moving(static_cast<Requester>(port))) seen[port] = now;
        }
        banks.advance_to(now);
      }
      for (int port = 0; port < kRequesters; ++port)
        ends[port] += banks.take_lost_cycles(static_cast<Requester>(port));
      EXPECT_EQ(seen, ends) << "an access ends after its words and its lost cycles";
      return seen;
    };
    EXPECT_EQ(finishes(true), finishes(false));
  }
}

}  // namespace
}  // namespace acim::soc
