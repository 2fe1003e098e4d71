#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "estimate/stepper.hpp"

namespace acim::estimate {

/// What a task's notice adds to the time until a node may use its results.
double notice_cycles(const Work& work, int task, int node);

/// A network with room to spare. A step's message queues as a whole, at all of its busy stations at
/// once, and holds up nothing else while it waits.
class OpenNetwork final : public Network {
 public:
  explicit OpenNetwork(Machine& machine);
  ~OpenNetwork() override;

  void send(int task, Index step, double written) override;
  Series& departures(int task) override { return tasks_[task].departures; }
  Signal arrivals(int task, int route, int node) override;
  Signal credits(artifact::BufferRef buffer, Series& releases, int node) override;

  /// Counts the credits of one of a task's steps against the links, which `send` includes.
  void charge_credits(int task);

 private:
  class Sender;
  struct Route {
    Access read;  ///< of a whole message, as are the times
    double entry_cycles = 0;
    std::vector<Passage> passages;
    Series passed;
    const perf::StepBytes* bytes = nullptr;  ///< null if every step takes it
  };
  struct Source {
    Sender* sender = nullptr;
    int node = 0;
    std::vector<Route> routes;
    std::vector<Passage> credits;  ///< of a mean step
    Series departures;
  };

  Route route_of(const Message& message) const;
  int entry_of(int node) const;
  void pass(Source& task, Index step, double time);

  Machine& machine_;
  std::vector<Source> tasks_;
  std::vector<std::unique_ptr<Sender>> senders_;  ///< by node
};

}  // namespace acim::estimate
