#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim {

struct TrackInfo {
  enum class Kind { states, queue, marks };

  Kind kind;
  std::string block;                ///< "tile_3_1.adc"
  std::string name;                 ///< unique in the block
  std::vector<std::string> states;  ///< of a track of states
};

/// One file format. Each track's events come in order of time, but the tracks run apart.
class TraceWriter {
 public:
  virtual ~TraceWriter() = default;

  /// Tracks are numbered from 0 in the order of these calls.
  virtual void add_track(const TrackInfo& info) = 0;
  virtual void slice(int track, std::size_t state, std::string_view label, Range cycles) = 0;
  virtual void depth(int track, Cycle cycle, Index items) = 0;
  virtual void mark(int track, Cycle cycle, std::string_view label) = 0;
  virtual void flow(int from_track, Cycle from, int to_track, Cycle to) = 0;
  /// Throws InputError if the file is incomplete.
  virtual void finish(Range cycles) = 0;
};

/// Both throw InputError if the file cannot be made.
std::unique_ptr<TraceWriter> open_timeline(const std::string& file);
std::unique_ptr<TraceWriter> open_vcd(const std::string& file);

}  // namespace acim
