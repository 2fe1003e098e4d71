#include "acim/base/trace.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "base/trace_writer.hpp"

namespace acim {
namespace {

/// Whether the pattern matches the block or a module that holds it.
bool selects(const std::string& pattern, const std::string& block) {
  return matches_glob(pattern, block) || matches_glob(pattern + ".*", block);
}

bool holds(Range window, Cycle cycle) { return window.contains({cycle, cycle + 1}); }

/// Passes every event to each of the files.
class AllWriters final : public TraceWriter {
 public:
  void add(std::unique_ptr<TraceWriter> writer) { writers_.push_back(std::move(writer)); }

  void add_track(const TrackInfo& info) override {
    for (const auto& writer : writers_) writer->add_track(info);
  }
  void slice(int track, std::size_t state, std::string_view label, Range cycles) override {
    for (const auto& writer : writers_) writer->slice(track, state, label, cycles);
  }
  void depth(int track, Cycle cycle, Index items) override {
    for (const auto& writer : writers_) writer->depth(track, cycle, items);
  }
  void mark(int track, Cycle cycle, std::string_view label) override {
    for (const auto& writer : writers_) writer->mark(track, cycle, label);
  }
  void flow(int from_track, Cycle from, int to_track, Cycle to) override {
    for (const auto& writer : writers_) writer->flow(from_track, from, to_track, to);
  }
  void finish(Range cycles) override {
    for (const auto& writer : writers_) writer->finish(cycles);
  }

 private:
  std::vector<std::unique_ptr<TraceWriter>> writers_;
};

}  // namespace

Range parse_cycle_range(std::string_view text) {
  const std::size_t colon = text.find(':');
  Range cycles = TraceOptions{}.cycles;
  const auto read = [](std::string_view number, Cycle& cycle) {
    if (!number.empty()) cycle = parse_integer(number, 0, std::numeric_limits<Cycle>::max());
  };
  const std::string refusal = fmt::format(
      "'{}' is not a range of cycles; write FIRST:END with FIRST below END, as in 1000:5000, "
      "1000: or :5000",
      text);
  require(colon != std::string_view::npos, "{}", refusal);
  within(refusal, [&] {
    read(text.substr(0, colon), cycles.first);
    read(text.substr(colon + 1), cycles.end);
  });
  require(!cycles.empty(), "{}", refusal);
  return cycles;
}

void StateTrack::enter(std::size_t state, Cycle when, std::string_view label) {
  if (when > next_.first && (next_.state != open_.state || next_.label != open_.label)) {
    write(open_, next_.first);
    open_ = next_;
  }
  next_.state = state;
  next_.label = label;
  next_.first = when;
}

void StateTrack::close(Cycle end) {
  window_.end = std::min(window_.end, end);
  enter(0, std::max(end, next_.first), {});
  write(open_, next_.first);
}

void StateTrack::write(const Slice& slice, Cycle end) {
  const Range shown = overlap({slice.first, end}, window_);
  if (!shown.empty()) writer_.slice(track_, slice.state, slice.label, shown);
}

void QueueTrack::leave(Cycle now) {
  changes_.emplace(now + 1, -1);
  write_before(now);
}

void QueueTrack::write_before(Cycle end) {
  // Changes up to the window's first cycle are written as one, so they wait until all are known.
  while (!changes_.empty() && changes_.top().first < end) {
    const Cycle cycle = std::max(changes_.top().first, window_.first);
    for (; !changes_.empty() && changes_.top().first <= std::min(cycle, end - 1); changes_.pop()) {
      depth_ += changes_.top().second;
    }
    if (cycle >= end) {
      changes_.emplace(cycle, 0);
    } else if (cycle < window_.end && std::exchange(written_, depth_) != depth_) {
      writer_.depth(track_, cycle, depth_);
    }
  }
}

struct Trace::Parts {
  int add_track(TrackInfo::Kind kind, std::string_view block, std::string_view name,
                std::span<const std::string_view> states = {}) {
    const auto [entry, added] =
        tracks.try_emplace({std::string(block), std::string(name)}, tracks.size());
    if (added) {
      writers.add_track(
          {kind, entry->first.first, entry->first.second, {states.begin(), states.end()}});
    }
    return entry->second;
  }

