#include "report/diff/values.hpp"

#include <algorithm>
#include <cstdlib>

#include "acim/base/error.hpp"
#include "acim/base/json.hpp"
#include "acim/base/text.hpp"
#include "report/diff/outputs.hpp"

namespace acim::report {
namespace {

/// A release may reword these without moving a number.
bool is_prose(std::string_view name) {
  return name == "notes" || name == "definitions" || name == "summary.bottleneck" ||
         name == "advice";
}

/// What the user asked for, or what the model answered, among the figures of a result.
bool is_given(const std::string& name) {
  static constexpr std::string_view kGiven[] = {"summary.samples",
                                                "experiments.trials",
                                                "scenario.queries",
                                                "scenario.samples_per_query",
                                                "scenario.latency_bound_s",
                                                "assignment.target",
                                                "assignment.samples",
                                                "generation.batch",
                                                "generation.prompt_tokens",
                                                "generation.new_tokens",
                                                "generation.context",
                                                "generation.layers",
                                                "generation.simulated_layers"};
  return std::ranges::count(kGiven, name) != 0 || name.starts_with("generation.tokens.");
}

ResultPart part_of(const JsonReader& member) {
  if (member.key() == "summary" || member.key() == "generation" || member.key() == "scenario")
    return ResultPart::summary;
  if (member.key() == "counters") return ResultPart::counters;
  const bool setting = member.key() == "chip" || member.key() == "files" ||
                       member.key() == "digests" || !(member.is_list() || member.is_object());
  return setting ? ResultPart::settings : ResultPart::details;
}

/// Walks one part of a result.
class Flattener {
 public:
  Flattener(ResultValues& values, ResultPart part) : values_(values), part_(part) {}

  void add(const std::string& name, const JsonReader& json) {
    if (is_prose(name)) return;
    if (json.is_object()) {
      for (const JsonReader& member : json.members()) add(name + "." + member.key(), member);
    } else if (json.is_list()) {
      add_list(name, json.items());
    } else {
      ResultValue value{part_, json.spelling(), std::nullopt};
      value.is_measured = part_ != ResultPart::settings && !is_given(name);
      if (json.is_number()) value.number = std::strtold(value.text.c_str(), nullptr);
      store(name, value);
    }
  }

 private:
  /// Records go by name, so that a new layer does not shift those after it. Words are one value.
  void add_list(const std::string& name, const std::vector<JsonReader>& items) {
    std::vector<std::string> words;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const JsonReader& item = items[i];
      if (item.is_text()) {
        words.push_back(item.text());
        continue;
      }
      const char* key = name == "bounds" ? "resource" : "name";
      const auto label = item.is_object() ? item.find(key) : std::nullopt;
      add(name + "." + (label ? label->spelling() : std::to_string(i)), item);
    }
    if (!words.empty()) store(name, {part_, join(words, " "), std::nullopt});
  }

  /// Two layers may share a name.
  void store(const std::string& name, const ResultValue& value) {
    std::string unique = name;
    for (int copy = 2; !values_.emplace(unique, value).second; ++copy) {
      unique = fmt::format("{}#{}", name, copy);
    }
  }

  ResultValues& values_;
  ResultPart part_;
};

}  // namespace

ResultValues read_values(const std::filesystem::path& file) {
  const JsonReader json = JsonReader::open(file);
  if (!json.find("format_version") || !json.find("summary") || !json.find("counters")) {
    json.refuse("not a result; give the result.json that `acimsim run --out DIR` writes");
  }
  ResultValues values;
  for (const JsonReader& member : json.members()) {
    const ResultPart part = part_of(member);
    Flattener flattener(values, part);
    if (part == ResultPart::counters) {
      for (const JsonReader& counter : member.members()) flattener.add(counter.key(), counter);
    } else {
      flattener.add(member.key(), member);
    }
  }
  // A server's rate is a finding only where it was sought.
  if (values.contains("scenario.qps"))
    values["scenario.qps"].is_measured = values.contains("scenario.search.0.qps");
  const std::string outputs(kOutputsDigest);
  if (values.contains(outputs)) {
    values[outputs].part = ResultPart::summary;
  } else if (const std::optional<std::string> digest = digest_of_outputs(file)) {
    values[outputs] = {ResultPart::summary, *digest, std::nullopt};
  }
  return values;
}

}  // namespace acim::report
