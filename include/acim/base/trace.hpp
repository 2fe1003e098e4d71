#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <queue>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim {

/// What to record of a timed run. With neither file, nothing is.
struct TraceOptions {
  std::string timeline{};  ///< a file for Perfetto, in Chrome's JSON format
  std::string vcd{};
  /// Patterns (*, ?) over block paths; one that matches a tile selects all its blocks. Empty for
  /// all.
  std::vector<std::string> blocks{};
  Range cycles{0, std::numeric_limits<Cycle>::max()};

  bool wanted() const { return !timeline.empty() || !vcd.empty(); }
};

/// Reads "A:B", the cycles from A up to but not including B; either may be left out.
Range parse_cycle_range(std::string_view text);

class TraceWriter;

/// Turns an engine's changes of state into slices, joining equal neighbours.
class StateTrack {
 public:
  StateTrack(TraceWriter& writer, int track, Range window)
      : writer_(writer), track_(track), window_(window) {}

  /// `when` never goes back.
  void enter(std::size_t state, Cycle when, std::string_view label);
  void close(Cycle end);

 private:
  struct Slice {
    std::size_t state = 0;
    std::string label;
    Cycle first = 0;
  };

  void write(const Slice& slice, Cycle end);

  TraceWriter& writer_;
  int track_;
  Range window_;
  Slice open_;  ///< not yet written, since the next may continue it
  Slice next_;  ///< entered last, and perhaps left in the same cycle
};

/// Turns a queue's arrivals, which are known ahead, and its departures into a depth: the items
/// that are in it during a cycle, those that leave in that cycle included.
class QueueTrack {
 public:
  QueueTrack(TraceWriter& writer, int track, Range window)
      : writer_(writer), track_(track), window_(window) {}

  void arrive(Cycle due) { changes_.emplace(due, 1); }
  /// `now` never goes back.
  void leave(Cycle now);
  void close(Cycle end) { write_before(end + 1); }

 private:
  using Change = std::pair<Cycle, int>;

  void write_before(Cycle end);

  TraceWriter& writer_;
  int track_;
  Range window_;
  std::priority_queue<Change, std::vector<Change>, std::greater<>> changes_;
  Index depth_ = 0;
  Index written_ = 0;
};

/// The sink for a run's events. A block that is not traced holds a null pointer to it or to its
/// tracks, and so pays one untaken branch for an event.
class Trace {
 public:
  /// A mark made earlier.
  struct Point {
    std::string_view block;
    std::string_view track;
    Cycle cycle;
  };

  /// Throws InputError if a file cannot be written, or a pattern matches none of `blocks`.
  Trace(const TraceOptions& options, std::span<const std::string> blocks);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  bool covers(std::string_view block) const;

  StateTrack& add_states(std::string_view block, std::span<const std::string_view> states);
  QueueTrack& add_queue(std::string_view block, std::string_view name);
  /// An event that lasts one cycle, on a track of the block's that is made on first use.
  void mark(std::string_view block, std::string_view track, Cycle cycle, std::string_view label);
  /// An arrow, if both ends are in the trace.
  void flow(const Point& from, const Point& to);

  /// Completes the files, and throws InputError if writing failed.
  void finish(Cycle end);
  /// Completes the files as far as it can, unless that is done.
  void close(Cycle end) noexcept;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace acim
