#include <numeric>

#include "acim/soc/memory/dram.hpp"
#include "acim/soc/memory/host.hpp"
#include "acim/soc/memory/iommu.hpp"
#include "soc/memory/memory_bench.hpp"

namespace acim::soc {
namespace {

using test::counted;

struct Request {
  Cycle when = 0;
  Address address = 0;
  unsigned bytes = 64;
  tlm::tlm_command command = tlm::TLM_READ_COMMAND;
};

void fill(Payload& payload, const Request& request, unsigned char* data) {
  payload.set_command(request.command);
  payload.set_address(request.address);
  payload.set_data_ptr(data);
  payload.set_data_length(request.bytes);
  payload.set_streaming_width(request.bytes);
}

/// Sends each request in its cycle, and notes how long its answer takes.
class Client final : public Block {
 public:
  tlm::tlm_initiator_socket<> socket{"socket"};
  std::vector<Cycle> latencies;
  std::vector<Payload> payloads;

  Client(const sc_core::sc_module_name& name, Context& context, std::vector<Request> requests)
      : Block(name, context),
        latencies(requests.size()),
        payloads(requests.size()),
        requests_(std::move(requests)) {}

 private:
  void step(Cycle now) override {
    while (const Payload* response = port_.take_response(now)) {
      const auto index = response - payloads.data();
      latencies[index] = now - requests_[index].when;
    }
    if (sent_ < requests_.size() && requests_[sent_].when == now) {
      fill(payloads[sent_], requests_[sent_], data_.data());
      port_.send(payloads[sent_++], now);
    }
    if (sent_ < requests_.size()) wake_at(requests_[sent_].when);
  }

  std::vector<Request> requests_;
  InitiatorPort port_{*this, socket};
  std::array<unsigned char, 4096> data_{};
  std::size_t sent_ = 0;
};

class DramTest : public test::KernelTest {
 protected:
  static constexpr Address kNextBank = 1024;
  static constexpr Address kNextRow = 2048;

  std::vector<Cycle> latencies(std::vector<Request> requests) {
    test::fresh_kernel();
    Context context;
    Dram dram("dram", context, config_);
    Client client("client", context, std::move(requests));
    client.socket.bind(dram.socket);
    context.run();
    context.check_drained();
    counters_ = context.read_counters(context.now());
    return client.latencies;
  }

  // One granule takes four cycles.
  config::DramConfig config_{.bytes_per_s = 16e9,
                             .channels = 1,
                             .banks = 2,
                             .row_bytes = 1024,
                             .latency_s = 100e-9,
                             .activate_s = 20e-9,
                             .precharge_s = 30e-9,
                             .refresh_interval_s = 10e-6,
                             .refresh_s = 500e-9};
  result::Readings counters_;
};

using Cycles = std::vector<Cycle>;

TEST_F(DramTest, MissHitAndConflictTakeTheirLatencies) {
  EXPECT_EQ(latencies({{0, 0}, {500, 64}, {1000, kNextRow}, {1500, kNextRow, 256}}),
            (Cycles{120, 100, 150, 100 + 3 * 4}));
  EXPECT_EQ(counted(counters_, "dram.row_misses"), 1);
  EXPECT_EQ(counted(counters_, "dram.row_hits"), 2);
  EXPECT_EQ(counted(counters_, "dram.row_conflicts"), 1);
  EXPECT_EQ(counted(counters_, "dram.busy_cycles"), 7 * 4);
}

TEST_F(DramTest, BanksOpenRowsInParallel) {
  EXPECT_EQ(latencies({{0, 0}, {1, kNextBank}}), (Cycles{120, 120 + 4 - 1}));
}

TEST_F(DramTest, ChannelsShareABurst) {
  config_.channels = 4;
  config_.bytes_per_s *= 4;
  EXPECT_EQ(latencies({{0, 0, 256}, {500, 0, 512}}), (Cycles{120, 104}));
}

TEST_F(DramTest, ARowHitOvertakesAConflictWithinTheWindow) {
  const std::vector<Request> requests{{0, 0}, {1, kNextRow}, {2, 64}};
  EXPECT_EQ(latencies(requests), (Cycles{120, 120 + 4 + 4 + 50 - 1, 120 + 4 - 2}));
  EXPECT_EQ(counted(counters_, "dram.reordered"), 1);
  config_.reorder_window = 1;
  EXPECT_EQ(latencies(requests), (Cycles{120, 120 + 54 - 1, 120 + 2 * 54 - 2}));
}

TEST_F(DramTest, RowHitsCannotStarveAnOlderAccess) {
  config_.reorder_window = 4;
  std::vector<Request> requests{{0, 0}, {1, kNextRow}};
  for (Cycle cycle = 2; cycle < 200; ++cycle) requests.push_back({cycle, 0});
  EXPECT_EQ(latencies(requests)[1], 120 + 4 * 4 + 50 - 1);
}

TEST_F(DramTest, RefreshStopsTheBanksAndClosesTheirRows) {
  EXPECT_EQ(latencies({{0, 0}, {10099, 0}, {25000, 0}}), (Cycles{120, 120 + 400, 120}));
  EXPECT_EQ(counted(counters_, "dram.refresh_waits"), 1);
}

TEST_F(DramTest, AnswersBadAccessesWithAnError) {
  Context context;
  Dram dram("dram", context, config_);
  Client client("client", context, {{0, config_.bytes - 63}, {1, 0, 0}, {2, config_.bytes - 64}});
  client.socket.bind(dram.socket);
  context.run();
  EXPECT_EQ(client.payloads[0].get_response_status(), tlm::TLM_ADDRESS_ERROR_RESPONSE);
  EXPECT_EQ(client.payloads[1].get_response_status(), tlm::TLM_BURST_ERROR_RESPONSE);
  EXPECT_EQ(client.payloads[2].get_response_status(), tlm::TLM_OK_RESPONSE);
}

class HostTest : public test::KernelTest {
 protected:
  // By the defaults: two flights, the memory, two packets' overhead, and four sockets to cross.
  static constexpr Cycle kEmptyRoundTrip = 2 * 250 + 100 + 2 * 24 / 2 + 4;

