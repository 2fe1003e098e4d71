#include <cmath>

#include "acim/base/log.hpp"
#include "acim/base/npy.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/onnx_builder.hpp"
#include "support/refusal.hpp"

namespace acim::study {
namespace {

/// One slow firing a sample, so the chip is a single server with a fixed service time.
class Scenarios : public testing::Test {
 protected:
  using Kind = ScenarioRequest::Kind;

  /// From a sample's finish, through the interrupt and the driver, to the next one's start.
  static constexpr double kTurnaround = 11e-9;

  Scenarios() {
    set_quiet(true);
    test::OnnxBuilder model;
    model.output(model.dense(model.input({-1, 16}), 16, 16));
    request_.model = model.save(folder_ / "model.onnx");
    request_.chip = "tiny";
    request_.engine = Engine::timing;
    request_.settings = config::parse_settings({"input.settle_cycles=1000"});
    request_.samples = 1;
    lone_s_ = simulate().summary.latency_s.value_or(0);
    request_.samples = 32;
    service_s_ = 1 / simulate().summary.inferences_per_s.value_or(0);
    request_.samples.reset();
  }

  result::Result simulate() {
    test::fresh_kernel();
    return run(request_, soc::simulate);
  }

  result::Scenario serve(const ScenarioRequest& scenario) {
    request_.scenario = scenario;
    last_ = simulate();
    return last_.scenario.value_or(result::Scenario{});
  }

  result::Latencies latencies(const ScenarioRequest& scenario) {
    return serve(scenario).latency.value_or(result::Latencies{});
  }

  void give_inputs(Index samples) {
    write_npy(folder_ / "x.npy", test::random_tensor({samples, 16}, 1));
    request_.inputs = {folder_ / "x.npy"};
    request_.engine = Engine::cycle;
  }

