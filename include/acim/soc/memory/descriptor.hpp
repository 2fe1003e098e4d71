#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "acim/base/integers.hpp"
#include "acim/perf/cost.hpp"

/// What a tensor DMA and its driver agree on. Nothing here needs SystemC.
namespace acim::soc {

using Address = Index;  ///< of a byte in external memory

/// No burst may cross a multiple of this.
constexpr Index kBoundaryBytes = 4096;

/// How far a burst that starts at `first` may reach. It takes whole granules.
constexpr Address burst_limit(Address first, Index granule_bytes, Index burst_bytes) {
  return std::min(first - first % granule_bytes + burst_bytes, round_up(first + 1, kBoundaryBytes));
}

/// A strided block of external memory, exactly as it lies in that memory.
struct Descriptor {
  static constexpr int kDimensions = 4;

  enum class Policy : std::uint32_t {
    keep,       ///< the engine keeps the descriptor, and writes no status
    hand_back,  ///< it writes `done` once every access to the data has been answered
  };
  enum class Status : std::uint32_t { idle = 0, owned = 1, done = 2 };  ///< bit 0 is ownership

  /// Consecutive bytes of memory.
  struct Run {
    Address address = 0;
    Index bytes = 0;
  };

  Address base = 0;
  Address next = 0;
  std::array<std::uint32_t, kDimensions> counts{1, 1, 1, 1};  ///< innermost first
  std::array<std::int32_t, kDimensions> strides{};            ///< in bytes
  std::uint32_t element_bytes = 1;
  Policy policy = Policy::keep;
  std::uint32_t cookie = 0;  ///< the driver's own
  Status status = Status::idle;

  Index bytes() const;
  /// Where byte `position` of the traversal lies, and how far the traversal is contiguous from it.
  Run run_at(Index position) const;

  bool operator==(const Descriptor&) const = default;
};

using perf::kDescriptorBytes;
static_assert(sizeof(Descriptor) == kDescriptorBytes && std::endian::native == std::endian::little);

/// One loop of a traversal.
struct Dimension {
  Index count = 1;
  Index stride_bytes = 0;
};

/// The descriptors that together traverse `nest`, whose outermost loop is first: a single one
/// unless more than four loops remain when those that continue each other are joined.
std::vector<Descriptor> describe_nest(Address base, Index element_bytes,
                                      std::span<const Dimension> nest);

/// A circular buffer that consecutive samples fill back to back.
struct RingBuffer {
  Range place;
  Index sample_bytes = 0;
};

/// The registers of one DMA channel.
struct Chain {
  enum class Direction { load, store };

  Direction direction = Direction::load;
  Address head = 0;  ///< of a table with `per_sample` descriptors for each of `samples`
  Index per_sample = 1;
  Index samples = 1;               ///< sample n starts at the table's slot n % samples
  bool standing = false;           ///< never refilled, so it can be fetched before a command comes
  std::optional<RingBuffer> ring;  ///< if set, descriptors give offsets into a sample there

  Index table_bytes() const { return samples * per_sample * kDescriptorBytes; }
  Address start_of(Index sample) const {
    return head + sample % samples * per_sample * kDescriptorBytes;
  }
  /// The table's next descriptor, in a circle.
  Address after(Address descriptor) const {
    return head + (descriptor + kDescriptorBytes - head) % table_bytes();
  }
};

}  // namespace acim::soc
