#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "acim/study/study.hpp"

/// Many runs that differ in parameters, models or seeds; docs/sweeps.md describes them.
namespace acim::study::sweep {

inline constexpr Index kMostPoints = 1'000'000;

/// Numbers between two ends, both included. With neither `count` nor `step`, all of them.
struct Span {
  double from = 0;
  double to = 0;
  std::optional<Index> count{};
  std::optional<double> step{};
  bool logarithmic = false;
};

/// Keys that change together: chip parameters, dim.NAME, or model, chip, seed, inputs, labels and
/// calib.
struct Axis {
  std::vector<std::string> keys;
  std::vector<std::vector<std::string>> values;  ///< each has one text for each key
  std::optional<Span> span;                      ///< instead of `values`, for a single key
  std::string place;                             ///< who asked, for messages
  std::filesystem::path folder;                  ///< where relative file names start from
};

enum class Sampling { grid, random, latin_hypercube };
inline constexpr std::array<std::string_view, 3> kSamplingNames{"grid", "random",
                                                                "latin_hypercube"};

struct Objective {
  std::string name;  ///< a field of the summary, or output_error
  bool maximise = false;
};

/// One of `count` equal parts of the points, counted from 1.
struct Shard {
  Index number = 1;
  Index count = 1;
};

struct Request {
  Request() { base.engine = Engine::timing; }

  RunRequest base;  ///< what the points have in common; `out` is the sweep's folder
  std::optional<Index> timing_samples;
  std::vector<Axis> axes;
  Sampling sampling = Sampling::grid;
  std::optional<Index> points;  ///< how many to draw, unless the sampling is a grid
  std::optional<Index> sampling_seed;
  std::vector<std::string> constraints;
  std::vector<Objective> objectives;  ///< by default accuracy, throughput, latency, energy and area
  std::optional<Engine> confirm;      ///< runs the points near the front again
  std::optional<double> margin;       ///< how near, as a share of each objective
  bool replace = false;  ///< the results of a different sweep in the folder may be deleted

  std::optional<Index> jobs;  ///< by default, one for each core
  double timeout_s = 3600;
  /// Either runs some points and writes no table; a later sweep of them all gathers the results.
  std::optional<Shard> shard;
  std::optional<Index> only_point;
};

/// From a sweep file, or with nothing yet to vary from a model or an artifact.
Request read_request(const std::filesystem::path& file);
/// Reads "KEY=A,B,C" or "KEY=A..B". It replaces an axis of that key alone.
void add_axis(Request& request, std::string_view text);
/// Reads "I/N".
Shard parse_shard(std::string_view text);
Engine parse_engine(std::string_view name);

struct Outcome {
  std::string text;     ///< a summary for people
  bool barren = false;  ///< the sweep is complete, and no point gave a result
};

/// Runs the points that the folder lacks, and writes its table. It forks the workers, so call it
/// from a process that has no other threads and has built no SystemC module.
Outcome run(const Request& request, const TimedEngine& timed);

}  // namespace acim::study::sweep
