#include "study/sweep/space.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "acim/base/log.hpp"
#include "acim/base/random.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "study/shared_work.hpp"

namespace acim::study::sweep {
namespace {

using Values = std::vector<std::string>;

constexpr std::string_view kFileKeys[] = {"model", "chip", "inputs", "labels", "calib"};

bool is_file_key(std::string_view key) { return std::ranges::count(kFileKeys, key) != 0; }
bool is_count_key(std::string_view key) {
  return key == "seed" || key.starts_with(kDimensionPrefix);
}

Role role_of(const config::Parameter& parameter) {
  constexpr std::array kRoles{Role::network, Role::mapping, Role::prices, Role::values};
  return kRoles.at(static_cast<std::size_t>(affected_by(parameter.field)));
}

/// Checks a value, and spells it the one way. File names stay as the user wrote them.
std::string checked_value(const std::string& key, const std::string& text) {
  require(!text.empty(), "{}: a value is missing", key);
  if (is_file_key(key)) return text;
  if (is_count_key(key)) {
    const Index most = key == "seed" ? kMostSeed : kMostDimension;
    return within(key, [&] { return std::to_string(parse_integer(text, 0, most)); });
  }
  const config::Parameter parameter = parameter_of({key, text});
  return parameter.names_file ? text : config::spell(parameter.value);
}

/// base^exponent for an exponent in [0, 1), from square roots: std::pow differs by machine.
double portable_power(double base, double exponent) {
  double product = 1;
  for (int bit = 0; bit < 52; ++bit) {
    base = std::sqrt(base);
    exponent *= 2;
    if (exponent < 1) continue;
    exponent -= 1;
    product *= base;
  }
  return product;
}

/// An axis whose values are checked, and listed unless any number of a span may be drawn.
class CheckedAxis {
 public:
  CheckedAxis(const Axis& axis, bool is_grid) : key_(axis.keys.front()), listed_(axis.values) {
    if (axis.span) open_span(*axis.span, is_grid);
    require(span_ || !listed_.empty(), "{} has no values", key_);
    std::set<Values> seen;
    for (Values& values : listed_) {
      ensure(values.size() == axis.keys.size(), "an axis needs a value for each of its keys");
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = checked_value(axis.keys[i], values[i]);
      require(seen.insert(values).second, "{} takes {} twice", join(axis.keys), join(values));
    }
  }

  const std::vector<Values>& listed() const { return listed_; }

  /// `share` is in [0, 1).
  Values at(double share) const {
    if (!span_) {
      const auto position = static_cast<std::size_t>(share * static_cast<double>(listed_.size()));
      return listed_[std::min(position, listed_.size() - 1)];
    }
    if (!whole_) return {spelt(*span_, between(*span_, span_->to, share))};
    return {spelt(*span_, std::floor(between(*span_, span_->to + 1, share)))};
  }

 private:
  static double between(const Span& span, double to, double share) {
    return span.logarithmic ? span.from * portable_power(to / span.from, share)
                            : span.from + (to - span.from) * share;
  }

  std::string spelt(const Span& span, double number) const {
    number = whole_ ? std::round(number) : as_number(fmt::format("{:.9g}", number)).value_or(0);
    number = std::clamp(number, span.from, span.to);
    return whole_ ? fmt::format("{:.0f}", number) : config::spell(number);
  }

  void open_span(const Span& span, bool is_grid) {
    require(!is_file_key(key_), "{} takes a list of files, not a range", key_);
    require(span.from < span.to, "{}: the range must rise from its first end to its second", key_);
    require(!span.logarithmic || (span.from > 0 && !span.step),
            "{}: a log scale needs positive ends, and a count rather than a step", key_);
    require(!(span.count && span.step), "{}: give a count or a step, not both", key_);
    const std::string first = checked_value(key_, config::spell(span.from));
    checked_value(key_, config::spell(span.to));
    whole_ = is_count_key(key_) || std::holds_alternative<Index>(parameter_of({key_, first}).value);
    if (span.count) return list_counted(span, *span.count);
    if (span.step) return list_stepped(span, *span.step);
    if (!is_grid) {
      span_ = span;
      return;
    }
    require(whole_ && !span.logarithmic,
            "{}: a grid needs a list, or a range with a count or a step; or draw from the range "
            "with --sampling latin_hypercube --points N",
            key_);
    list_stepped(span, 1);
  }

