#include "analog/device_file.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "acim/base/embedded.hpp"
#include "acim/base/error.hpp"
#include "acim/base/json.hpp"
#include "analog/device_table.hpp"
#include "analog/formula.hpp"
#include "analog/math.hpp"

namespace acim::analog {
namespace {

constexpr double kMostMicrosiemens = 1e6;

/// Where a value lies between two neighbouring points of an axis; beyond its ends, at them.
struct Between {
  Between(const std::vector<double>& axis, double value) {
    const auto above =
        static_cast<std::size_t>(std::ranges::upper_bound(axis, value) - axis.begin());
    low = above == 0 ? 0 : above - 1;
    high = std::min(above, axis.size() - 1);
    share = low == high ? 0 : (value - axis[low]) / (axis[high] - axis[low]);
  }
  double blend(double at_low, double at_high) const { return at_low + share * (at_high - at_low); }

  std::size_t low;
  std::size_t high;
  double share;
};

/// Cells drift and relax about as much in each decade of time. From an age of 0, which has no
/// logarithm, the decades begin at a second.
Between in_log_time(const std::vector<double>& ages, double age) {
  Between when(ages, age);
  if (when.share == 0) return when;
  const double shift = ages[when.low] == 0 ? 1 : 0;
  const auto since_low = [&](double time) {
    return portable::log((time + shift) / (ages[when.low] + shift));
  };
  when.share = since_low(age) / since_low(ages[when.high]);
  return when;
}

class DeviceReader {
 public:
  explicit DeviceReader(const JsonReader& file) : file_(file) {}

  Device read() {
    file_.allow_keys({"source",       "notes",         "extends",
                      "g_min_us",     "g_max_us",      "read_voltage_v",
                      "distribution", "bounded",       "programming_alpha",
                      "read_alpha",   "valid_us",      "valid_aged_us",
                      "valid_ages_s", "define",        "sigma_us",
                      "shift_us",     "drift",         "flicker_share",
                      "flicker_us",   "read_sigma_us", "temperature",
                      "nonlinear"});
    read_facts();
    if (const auto definitions = file_.find("define")) {
      for (const JsonReader& entry : definitions->members()) {
        formulas_.define(entry.key(), [&] { return curve(entry); });
      }
    }
    device_.sigma_us = curve(file_, "sigma_us");
    device_.shift_us = curve(file_, "shift_us");
    device_.flicker_share = curve(file_, "flicker_share");
    device_.flicker_us = curve(file_, "flicker_us");
    device_.read_sigma_us = curve(file_, "read_sigma_us");
    if (const auto drift = file_.find("drift")) read_drift(*drift);
    if (const auto temperature = file_.find("temperature")) read_temperature(*temperature);
    if (const auto nonlinear = file_.find("nonlinear")) read_nonlinear(*nonlinear);
    return device_;
  }

 private:
  static Interval interval(const JsonReader& value) {
    const std::vector<double> ends = value.numbers();
    if (ends.size() != 2 || ends[0] < 0 || ends[0] > ends[1]) {
      value.refuse("expected [least, most], neither negative");
    }
    return {ends[0], ends[1]};
  }

  void read_facts() {
    if (const auto source = file_.find("source")) device_.source = source->text();
    device_.g_min_us = file_["g_min_us"].number(0, kMostMicrosiemens);
    device_.g_max_us = file_["g_max_us"].number(1e-6, kMostMicrosiemens);
    device_.valid_us = {device_.g_min_us, device_.g_max_us};
    if (const auto valid = file_.find("valid_us")) device_.valid_us = interval(*valid);
    if (const auto valid = file_.find("valid_aged_us")) device_.valid_aged_us = interval(*valid);
    if (const auto volts = file_.find("read_voltage_v"))
      device_.read_voltage_v = volts->number(1e-3, 10);
    if (const auto shape = file_.find("distribution"))
      device_.uniform_errors = shape->choice<int>({"normal", "uniform"}) == 1;
    if (const auto bounded = file_.find("bounded")) device_.bounded = bounded->flag();
    if (const auto alpha = file_.find("programming_alpha"))
      device_.programming_alpha = alpha->number(0, 1);
    if (const auto alpha = file_.find("read_alpha")) device_.read_alpha = alpha->number(0, 1);
    if (const auto ages = file_.find("valid_ages_s")) {
      device_.valid_ages_s.clear();
      for (const JsonReader& span : ages->items()) device_.valid_ages_s.push_back(interval(span));
      if (device_.valid_ages_s.empty()) ages->refuse("expected at least one [least, most]");
      std::ranges::sort(device_.valid_ages_s, {}, &Interval::least);
    }
  }

