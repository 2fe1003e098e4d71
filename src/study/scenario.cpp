#include "study/scenario.hpp"

#include <algorithm>
#include <cmath>

#include "acim/base/log.hpp"
#include "acim/base/random.hpp"
#include "acim/base/text.hpp"
#include "acim/report/table.hpp"
#include "acim/result/latencies.hpp"
#include "acim/result/statistics.hpp"
#include "kernel/math.hpp"
#include "study/apart.hpp"

namespace acim::study {
namespace {

using Load = ScenarioRequest::Kind;

constexpr Index kStreams = 8;
constexpr Index kServerOneIn = 100;
constexpr Index kMostScenarioSamples = 100'000'000;
/// What a server's run may grow to unasked: a few seconds of simulation.
constexpr Index kAffordableServerSteps = 2'000'000;
constexpr Index kMostServerQueries = 64'000;

struct LoadRule {
  Index one_in;         ///< the judged percentile leaves out one query in so many
  Index least_queries;  ///< unless the user says
};

LoadRule rule_of(Load load) {
  switch (load) {
    case Load::single_stream: return {10, 64};
    case Load::multi_stream: return {100, 100};
    case Load::server: return {kServerOneIn, 1000};
    default: return {1, 1024};  // samples, in one query
  }
}

Index query_size(const ScenarioRequest& scenario) {
  return scenario.kind == Load::multi_stream ? scenario.samples_per_query.value_or(kStreams) : 1;
}

/// A Poisson process, given that it makes just `queries` in as many seconds: a short run would
/// otherwise have a rate some per cent off the one that it is reported at.
std::vector<double> poisson_times(Index queries, Index seed) {
  constexpr std::uint64_t kArrivalDraws = 0x6172726976616c;
  const RandomKey key = RandomKey(seed).with(kArrivalDraws);
  std::vector<double> times(queries);
  double now = 0;
  for (Index query = 0; query < queries; ++query) {
    times[query] = now;
    now -= kernel::math::log(key.uniform(query));
  }
  for (double& time : times) time *= static_cast<double>(queries) / now;
  return times;
}

/// By the early-stopping rule. A run too short for it can miss the bound, but not meet it.
const char* verdict_on(Index late, Index queries) {
  if (const std::optional<Index> allowed = result::most_late(queries, kServerOneIn))
    return late <= *allowed ? "met" : "missed";
  return queries >= kServerOneIn && late > queries / kServerOneIn ? "missed" : "undecided";
}

/// So that the rate that is printed is the rate that ran.
double to_four_digits(double rate) { return parse_number(fmt::format("{:.3e}", rate), 0, 1e300); }

}  // namespace

void check_scenario(const RunRequest& request) {
  if (!request.scenario) return;
  const ScenarioRequest& scenario = *request.scenario;
  const bool server = scenario.kind == Load::server;
  require(request.engine == Engine::cycle || request.engine == Engine::timing,
          "--scenario simulates each query's arrival, so it needs --engine cycle or timing");
  require(server || (!scenario.qps && !scenario.latency_bound_s),
          "--qps and --latency-bound need --scenario server");
  require(!server || scenario.qps || scenario.latency_bound_s,
          "--scenario server needs --qps to run at a rate, or --latency-bound to find the highest");
  require(scenario.qps.value_or(1) > 0 && scenario.latency_bound_s.value_or(1) > 0,
          "--qps and --latency-bound must be above 0");
  require(scenario.kind == Load::multi_stream || !scenario.samples_per_query,
          "--samples-per-query needs --scenario multi-stream");
  require(scenario.kind != Load::offline || !scenario.queries,
          "--scenario offline is one query; give its size with --samples");
  require(!scenario.queries || !request.samples, "give --queries or --samples, but not both");
  const Index size = query_size(scenario);
  require(scenario.queries.value_or(1) > 0 && size > 0,
          "--queries and --samples-per-query must be at least 1");
  require(request.samples.value_or(size) % size == 0,
          "--samples must be whole queries of {} samples; or give --queries", size);
  const Index queries = scenario.queries.value_or(request.samples.value_or(0) / size);
  require(queries <= kMostScenarioSamples / size,
          "a scenario runs at most {} samples; lower --queries or --samples", kMostScenarioSamples);
  const Index decisive = result::queries_to_allow(0, kServerOneIn);
  require(!server || scenario.qps || samples_asked_for(request).value_or(decisive) >= decisive,
          "the search for a rate judges the 99th percentile by MLPerf's early-stopping rule, so it "
          "needs at least {} queries",
          decisive);
}

std::optional<Index> samples_asked_for(const RunRequest& request) {
  const ScenarioRequest& scenario = request.scenario.value();
  return scenario.queries ? *scenario.queries * query_size(scenario) : request.samples;
}

LoadGenerator::LoadGenerator(const RunRequest& request, const artifact::Program& program,
                             std::optional<Index> inputs, Notes& notes)
    : request_(request.scenario.value()),
      clock_hz_(program.chip.clock_hz),
      threads_(request.threads),
      notes_(notes),
      per_query_(query_size(request_)),
      seed_(request.seed) {
  const Index least_samples = rule_of(request_.kind).least_queries * per_query_;
  const Index usual_samples = std::max(inputs.value_or(0), least_samples);
  const std::optional<Index> asked = samples_asked_for(request);
  least_queries_ = ceil_div(asked.value_or(usual_samples), per_query_);
  most_queries_ =
      asked ? least_queries_
            : std::min(kAffordableServerSteps / steps_in_sample(program), kMostServerQueries);
}

void LoadGenerator::schedule(artifact::Job& job, const TimedEngine& engine) {
  job.samples = least_queries_ * per_query_;
  if (request_.kind == Load::offline) return;
  if (!is_server()) {
    job.arrival = [size = per_query_](Index sample) {
      return artifact::Arrival{sample - sample % size, 0};
    };
    return;
  }
  const auto trial = [&](Index samples, Arrivals arrivals) {
    artifact::Job bare{job.program, job.chip, job.instance, samples, {}, {}, {}};
    bare.arrival = std::move(arrivals);
    if (timing_needs_values(job.program)) {
      bare.load = job.load;
      bare.store = [](Index /*sample*/, const std::vector<Tensor>& /*outputs*/) {};
    }
    return finish_times_apart(engine, bare, threads_);
  };
  prepare_server(trial, job.chip.memory.host.ring_samples);
  job.samples = queries_at(qps_);
  job.arrival = arrivals_at(qps_);
}

/// A short run holds a loose bound at any rate, so the rate is also held against saturation.
void LoadGenerator::prepare_server(const Trial& trial, Index ring_samples) {
  const Index samples = std::clamp<Index>(least_queries_, 32, 256);
  const std::vector<Cycle> flood = trial(samples, {});
  const double mean_cycles = static_cast<double>(flood.back()) / static_cast<double>(samples);
  saturation_qps_ =
      clock_hz_ /
      result::steady_interval(flood, {.most_in_flight = ring_samples}).value_or(mean_cycles);
  qps_ = request_.qps ? *request_.qps : search(trial);
  note_unsettled_queue();
}

/// Bisects between nothing and saturation. Trials of one length scale the same arrivals.
double LoadGenerator::search(const Trial& trial) {
  constexpr double kPrecision = 0.01;
  constexpr Index kMostTrials = 24;
  constexpr Index kUsualTrials = 8;
  const double bound_s = request_.latency_bound_s.value();
  const double lone_s = static_cast<double>(trial(1, {}).front()) / clock_hz_;
  const std::string hopeless = fmt::format(
      "no rate holds --latency-bound {}, as a query takes {} with the chip to itself; raise the "
      "bound, or try --set mapper.objective=latency",
      report::with_prefix(bound_s, "s"), report::with_prefix(lone_s, "s"));
  require(lone_s <= bound_s, "{}", hopeless);
  Progress progress("trial rates", kUsualTrials);
  double holds = 0;
  for (double fails = saturation_qps_;
       fails - holds > kPrecision * holds && std::ssize(trials_) < kMostTrials;) {
    const double qps = to_four_digits((holds + fails) / 2);
    trials_.push_back(judge(trial(queries_at(qps), arrivals_at(qps)), qps));
    (trials_.back().verdict == "met" ? holds : fails) = qps;
    progress.update(std::min(std::ssize(trials_), kUsualTrials));
  }
  require(holds > 0, "{}", hopeless);
  return holds;
}

/// A queue at a load of r forgets its empty start after some r / (1 - r)^2 queries.
double LoadGenerator::queries_to_settle(double qps) const {
  constexpr double kSettlingTimes = 20;
  const double load = qps / saturation_qps_;
  return load < 1 ? kSettlingTimes * load / ((1 - load) * (1 - load)) : 0;
}

/// Depends on the rate alone, so that a run at the rate that a search found repeats its trial.
Index LoadGenerator::queries_at(double qps) const {
  Index queries = least_queries_;
  while (static_cast<double>(queries) < queries_to_settle(qps) && 2 * queries <= most_queries_)
    queries *= 2;
  return queries;
}

void LoadGenerator::note_unsettled_queue() const {
  const double load = qps_ / saturation_qps_;
  const std::string at = fmt::format("at {} of the rate that saturates the chip",
                                     report::percent(load, load < 2 ? 1 : 0));
  if (load >= 1) {
    notes_.add(at + ", the queue never stops growing, and a longer run gives longer latencies");
    return;
  }
  const double needed = queries_to_settle(qps_);
  const Index queries = queries_at(qps_);
  if (static_cast<double>(queries) >= needed) return;
  notes_.add(fmt::format(
      "{}, the queue takes about {} queries to settle, so the latencies of {} are likely too "
      "low; raise --queries",
      at, report::grouped(std::llround(std::min(needed, 1e15))), report::grouped(queries)));
}

LoadGenerator::Arrivals LoadGenerator::arrivals_at(double qps) const {
  return [times = poisson_times(queries_at(qps), seed_), gap = clock_hz_ / qps](Index query) {
    return artifact::Arrival{0, std::llround(std::min(times[query] * gap, 0x1p62))};
  };
}

/// From when each query was due: by the schedule, or as the one before it finished.
std::vector<Cycle> LoadGenerator::latencies(std::span<const Cycle> finished, double qps) const {
  const Arrivals scheduled = is_server() ? arrivals_at(qps) : nullptr;
  const Index queries = std::ssize(finished) / per_query_;
  std::vector<Cycle> cycles(queries);
  Cycle previous = 0;
  for (Index query = 0; query < queries; ++query) {
    const Cycle end = finished[(query + 1) * per_query_ - 1];
    cycles[query] = end - (scheduled ? scheduled(query).cycle : previous);
    previous = end;
  }
  return cycles;
}

result::ServerTrial LoadGenerator::judge(std::span<const Cycle> finished, double qps) const {
  const double bound_s = request_.latency_bound_s.value();
  const std::vector<Cycle> cycles = latencies(finished, qps);
  const Index late = std::ranges::count_if(
      cycles, [&](Cycle latency) { return static_cast<double>(latency) / clock_hz_ > bound_s; });
  const std::optional<double> p99_s =
      result::describe_latencies(cycles, kServerOneIn, clock_hz_).p99_s;
  const Index queries = std::ssize(cycles);
  return {qps, p99_s, late, qps >= saturation_qps_ ? "overloaded" : verdict_on(late, queries),
          queries};
}

result::Scenario LoadGenerator::describe(std::span<const Cycle> finished) const {
  const bool offline = request_.kind == Load::offline;
  result::Scenario scenario;
  scenario.name = kScenarioNames.at(static_cast<std::size_t>(request_.kind));
  scenario.queries = offline ? 1 : std::ssize(finished) / per_query_;
  scenario.samples_per_query = std::ssize(finished) / scenario.queries;
  scenario.duration_s = static_cast<double>(finished.back()) / clock_hz_;
  scenario.achieved_qps = static_cast<double>(scenario.queries) / scenario.duration_s;
  if (offline) return scenario;
  scenario.latency = result::describe_latencies(latencies(finished, qps_),
                                                rule_of(request_.kind).one_in, clock_hz_);
  if (!is_server()) return scenario;
  scenario.qps = qps_;
  scenario.saturation_qps = saturation_qps_;
  if (!request_.latency_bound_s) return scenario;
  const result::ServerTrial judged = judge(finished, qps_);
  scenario.latency_bound_s = request_.latency_bound_s;
  scenario.late_queries = judged.late_queries;
  scenario.verdict = judged.verdict;
  if (!trials_.empty()) scenario.search = trials_;
  return scenario;
}

}  // namespace acim::study
