#include "base/trace_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "acim/base/files.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/text.hpp"

namespace acim {
namespace {

class TextFile {
 public:
  /// Starts with `signature`, and replaces only a file that does too.
  TextFile(const std::string& name, std::string_view signature) : file_(name) {
    require_replaceable(name, signature);
    print("{}", signature);
  }

  template <class... Args>
  void print(fmt::format_string<const Args&...> format, const Args&... args) {
    fmt::vformat_to(fmt::appender(pending_), format, fmt::make_format_args(args...));
    if (pending_.size() >= kFlushBytes) flush();
  }

  void close() {
    flush();
    file_.commit();
  }

 private:
  static constexpr std::size_t kFlushBytes = 1 << 16;

  void flush() {
    file_.append(std::string_view(pending_.data(), pending_.size()));
    pending_.clear();
  }

  OutputFile file_;
  fmt::memory_buffer pending_;
};

std::string json_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
      escaped += fmt::format("\\u{:04x}", static_cast<int>(letter));
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

/// The format counts microseconds, and a cycle is drawn as one nanosecond.
std::string microseconds(Cycle cycles) {
  return fmt::format("{}.{:03}", cycles / 1000, cycles % 1000);
}

/// Chrome's trace-event JSON, written as the events come: a tile is a process, a track a thread.
class Timeline final : public TraceWriter {
 public:
  explicit Timeline(const std::string& file)
      : file_(file, R"({"displayTimeUnit":"ns","traceEvents":[)") {}

  void add_track(const TrackInfo& info) override {
    const std::size_t dot = info.block.find('.');
    const std::string inner = dot == std::string::npos ? info.block : info.block.substr(dot + 1);
    const std::string name = info.name == "state" ? inner : inner + "." + info.name;
    const int process = process_of(info.block.substr(0, dot));
    tracks_.push_back({process, ++last_id_, json_escaped(name), info.states});
    if (info.kind == TrackInfo::Kind::queue) return;
    event(R"("ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":"{}"}})", process,
          last_id_, tracks_.back().name);
  }

  void slice(int track, std::size_t state, std::string_view label, Range cycles) override {
    const std::string& name = tracks_[track].states[state];
    if (name == "idle") return;  // reads best as a gap
    complete(track, name, label.empty() ? name : fmt::format("{}: {}", name, label), cycles);
  }

  void depth(int track, Cycle cycle, Index items) override {
    event(R"("ph":"C","pid":{},"ts":{},"name":"{}","args":{{"queued":{}}})", tracks_[track].process,
          microseconds(cycle), tracks_[track].name, items);
  }

  void mark(int track, Cycle cycle, std::string_view label) override {
    complete(track, "packet", label, {cycle, cycle + 1});
  }

  void flow(int from_track, Cycle from, int to_track, Cycle to) override {
    ++flows_;
    flow_end(R"("s")", from_track, from);
    flow_end(R"("f","bp":"e")", to_track, to);
  }

  void finish(Range /*cycles*/) override {
    file_.print("\n]}}\n");
    file_.close();
  }

 private:
  struct Track {
    int process;
    int thread;
    std::string name;
    std::vector<std::string> states;
  };

  template <class... Args>
  void event(fmt::format_string<const Args&...> members, const Args&... args) {
    file_.print("{}\n{{", std::exchange(separator_, ","));
    file_.print(members, args...);
    file_.print("}}");
  }

  int process_of(const std::string& name) {
    const auto [entry, added] = processes_.try_emplace(name, last_id_ + 1);
    if (added) {
      event(R"("ph":"M","pid":{},"name":"process_name","args":{{"name":"{}"}})", ++last_id_,
            json_escaped(name));
    }
    return entry->second;
  }

  void complete(int track, std::string_view category, std::string_view name, Range cycles) {
    event(R"("ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":"{}")",
          tracks_[track].process, tracks_[track].thread, microseconds(cycles.first),
          microseconds(cycles.size()), category, json_escaped(name));
  }

  void flow_end(std::string_view phase, int track, Cycle cycle) {
    event(R"("ph":{},"pid":{},"tid":{},"ts":{},"id":{},"cat":"packet","name":"packet")", phase,
          tracks_[track].process, tracks_[track].thread, microseconds(cycle), flows_);
  }

