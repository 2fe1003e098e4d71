#include "acim/result/folder.hpp"

#include <fmt/core.h>

namespace acim::result {

std::string output_name(std::size_t position) {
  return position == 0 ? "outputs.npy" : fmt::format("outputs_{}.npy", position);
}

std::vector<std::string> files_beside(const JsonReader& result) {
  const std::optional<JsonReader> outputs = result.find("outputs");
  std::vector<std::string> names(outputs ? outputs->items().size() : 0);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = output_name(i);
  const std::optional<JsonReader> generation = result.find("generation");
  if (generation && generation->find("tokens")) names.emplace_back(kTokensName);
  return names;
}

}  // namespace acim::result
