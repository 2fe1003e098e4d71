#pragma once

#include <span>

#include "study/workload.hpp"

namespace acim::study {

/// Refuses options that the scenario or the engine has no use for.
void check_scenario(const RunRequest& request);

/// What a scenario's --samples or --queries come to, if either is given.
std::optional<Index> samples_asked_for(const RunRequest& request);

/// Decides when a scenario's queries arrive, and says how the chip served them.
class LoadGenerator {
 public:
  /// `inputs` is the number of samples in the user's data, if there are any.
  LoadGenerator(const RunRequest& request, const artifact::Program& program,
                std::optional<Index> inputs, Notes& notes);

  /// Gives `job` its samples and their arrivals. For a server, `engine` first runs
  /// trials, each in a process of its own, so call this outside `with_threads`.
  void schedule(artifact::Job& job, const TimedEngine& engine);

  result::Scenario describe(std::span<const Cycle> finished) const;

 private:
  using Arrivals = std::function<artifact::Arrival(Index sample)>;
  /// The samples' finishing times under some arrivals.
  using Trial = std::function<std::vector<Cycle>(Index samples, Arrivals arrivals)>;

  bool is_server() const { return request_.kind == ScenarioRequest::Kind::server; }
  void prepare_server(const Trial& trial, Index ring_samples);
  double search(const Trial& trial);
  double queries_to_settle(double qps) const;
  Index queries_at(double qps) const;
  void note_unsettled_queue() const;
  Arrivals arrivals_at(double qps) const;
  std::vector<Cycle> latencies(std::span<const Cycle> finished, double qps) const;
  result::ServerTrial judge(std::span<const Cycle> finished, double qps) const;

  const ScenarioRequest request_;
  const double clock_hz_;
  const std::optional<int> threads_;
  Notes& notes_;
  const Index per_query_;
  const Index seed_;
  Index least_queries_ = 0;
  Index most_queries_ = 0;  ///< a server whose length was not given goes on until its queue settles
  double saturation_qps_ = 0;
  double qps_ = 0;
  std::vector<result::ServerTrial> trials_;
};

}  // namespace acim::study
