#include <algorithm>
#include <cmath>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/study/sweep.hpp"
#include "study/sweep/space.hpp"

namespace acim::study::sweep {

void add_axis(Request& request, std::string_view text) {
  const config::Setting setting = config::parse_setting(text, "--vary");
  Axis axis{{usual_axis_key(trimmed(text.substr(0, text.find('='))))},
            {},
            std::nullopt,
            setting.place,
            {}};
  const std::string_view values = setting.value;
  if (const std::size_t dots = values.find(".."); dots != std::string_view::npos) {
    const std::optional<double> from = as_number(values.substr(0, dots));
    const std::optional<double> to = as_number(values.substr(dots + 2));
    if (from && to) axis.span = Span{*from, *to};
  }
  if (!axis.span) {
    for (const std::string& value : split(values, ',')) axis.values.push_back({value});
  }
  const auto same = std::ranges::find(request.axes, axis.keys, &Axis::keys);
  if (same == request.axes.end() || same->place == axis.place) {
    request.axes.push_back(std::move(axis));
  } else {
    *same = std::move(axis);
  }
}

Shard parse_shard(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  require(parts.size() == 2, "write I/N with I from 1 to N, such as 3/8");
  const Index count = parse_integer(parts[1], 1, kMostPoints);
  return {parse_integer(parts[0], 1, count), count};
}

Engine parse_engine(std::string_view name) {
  const auto engine = static_cast<Engine>(parse_choice(name, kEngineNames));
  require(engine != Engine::reference, "the reference engine has no chip to sweep; use functional");
  return engine;
}

}  // namespace acim::study::sweep
