#pragma once

#include <array>
#include <cstdint>

#include "acim/base/integers.hpp"

namespace acim {

/// Random numbers as a pure function of a key and a counter (Philox4x32), so that no draw depends
/// on which others were made, or in what order.
class RandomKey {
 public:
  using Words = std::array<std::uint32_t, 4>;
  /// The fewest rounds that pass BigCrush (Salmon et al., SC 2011).
  static constexpr int kRounds = 7;

  constexpr explicit RandomKey(std::uint64_t seed = 0) : bits_(scramble(seed + kGolden)) {}

  /// An independent key for a part of what this one names; `parts` are integers or enumerators.
  template <class... Parts>
  constexpr RandomKey with(Parts... parts) const {
    RandomKey key = *this;
    ((key = RandomKey(key.bits_ ^ scramble(static_cast<std::uint64_t>(parts) + kGolden))), ...);
    return key;
  }

  constexpr std::uint64_t bits() const { return bits_; }

  Words words(const Words& counter) const;
  /// Uniform between 0 and 1, and never either.
  double uniform(Index first, Index second = 0) const;

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

  std::uint64_t bits_;
};

}  // namespace acim
