#pragma once

#include <cstdint>

namespace acim {

using Index = std::int64_t;  ///< a count of, or a position among, elements, bytes or steps
using Cycle = std::int64_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
/// Rounds towards minus infinity.
constexpr Index floor_div(Index value, Index divisor) {
  return value >= 0 ? value / divisor : -ceil_div(-value, divisor);
}
constexpr Index round_up(Index value, Index unit) { return ceil_div(value, unit) * unit; }

/// The half-open interval [first, end).
struct Range {
  Index first = 0;
  Index end = 0;

  constexpr Index size() const { return end - first; }
  constexpr bool empty() const { return end <= first; }
  constexpr bool contains(Range other) const { return first <= other.first && other.end <= end; }
  constexpr bool operator==(const Range&) const = default;
};

constexpr Range overlap(Range a, Range b) {
  return {a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end};
}

constexpr Range shifted(Range range, Index by) { return {range.first + by, range.end + by}; }

/// The smallest range that covers both; an empty range covers nothing.
constexpr Range hull(Range a, Range b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {a.first < b.first ? a.first : b.first, a.end > b.end ? a.end : b.end};
}

/// Scrambles 64 bits (the SplitMix64 finaliser), for seeded choices that need no distribution.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace acim