  void list_counted(const Span& span, Index count) {
    for (Index i = 0; i < count; ++i) {
      const double share = static_cast<double>(i) / static_cast<double>(count - 1);
      Values next{spelt(span, i + 1 == count ? span.to : between(span, span.to, share))};
      if (listed_.empty() || listed_.back() != next) listed_.push_back(std::move(next));
    }
  }

  void list_stepped(const Span& span, double step) {
    require(step > 0 && (!whole_ || step == std::floor(step)), "{}: the step must be a positive {}",
            key_, whole_ ? "integer" : "number");
    const double steps = std::floor((span.to - span.from) / step + 1e-9);
    require(steps < kMostPoints, "{} has over {} values; use a larger step", key_, kMostPoints);
    for (Index i = 0; i <= static_cast<Index>(steps); ++i)
      listed_.push_back({spelt(span, span.from + step * static_cast<double>(i))});
  }

  std::string key_;
  std::vector<Values> listed_;
  std::optional<Span> span_;
  bool whole_ = false;
};

void extend(Values& point, const Values& values) {
  point.insert(point.end(), values.begin(), values.end());
}

/// The last axis changes fastest.
std::vector<Values> grid_points(const std::vector<CheckedAxis>& axes) {
  Index count = 1;
  for (const CheckedAxis& axis : axes) {
    count *= std::ssize(axis.listed());
    require(count <= kMostPoints,
            "the grid has over {} points; draw some with --sampling latin_hypercube --points N",
            kMostPoints);
  }
  std::vector<Values> points(count);
  Index stride = count;
  for (const CheckedAxis& axis : axes) {
    const Index size = std::ssize(axis.listed());
    stride /= size;
    for (Index i = 0; i < count; ++i) extend(points[i], axis.listed()[i / stride % size]);
  }
  return points;
}

/// A Latin hypercube puts one point in each of `count` equal slices of every axis.
std::vector<double> draw_shares(const RandomKey& key, Index count, Sampling sampling) {
  std::vector<double> shares(count);
  for (Index i = 0; i < count; ++i) shares[i] = key.uniform(i);
  if (sampling == Sampling::random) return shares;
  std::vector<Index> slices(count);
  std::iota(slices.begin(), slices.end(), 0);
  for (Index i = count - 1; i > 0; --i)
    std::swap(slices[i], slices[key.with(i).bits() % static_cast<std::uint64_t>(i + 1)]);
  for (Index i = 0; i < count; ++i)
    shares[i] = (static_cast<double>(slices[i]) + shares[i]) / static_cast<double>(count);
  return shares;
}

std::vector<Values> drawn_points(const std::vector<CheckedAxis>& axes, const Request& request) {
  const Index count = request.points.value_or(0);
  require(count > 0, "random and latin_hypercube sampling need a number of --points");
  const RandomKey key(request.sampling_seed.value_or(0));
  std::vector<Values> points(count);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::vector<double> shares = draw_shares(key.with(axis), count, request.sampling);
    for (Index i = 0; i < count; ++i) extend(points[i], axes[axis].at(shares[i]));
  }
  return points;
}

bool replaces_given_value(const Key& key, const RunRequest& base) {
  if (key.is_parameter) {
    return std::ranges::any_of(base.settings, [&](const config::Setting& setting) {
      return lower_case(setting.key) == lower_case(key.name);
    });
  }
  if (key.name.starts_with(kDimensionPrefix))
    return base.dimensions.contains(key.name.substr(kDimensionPrefix.size()));
  return (key.name == "chip" && !base.chip.empty()) ||
         (key.name == "inputs" && !base.inputs.empty()) ||
         (key.name == "labels" && !base.labels.empty()) ||
         (key.name == "calib" && !base.calib.empty());
}

}  // namespace

