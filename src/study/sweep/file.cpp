#include "study/sweep/file.hpp"

#include <algorithm>

#include "acim/base/text.hpp"
#include "study/schema/settings.hpp"
#include "study/sweep/row.hpp"
#include "study/sweep/space.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;

constexpr Index kMostSamples = 1'000'000'000;
constexpr std::array<std::string_view, 2> kScaleNames{"linear", "log"};
constexpr std::array<std::string_view, 2> kGoalNames{"min", "max"};

/// Keys may be nested or dotted, as in a chip's file.
void collect_settings(const JsonReader& json, const std::string& prefix, const fs::path& folder,
                      std::vector<config::Setting>& settings) {
  for (const JsonReader& member : json.members()) {
    const std::string key = prefix + member.key();
    if (member.is_object()) {
      collect_settings(member, key + ".", folder, settings);
    } else {
      settings.push_back({usual_axis_key(key), member.spelling(), json.where(), folder});
    }
  }
}

/// A file, a list of them, or an object of them by the model's input names.
std::vector<std::string> read_data_files(const JsonReader& json, const fs::path& folder) {
  if (json.is_text()) return {(folder / json.text()).string()};
  std::vector<std::string> files;
  for (const JsonReader& file : json.is_list() ? json.items() : json.members()) {
    files.push_back((json.is_list() ? "" : file.key() + "=") + (folder / file.text()).string());
  }
  return files;
}

Json span_shape() {
  return schema::record({
      {"from", schema::number(), "", schema::Member::kRequired},
      {"to", schema::number(), "Included, like the first end", schema::Member::kRequired},
      {"count", schema::integer(2, kMostPoints), "How many values, evenly spread"},
      {"step", schema::number(0), "The distance between values"},
      {"scale", schema::choice(kScaleNames)},
  });
}

Json objective_shape() {
  const std::vector<std::string> metrics = metric_names();
  const std::vector<std::string_view> names(metrics.begin(), metrics.end());
  return schema::record({{"name", schema::choice(names), "", schema::Member::kRequired},
                         {"goal", schema::choice(kGoalNames), "", schema::Member::kRequired}});
}

void allow_keys_of(const Json& shape, const JsonReader& json) {
  std::vector<std::string_view> keys;
  for (const auto& property : shape["properties"].get_ref<const Json::object_t&>())
    keys.emplace_back(property.first);
  json.allow_keys(keys);
}

Span read_span(const JsonReader& json) {
  allow_keys_of(span_shape(), json);
  Span span{json["from"].number(), json["to"].number()};
  if (const auto count = json.find("count")) span.count = count->integer(2, kMostPoints);
  if (const auto step = json.find("step")) span.step = step->number();
  if (const auto scale = json.find("scale")) span.logarithmic = scale->choose(kScaleNames) == 1;
  return span;
}

void read_linked_values(const JsonReader& json, Axis& axis) {
  std::vector<config::Setting> settings;
  collect_settings(json, "", axis.folder, settings);
  if (axis.values.empty()) {
    axis.keys.clear();
    for (const config::Setting& setting : settings) axis.keys.push_back(setting.key);
  }
  std::vector<std::string>& values = axis.values.emplace_back();
  for (const std::string& key : axis.keys) {
    const auto found = std::ranges::find(settings, key, &config::Setting::key);
    if (found != settings.end()) values.push_back(found->value);
  }
  if (values.empty() || values.size() != axis.keys.size() || values.size() != settings.size()) {
    json.refuse(fmt::format("every entry of a linked axis needs the same keys; the first has: {}",
                            join(axis.keys)));
  }
}

Axis read_axis(const JsonReader& json, const fs::path& folder) {
  Axis axis{{usual_axis_key(json.key())}, {}, std::nullopt, json.where(), folder};
  if (json.is_object()) {
    axis.span = read_span(json);
    return axis;
  }
  const std::vector<JsonReader> items = json.items();
  for (const JsonReader& item : items) {
    if (items.front().is_object()) {
      read_linked_values(item, axis);
    } else {
      axis.values.push_back({item.spelling()});
    }
  }
  return axis;
}

Engine read_engine(const JsonReader& json) {
  const std::string name = json.text();
  return within(json.where(), [&] { return parse_engine(name); });
}

void read_base(const JsonReader& json, const fs::path& folder, RunRequest& base) {
  if (const auto model = json.find("model")) base.model = folder / model->text();
  if (const auto chip = json.find("chip")) base.chip = chip_in(folder, chip->text());
  if (const auto sizes = json.find("dim")) {
    for (const JsonReader& size : sizes->members())
      base.dimensions[size.key()] = size.integer(0, kMostDimension);
  }
  if (const auto set = json.find("set")) collect_settings(*set, "", folder, base.settings);
  if (const auto engine = json.find("engine")) base.engine = read_engine(*engine);
  if (const auto inputs = json.find("inputs")) base.inputs = read_data_files(*inputs, folder);
  if (const auto calib = json.find("calib")) base.calib = read_data_files(*calib, folder);
  if (const auto labels = json.find("labels")) base.labels = folder / labels->text();
  if (const auto samples = json.find("samples")) base.samples = samples->integer(1, kMostSamples);
  if (const auto seed = json.find("seed")) base.seed = seed->integer(0);
  if (const auto ideal = json.find("ideal")) base.ideal = ideal->flag();
}

void read_space(const JsonReader& json, const fs::path& folder, Request& request) {
  if (const auto vary = json.find("vary")) {
    for (const JsonReader& axis : vary->members()) request.axes.push_back(read_axis(axis, folder));
  }
  if (const auto sampling = json.find("sampling"))
    request.sampling = static_cast<Sampling>(sampling->choose(kSamplingNames));
  if (const auto points = json.find("points")) request.points = points->integer(1, kMostPoints);
  if (const auto seed = json.find("sampling_seed")) request.sampling_seed = seed->integer(0);
}

