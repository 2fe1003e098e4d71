#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

namespace acim::graph {

/// Hands out each name once, with a number behind it from the second time on.
class UniqueNames {
 public:
  std::string claim(const std::string& wanted) {
    const int earlier = claims_[wanted]++;
    return earlier == 0 ? wanted : claim(fmt::format("{}.{}", wanted, earlier));
  }

 private:
  std::map<std::string, int> claims_;
};

}  // namespace acim::graph
