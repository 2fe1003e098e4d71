#pragma once

#include <vector>

#include "acim/artifact/program.hpp"

/// The periodic schedule: every task steps at a uniform rate, one sample an interval, and starts as
/// long after its writers as it must. Buffers as large as they get in that schedule sustain the
/// interval, and cannot deadlock, since the schedule is one order in which all steps can run.
namespace acim::artifact {

/// How a task trails a stream when both run at a uniform rate. Times are in intervals.
struct Lag {
  double lead = 0;         ///< the least by which the stream's writers must start before the task
  double trail = 0;        ///< the age of the oldest token held, had both started together
  Index least_tokens = 0;  ///< the most that one step spans
};

/// `writer_steps` is the number of steps in which the stream's writers, together, write a sample.
Lag lag_behind(const Program& program, const Task& task, int tensor, Index writer_steps);

/// A program reduced to what decides its schedule. The tasks that write one tensor start together.
struct Pipeline {
  struct Writer {
    Index steps = 1;     ///< in a sample
    double latency = 0;  ///< in intervals, from a step's start until its results have arrived
  };
  /// A buffer that the writers `from` fill, and that one of the writers `to` reads.
  struct Edge {
    int from = 0;
    int to = 0;
    Lag lag;
    Index tokens = 0;        ///< in a sample
    double token_bytes = 0;  ///< of scarce memory
  };

  std::vector<Writer> writers;  ///< in dependency order
  std::vector<Edge> edges;
};

struct Timetable {
  std::vector<double> start;   ///< for each writer, in intervals
  std::vector<Index> tokens;   ///< for each edge, the most that it holds
  std::vector<Index> waiting;  ///< those of them that wait only for another edge's
};

/// Starts each writer as early as it can, or else as late, if data waits more cheaply in front of
/// it than behind it.
Timetable solve(const Pipeline& pipeline);

/// What one task holds in the periodic schedule.
struct Occupancy {
  double start_cycle = 0;
  std::vector<Index> buffer_tokens;
  Index outbox_steps = 0;
};

/// The schedule of a placed program, for each task. The sizes of its buffers do not matter.
std::vector<Occupancy> periodic_schedule(const Program& program, const config::Chip& chip,
                                         double interval_cycles);

}  // namespace acim::artifact
