#include "acim/result/file.hpp"

#include <nlohmann/json.hpp>

#include "acim/base/error.hpp"
#include "acim/base/json.hpp"
#include "acim/config/io.hpp"

namespace acim::result {
namespace {

constexpr Index kFormatVersion = 1;

template <class T>
using Kind = std::type_identity<T>;

// Each record's keys, in the order of the file, for both writing and reading.

void members(Kind<Summary> /*kind*/, auto visit) {
  visit("samples", &Summary::samples);
  visit("batch", &Summary::batch);
  visit("latency_cycles", &Summary::latency_cycles);
  visit("latency_s", &Summary::latency_s);
  visit("interval_cycles", &Summary::interval_cycles);
  visit("inferences_per_s", &Summary::inferences_per_s);
  visit("tops", &Summary::tops);
  visit("tops_per_w", &Summary::tops_per_w);
  visit("energy_per_inference_j", &Summary::energy_per_inference_j);
  visit("analog_energy_per_inference_j", &Summary::analog_energy_per_inference_j);
  visit("unassigned_energy_j", &Summary::unassigned_energy_j);
  visit("power_w", &Summary::power_w);
  visit("peak_power_w", &Summary::peak_power_w);
  visit("static_power_w", &Summary::static_power_w);
  visit("temperature_k", &Summary::temperature_k);
  visit("area_mm2", &Summary::area_mm2);
  visit("programming_energy_j", &Summary::programming_energy_j);
  visit("programming_time_s", &Summary::programming_time_s);
  visit("programming_pulses", &Summary::programming_pulses);
  visit("unverified_cells", &Summary::unverified_cells);
  visit("stuck_cells", &Summary::stuck_cells);
  visit("dead_rows", &Summary::dead_rows);
  visit("dead_columns", &Summary::dead_columns);
  visit("remapped_columns", &Summary::remapped_columns);
  visit("launch_cycles", &Summary::launch_cycles);
  visit("run_cycles", &Summary::run_cycles);
  visit("top1", &Summary::top1);
  visit("top1_float", &Summary::top1_float);
  visit("perplexity", &Summary::perplexity);
  visit("perplexity_float", &Summary::perplexity_float);
  visit("float_error", &Summary::float_error);
  visit("float_error_samples", &Summary::float_error_samples);
  visit("top1_quantised", &Summary::top1_quantised);
  visit("perplexity_quantised", &Summary::perplexity_quantised);
  visit("quantisation_error", &Summary::quantisation_error);
  visit("analog_error", &Summary::analog_error);
  visit("macs", &Summary::macs);
  visit("digital_macs", &Summary::digital_macs);
  visit("tiles", &Summary::tiles);
  visit("digital_tiles", &Summary::digital_tiles);
  visit("arrays", &Summary::arrays);
  visit("occupancy", &Summary::occupancy);
  visit("phases", &Summary::phases);
  visit("phase_samples", &Summary::phase_samples);
  visit("conversions", &Summary::conversions);
  visit("saturations", &Summary::saturations);
  visit("bottleneck", &Summary::bottleneck);
  visit("bottleneck_block", &Summary::bottleneck_block);
  visit("bottleneck_busy", &Summary::bottleneck_busy);
}

void members(Kind<Layer> /*kind*/, auto visit) {
  visit("name", &Layer::name);
  visit("kind", &Layer::kind);
  visit("macs", &Layer::macs);
  visit("nodes", &Layer::nodes);
  visit("arrays", &Layer::arrays);
  visit("replicas", &Layer::replicas);
  visit("packed_pixels", &Layer::packed_pixels);
  visit("phase", &Layer::phase);
  visit("unit", &Layer::unit);
  visit("format", &Layer::format);
  visit("dataflow", &Layer::dataflow);
  visit("block_rows", &Layer::block_rows);
  visit("block_columns", &Layer::block_columns);
  visit("block_depth", &Layer::block_depth);
  visit("weights", &Layer::weights);
  visit("occupancy", &Layer::occupancy);
  visit("adc_range_least", &Layer::adc_range_least);
  visit("adc_range_most", &Layer::adc_range_most);
  visit("adc_range_used", &Layer::adc_range_used);
  visit("firings", &Layer::firings);
  visit("conversions", &Layer::conversions);
  visit("saturations", &Layer::saturations);
  visit("array_cycles", &Layer::array_cycles);
  visit("simd_cycles", &Layer::simd_cycles);
  visit("systolic_cycles", &Layer::systolic_cycles);
  visit("utilisation", &Layer::utilisation);
  visit("dram_bytes", &Layer::dram_bytes);
  visit("busy", &Layer::busy);
  visit("start_cycle", &Layer::start_cycle);
  visit("end_cycle", &Layer::end_cycle);
  visit("error", &Layer::error);
  visit("own_error", &Layer::own_error);
  visit("snr_db", &Layer::snr_db);
  visit("own_snr_db", &Layer::own_snr_db);
  visit("energy_j", &Layer::energy_j);
  visit("analog_energy_j", &Layer::analog_energy_j);
  visit("digital_energy_j", &Layer::digital_energy_j);
  visit("static_energy_j", &Layer::static_energy_j);
  visit("area_mm2", &Layer::area_mm2);
}

void members(Kind<BlockCost> /*kind*/, auto visit) {
  visit("name", &BlockCost::name);
  visit("area_mm2", &BlockCost::area_mm2);
  visit("static_w", &BlockCost::static_w);
  visit("dynamic_j", &BlockCost::dynamic_j);
  visit("energy_j", &BlockCost::energy_j);
}

void members(Kind<PowerTrace> /*kind*/, auto visit) {
  visit("window_cycles", &PowerTrace::window_cycles);
  visit("total_w", &PowerTrace::total_w);
  visit("analog_w", &PowerTrace::analog_w);
  visit("digital_w", &PowerTrace::digital_w);
  visit("temperature_k", &PowerTrace::temperature_k);
}

void members(Kind<Bound> /*kind*/, auto visit) {
  visit("resource", &Bound::resource);
  visit("place", &Bound::place);
  visit("layer", &Bound::layer);
  visit("cycles", &Bound::cycles);
}

void members(Kind<SramUse> /*kind*/, auto visit) {
  visit("name", &SramUse::name);
  visit("bytes", &SramUse::bytes);
  visit("capacity_bytes", &SramUse::capacity_bytes);
}

void members(Kind<Advice> /*kind*/, auto visit) {
  visit("settings", &Advice::settings);
  visit("measure", &Advice::measure);
  visit("speedup", &Advice::speedup);
  visit("remapped", &Advice::remapped);
}

void members(Kind<Statistic> /*kind*/, auto visit) {
  visit("mean", &Statistic::mean);
  visit("deviation", &Statistic::deviation);
  visit("confidence95", &Statistic::confidence95);
  visit("trials", &Statistic::trials);
}

void members(Kind<Outcome> /*kind*/, auto visit) {
  visit("name", &Outcome::name);
  visit("top1", &Outcome::top1);
  visit("output_error", &Outcome::output_error);
}

void members(Kind<Experiments> /*kind*/, auto visit) {
  visit("trials", &Experiments::trials);
  visit("top1_ideal", &Experiments::top1_ideal);
  visit("chip", &Experiments::chip);
  visit("over_key", &Experiments::over_key);
  visit("over", &Experiments::over);
  visit("effects", &Experiments::effects);
  visit("layers", &Experiments::layers);
  visit("without_replicas", &Experiments::without_replicas);
  visit("quantisation", &Experiments::quantisation);
}

void members(Kind<Latencies> /*kind*/, auto visit) {
  visit("mean_s", &Latencies::mean_s);
  visit("least_s", &Latencies::least_s);
  visit("most_s", &Latencies::most_s);
  visit("p50_s", &Latencies::p50_s);
  visit("p90_s", &Latencies::p90_s);
  visit("p99_s", &Latencies::p99_s);
  visit("p99_9_s", &Latencies::p99_9_s);
  visit("tail_percentile", &Latencies::tail_percentile);
  visit("tail_estimate_s", &Latencies::tail_estimate_s);
  visit("bin_s", &Latencies::bin_s);
  visit("histogram", &Latencies::histogram);
}

void members(Kind<ServerTrial> /*kind*/, auto visit) {
  visit("qps", &ServerTrial::qps);
  visit("queries", &ServerTrial::queries);
  visit("p99_s", &ServerTrial::p99_s);
  visit("late_queries", &ServerTrial::late_queries);
  visit("verdict", &ServerTrial::verdict);
}

void members(Kind<Scenario> /*kind*/, auto visit) {
  visit("name", &Scenario::name);
  visit("queries", &Scenario::queries);
  visit("samples_per_query", &Scenario::samples_per_query);
  visit("duration_s", &Scenario::duration_s);
  visit("achieved_qps", &Scenario::achieved_qps);
  visit("latency", &Scenario::latency);
  visit("qps", &Scenario::qps);
  visit("saturation_qps", &Scenario::saturation_qps);
  visit("latency_bound_s", &Scenario::latency_bound_s);
  visit("late_queries", &Scenario::late_queries);
  visit("verdict", &Scenario::verdict);
  visit("search", &Scenario::search);
}

void members(Kind<Candidate> /*kind*/, auto visit) {
  visit("name", &Candidate::name);
  visit("output_error", &Candidate::output_error);
  visit("moved", &Candidate::moved);
  visit("figure", &Candidate::figure);
}

void members(Kind<Assignment> /*kind*/, auto visit) {
  visit("measure", &Assignment::measure);
  visit("target", &Assignment::target);
  visit("met", &Assignment::met);
  visit("before", &Assignment::before);
  visit("after", &Assignment::after);
  visit("chosen_on", &Assignment::chosen_on);
  visit("samples", &Assignment::samples);
  visit("compilations", &Assignment::compilations);
  visit("layers", &Assignment::layers);
  visit("settings", &Assignment::settings);
}

void members(Kind<Phase> /*kind*/, auto visit) {
  visit("chunk", &Phase::chunk);
  visit("simulated_steps", &Phase::simulated_steps);
  visit("cycles", &Phase::cycles);
  visit("time_s", &Phase::time_s);
  visit("tokens_per_s", &Phase::tokens_per_s);
  visit("energy_j", &Phase::energy_j);
  visit("static_j", &Phase::static_j);
  visit("dynamic_j", &Phase::dynamic_j);
  visit("macs", &Phase::macs);
  visit("busiest_block", &Phase::busiest_block);
  visit("busy", &Phase::busy);
}

void members(Kind<Generation> /*kind*/, auto visit) {
  visit("batch", &Generation::batch);
  visit("prompt_tokens", &Generation::prompt_tokens);
  visit("new_tokens", &Generation::new_tokens);
  visit("context", &Generation::context);
  visit("time_to_first_token_s", &Generation::time_to_first_token_s);
  visit("tokens_per_s", &Generation::tokens_per_s);
  visit("energy_per_token_j", &Generation::energy_per_token_j);
  visit("perplexity", &Generation::perplexity);
  visit("perplexity_float", &Generation::perplexity_float);
  visit("scored_tokens", &Generation::scored_tokens);
  visit("cache_bytes_per_token", &Generation::cache_bytes_per_token);
  visit("cache_bytes", &Generation::cache_bytes);
  visit("cache_home", &Generation::cache_home);
  visit("layers", &Generation::layers);
  visit("simulated_layers", &Generation::simulated_layers);
  visit("prefill", &Generation::prefill);
  visit("decode", &Generation::decode);
  visit("tokens", &Generation::tokens);
}

void members(Kind<OutputFileName> /*kind*/, auto visit) {
  visit("tensor", &OutputFileName::tensor);
  visit("file", &OutputFileName::file);
}

void members(Kind<Definition> /*kind*/, auto visit) {
  visit("unit", &Definition::unit);
  visit("meaning", &Definition::meaning);
}

void members(Kind<Result> /*kind*/, auto visit) {
  visit("engine", &Result::engine);
  visit("seed", &Result::seed);
  visit("ideal", &Result::ideal);
  visit("notes", &Result::notes);
  visit("outputs", &Result::outputs);
  visit("chip", &Result::chip);
  visit("files", &Result::files);
  visit("digests", &Result::digests);
  visit("summary", &Result::summary);
  visit("generation", &Result::generation);
  visit("layers", &Result::layers);
  visit("bounds", &Result::bounds);
  visit("sram", &Result::sram);
  visit("advice", &Result::advice);
  visit("blocks", &Result::blocks);
  visit("power", &Result::power);
  visit("experiments", &Result::experiments);
  visit("scenario", &Result::scenario);
  visit("assignment", &Result::assignment);
  visit("counters", &Result::counters);
  visit("definitions", &Result::definitions);
}

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Dictionary = requires {
  typename T::mapped_type;
};
template <class T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;

/// Lists that a file leaves out where they are empty.
template <class T>
concept Omissible = std::is_same_v<T, std::vector<Bound>> ||
    std::is_same_v<T, std::vector<SramUse>> || std::is_same_v<T, std::vector<Advice>>;

/// An object that grows copies all that it holds.
void make_room(Json& object, std::size_t members) {
  object.get_ref<Json::object_t&>().reserve(object.size() + members);
}

template <class T>
Json write(const T& value, Json json = Json::object()) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    json = value;
  } else if constexpr (std::is_same_v<T, config::Chip>) {
    json = config::chip_to_json(value, config::FileNames::without_folder);
  } else if constexpr (Optional<T>) {
    json = value ? write(*value) : Json();
  } else if constexpr (Dictionary<T>) {
    make_room(json, value.size());
    for (const auto& [key, item] : value) append_member(json, key, write(item));
  } else if constexpr (List<T>) {
    json = Omissible<T> && value.empty() ? Json() : Json::array();
    for (const auto& item : value) json.push_back(write(item));
  } else {
    std::size_t count = 0;
    members(Kind<T>(), [&](const char* /*key*/, auto /*member*/) { ++count; });
    make_room(json, count);
    members(Kind<T>(), [&](const char* key, auto member) {
      Json written = write(value.*member);
      if (!written.is_null()) append_member(json, key, std::move(written));
    });
  }
  return json;
}

