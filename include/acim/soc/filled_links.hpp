#pragma once

#include <bit>
#include <cstdint>
#include <deque>

#include "acim/soc/link.hpp"

namespace acim::soc {

/// Calls `visit` with the position of each set bit, lowest first.
template <class Bits, class Visit>
[[gnu::always_inline]] inline void for_each_bit(Bits bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

/// Which of a block's many one-channel links have items, arrived or on their way.
class FilledLinks {
 public:
  /// Gives the link the next position.
  void watch(LinkTarget& link) {
    const int bit = static_cast<int>(count_++ % kWordBits);
    if (bit == 0) words_.push_back(0);
    link.flag_items_in(words_.back(), bit);
  }

  /// Calls `visit` with the position of each, lowest first.
  template <class Visit>
  void for_each(Visit visit) const {
    std::size_t first = 0;
    for (const std::uint64_t word : words_) {
      for_each_bit(word, [&](int bit) { visit(first + bit); });
      first += kWordBits;
    }
  }

 private:
  static constexpr std::size_t kWordBits = 64;

  std::deque<std::uint64_t> words_;  ///< the links point into it
  std::size_t count_ = 0;
};

}  // namespace acim::soc
