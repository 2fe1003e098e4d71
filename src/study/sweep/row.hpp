#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "acim/base/json.hpp"
#include "acim/study/study.hpp"

namespace acim::study::sweep {

enum class Status {
  ok,
  excluded,    ///< its parameters break a constraint, so it never ran
  infeasible,  ///< its results break a constraint
  refused,     ///< it does not fit, or its settings contradict each other
  chip_failed,
  timed_out,
  crashed,
};
inline constexpr std::array<std::string_view, 7> kStatusNames{
    "ok", "excluded", "infeasible", "refused", "chip_failed", "timed_out", "crashed"};

inline std::string_view name_of(Status status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}
/// One way to run points.
struct Pass {
  Engine engine = Engine::timing;
  bool with_accuracy = false;  ///< for the points that have inputs
};

/// What became of a point in one pass.
struct Row {
  Status status = Status::ok;
  std::string reason{};
  Json metrics = Json::object();
  std::vector<std::string> notes{};
  Engine engine = Engine::timing;
  bool pareto = false;

  std::optional<double> metric(const std::string& name) const {
    const auto found = metrics.find(name);
    if (found == metrics.end() || !found->is_number()) return std::nullopt;
    return found->get<double>();
  }
};

/// One line of JSON, without the engine and the place on the front.
std::string encode(const Row& row);
Row decode_row(const JsonReader& json);

/// Every name that a row's metrics can have, in the order of the table.
std::vector<std::string> metric_names();

}  // namespace acim::study::sweep