  Range window;
  std::set<std::string, std::less<>> blocks;
  AllWriters writers;
  std::map<std::pair<std::string, std::string>, int> tracks;
  std::deque<StateTrack> state_tracks;
  std::deque<QueueTrack> queue_tracks;
  bool finished = false;
};

Trace::Trace(const TraceOptions& options, std::span<const std::string> blocks)
    : parts_(std::make_unique<Parts>()) {
  parts_->window = options.cycles;
  if (options.blocks.empty()) parts_->blocks.insert(blocks.begin(), blocks.end());
  for (const std::string& pattern : options.blocks) {
    bool matched = false;
    for (const std::string& block : blocks) {
      if (!selects(pattern, block)) continue;
      parts_->blocks.insert(block);
      matched = true;
    }
    require(matched,
            "no block to trace matches '{}'; blocks are named as in the counters, such as '{}'",
            pattern, blocks.empty() ? "" : blocks.front());
  }
  require(std::filesystem::path(options.timeline).lexically_normal() !=
              std::filesystem::path(options.vcd).lexically_normal(),
          "the timeline and the VCD need a file each, not both {}", options.vcd);
  if (!options.timeline.empty()) parts_->writers.add(open_timeline(options.timeline));
  if (!options.vcd.empty()) parts_->writers.add(open_vcd(options.vcd));
}

Trace::~Trace() = default;

bool Trace::covers(std::string_view block) const { return parts_->blocks.contains(block); }

StateTrack& Trace::add_states(std::string_view block, std::span<const std::string_view> states) {
  std::string name = "state";
  for (int count = 2; parts_->tracks.contains({std::string(block), name}); ++count) {
    name = fmt::format("state{}", count);
  }
  const int track = parts_->add_track(TrackInfo::Kind::states, block, name, states);
  return parts_->state_tracks.emplace_back(parts_->writers, track, parts_->window);
}

QueueTrack& Trace::add_queue(std::string_view block, std::string_view name) {
  const int track = parts_->add_track(TrackInfo::Kind::queue, block, name);
  return parts_->queue_tracks.emplace_back(parts_->writers, track, parts_->window);
}

void Trace::mark(std::string_view block, std::string_view track, Cycle cycle,
                 std::string_view label) {
  if (!holds(parts_->window, cycle)) return;
  parts_->writers.mark(parts_->add_track(TrackInfo::Kind::marks, block, track), cycle, label);
}

void Trace::flow(const Point& from, const Point& to) {
  const auto shown = [&](const Point& point) {
    return holds(parts_->window, point.cycle) && covers(point.block);
  };
  if (!shown(from) || !shown(to)) return;
  const int from_track = parts_->add_track(TrackInfo::Kind::marks, from.block, from.track);
  const int to_track = parts_->add_track(TrackInfo::Kind::marks, to.block, to.track);
  parts_->writers.flow(from_track, from.cycle, to_track, to.cycle);
}

void Trace::finish(Cycle end) {
  if (std::exchange(parts_->finished, true)) return;
  for (StateTrack& track : parts_->state_tracks) track.close(end);
  for (QueueTrack& track : parts_->queue_tracks) track.close(end);
  parts_->writers.finish(overlap(parts_->window, {0, end}));
  require(parts_->window.first < end,
          "the trace is empty: it starts in cycle {}, but the run ended in cycle {}",
          parts_->window.first, end);
}

void Trace::close(Cycle end) noexcept {
  try {
    finish(end);
  } catch (const std::exception&) {
    // The run has already failed, and that failure is the one to report.
  }
}

}  // namespace acim
