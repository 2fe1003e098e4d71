#include "study/sweep/sharing_check.hpp"

#include <algorithm>
#include <map>

#include "acim/base/lists.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/report/table.hpp"
#include "study/sweep/programs.hpp"
#include "study/threads.hpp"
#include "study/workers.hpp"

namespace acim::study::sweep {
namespace {

/// Each costs a compilation.
constexpr std::size_t kMostChecked = 6;
constexpr double kNotableGain = 1.1;

/// The fastest and the slowest point, then the fastest at each end of each key that the mapper did
/// not see. Values that are not numbers are each an end.
std::vector<Index> extreme_points(const Space& space, const std::vector<Row>& rows) {
  std::vector<std::pair<std::pair<double, double>, Index>> by_time;
  for (Index point = 0; point < space.size(); ++point) {
    const std::optional<double> latency = rows[point].metric("latency_cycles");
    if (!latency) continue;
    by_time.push_back(
        {{rows[point].metric("interval_cycles").value_or(*latency), *latency}, point});
  }
  if (by_time.empty()) return {};
  std::ranges::sort(by_time);
  std::vector<Index> points{by_time.front().second};
  add_once(points, by_time.back().second);
  for (std::size_t key = 0; key < space.keys().size(); ++key) {
    if (!space.keys()[key].is_parameter || space.keys()[key].role < Role::values) continue;
    std::map<double, Index> numbers;
    std::map<std::string, Index> words;
    for (const auto& timed : by_time) {
      const std::string& value = space.values(timed.second)[key];
      if (const std::optional<double> number = as_number(value)) {
        numbers.try_emplace(*number, timed.second);
      } else {
        words.try_emplace(value, timed.second);
      }
    }
    if (!numbers.empty()) {
      add_once(points, numbers.begin()->second);
      add_once(points, numbers.rbegin()->second);
    }
    for (const auto& word : words) add_once(points, word.second);
  }
  points.resize(std::min(points.size(), kMostChecked));
  std::ranges::sort(points);
  return points;
}

/// What the mapper was asked to lower.
struct Aim {
  std::optional<double> cost;
  std::string_view gain;  ///< after a factor
};

Aim aim_of(const result::Result& result) {
  using enum config::MapperConfig::Objective;
  const result::Summary& summary = result.summary;
  if (result.chip.mapper.objective == latency) return {summary.latency_s, "lower latency"};
  if (result.chip.mapper.objective == energy)
    return {summary.energy_per_inference_j, "less energy"};
  return {summary.interval_cycles, "the throughput"};
}

class SharingCheck {
 public:
  explicit SharingCheck(const Space& space) : space_(space), programs_(space, false) {}

  /// Empty unless the point gains much.
  std::string describe_gain(Index point) {
    const Compiled& shared = shared_.get(space_.identity(point, Role::mapping),
                                         [&] { return programs_.compile(point, Role::mapping); });
    if (!shared.program) return "";
    const result::Result swept =
        estimate(point, shared, space_.settings(point, Role::values, Role::time));
    const result::Summary planned = estimate(point, shared, {}).summary;
    if (swept.summary.latency_cycles == planned.latency_cycles &&
        swept.summary.run_cycles == planned.run_cycles &&
        swept.chip.mapper.objective != config::MapperConfig::Objective::energy) {
      return "";  // the settings leave time alone
    }
    const Compiled own = programs_.compile(point, Role::time);
    if (!own.program) return "";
    const Aim before = aim_of(swept);
    const Aim after = aim_of(estimate(point, own, {}));
    if (!before.cost || !after.cost || *before.cost <= kNotableGain * *after.cost) return "";
    std::vector<std::string> values = space_.values(point);
    for (std::size_t key = 0; key < values.size(); ++key)
      values[key].insert(0, space_.keys()[key].name + "=");
    return fmt::format("point {} ({}): {:.2f} times {}", point, join(values),
                       *before.cost / *after.cost, before.gain);
  }

 private:
  result::Result estimate(Index point, const Compiled& compiled,
                          std::vector<config::Setting> settings) const {
    RunRequest request;
    request.model = space_.request_for(point).model;
    request.program = compiled.program;
    request.engine = Engine::estimate;
    request.settings = std::move(settings);
    return study::run(request);
  }

  const Space& space_;
  Programs programs_;
  Kept<Compiled> shared_;
};

}  // namespace

std::string check_shared_mappings(const Request& request, const Space& space,
                                  const std::vector<Row>& rows, Index workers) {
  if (space.settings(0, Role::values, Role::time).empty()) return "";
  std::vector<Index> points = extreme_points(space, rows);
  std::erase_if(points, [&](Index point) { return is_artifact(space.request_for(point).model); });
  if (points.empty()) return "";
  SharingCheck check(space);
  const auto work = [&](Index job) {
    set_quiet(true);
    std::string gain;
    try {
      with_threads(1, [&] { gain = check.describe_gain(points[job]); });
    } catch (const InputError&) {
      return gain;  // it has a mapping of its own already, or something that only `timing` models
    } catch (const ChipFailure&) {
      return gain;
    }
    return gain;
  };
  std::vector<std::string> gains(points.size());
  run_in_workers(std::ssize(points), workers, request.timeout_s, work,
                 [&](Index job, const Reply& reply) {
                   if (reply.kind == Reply::Kind::answered) gains[job] = trimmed(reply.text);
                 });
  std::erase(gains, "");
  if (gains.empty()) return "";
  return fmt::format(
      "\nPoints share a mapping, which holds back {} of the {} checked. Mapped for itself, by "
      "estimate:\n  {}\nOther rows may be as far out, and trends wrong; --recompile maps each "
      "point "
      "for itself.\n",
      gains.size(), report::counted(std::ssize(points), "extreme point"), join(gains, "\n  "));
}

}  // namespace acim::study::sweep