void read_goals(const JsonReader& json, Request& request) {
  if (const auto constraints = json.find("constraints")) {
    for (const JsonReader& item : constraints->items()) request.constraints.push_back(item.text());
  }
  if (const auto objectives = json.find("objectives")) {
    for (const JsonReader& item : objectives->items()) {
      allow_keys_of(objective_shape(), item);
      request.objectives.push_back({item["name"].text(), item["goal"].choose(kGoalNames) == 1});
    }
  }
  if (const auto confirm = json.find("confirm")) request.confirm = read_engine(*confirm);
  if (const auto margin = json.find("margin")) request.margin = margin->number(0, 1);
}

/// The keys that an axis can vary besides parameters.
std::vector<schema::Member> source_members() {
  return {{"model", schema::text()},  {"chip", schema::text()},  {"inputs", schema::text()},
          {"labels", schema::text()}, {"calib", schema::text()}, {"seed", schema::integer(0)}};
}

Json axes_shape(Json& definitions) {
  using namespace schema;
  const auto axis = [](const Json& value, bool is_number) {
    std::vector<Json> forms{list_of(value, 1), defined("linked")};
    if (is_number) forms.push_back(defined("range"));
    return either(forms);
  };
  const Json size = integer(0, kMostDimension);
  std::vector<Member> axes = source_members();
  for (Member& source : axes) source.shape = axis(source.shape, source.key == "seed");
  Json patterns{{"^dim\\.", axis(size, true)}};
  for (const Declared& parameter : declared_parameters()) {
    const Json values = axis(defined(parameter.key), parameter.is_number);
    if (parameter.of_chip) axes.push_back({parameter.key, values});
    if (parameter.of_layers) patterns[layer_key_pattern(parameter)] = values;
  }
  std::vector<Member> linkable = source_members();
  linkable.push_back({"dim", object_of(size)});
  Json linked = settings_shape(linkable, false, definitions);
  linked["patternProperties"]["^dim\\."] = size;
  definitions["linked"] = list_of(linked, 1);
  definitions["range"] = span_shape();
  Json shape = record(axes);
  shape["patternProperties"] = std::move(patterns);
  shape["additionalProperties"] = defined("linked");
  return shape;
}

/// `settings` and `axes` are the shapes of "set" and "vary".
Json request_shape(const Json& settings, const Json& axes) {
  using namespace schema;
  const Json files = either({text(), list_of(text()), object_of(text())});
  const auto engines = [](std::initializer_list<Engine> allowed) {
    std::vector<std::string_view> names;
    for (const Engine engine : allowed) names.push_back(name_of(engine));
    return choice(names);
  };
  return record({
      {"$schema", text()},
      {"description", text()},
      {"model", text(), "An ONNX model or an artifact"},
      {"dim", object_of(integer(0, kMostDimension)), "The sizes of dynamic dimensions, by name"},
      {"chip", text(), "A preset or a file"},
      {"set", settings, "Settings that all points share"},
      {"engine", engines({Engine::timing, Engine::estimate, Engine::functional, Engine::cycle})},
      {"inputs", files, "Samples, for each of the model's inputs"},
      {"labels", text(), "Their classes"},
      {"calib", files, "Samples that set the ranges"},
      {"samples", integer(1, kMostSamples), "By default, all of the inputs"},
      {"timing_samples", integer(1, kMostSamples),
       "Samples to time; by default, those that are scored"},
      {"seed", integer(0)},
      {"ideal", flag(), "No device error, ADC rounding or clipping"},
      {"vary", axes, "The axes: lists of values, ranges, or lists of objects that link keys"},
      {"sampling", choice(kSamplingNames)},
      {"points", integer(1, kMostPoints), "How many to draw, unless the sampling is a grid"},
      {"sampling_seed", integer(0)},
      {"constraints", list_of(text()), "Conditions on parameters and results"},
      {"objectives", list_of(objective_shape()), "What the Pareto front is drawn over"},
      {"confirm", engines({Engine::timing, Engine::cycle}), "Runs the points near the front again"},
      {"margin", number(0, 1), "How near, as a share of each objective"},
      {"recompile", flag(), "Changes nothing: every point has the mapping that it would alone"},
      {"timeout_s", number(1e-3, 1e9), "For each point"},
  });
}

}  // namespace

Json file_shape(Json& definitions) {
  const Json settings = schema::settings_shape({}, false, definitions);
  return request_shape(settings, axes_shape(definitions));
}

Request read_request(const fs::path& file) {
  Request request;
  const std::optional<JsonReader> json =
      is_artifact(file) ? std::optional(JsonReader::open(file)) : std::nullopt;
  if (!json || json->find("tasks")) {
    request.base.model = file;
    return request;
  }
  require(!json->find("varied"),
          "'{}' is the record of a sweep; to resume it, repeat the command that started it",
          file.string());
  allow_keys_of(request_shape(Json::object(), Json::object()), *json);
  read_base(*json, file.parent_path(), request.base);
  read_space(*json, file.parent_path(), request);
  read_goals(*json, request);
  if (const auto samples = json->find("timing_samples"))
    request.timing_samples = samples->integer(1, kMostSamples);
  if (const auto recompile = json->find("recompile")) recompile->flag();
  if (const auto timeout = json->find("timeout_s")) request.timeout_s = timeout->number(1e-3, 1e9);
  return request;
}

}  // namespace acim::study::sweep