config::Parameter parameter_of(const config::Setting& setting) {
  if (setting.key.starts_with(config::kLayersPrefix))
    return config::parse_layer_setting(setting).parameter;
  config::Chip chip;
  config::apply_unchecked(chip, std::array{setting});
  const std::vector<config::Parameter> all = config::parameters(chip);
  return *std::ranges::find(all, lower_case(setting.key), &config::Parameter::key);
}

std::string usual_axis_key(std::string_view key) {
  if (!lower_case(key).starts_with(kDimensionPrefix)) return config::usual_key(key);
  return std::string(kDimensionPrefix).append(key.substr(kDimensionPrefix.size()));
}

std::string chip_in(const std::filesystem::path& folder, const std::string& name) {
  const bool is_preset = std::ranges::count(config::preset_names(), lower_case(name)) != 0;
  return is_preset ? name : (folder / name).string();
}

Space::Space(const Request& request) : request_(request) {
  require(!request.axes.empty(), "there is nothing to sweep; add --vary KEY=A,B,C");
  const bool is_grid = request.sampling == Sampling::grid;
  require(!is_grid || !(request.points || request.sampling_seed),
          "--points and --sampling-seed need --sampling random or latin_hypercube");
  std::vector<CheckedAxis> axes;
  for (const Axis& axis : request.axes) {
    within(axis.place, [&] {
      axes.emplace_back(axis, is_grid);
      add_keys(axis);
    });
  }
  points_ = is_grid ? grid_points(axes) : drawn_points(axes, request);
}

void Space::add_keys(const Axis& axis) {
  for (std::size_t i = 0; i < axis.keys.size(); ++i) {
    Key key{axis.keys[i], Role::data, false, axis.folder};
    if (key.name == "chip") key.role = Role::chip;
    if (key.name == "seed") {
      require(request_.base.seed == 0, "the seed is both given and varied; keep one");
      key.role = Role::values;
    } else if (!is_file_key(key.name) && !is_count_key(key.name)) {
      const config::Parameter parameter =
          parameter_of({key.name, axis.span ? config::spell(axis.span->from) : axis.values[0][i]});
      if (!key.name.starts_with(config::kLayersPrefix)) key.name = parameter.key;
      key.role = role_of(parameter);
      key.is_parameter = true;
    }
    require(std::ranges::count(keys_, key.name, &Key::name) == 0,
            "{} is varied twice; give all of its values in one place", key.name);
    if (replaces_given_value(key, request_.base))
      log_note(
          fmt::format("{} is both given and varied; only the varied values are used", key.name));
    keys_.push_back(std::move(key));
  }
}

RunRequest Space::request_for(Index point) const {
  RunRequest request = request_.base;
  request.out.clear();
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const Key& key = keys_[i];
    const std::string& value = points_[point][i];
    if (key.is_parameter) {
      std::erase_if(request.settings,
                    [&](const config::Setting& given) { return given.key == key.name; });
      request.settings.push_back({key.name, value, "", key.folder});
      continue;
    }
    const std::string file = (key.folder / value).string();
    if (key.name == "seed") request.seed = std::stoll(value);
    if (key.name.starts_with(kDimensionPrefix))
      request.dimensions[key.name.substr(kDimensionPrefix.size())] = std::stoll(value);
    if (key.name == "model") request.model = file;
    if (key.name == "chip") request.chip = chip_in(key.folder, value);
    if (key.name == "inputs") request.inputs = {file};
    if (key.name == "labels") request.labels = file;
    if (key.name == "calib") request.calib = {file};
  }
  return request;
}

std::string Space::identity(Index point, Role last) const {
  std::string text;
  for (const Role role :
       {Role::data, Role::chip, Role::network, Role::mapping, Role::prices, Role::values}) {
    for (std::size_t i = 0; i < keys_.size() && role <= last; ++i) {
      if (keys_[i].role == role) text.append(points_[point][i]).push_back('\0');
    }
  }
  return text;
}

std::vector<Index> Space::sharing_order() const {
  std::set<std::pair<std::string, Index>> sorted;
  for (Index point = 0; point < size(); ++point)
    sorted.emplace(identity(point, Role::prices), point);
  std::vector<Index> order;
  order.reserve(sorted.size());
  for (const auto& entry : sorted) order.push_back(entry.second);
  return order;
}

}  // namespace acim::study::sweep