  test::ScratchFolder folder_;
  RunRequest request_;
  result::Result last_;
  double lone_s_ = 0;
  double service_s_ = 0;
};

TEST_F(Scenarios, ASingleStreamSeesTheLoneLatency) {
  const result::Latencies seen = latencies({Kind::single_stream, 64});
  EXPECT_EQ(seen.least_s, lone_s_);
  EXPECT_DOUBLE_EQ(seen.p90_s.value_or(0), lone_s_ + kTurnaround);
  EXPECT_EQ(seen.tail_estimate_s, seen.p90_s);
  EXPECT_FALSE(seen.p99_s || last_.summary.interval_cycles);
  EXPECT_NEAR(last_.summary.inferences_per_s.value_or(0) * seen.mean_s, 1, 1e-9);
}

TEST_F(Scenarios, AQueryOfSeveralSamplesFillsThePipelineOnce) {
  const result::Latencies seen = latencies({Kind::multi_stream, 100});
  EXPECT_EQ(last_.summary.samples, 800);
  EXPECT_NEAR(seen.p99_s.value_or(0), lone_s_ + 7 * service_s_, 0.01 * service_s_);
}

TEST_F(Scenarios, OfflineThroughputIncludesTheFill) {
  request_.samples = 100;
  const result::Scenario offline = serve({Kind::offline});
  EXPECT_FALSE(offline.latency);
  EXPECT_EQ(offline.samples_per_query, 100);
  EXPECT_NEAR(offline.duration_s, lone_s_ + 99 * service_s_, 0.01 * service_s_);
}

TEST_F(Scenarios, AServersWaitIsThatOfAnMD1Queue) {
  for (const double load : {0.3, 0.6}) {
    const double wait_s = load * service_s_ / (2 * (1 - load));  // Pollaczek and Khinchine
    const result::Latencies seen = latencies({Kind::server, 10'000, {}, load / service_s_});
    EXPECT_NEAR(seen.mean_s - lone_s_, wait_s, 0.08 * wait_s);
  }
}

TEST_F(Scenarios, IdleTimeCostsStaticEnergy) {
  const auto energy_at = [&](double qps) {
    EXPECT_NEAR(serve({Kind::server, 200, {}, qps}).achieved_qps, qps, 0.03 * qps);
    return last_.summary.energy_per_inference_j.value_or(0);
  };
  const double extra_j = energy_at(100) - energy_at(1000);
  EXPECT_NEAR(extra_j, last_.summary.static_power_w.value_or(0) * 9e-3, 0.03 * extra_j);
}

TEST_F(Scenarios, TheSearchFindsTheEdgeOfTheBound) {
  const double bound_s = lone_s_ + 4 * service_s_;
  const result::Scenario found = serve({Kind::server, 500, {}, {}, bound_s});
  const double qps = found.qps.value_or(0);
  EXPECT_EQ(found.verdict, "met");
  EXPECT_NEAR(found.saturation_qps.value_or(0) * service_s_, 1, 1e-3);
  EXPECT_EQ(serve({Kind::server, 500, {}, qps, bound_s}).duration_s, found.duration_s);
  EXPECT_EQ(serve({Kind::server, 500, {}, 1.011 * qps, bound_s}).verdict, "missed");
  EXPECT_REFUSAL(serve({Kind::server, 500, {}, {}, 0.9 * lone_s_}), "no rate holds");
}

TEST_F(Scenarios, AShortRunCannotPassBeyondSaturationOrWithFewQueries) {
  const result::Scenario flooded = serve({Kind::server, 100, {}, 2 / service_s_, 1});
  EXPECT_EQ(flooded.late_queries, 0);
  EXPECT_EQ(flooded.verdict, "overloaded");
  EXPECT_EQ(serve({Kind::server, 458, {}, 0.1 / service_s_, 1}).verdict, "undecided");
  EXPECT_EQ(serve({Kind::server, 459, {}, 0.1 / service_s_, 1}).verdict, "met");
  EXPECT_EQ(serve({Kind::server, 100, {}, 0.1 / service_s_, lone_s_ / 2}).verdict, "missed");
}

TEST_F(Scenarios, AVerdictIsThatOfTheEarlyStoppingRule) {
  // The chance of so few late queries, if 1 % were late in the long run.
  const auto chance = [](Index late, Index queries) {
    const auto all = static_cast<double>(queries);
    double sum = 0;
    for (Index count = 0; count <= late; ++count) {
      const auto k = static_cast<double>(count);
      sum += std::exp(std::lgamma(all + 1) - std::lgamma(k + 1) - std::lgamma(all - k + 1) +
                      k * std::log(0.01) + (all - k) * std::log(0.99));
    }
    return sum;
  };
  const double bound_s = lone_s_ + 3 * service_s_;
  const result::Scenario found = serve({Kind::server, {}, {}, {}, bound_s});
  EXPECT_LE(chance(found.late_queries.value(), found.queries), 0.01);
  int within_but_missed = 0;
  for (const result::ServerTrial& trial : found.search.value()) {
    EXPECT_EQ(trial.verdict == "met", chance(trial.late_queries, trial.queries.value()) <= 0.01);
    if (trial.verdict == "missed" && trial.p99_s <= bound_s) ++within_but_missed;
  }
  EXPECT_GT(within_but_missed, 0);
}

TEST_F(Scenarios, AServerGoesOnUntilItsQueueSettles) {
  EXPECT_EQ(serve({Kind::server, {}, {}, 0.5 / service_s_}).queries, 1000);
  EXPECT_EQ(serve({Kind::server, {}, {}, 0.93 / service_s_}).queries, 4000);
  EXPECT_THAT(last_.notes, testing::IsEmpty());
  EXPECT_EQ(serve({Kind::server, 200, {}, 0.93 / service_s_}).queries, 200);
}

TEST_F(Scenarios, TheSeedPicksTheArrivals) {
  const auto mean_s = [&](Index seed) {
    request_.seed = seed;
    return latencies({Kind::server, 100, {}, 0.5 / service_s_}).mean_s;
  };
  EXPECT_EQ(mean_s(1), mean_s(1));
  EXPECT_NE(mean_s(1), mean_s(2));
}

TEST_F(Scenarios, TheCycleEngineAgreesAndStoresOneRoundOfItsInputs) {
  const ScenarioRequest server{Kind::server, 50, {}, 0.5 / service_s_};
  const double timed_s = serve(server).duration_s;
  give_inputs(20);
  request_.out = folder_ / "out";
  EXPECT_EQ(serve(server).duration_s, timed_s);
  const Tensor served = read_npy(request_.out / "outputs.npy");
  request_.scenario.reset();
  simulate();
  EXPECT_EQ(served, read_npy(request_.out / "outputs.npy"));
}

TEST_F(Scenarios, TrialsHaveValuesWhereTimeDependsOnThem) {
  give_inputs(20);
  request_.settings.push_back({"adc.retries", "1"});
  EXPECT_EQ(serve({Kind::server, 459, {}, {}, 10 * lone_s_}).verdict, "met");
}

TEST_F(Scenarios, AHangInATrialIsTheChipsFailure) {
  request_.settings.push_back({"stress.lost_packet", "5"});
  EXPECT_THROW(serve({Kind::server, 459, {}, {}, 1}), ChipFailure);
}

TEST_F(Scenarios, OptionsWithoutEffectAreRefused) {
  EXPECT_REFUSAL(serve({Kind::server}), "needs --qps");
  EXPECT_REFUSAL(serve({Kind::server, 458, {}, {}, 1}), "at least 459 queries");
  EXPECT_REFUSAL(serve({Kind::single_stream, {}, {}, 5}), "need --scenario server");
  EXPECT_REFUSAL(serve({Kind::single_stream, {}, 4}), "needs --scenario multi-stream");
  EXPECT_REFUSAL(serve({Kind::offline, 4}), "--samples");
  request_.samples = 12;
  EXPECT_REFUSAL(serve({Kind::multi_stream}), "whole queries of 8");
  request_.engine = Engine::estimate;
  EXPECT_REFUSAL(serve({Kind::offline}), "--engine cycle or timing");
}

}  // namespace
}  // namespace acim::study
