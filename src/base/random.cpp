#include "acim/base/random.hpp"

#include <Random123/philox.h>

namespace acim {
namespace {

std::uint32_t low(std::uint64_t bits) { return static_cast<std::uint32_t>(bits); }
std::uint32_t high(std::uint64_t bits) { return static_cast<std::uint32_t>(bits >> 32); }

}  // namespace

RandomKey::Words RandomKey::words(const Words& counter) const {
  const auto result = r123::Philox4x32_R<kRounds>()(
      {{counter[0], counter[1], counter[2], counter[3]}}, {{low(bits_), high(bits_)}});
  return {result[0], result[1], result[2], result[3]};
}

double RandomKey::uniform(Index first, Index second) const {
  const Words drawn = words({low(first), high(first), low(second), high(second)});
  const std::uint64_t mantissa = (std::uint64_t{drawn[0]} << 20) | (drawn[1] >> 12);
  return (static_cast<double>(mantissa) + 0.5) * 0x1p-52;
}

}  // namespace acim