  HostTest() { link_.to_host.bind(memory_.socket); }

  Context context_;
  HostLink link_{"link", context_, {}};
  HostMemory memory_{"memory", context_, {}};
};

TEST_F(HostTest, LatencyIsFlightMemoryAndSerialisation) {
  Client client("client", context_,
                {{0, 0, 256},
                 {1, 0, 256},
                 {2000, 0, 512, tlm::TLM_WRITE_COMMAND},
                 {4000, 0, 4, tlm::TLM_WRITE_COMMAND}});
  client.socket.bind(link_.socket);
  context_.run();
  EXPECT_EQ(client.latencies, (Cycles{kEmptyRoundTrip + 128, kEmptyRoundTrip + 128 + 140 - 1,
                                      kEmptyRoundTrip + 256 + 12, kEmptyRoundTrip + 2}));
  const result::Readings counters = context_.read_counters(context_.now());
  EXPECT_EQ(counted(counters, "link.to_chip_bytes"), 512 + 4 * 24);
  EXPECT_EQ(counted(counters, "link.to_host_packets"), 5);
  EXPECT_EQ(counted(counters, "link.busy_cycles"), (512 + 516 + 9 * 24) / 2);
}

TEST_F(HostTest, BlockingAndDebugTransportReachTheSameBytes) {
  Client client("client", context_, {});
  client.socket.bind(link_.socket);
  context_.run();
  std::array<unsigned char, 100> written{};
  std::iota(written.begin(), written.end(), 1);
  const Address across_pages = (Address{1} << 40) - 30;
  Payload payload;
  fill(payload, {0, across_pages, 100, tlm::TLM_WRITE_COMMAND}, written.data());
  sc_core::sc_time delay;
  client.socket->b_transport(payload, delay);
  EXPECT_EQ(context_.cycles_in(delay), kEmptyRoundTrip - 4 + 50);

  std::array<unsigned char, 100> read{};
  fill(payload, {0, across_pages, 100}, read.data());
  EXPECT_EQ(client.socket->transport_dbg(payload), 100);
  EXPECT_EQ(read, written);
}

TEST_F(HostTest, TheTlbKeepsTheMostRecentlyUsedPages) {
  Iommu iommu(link_, {.mode = config::IommuConfig::Mode::pinned, .tlb_entries = 2});
  const auto wait_for = [&](Index page, Cycle now) {
    return iommu.translate(page * 4096, now) - now;
  };
  EXPECT_EQ(wait_for(0, 0), 400);
  EXPECT_EQ(wait_for(1, 0), 800);  // one walker
  EXPECT_EQ(wait_for(0, 500), 0);  // a hit under a miss
  EXPECT_EQ(wait_for(2, 1000), 400);
  EXPECT_EQ(wait_for(0, 2000), 0);
  EXPECT_EQ(wait_for(1, 3000), 400);
}

}  // namespace
}  // namespace acim::soc