  TextFile file_;
  const char* separator_ = "";
  std::map<std::string, int> processes_;
  std::vector<Track> tracks_;
  int last_id_ = 0;  ///< processes and threads share one series
  Index flows_ = 0;
};

/// A value change dump: a wire for each state, and an integer for each queue. The format needs one
/// order of time over all tracks, so the changes wait in memory until the end.
class Vcd final : public TraceWriter {
 public:
  explicit Vcd(const std::string& file) : file_(file, "$version acimsim $end\n") {}

  void add_track(const TrackInfo& info) override {
    first_signal_.push_back(static_cast<int>(signals_.size()));
    if (info.kind == TrackInfo::Kind::queue)
      signals_.push_back({info.block, info.name, kDepthBits});
    for (const std::string& state : info.states) {
      signals_.push_back({info.block, info.name == "state" ? state : info.name + "_" + state, 1});
    }
  }

  void slice(int track, std::size_t state, std::string_view /*label*/, Range cycles) override {
    const int signal = first_signal_[track] + static_cast<int>(state);
    changes_.push_back({cycles.first, signal, 1});
    changes_.push_back({cycles.end, signal, 0});
  }

  void depth(int track, Cycle cycle, Index items) override {
    changes_.push_back({cycle, first_signal_[track], static_cast<int>(items)});
  }

  void mark(int /*track*/, Cycle /*cycle*/, std::string_view /*label*/) override {}
  void flow(int /*from_track*/, Cycle /*from*/, int /*to_track*/, Cycle /*to*/) override {}

  void finish(Range cycles) override {
    file_.print("$comment One time step is one cycle. $end\n");
    file_.print("$timescale 1ns $end\n");
    declare_signals();
    file_.print("$enddefinitions $end\n");
    write_changes(cycles);
    file_.close();
  }

 private:
  static constexpr int kDepthBits = 32;

  struct Signal {
    std::string block;
    std::string name;
    int bits;
  };
  struct Change {
    Cycle cycle;
    int signal;
    int value;
  };

  void declare_signals() {
    std::map<std::vector<std::string>, std::vector<int>> by_scope;
    for (int signal = 0; signal < std::ssize(signals_); ++signal) {
      by_scope[split(signals_[signal].block, '.')].push_back(signal);
    }
    std::span<const std::string> open;
    for (const auto& [scopes, members] : by_scope) {
      const auto [kept, added] = std::ranges::mismatch(open, scopes);
      leave_scopes(open.end() - kept);
      for (auto scope = added; scope != scopes.end(); ++scope) {
        file_.print("$scope module {} $end\n", *scope);
      }
      for (const int signal : members) {
        file_.print("$var wire {} s{:x} {} $end\n", signals_[signal].bits, signal,
                    signals_[signal].name);
      }
      open = scopes;
    }
    leave_scopes(std::ssize(open));
  }

  void leave_scopes(Index count) {
    for (Index i = 0; i < count; ++i) file_.print("$upscope $end\n");
  }

  void write_changes(Range cycles) {
    std::vector<Change> start;
    start.reserve(signals_.size());
    for (int signal = 0; signal < std::ssize(signals_); ++signal) {
      start.push_back({cycles.first, signal, 0});
    }
    changes_.insert(changes_.begin(), start.begin(), start.end());
    const auto key = [](const Change& change) { return std::tie(change.cycle, change.signal); };
    std::ranges::stable_sort(changes_, {}, key);

    std::vector<int> values(signals_.size(), -1);
    Cycle written = -1;
    for (std::size_t i = 0; i < changes_.size() && changes_[i].cycle < cycles.end; ++i) {
      const Change& change = changes_[i];
      if (i + 1 < changes_.size() && key(changes_[i + 1]) == key(change)) continue;
      if (std::exchange(values[change.signal], change.value) == change.value) continue;
      if (std::exchange(written, change.cycle) != change.cycle) file_.print("#{}\n", change.cycle);
      if (signals_[change.signal].bits == 1) {
        file_.print("{}s{:x}\n", change.value, change.signal);
      } else {
        file_.print("b{:b} s{:x}\n", change.value, change.signal);
      }
    }
    file_.print("#{}\n", cycles.end);
  }

  TextFile file_;
  std::vector<Signal> signals_;
  std::vector<int> first_signal_;  ///< by track
  std::vector<Change> changes_;
};

}  // namespace

std::unique_ptr<TraceWriter> open_timeline(const std::string& file) {
  return std::make_unique<Timeline>(file);
}

std::unique_ptr<TraceWriter> open_vcd(const std::string& file) {
  return std::make_unique<Vcd>(file);
}

}  // namespace acim
