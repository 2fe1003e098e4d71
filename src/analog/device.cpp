#include "acim/analog/device.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "acim/base/embedded.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "analog/device_file.hpp"

namespace acim::analog {
namespace {

struct Library {
  struct Entry {
    std::string text;  ///< of a user's file, which may change while a process lives
    std::shared_ptr<const Device> device;
  };

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

Library& library() {
  static Library instance;
  return instance;
}

bool is_table(std::string_view model) {
  const std::string name = lower_case(model);
  return name.ends_with(".csv") || name.ends_with(".tsv");
}

bool is_file(std::string_view model) {
  return is_table(model) || lower_case(model).ends_with(".json");
}

std::shared_ptr<const Device> load_file(const std::string& path) {
  std::string text = read_document(path);
  const std::scoped_lock lock(library().mutex);
  Library::Entry& entry = library().entries[path];
  if (!entry.device || entry.text != text) {
    entry.device = std::make_shared<Device>(is_table(path) ? parse_device_csv(text, path)
                                                           : parse_device_json(text, path));
    entry.text = std::move(text);
  }
  return entry.device;
}

std::shared_ptr<const Device> load_named(const std::string& name) {
  const std::scoped_lock lock(library().mutex);
  auto& entries = library().entries;
  if (const auto found = entries.find(name); found != entries.end()) return found->second.device;
  for (const EmbeddedFile& file : device_files()) {
    if (file.name != name) continue;
    const auto device = std::make_shared<const Device>(parse_device_json(file.bytes, name));
    return entries[name].device = device;
  }
  return nullptr;
}

std::string describe(Interval interval) {
  if (interval.least == interval.most) return fmt::format("{}", interval.least);
  return fmt::format("{} to {}", interval.least, interval.most);
}

void check_conductances(const Device& device, const Conditions& at, Interval valid,
                        std::string_view when) {
  require(
      valid.contains(at.g_min_us) && valid.contains(at.g_max_us),
      "{} has data{} for {} uS, not {} to {}; set device.g_min_us and device.g_max_us within that",
      device.name, when, describe(valid), at.g_min_us, at.g_max_us);
}

void check_age(const Device& device, const Conditions& at) {
  const auto covers = [&](Interval ages) { return ages.contains(at.age_s); };
  if (std::ranges::none_of(device.valid_ages_s, covers)) {
    std::vector<std::string> known(device.valid_ages_s.size());
    std::ranges::transform(device.valid_ages_s, known.begin(),
                           [](Interval ages) { return describe(ages); });
    fail<InputError>(
        "device.age_s is {}, but {} has data only for {} s; choose such an age, or another "
        "device.model",
        at.age_s, device.name, join(known));
  }
  if (device.valid_aged_us && at.age_s > device.valid_ages_s.front().least) {
    check_conductances(device, at, *device.valid_aged_us, " on ageing");
  }
}

void check_nonlinear(const Device& device, const config::DeviceConfig& config,
                     const Conditions& at) {
  require(device.quadratic_us_per_v || device.cubic_us_per_v2,
          "device.nonlinear has no effect: {} has no current-voltage curve; unset it, or choose a "
          "device.model with one, such as rram_milo2021",
          device.name);
  check_conductances(device, at, device.valid_nonlinear_us, " on its current-voltage curve");
  require(config.read_voltage_v.value_or(device.read_voltage_v) <= device.most_voltage_v,
          "the current-voltage curve of {} ends at {} V; lower device.read_voltage_v", device.name,
          device.most_voltage_v);
}

double alpha(const Device& device, std::string_view setting, std::optional<double> given,
             std::optional<double> own) {
  require(!given || own,
          "{} has no effect: the errors of {} are measured ones; unset it, or choose a generic "
          "device.model such as normal_independent",
          setting, device.name);
  return given.value_or(own.value_or(0));
}

}  // namespace

void register_device(Device device) {
  require(!device.name.empty() && !is_file(device.name) && !device.valid_ages_s.empty(),
          "a registered device needs a name that is not a file's, and at least one valid age");
  const std::string name = lower_case(device.name);
  const std::scoped_lock lock(library().mutex);
  library().entries[name].device = std::make_shared<Device>(std::move(device));
}

std::shared_ptr<const Device> find_device(const std::string& model) {
  if (is_file(model)) return within("device.model", [&] { return load_file(model); });
  if (auto device = load_named(lower_case(model))) return device;
  fail<InputError>(
      "device.model: there is no device '{}'; use {}, or the path of a .json or .csv file", model,
      join(device_names()));
}

std::vector<std::string> device_names() {
  std::set<std::string> names;
  for (const EmbeddedFile& file : device_files()) names.emplace(file.name);
  const std::scoped_lock lock(library().mutex);
  for (const auto& entry : library().entries) {
    if (!is_file(entry.first)) names.insert(entry.first);
  }
  return {names.begin(), names.end()};
}

Conditions conditions_of(const Device& device, const config::DeviceConfig& config) {
  const Conditions at{
      .g_min_us = config.g_min_us.value_or(device.g_min_us),
      .g_max_us = config.g_max_us.value_or(device.g_max_us),
      .age_s = config.age_s.value_or(device.valid_ages_s.front().least),
      .temperature_k = config.temperature_k.value_or(device.temperature_k),
      .programming_alpha = alpha(device, "device.programming_alpha", config.programming_alpha,
                                 device.programming_alpha),
      .read_alpha = alpha(device, "device.read_alpha", config.read_alpha, device.read_alpha)};
  require(at.g_min_us < at.g_max_us,
          "device.g_min_us is {}; it must be below device.g_max_us, which is {}", at.g_min_us,
          at.g_max_us);
  check_conductances(device, at, device.valid_us, "");
  check_age(device, at);
  require(at.temperature_k == device.temperature_k || device.valid_k.contains(at.temperature_k),
          "device.temperature_k is {}, but {} has a model only for {} K; choose such a "
          "temperature, or another device.model",
          at.temperature_k, device.name, describe(device.valid_k));
  if (config.nonlinear) check_nonlinear(device, config, at);
  require(config.read_noise_mode == config::DeviceConfig::ReadNoiseMode::per_conversion ||
              device.read_sigma_us,
          "device.read_noise_mode has no effect: {} has no noise in each read; leave it as it was",
          device.name);
  return at;
}

double read_voltage_v(const config::DeviceConfig& config) {
  return config.read_voltage_v ? *config.read_voltage_v : find_device(config.model)->read_voltage_v;
}

}  // namespace acim::analog
