#pragma once

#include <fmt/core.h>

#include <filesystem>

#include "acim/base/integers.hpp"

namespace acim::study::sweep {

/// Where a sweep's files lie.
struct Layout {
  std::filesystem::path folder;

  std::filesystem::path description() const { return folder / "sweep.json"; }
  std::filesystem::path table() const { return folder / "points.csv"; }
  std::filesystem::path points() const { return folder / "points"; }
  std::filesystem::path point(Index number) const {
    return points() / fmt::format("{:05}", number);
  }
};

}  // namespace acim::study::sweep
