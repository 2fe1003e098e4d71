#include "study/sweep/sources.hpp"

#include <algorithm>
#include <set>

#include "acim/base/digest.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/study/scoring.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;

void check_data(const RunRequest& request, const Workload& workload) {
  require(request.labels.empty() || !request.inputs.empty(), "--labels needs --inputs");
  if (request.inputs.empty()) return;
  const Dataset inputs(request.inputs, workload.inputs(), "--inputs");
  const Index samples = inputs.first_samples(request.samples);
  if (request.labels.empty() || workload.outputs().empty()) return;
  within("--labels",
         [&] { const Labels labels(request.labels, workload.outputs().front(), inputs, samples); });
}

/// Its value, with a file's contents in place of its folder.
std::string contents_of(const config::Parameter& parameter) {
  std::string value = config::spell(parameter.value);
  // A firmware's bare name stands for a file in the working folder.
  const bool is_firmware =
      parameter.key == "controller.firmware" && value != config::ControllerConfig::kBuiltinFirmware;
  if (!parameter.names_file && !is_firmware) return value;
  const std::string bytes = within(parameter.key, [&] { return read_file(value); });
  return fmt::format("{} {}", fs::path(value).filename().string(), digest_of(bytes));
}

}  // namespace

Sources::Sources(const Request& request, const Space& space)
    : space_(space), build_(digest_of_file("/proc/self/exe", Reading::output)) {
  const std::string common =
      fmt::format("{} {} {} {}", name_of(request.base.engine), request.base.ideal,
                  request.base.samples.value_or(0), request.timing_samples.value_or(0));
  for (Index point = 0; point < space.size(); ++point) add_point(point, common);
  identity_ = digest_of(build_ + joint_digest(keys_));
}

void Sources::add_point(Index point, const std::string& common) {
  const RunRequest request = space_.request_for(point);
  const std::string identity = space_.identity(point, Role::chip);
  if (!sources_.contains(identity)) sources_[identity] = open(request);
  const Source& source = sources_[identity];

  std::string text = fmt::format("{} {} {}\n", common, source.digest, request.seed);
  std::map<std::string, std::string> given;
  for (const config::Setting& setting : request.settings) {
    if (setting.key.starts_with(config::kLayersPrefix)) {  // their order counts
      text += fmt::format("{}={}\n", setting.key, describe_setting(setting));
    } else {
      given[lower_case(setting.key)] = describe_setting(setting);
    }
  }
  std::string given_keys;
  for (const auto& [key, value] : given) {
    if (value != source.contents.at(key)) text += fmt::format("{}={}\n", key, value);
    given_keys += " " + key;
  }
  keys_.push_back(digest_of(text));
  fingerprints_.push_back(digest_of(build_ + keys_.back() + given_keys));
}

Sources::Source Sources::open(const RunRequest& request) {
  require(!request.model.empty(), "the sweep names no model; add \"model\" to its file");
  const InputFile model(request.model);  // a wrong name is the first thing to be told of
  Notes notes;
  CompileRequest bare = request;
  bare.settings.clear();
  const Workload workload(bare, notes);
  check_data(request, workload);
  std::string text = workload.model_digest();
  if (is_artifact(request.model)) {
    text += digest_of(read_document(request.model));
    if (const auto name = JsonReader::open(request.model).find("tensor_file"))
      text += describe_data((request.model.parent_path() / name->text()).string());
  }
  for (const std::string& file : request.inputs) text += "\ninputs " + describe_data(file);
  for (const std::string& file : request.calib) text += "\ncalib " + describe_data(file);
  text += "\nlabels " + describe_data(request.labels);
  for (const auto& size : request.dimensions)
    text += "\ndimension " + size.first + "=" + std::to_string(size.second);

  Source source;
  config::Chip chip = workload.chip();
  text += "\nchip " + chip.name + "\n";
  for (const config::Parameter& parameter : config::parameters(chip)) {
    source.contents[parameter.key] = contents_of(parameter);
    text += fmt::format("{}={}\n", parameter.key, source.contents[parameter.key]);
  }
  for (const config::LayerSetting& setting : chip.layers)
    text += fmt::format("{}={}\n", setting.key(), contents_of(setting.parameter));
  source.digest = digest_of(text);

  config::apply_unchecked(chip, space_.common_settings());  // one may need a point's own
  for (const config::Parameter& parameter : config::parameters(chip))
    source.parameters[parameter.key] = config::spell(parameter.value);
  return source;
}

/// The argument is [NAME=]FILE[:ARRAY], and a file's name may hold either sign. Every reading that
/// names a file counts, with the contents in place of the path.
std::string Sources::describe_data(const std::string& argument) {
  const std::set<std::size_t> firsts{0, argument.find('=') + 1};
  const std::set<std::size_t> ends{argument.size(), std::min(argument.rfind(':'), argument.size())};
  std::string text;
  for (const std::size_t first : firsts) {
    for (const std::size_t end : ends) {
      if (end <= first) continue;
      const std::string file = argument.substr(first, end - first);
      std::error_code unreadable;
      if (!fs::is_regular_file(file, unreadable)) continue;
      if (!file_digests_.contains(file)) file_digests_[file] = digest_of_file(file);
      text += argument.substr(0, first) + file_digests_[file] + argument.substr(end);
    }
  }
  return text;
}

const std::string& Sources::describe_setting(const config::Setting& setting) {
  const std::string typed = setting.key + "\n" + setting.value + "\n" + setting.folder.string();
  if (!settings_.contains(typed)) {
    const config::Parameter parameter = parameter_of(setting);
    settings_[typed] = contents_of(parameter);
  }
  return settings_[typed];
}

const std::map<std::string, std::string>& Sources::parameters(Index point) const {
  return sources_.at(space_.identity(point, Role::chip)).parameters;
}

}  // namespace acim::study::sweep