  void read_drift(const JsonReader& drift) {
    drift.allow_keys({"start_s", "mean", "sigma"});
    device_.drift_start_s = drift["start_s"].number(1e-12, 1e10);
    device_.drift_mean = curve(drift["mean"]);
    device_.drift_sigma = curve(drift, "sigma");
  }

  void read_temperature(const JsonReader& temperature) {
    temperature.allow_keys({"programming_k", "valid_k", "conductance_us"});
    device_.temperature_k = temperature["programming_k"].number(1, 1000);
    device_.valid_k = interval(temperature["valid_k"]);
    device_.at_temperature_us = curve(temperature["conductance_us"]);
  }

  void read_nonlinear(const JsonReader& nonlinear) {
    nonlinear.allow_keys({"valid_us", "most_voltage_v", "quadratic_us_per_v", "cubic_us_per_v2"});
    device_.valid_nonlinear_us = interval(nonlinear["valid_us"]);
    device_.most_voltage_v = nonlinear["most_voltage_v"].number(1e-3, 10);
    device_.quadratic_us_per_v = curve(nonlinear, "quadratic_us_per_v");
    device_.cubic_us_per_v2 = curve(nonlinear, "cubic_us_per_v2");
  }

  Curve curve(const JsonReader& parent, std::string_view key) {
    const auto value = parent.find(key);
    return value ? curve(*value) : Curve();
  }

  Curve curve(const JsonReader& value) {
    if (value.is_object()) return table(value);
    const std::string text = value.spelling();
    return within(value.where(), [&] { return formulas_.parse(text); });
  }

  /// A table must reach as far as the device is said to be valid.
  static std::vector<double> axis(const JsonReader& table, std::string_view key, Interval needed) {
    const auto given = table.find(key);
    if (!given) return {0};
    std::vector<double> points = given->numbers();
    if (points.empty() ||
        std::ranges::adjacent_find(points, std::greater_equal()) != points.end()) {
      given->refuse("expected numbers that rise");
    }
    if (points.front() > needed.least || points.back() < needed.most) {
      given->refuse(fmt::format(
          "the device is valid from {} to {}; extend the table, or narrow valid_us or valid_ages_s",
          needed.least, needed.most));
    }
    return points;
  }

  Curve table(const JsonReader& table) const {
    table.allow_keys({"g_us", "age_s", "age_scale", "values"});
    const auto scale = table.find("age_scale");
    const bool linear = scale && scale->choice<int>({"log", "linear"}) == 1;
    const Interval lifetime{device_.valid_ages_s.front().least, device_.valid_ages_s.back().most};
    std::vector<double> ages = axis(table, "age_s", lifetime);
    if (ages.front() < 0) table["age_s"].refuse("an age cannot be negative");
    std::vector<double> conductances = axis(table, "g_us", device_.valid_us);
    std::vector<double> values = table["values"].numbers();
    if (values.size() != ages.size() * conductances.size()) {
      table["values"].refuse(
          fmt::format("expected {} numbers, one for each conductance at each age",
                      ages.size() * conductances.size()));
    }
    return [ages, conductances, values, linear](double g, const Conditions& at) {
      const Between when = linear ? Between(ages, at.age_s) : in_log_time(ages, at.age_s);
      const Between where(conductances, g);
      const auto at_age = [&](std::size_t age) {
        const double* row = &values[age * conductances.size()];
        return where.blend(row[where.low], row[where.high]);
      };
      return when.blend(at_age(when.low), at_age(when.high));
    };
  }

  const JsonReader& file_;
  Formulas formulas_;
  Device device_;
};

/// The document with the built-in device that it extends filled in.
Json with_base(const Json& document, const std::string& name) {
  const auto base = JsonReader(document, name).find("extends");
  if (!base) return document;
  std::vector<std::string_view> names;
  for (const EmbeddedFile& file : device_files()) names.push_back(file.name);
  const EmbeddedFile& file = device_files()[base->choose(names)];
  Json merged = with_base(parse_json(file.bytes, file.name), name);
  merged.merge_patch(document);
  return merged;
}

Device read_device(const Json& document, const std::string& name) {
  const JsonReader file(document, name);
  Device device = DeviceReader(file).read();
  device.name = name;
  return device;
}

}  // namespace

Device parse_device_json(std::string_view text, const std::string& name) {
  return read_device(with_base(parse_json(text, name), name), name);
}

Device parse_device_csv(std::string_view text, const std::string& name) {
  return read_device(within(name, [&] { return device_table_to_json(text); }), name);
}

}  // namespace acim::analog
