#include "study/sweep/sources.hpp"

#include <algorithm>

#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/study/scoring.hpp"
#include "graph/model.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;

std::string digest_of_bytes(std::span<const std::byte> bytes) {
  return digest_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string streamed_digest(const fs::path& path) {
  constexpr Index kBlockBytes = Index{1} << 20;
  const InputFile file(path);
  std::vector<std::byte> block;
  std::string digests;
  for (Index offset = 0; offset < file.size(); offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, file.size() - offset));
    file.read_at(offset, block);
    digests += digest_of_bytes(block);
  }
  return digest_of(digests);
}

/// Covers a model's external data, in whichever files it lies.
std::string digest_of_constants(const graph::Body& body) {
  std::string digests;
  for (const auto& named : body.initialisers)
    digests += digest_of_bytes(named.second.tensor->bytes());
  for (const graph::ModelNode& node : body.nodes) {
    for (const auto& attribute : node.attributes) {
      if (const auto* constant = std::get_if<graph::Constant>(&attribute.second))
        digests += digest_of_bytes(constant->tensor->bytes());
      if (const auto* branch = std::get_if<std::shared_ptr<const graph::Body>>(&attribute.second))
        digests += digest_of_constants(**branch);
    }
  }
  return digest_of(digests);
}

void check_data(const RunRequest& request, const Workload& workload) {
  require(request.labels.empty() || !request.inputs.empty(), "--labels needs --inputs");
  if (request.inputs.empty()) return;
  const Dataset inputs(request.inputs, workload.inputs(), "--inputs");
  const Index samples = inputs.first_samples(request.samples);
  if (request.labels.empty() || workload.outputs().empty()) return;
  within("--labels",
         [&] { const Labels labels(request.labels, workload.outputs().front(), inputs, samples); });
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

Sources::Sources(const Request& request, const Space& space) : space_(space) {
  const std::string common = fmt::format("{} {} {} {} {}", streamed_digest("/proc/self/exe"),
                                         request.base.ideal, request.base.samples.value_or(0),
                                         request.timing_samples.value_or(0), request.recompile);
  for (Index point = 0; point < space.size(); ++point)
    fingerprints_.push_back(digest_of(common + describe_point(point)));
}

std::string Sources::describe_point(Index point) {
  const RunRequest request = space_.request_for(point);
  const std::string source = space_.identity(point, Role::source);
  if (!sources_.contains(source)) sources_[source] = open(request);
  std::string text = fmt::format(" {} {}\n", sources_[source].digest, request.seed);
  for (const config::Setting& setting : space_.settings(point, Role::network, Role::time)) {
    text += as_number(setting.value) ? fmt::format("{}={}\n", setting.key, setting.value)
                                     : describe_parameter(setting.key, parameter_of(setting));
  }
  return text;
}

Sources::Source Sources::open(const RunRequest& request) {
  require(!request.model.empty(), "the sweep names no model; add \"model\" to its file");
  std::string text = file_digest(request.model);
  Notes notes;
  CompileRequest bare = request;
  bare.settings.clear();
  const Workload workload(bare, notes);
  check_data(request, workload);
  if (!is_artifact(request.model)) {
    text += digest_of_constants(graph::read_model(request.model).body);
  } else if (const auto name = JsonReader::open(request.model).find("tensor_file")) {
    text += describe_data((request.model.parent_path() / name->text()).string());
  }
  for (const std::string& file : request.inputs) text += "\ninputs " + describe_data(file);
  for (const std::string& file : request.calib) text += "\ncalib " + describe_data(file);
  text += "\nlabels " + describe_data(request.labels);
  for (const auto& size : request.dimensions)
    text += "\ndimension " + size.first + "=" + std::to_string(size.second);

  Source source;
  config::Chip chip = workload.chip();
  config::apply_unchecked(chip, request.settings);  // one may make sense only with a point's own
  text += "\nchip " + chip.name + "\n";
  for (const config::Parameter& parameter : config::parameters(chip)) {
    text += describe_parameter(parameter.key, parameter);
    source.parameters[parameter.key] = config::spell(parameter.value);
  }
  for (const config::LayerSetting& setting : chip.layers)
    text += describe_parameter(setting.key(), setting.parameter);
  source.digest = digest_of(text);
  return source;
}

/// The argument is [NAME=]FILE[:ARRAY], and a file's name may hold either sign. Every reading that
/// names a file counts, with the contents in place of the path.
std::string Sources::describe_data(const std::string& argument) {
  std::string text;
  for (const std::size_t first : {std::size_t{0}, argument.find('=') + 1}) {
    for (const std::size_t end :
         {argument.size(), std::min(argument.rfind(':'), argument.size())}) {
      std::error_code unreadable;
      if (end <= first) continue;
      const fs::path file = argument.substr(first, end - first);
      if (!fs::is_regular_file(file, unreadable)) continue;
      text += argument.substr(0, first) + file_digest(file) + argument.substr(end);
    }
  }
  return text;
}

std::string Sources::describe_parameter(const std::string& key,
                                        const config::Parameter& parameter) {
  const std::string value = config::spell(parameter.value);
  // A bare name, as a firmware's often is, may stand for a file in the working folder.
  std::error_code no_such_file;
  const bool is_file =
      parameter.names_file || (std::holds_alternative<std::string>(parameter.value) &&
                               fs::is_regular_file(value, no_such_file));
  if (!is_file) return fmt::format("{}={}\n", key, value);
  return fmt::format("{}={} {}\n", key, fs::path(value).filename().string(),
                     within(key, [&] { return digest_of(read_file(value)); }));
}

std::string Sources::file_digest(const fs::path& file) {
  if (!files_.contains(file)) {
    std::error_code reported_by_the_read;
    const fs::file_time_type written = fs::last_write_time(file, reported_by_the_read);
    files_[file] = {streamed_digest(file), written};
  }
  return files_[file].digest;
}

const std::map<std::string, std::string>& Sources::parameters(Index point) const {
  return sources_.at(space_.identity(point, Role::source)).parameters;
}

void Sources::require_unchanged() const {
  for (const auto& entry : files_) {
    std::error_code missing;
    require(fs::last_write_time(entry.first, missing) == entry.second.written,
            "'{}' changed while the sweep ran; run the sweep again", entry.first.string());
  }
}

}  // namespace acim::study::sweep
