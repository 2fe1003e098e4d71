#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "acim/config/chip.hpp"
#include "acim/result/counter.hpp"
#include "acim/result/generation.hpp"

/// All that a run says, as result.json holds it; docs/results.md defines each field. What an engine
/// cannot know is absent.
namespace acim::result {

struct Summary {
  Index samples = 0;
  std::optional<Index> batch;  ///< the inferences in a sample, if more than one
  std::optional<Cycle> latency_cycles;
  std::optional<double> latency_s;
  std::optional<double> interval_cycles;
  std::optional<double> inferences_per_s;
  std::optional<double> tops;
  std::optional<double> tops_per_w;
  std::optional<double> energy_per_inference_j;
  std::optional<double> analog_energy_per_inference_j;
  std::optional<double> unassigned_energy_j;  ///< of an inference, in no layer
  std::optional<double> power_w;
  std::optional<double> peak_power_w;
  std::optional<double> static_power_w;
  std::optional<double> temperature_k;
  std::optional<double> area_mm2;
  std::optional<double> programming_energy_j;
  std::optional<double> programming_time_s;
  std::optional<Index> programming_pulses;
  std::optional<Index> unverified_cells;
  std::optional<Index> stuck_cells;
  std::optional<Index> dead_rows;
  std::optional<Index> dead_columns;
  std::optional<Index> remapped_columns;
  std::optional<Cycle> launch_cycles;
  std::optional<Cycle> run_cycles;  ///< from the launch until the chip is quiet
  std::optional<double> top1;
  std::optional<double> top1_float;
  std::optional<double> perplexity;
  std::optional<double> perplexity_float;
  std::optional<double> float_error;  ///< RMS, over the float output's standard deviation
  std::optional<Index> float_error_samples;
  /// Of a run with analog error: the ideal chip's figures, and the error against that chip.
  std::optional<double> top1_quantised;
  std::optional<double> perplexity_quantised;
  std::optional<double> quantisation_error;
  std::optional<double> analog_error;
  Index macs = 0;
  std::optional<Index> digital_macs;  ///< those on systolic arrays
  std::optional<Index> tiles;
  std::optional<Index> digital_tiles;  ///< among `tiles`
  std::optional<Index> arrays;
  std::optional<double> occupancy;
  std::optional<Index> phases;         ///< that take turns on the tiles, if more than one
  std::optional<Index> phase_samples;  ///< in each turn
  std::optional<Index> conversions;
  std::optional<Index> saturations;
  std::optional<std::string> bottleneck;
  std::optional<std::string> bottleneck_block;
  std::optional<double> bottleneck_busy;

