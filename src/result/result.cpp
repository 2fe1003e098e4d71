#include "acim/result/result.hpp"

#include <utility>

#include "acim/base/error.hpp"

namespace acim::result {

std::string generic_path(std::string_view path) {
  std::string generic;
  for (std::size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    const std::string_view block = path.substr(0, dot);
    generic.append(block.substr(0, block.find_last_not_of("_0123456789") + 1)).push_back('.');
    path.remove_prefix(dot + 1);
  }
  return generic.append(path);
}

void Summary::set_rate(double samples_per_s) {
  inferences_per_s = samples_per_s * inferences_in_sample();
  tops = 2e-12 * static_cast<double>(macs) * samples_per_s;
}

void Result::add_counters(const Readings& readings) {
  std::string_view block;
  std::string generic = ".";  // reused, as a large chip has tens of thousands of counters
  for (const Reading& reading : readings) {
    const std::size_t before = counters.size();
    // They mostly come in order.
    const auto counter = counters.emplace_hint(counters.end(), reading.path(), reading.value);
    ensure(counters.size() > before, "two counters are named {}", counter->first);
    if (std::exchange(block, reading.block) != reading.block)
      generic = generic_path(reading.block + '.');
    generic.erase(generic.rfind('.') + 1).append(reading.kind.name);
    const auto [definition, added] = definitions.try_emplace(generic);
    if (!added) continue;
    definition->second.unit = reading.kind.unit.empty() ? "count" : reading.kind.unit;
    definition->second.meaning = reading.kind.meaning;
  }
}

}  // namespace acim::result
