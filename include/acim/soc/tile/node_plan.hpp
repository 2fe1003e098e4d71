#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "acim/analog/timing.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/artifact/job.hpp"
#include "acim/kernel/routine.hpp"
#include "acim/result/prices.hpp"

/// The program as the loader writes it into each node's configuration registers.
///
/// Steps, tokens and bytes are counted from the start of sample 0, so they only ever grow.
namespace acim::soc {

using artifact::Window;  // in bytes

/// Calls `visit` with the addresses at which a ring that lies in `place` keeps these positions.
template <class Visit>
void for_each_in_ring(Range place, Range positions, Visit&& visit) {
  const Index size = place.size();
  for (Index offset = positions.first % size, left = positions.size(); left > 0; offset = 0) {
    const Index length = std::min(left, size - offset);
    visit(Range{place.first + offset, place.first + offset + length});
    left -= length;
  }
}

/// A circular buffer in this node: a task's input, or its outbox, whose tokens are steps.
struct RingPlan {
  int task = 0;  ///< the node's task that reads it, or whose outbox it is
  bool is_outbox = false;
  bool in_dram = false;  ///< the SRAM keeps its state but not its bytes
  bool flagged = false;  ///< its tokens are ready when a flag says so, not when they land
  int id = 0;            ///< names an input across the chip
  int tensor = 0;
  Window window;
  Index address = 0;
  Index tokens = 0;
  Index tokens_per_sample = 0;  ///< that it keeps
  /// If its SRAM is another's at times: the node's phase with which it opens for a batch.
  std::optional<int> opening_phase;
  artifact::Demand demand;
  std::vector<int> remote_writers;  ///< the other nodes that its credits go to

  Index bytes() const { return tokens * window.part.size(); }

  Range place() const { return {address, address + bytes()}; }
  /// The position at which a sample starts, one lap on, so that its history is not below zero.
  Index start_of(Index sample) const {
    return (sample * tokens_per_sample + tokens) * window.part.size();
  }

  template <class Visit>
  void for_each_address(Range positions, Visit&& visit) const {
    for_each_in_ring(place(), positions, visit);
  }
};

/// This node's count of the room in a buffer that one of its tasks writes into.
struct RoomPlan {
  int id = 0;
  artifact::BufferRef buffer;
  std::optional<int> ring;  ///< if the buffer is in this node
  Window window;
  /// The buffer's tokens and those before them that its reader skips; none until a phase opens it.
  Index first_room = 0;
  Index tokens_per_sample = 0;

  Index at_start_of(Index sample) const { return sample * tokens_per_sample + first_room; }
};

/// One task's results on their way to the buffers that share a window.
struct RoutePlan {
  int id = 0;
  int source = 0;
  Window window;
  Index bytes_per_sample = 0;  ///< that the window keeps
  std::vector<int> destinations;
  artifact::Notice notice = artifact::Notice::counted;
  config::Routing routing = config::Routing::xy;
};

struct TaskPlan;

/// A route as its receiver knows it.
struct LandingPlan {
  const RoutePlan* route = nullptr;
  const TaskPlan* sender = nullptr;
  std::vector<int> rings;
};

struct RegionPlan {
  int array = 0;  ///< among the node's arrays in use
  Range inputs;   ///< within the task's input vector
  Range outputs;
  analog::FiringTime time;
  result::FiringPrice price;
  std::optional<analog::ProgrammedRegion> cells;  ///< absent without values
};

/// Where one of an operation's inputs or operands is.
struct SourcePlan {
  kernel::Walk walk;
  Index element_bytes = 1;
  std::optional<int> ring;        ///< for a stream
  std::optional<Index> resident;  ///< the address of a constant
};

struct TaskPlan {
  const artifact::Task* task = nullptr;
  int id = 0;       ///< in the program
  Index steps = 0;  ///< in each sample
  Index element_bytes = 1;
  Index step_bytes = 0;       ///< of results
  artifact::Scatter scatter;  ///< in bytes
  Index simd_operations = 0;
  Cycle simd_cycles = 0;
  Index host_call_bytes = 0;
  std::vector<SourcePlan> sources;  ///< the inputs, then the operands
  std::vector<int> rings;           ///< one for each of the task's buffers
  std::vector<int> rooms;
  std::optional<int> outbox;       ///< a ring
  std::optional<Range> dram_ring;  ///< if its results go to DRAM
  std::vector<RoutePlan> routes;
  std::vector<RegionPlan> regions;
  Index vector_bytes = 0;                  ///< that an `ace` task drives
  std::optional<kernel::Routine> routine;  ///< absent where nothing is computed

  /// Calls `visit(positions, shift)` for each run of a step's results that a window keeps some of.
  /// The positions are the sample's, and a byte's place in the output plus `shift` is its place
  /// among the step's results.
  template <class Visit>
  void for_each_kept(Index step, const Window& window, Visit&& visit) const {
    scatter.for_each_run(nest_step(step).first, [&](Range run, Index first) {
      if (const Range positions = window.positions(run); !positions.empty())
        visit(positions, first - run.first);
    });
  }
  /// The same for a `part` of all those bytes together, such as one packet carries.
  template <class Visit>
  void for_each_kept(Index step, const Window& window, Range part, Visit&& visit) const {
    Index before = 0;
    for_each_kept(step, window, [&](Range positions, Index shift) {
      const Range wanted = overlap(positions, shifted(part, positions.first - before));
      if (!wanted.empty()) visit(wanted, shift);
      before += positions.size();
    });
  }
  /// The one step of the loop nest that `step` is.
  kernel::Steps nest_step(Index step) const { return {artifact::nest_step(*task, step % steps)}; }
};

struct NodePlan {
  const artifact::Program* program = nullptr;
  int node = 0;
  bool has_values = false;
  std::vector<TaskPlan> tasks;  ///< in the program's order
  std::vector<RingPlan> rings;
  std::vector<RoomPlan> rooms;
  std::vector<artifact::Resident> residents;
  std::unordered_map<int, int> room_by_id;
  std::unordered_map<int, LandingPlan> landing_by_route;
  std::vector<int> phases;       ///< that it takes in turn; none if all its tasks run at once
  std::vector<int> array_slots;  ///< the arrays in use, ascending
  bool serves_bursts = false;    ///< it is the DRAM node, and digital tiles reach into the DRAM
  Index sram_bytes_used = 0;
};

/// One plan for each terminal. They point into each other, so the vector may move but not be
/// copied.
std::vector<NodePlan> plan_nodes(const artifact::Job& job);

}  // namespace acim::soc
