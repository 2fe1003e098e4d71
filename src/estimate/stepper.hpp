#pragma once

#include <functional>
#include <vector>

#include "estimate/machine.hpp"
#include "estimate/outline.hpp"
#include "estimate/series.hpp"

namespace acim::estimate {

/// From a step's grant until its first access reaches the SRAM, or the task's next can be granted.
constexpr double kClaimCycles = 2;

class Stepper;

/// A unit that runs the steps of some tasks.
class Engine : public Unit {
 public:
  using Unit::Unit;

  /// The task's next step may start at its `ready` time.
  virtual void grant(Stepper& task) = 0;
};

/// Takes results to the other nodes, and credits back.
class Network {
 public:
  virtual ~Network() = default;

  /// `step` counts within a sample.
  virtual void send(int task, Index step, double written) = 0;
  /// When the steps of a task have left its outbox.
  virtual Series& departures(int task) = 0;
  /// When those that take a route have landed on `node`.
  virtual Signal arrivals(int task, int route, int node) = 0;
  /// When `node` learns of each of `releases`, which are those of one of a task's buffers.
  virtual Signal credits(artifact::BufferRef buffer, Series& releases, int node) = 0;
};

/// What the tasks of a run share.
struct Plan {
  Index samples = 0;  ///< that may be begun
  Index batch = 1;    ///< samples in a phase's turn
  Series finished;    ///< the samples whose outputs are with the host
  std::function<void(const Stepper&)> on_completion;
};

/// Leads one task through its steps: it waits for what each needs, and then hands it to its engine.
class Stepper final : public Waiter {
 public:
  Stepper(Machine& machine, Plan& plan, const Outline& outline, int task);

  /// `all` are the steppers of all tasks.
  void connect(Engine& engine, Network& network, std::span<Stepper> all);
  /// Makes each sample wait until a node has taken its `turn`, of the `turns` in a batch.
  void await_turn(const Signal& entered, Index turn, Index turns);
  void resume() override;

  /// Of the next step.
  double ready() const { return ready_; }
  Index sample() const { return sample_; }
  Index started() const { return started_; }

  void start(double now);
  /// A step's results are in its node's SRAM. Returns whether it was the last of its sample.
  bool write(double time);
  /// The engine has told the controller that a sample is done.
  void complete(double time);

  Index completed() const { return completed_.count(); }
  double last_completion() const { return completed_.last(); }
  Range first_sample() const;
  /// The buffers that hold up the next step.
  std::vector<artifact::Wait> waits() const;

  const int number;
  const int node;
  const TaskWork& work;
  std::size_t place = 0;  ///< among the tasks of its engine
  Series fetched;         ///< the sequencer has read a step's vector
  Series read;            ///< a step has all of its operands

 private:
  /// In sample k, a count of n stands for the (k * `period` + n)th of the series.
  struct Source {
    Signal signal;
    Index period = 0;
  };

  struct Turn {
    Source source;
    Index number = 0;
  };

  Source source_of(const Tie& tie, std::span<Stepper> all);
  bool await(const Signal& signal, Index nth);

  Machine& machine_;
  Plan& plan_;
  const TaskWaits& outline_;
  Engine* engine_ = nullptr;
  Network* network_ = nullptr;
  std::vector<Source> sources_;  ///< for each tie
  std::vector<Turn> turns_;
  const Need* need_;  ///< the first that is not yet met
  double ready_;
  Index sample_ = 0;
  Index step_ = 0;
  Index started_ = 0;
  Signal own_steps_;  ///< which a full outbox or a barrier waits for
  Index own_lead_ = 0;
  Signal commands_;
  Index command_lead_ = 0;
  Index unwritten_;  ///< steps of the sample
  Series written_;
  Series completed_;
  double began_ = 0;
  double ended_ = 0;
};

}  // namespace acim::estimate
