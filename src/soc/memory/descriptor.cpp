#include "acim/soc/memory/descriptor.hpp"

#include <utility>

#include "acim/base/error.hpp"

namespace acim::soc {
namespace {

/// Innermost first, without loops of one trip, and with loops that continue each other joined.
std::vector<Dimension> simplified(std::span<const Dimension> nest) {
  std::vector<Dimension> loops;
  for (auto loop = nest.rbegin(); loop != nest.rend(); ++loop) {
    if (loop->count == 1) continue;
    if (!loops.empty() && loop->stride_bytes == loops.back().count * loops.back().stride_bytes) {
      loops.back().count *= loop->count;
    } else {
      loops.push_back(*loop);
    }
  }
  return loops;
}

}  // namespace

Index Descriptor::bytes() const {
  Index total = element_bytes;
  for (const Index count : counts) total *= count;
  return total;
}

Descriptor::Run Descriptor::run_at(Index position) const {
  Index element = position / element_bytes;
  Address address = base + position % element_bytes;
  Index dense = element_bytes;
  bool contiguous = true;
  for (int d = 0; d < kDimensions; ++d) {
    if (counts[d] == 1) continue;
    address += element % counts[d] * strides[d];
    element /= counts[d];
    contiguous = contiguous && strides[d] == dense;
    if (contiguous) dense *= counts[d];
  }
  return {address, dense - position % dense};
}

std::vector<Descriptor> describe_nest(Address base, Index element_bytes,
                                      std::span<const Dimension> nest) {
  std::vector<Descriptor> found{
      {.base = base, .element_bytes = static_cast<std::uint32_t>(element_bytes)}};
  int d = 0;
  for (const Dimension& loop : simplified(nest)) {
    if (d < Descriptor::kDimensions) {
      require(std::in_range<std::uint32_t>(loop.count) &&
                  std::in_range<std::int32_t>(loop.stride_bytes),
              "{} steps of {} bytes overflow a DMA descriptor's 32-bit fields: split the tensor",
              loop.count, loop.stride_bytes);
      found[0].counts[d] = static_cast<std::uint32_t>(loop.count);
      found[0].strides[d++] = static_cast<std::int32_t>(loop.stride_bytes);
      continue;
    }
    const Index inner = std::ssize(found);
    for (Index i = inner; i < inner * loop.count; ++i) {
      found.push_back(found[i - inner]);
      found.back().base += loop.stride_bytes;
    }
  }
  return found;
}

}  // namespace acim::soc