template <class T>
void read(const JsonReader& json, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = json.flag();
  } else if constexpr (std::is_same_v<T, Index>) {
    value = json.integer();
  } else if constexpr (std::is_same_v<T, double>) {
    value = json.number();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = json.text();
  } else if constexpr (std::is_same_v<T, config::Chip>) {
    value = config::chip_from_json(json);
  } else if constexpr (Optional<T>) {
    read(json, value.emplace());
  } else if constexpr (Dictionary<T>) {
    for (const JsonReader& item : json.members()) read(item, value[item.key()]);
  } else if constexpr (List<T>) {
    for (const JsonReader& item : json.items()) read(item, value.emplace_back());
  } else {
    members(Kind<T>(), [&]<class Member>(const char* key, Member T::*member) {
      if (!(Optional<Member> || Omissible<Member>) || json.find(key))
        read(json[key], value.*member);
    });
  }
}

}  // namespace

std::string format_result(const Result& result) {
  return format_json(write(result, Json{{"format_version", kFormatVersion}}));
}

Json summary_to_json(const Summary& summary) { return write(summary); }

std::vector<std::string> summary_keys() {
  std::vector<std::string> keys;
  members(Kind<Summary>(), [&](const char* key, auto /*member*/) { keys.emplace_back(key); });
  return keys;
}

Result read_result(const std::filesystem::path& file) {
  const JsonReader json = JsonReader::open(file);
  if (const JsonReader version = json["format_version"]; version.integer() != kFormatVersion) {
    version.refuse(fmt::format("this acimsim reads only version {}; run again", kFormatVersion));
  }
  Result result;
  read(json, result);
  return result;
}

}  // namespace acim::result