  void set_batch(Index inferences) {
    batch = inferences > 1 ? std::optional(inferences) : std::nullopt;
  }
  double inferences_in_sample() const { return static_cast<double>(batch.value_or(1)); }
  /// Sets `inferences_per_s` and `tops`.
  void set_rate(double samples_per_s);
};

struct Layer {
  std::string name;
  std::string kind;
  Index macs = 0;
  std::vector<std::string> nodes;   ///< "tile_3_1", "host"
  std::vector<std::string> arrays;  ///< as in the counters: "tile_3_1" or "tile_3_1.ace_5"
  Index replicas = 1;
  std::optional<Index> packed_pixels;  ///< in a firing, each with a copy of the weights, if several
  std::optional<Index> phase;          ///< from 0, in a program that has several
  std::optional<std::string> unit;     ///< of a product: "analog", "digital", "simd" or "host"
  std::optional<std::string> format;
  std::optional<std::string> dataflow;
  std::optional<Index> block_rows;
  std::optional<Index> block_columns;
  std::optional<Index> block_depth;
  std::optional<Index> weights;
  std::optional<double> occupancy;
  std::optional<double> adc_range_least;
  std::optional<double> adc_range_most;
  std::optional<double> adc_range_used;
  std::optional<Index> firings;
  std::optional<Index> conversions;
  std::optional<Index> saturations;
  std::optional<Cycle> array_cycles;
  std::optional<Cycle> simd_cycles;
  std::optional<Cycle> systolic_cycles;
  std::optional<double> utilisation;  ///< of the cells, while its systolic arrays are busy
  std::optional<Index> dram_bytes;    ///< in a sample, by its digital tiles
  std::optional<double> busy;
  std::optional<Cycle> start_cycle;
  std::optional<Cycle> end_cycle;
  std::optional<double> error;
  std::optional<double> own_error;
  std::optional<double> snr_db;
  std::optional<double> own_snr_db;
  std::optional<double> energy_j;  ///< in an inference: the sum of the next three
  std::optional<double> analog_energy_j;
  std::optional<double> digital_energy_j;
  std::optional<double> static_energy_j;
  std::optional<double> area_mm2;
};

/// All blocks of one kind. Energies are those of one inference.
struct BlockCost {
  std::string name;
  double area_mm2 = 0;
  double static_w = 0;
  std::optional<double> dynamic_j;
  std::optional<double> energy_j;  ///< dynamic and static
};

/// Means over equal windows of time, from reset.
struct PowerTrace {
  Cycle window_cycles = 0;
  std::vector<double> total_w;
  std::vector<double> analog_w;
  std::vector<double> digital_w;
  std::vector<double> temperature_k;  ///< at each window's end
};

/// The busiest resource of one kind.
struct Bound {
  std::string resource;
  std::string place;
  std::string layer;  ///< that takes most of it; empty if only credits do
  double cycles = 0;  ///< in each sample
};

/// How much of a node's SRAM the program needs.
struct SramUse {
  std::string name;  ///< "tile_3_1", "host", "dram"
  Index bytes = 0;
  Index capacity_bytes = 0;
};

/// A change to the chip that the estimator has tried.
struct Advice {
  std::vector<std::string> settings;  ///< as --set takes them
  std::string measure;                ///< "interval" or "latency"
  double speedup = 1;                 ///< the present cycles over those with the change
  bool remapped = false;              ///< or else the program is the same
};

/// A quantity over chip instances.
struct Statistic {
  double mean = 0;
  std::optional<double> deviation;
  std::optional<double> confidence95;  ///< half the width of the interval about the mean
  std::vector<double> trials;
};

/// What one variant of the chip does to the first output.
struct Outcome {
  std::string name;
  std::optional<Statistic> top1;
  Statistic output_error;
};

struct Experiments {
  Index trials = 1;
  std::optional<double> top1_ideal;
  Outcome chip;
  std::optional<std::string> over_key;
  std::vector<Outcome> over;
  /// The error budget: each effect and each layer alone on an otherwise ideal chip, worst first.
  std::vector<Outcome> effects;
  std::vector<Outcome> layers;
  /// The whole chip, with one copy of each block in place of its replicas.
  std::optional<Outcome> without_replicas{};
  /// With no analog error, and against the float model: the chip's precision, then its parts.
  std::optional<std::vector<Outcome>> quantisation{};
};

/// The queries' latencies. A percentile is absent unless some query lies above it.
struct Latencies {
  double mean_s = 0;
  double least_s = 0;
  double most_s = 0;
  std::optional<double> p50_s;
  std::optional<double> p90_s;
  std::optional<double> p99_s;
  std::optional<double> p99_9_s;
  double tail_percentile = 0;             ///< that the scenario is judged at: 90 or 99
  std::optional<double> tail_estimate_s;  ///< above that percentile, with 99 % confidence
  double bin_s = 0;
  std::vector<Index> histogram;  ///< queries in each bin, from `least_s` on
};

/// A run of the server scenario, against its latency bound.
struct ServerTrial {
  double qps = 0;
  std::optional<double> p99_s;
  Index late_queries = 0;
  std::string verdict;  ///< "met", "missed", "overloaded" or "undecided"
  std::optional<Index> queries{};
};

/// A run under a pattern of arrivals.
struct Scenario {
  std::string name;
  Index queries = 0;
  Index samples_per_query = 1;
  double duration_s = 0;
  double achieved_qps = 0;
  std::optional<Latencies> latency;
  std::optional<double> qps;  ///< of the arrivals
  std::optional<double> saturation_qps;
  std::optional<double> latency_bound_s;
  std::optional<Index> late_queries;
  std::optional<std::string> verdict;
  std::optional<std::vector<ServerTrial>> search;
};

/// An analog layer that could move to the digital tiles.
struct Candidate {
  std::string name;
  double output_error = 0;  ///< with analog error in this layer alone
  bool moved = false;
  std::optional<double> figure;  ///< with it and all before it moved, if that was tried
};

/// How layers were moved to the digital tiles to reach a target.
struct Assignment {
  std::string measure;  ///< "top1", "float_error" or "perplexity"
  double target = 0;
  bool met = false;
  double before = 0;
  double after = 0;
  std::string chosen_on;  ///< "calib" or "inputs"
  Index samples = 0;
  Index compilations = 0;
  std::vector<Candidate> layers;      ///< the most sensitive first
  std::vector<std::string> settings;  ///< as --set takes them
};

struct OutputFileName {
  std::string tensor;
  std::string file;
};

struct Definition {
  std::string unit;
  std::string meaning;
};

struct Result {
  std::string engine;
  Index seed = 0;
  bool ideal = false;
  std::vector<std::string> notes;  ///< what was decided for the user
  std::vector<OutputFileName> outputs;
  config::Chip chip;
  /// Digests of a user's device and firmware files, by the parameter that names each.
  std::optional<std::map<std::string, std::string>> files;
  /// Of what the run read and computed: "model", "inputs", "labels", "prompt", "outputs".
  std::optional<std::map<std::string, std::string>> digests;
  Summary summary;
  std::vector<Layer> layers;
  std::vector<BlockCost> blocks;
  std::optional<PowerTrace> power;
  std::vector<Bound> bounds;   ///< of a compilation or a timed run, the tightest first
  std::vector<SramUse> sram;   ///< of the nodes that use any
  std::vector<Advice> advice;  ///< the largest gain first
  std::optional<Experiments> experiments;
  std::optional<Scenario> scenario;
  std::optional<Assignment> assignment;
  std::optional<Generation> generation;
  std::map<std::string, Index> counters;
  std::map<std::string, Definition> definitions;  ///< by generic_path

  void add_counters(const Readings& readings);
};

/// A path without the numbers of its blocks: "tile_3_1.ace_5.adc.rounds" gives
/// "tile.ace.adc.rounds".
std::string generic_path(std::string_view path);

}  // namespace acim::result
