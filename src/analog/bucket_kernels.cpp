#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analog/kernels.hpp"
#include "analog/targets.hpp"

#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analog/bucket_kernels.cpp"
#include <hwy/foreach_target.h>

#include "analog/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace acim::analog::kernels::HWY_NAMESPACE {

constexpr int kPhases = 8;
constexpr int kNibble = 4;
constexpr int kBuckets = 1 << kNibble;
/// Each bucket is one or more groups of this many rows, padded with the row of zeros.
constexpr Index kGroup = 4;
constexpr Index kHalf = BucketMatrix::kHalf;

/// A row's number in a tile, above the 8 bits of its input's magnitude.
using Entry = std::int32_t;
/// Where each bucket's entries end, with their padding.
using Ends = std::array<Index, kBuckets>;

/// A band's inputs, of which those count where `sign` times (code - origin) is positive. A panel's
/// worth of codes at the origin follows them.
struct Inputs {
  std::span<const std::uint8_t> codes;
  int origin;
  int sign;
};

HWY_INLINE Index pad_bucket(Index first, Index end, Entry* entries) {
  std::fill_n(entries + end, kGroup, 0);
  return std::max(round_up(end, kGroup), first + kGroup);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

/// May write a whole vector.
HWY_INLINE Index append(Ints values, hn::Mask<decltype(kInts)> chosen, Entry* out) {
  hn::StoreU(hn::Compress(values, chosen), kInts, out);
  return static_cast<Index>(hn::CountTrue(kInts, chosen));
}

/// With an instruction that compresses vectors, a pass for each bucket beats a counting sort.
HWY_INLINE Ends sort_entries(const Inputs& inputs, Entry* driven, Entry* entries) {
  const hn::Rebind<std::uint8_t, decltype(kInts)> bytes;
  Ints numbers = hn::ShiftLeft<kPhases>(hn::Iota(kInts, 1));
  Index count = 0;
  for (std::size_t i = 0; i < inputs.codes.size(); i += kLanes) {
    const Ints codes = hn::PromoteTo(kInts, hn::LoadU(bytes, &inputs.codes[i]));
    const Ints values = (codes - hn::Set(kInts, inputs.origin)) * hn::Set(kInts, inputs.sign);
    count += append(numbers | values, values > hn::Zero(kInts), driven + count);
    numbers += hn::Set(kInts, kLanes << kPhases);
  }
  // Negative entries fill the last vector, and belong to no bucket.
  hn::StoreU(hn::Set(kInts, -1), kInts, driven + count);
  const Ints key_bits = hn::Set(kInts, INT32_MIN | (kBuckets - 1) << kNibble);
  Ends ends;
  Index first = 0;
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    Index end = first;
    for (Index i = 0; i < count; i += kLanes) {
      const Ints some = hn::Load(kInts, driven + i);
      end += append(some, (some & key_bits) == hn::Set(kInts, bucket << kNibble), entries + end);
    }
    first = ends[bucket] = pad_bucket(first, end, entries);
  }
  return ends;
}

#else

HWY_INLINE Ends sort_entries(const Inputs& inputs, Entry* driven, Entry* entries) {
  Index count = 0;
  Entry number = 0;
  for (const int code : inputs.codes) {
    const int value = inputs.sign * (code - inputs.origin);
    driven[count] = (number += 1 << kPhases) | value;
    count += value > 0 ? 1 : 0;
  }
  const auto bucket_of = [](Entry entry) { return (entry >> kNibble) & (kBuckets - 1); };
  std::array<Index, kBuckets> next{};
  for (const Entry entry : std::span(driven, count)) ++next[bucket_of(entry)];
  Ends ends;
  Index first = 0;
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    const Index size = std::exchange(next[bucket], first);
    first = ends[bucket] = pad_bucket(first, first + size, entries);
  }
  for (const Entry entry : std::span(driven, count)) entries[next[bucket_of(entry)]++] = entry;
  return ends;
}

#endif

/// One firing's driven rows of one polarity, in the order of their buckets.
struct SortedRows {
  void sort(const Inputs& inputs) {
    thread_local Aligned<Entry> driven;
    const Index room = round_up(std::ssize(inputs.codes) + kBuckets * kGroup + kPanel, kPanel);
    const Ends ends = sort_entries(inputs, at_least(driven, room), at_least(offsets, room));
    std::uint8_t* const groups = at_least(buckets, room / kGroup);
    count = 0;
    for (int bucket = 0; bucket < kBuckets; count = ends[bucket++])
      std::fill(groups + count / kGroup, groups + ends[bucket] / kGroup, bucket);
    split_entries(offsets.data(), at_least(levels, kNibble * pitch()));
  }

  /// Turns entries into offsets and levels.
  void split_entries(Entry* entries, std::int16_t* lines) const {
    const hn::Rebind<std::int16_t, decltype(kInts)> shorts;
    for (Index i = 0, end = count, length = pitch(); i < end; i += kLanes) {
      const Ints some = hn::Load(kInts, entries + i);
      HWY_UNROLL(4) for (int phase = 0; phase < kNibble; ++phase) {
        const Ints bits = hn::ShiftRightSame(some, phase) & hn::Set(kInts, 1);
        hn::StoreU(hn::DemoteTo(shorts, bits), shorts, lines + phase * length + i);
      }
      hn::Store(hn::ShiftRight<kPhases>(some) * hn::Set(kInts, 2 * kHalf), kInts, entries + i);
    }
  }

  Index pitch() const { return std::ssize(offsets); }

  Index count = 0;
  Aligned<std::int32_t> offsets;  ///< of each row in a tile
  Aligned<std::int16_t> levels;   ///< a line of `pitch()` for each low phase
  Aligned<std::uint8_t> buckets;  ///< of each group
};

struct Tile {
  const std::int16_t* values;
  /// The tile whose same rows to fetch meanwhile: the processor cannot foresee their order.
  const std::int16_t* ahead;
};

/// One line of a tile's sums.
struct alignas(64) TileSums {
  std::int32_t halves[2][kHalf];
};

/// Columns whose ten vectors of sums stay in registers, of which AVX-512 has 32.
constexpr Index kColumnsAtOnce = kLanes == kPanel ? 2 * kLanes : kLanes;
/// Vectors in a line of them, from each half in turn.
constexpr Index kVectors = 2 * kColumnsAtOnce / kLanes;

HWY_INLINE auto* vector_of(auto& line, Index column, Index vector) {
  return line.halves[vector % 2] + column + vector / 2 * kLanes;
}

/// A vector of columns from two rows of a tile, as pairs for each half.
HWY_INLINE void pair_up(const std::int16_t* first, const std::int16_t* second, Index column,
                        Ints* pairs) {
#if HWY_TARGET == HWY_SCALAR
  constexpr Index kStripe = BucketMatrix::kStripe;
  for (Index half = 0; half < 2; ++half) {
    const Index at = (column / kStripe * 2 + half) * kStripe + column % kStripe;
    pairs[half] = hn::Set(kInts, second[at] << 16 | static_cast<std::uint16_t>(first[at]));
  }
#else
  const auto a = hn::Load(kShorts, first + 2 * column);
  const auto b = hn::Load(kShorts, second + 2 * column);
  pairs[0] = hn::BitCast(kInts, hn::InterleaveLower(kShorts, a, b));
  pairs[1] = hn::BitCast(kInts, hn::InterleaveUpper(kShorts, a, b));
#endif
}

/// Sets the low phases of some columns, and their sums up to the end of each bucket.
HWY_INLINE void multiply_sorted(Tile tile, const SortedRows& sorted, Index column, TileSums* phases,
                                TileSums* running) {
  Ints sums[kNibble * kVectors];
  Ints totals[kVectors];
  HWY_UNROLL(16) for (Ints& sum : sums) sum = hn::Zero(kInts);
  HWY_UNROLL(4) for (Ints& total : totals) total = hn::Zero(kInts);
  const std::int32_t* offsets = sorted.offsets.data();
  const std::int16_t* levels = sorted.levels.data();
  const Index pitch = sorted.pitch();
  for (const std::uint8_t bucket : std::span(sorted.buckets).first(sorted.count / kGroup)) {
    HWY_UNROLL(2) for (Index row = 0; row < kGroup; row += 2, offsets += 2, levels += 2) {
      Ints pairs[kVectors];
      HWY_UNROLL(2) for (Index v = 0; v < kVectors; v += 2) {
        const Index first = column + v / 2 * kLanes;
        pair_up(tile.values + offsets[0], tile.values + offsets[1], first, pairs + v);
        hwy::Prefetch(tile.ahead + offsets[0] + 2 * first);
        hwy::Prefetch(tile.ahead + offsets[1] + 2 * first);
      }
      HWY_UNROLL(16) for (Index i = 0; i < kNibble * kVectors; ++i) {
        sums[i] = add_rows(sums[i], pairs[i % kVectors], levels + i / kVectors * pitch);
      }
      HWY_UNROLL(4) for (Index v = 0; v < kVectors; ++v) {
        totals[v] = add_products(totals[v], pairs[v], hn::Set(kInts, 1 << 16 | 1));
      }
    }
    // A store after every group costs less than a branch that cannot be predicted.
    HWY_UNROLL(4) for (Index v = 0; v < kVectors; ++v) {
      hn::Store(totals[v], kInts, vector_of(running[bucket], column, v));
    }
  }
  HWY_UNROLL(16) for (Index i = 0; i < kNibble * kVectors; ++i) {
    hn::Store(sums[i], kInts, vector_of(phases[i / kVectors], column, i % kVectors));
  }
}

/// Sets each high phase to the buckets that have its bit, which lie in runs.
HWY_INLINE void add_up_buckets(const TileSums* running, int half, Index column, TileSums* phases) {
  const auto up_to = [&](int bucket) HWY_ATTR {
    return hn::Load(kInts, running[bucket].halves[half] + column);
  };
  HWY_UNROLL(4) for (int bit = 0; bit < kNibble; ++bit) {
    const int run = 1 << bit;
    Ints sum = hn::Zero(kInts);
    HWY_UNROLL(8) for (int last = 2 * run - 1; last < kBuckets; last += 2 * run) {
      sum += up_to(last) - up_to(last - run);
    }
    hn::Store(sum, kInts, phases[kNibble + bit].halves[half] + column);
  }
}

HWY_NOINLINE void multiply_tile(Tile tile, const SortedRows& sorted, TileSums* phases) {
  TileSums running[kBuckets];
  for (Index column = 0; column < kHalf; column += kColumnsAtOnce)
    multiply_sorted(tile, sorted, column, phases, running);
  for (int half = 0; half < 2; ++half) {
    for (Index column = 0; column < kHalf; column += kLanes)
      add_up_buckets(running, half, column, phases);
  }
}

/// A negative input subtracts its mean, but adds its variance.
HWY_INLINE void add_negatives(const TileSums* negatives, bool has_variances, TileSums* phases) {
  for (int phase = 0; phase < kPhases; ++phase) {
    for (int half = 0; half < 2; ++half) {
      for (Index column = 0; column < kHalf; column += kLanes) {
        const Ints sums = hn::Load(kInts, negatives[phase].halves[half] + column);
        add_to(phases[phase].halves[half] + column,
               half == 1 && has_variances ? sums : hn::Neg(sums));
      }
    }
  }
}

/// As far as the matrix has columns.
HWY_INLINE void store_half(const BucketMatrix& matrix, const TileSums* phases, int half,
                           Index first, float* lines) {
  const Floats unit = all(matrix.units[half]);
  const Index pitch = matrix.columns;
  for (Index column = 0; column < std::min(kHalf, pitch - first); column += kLanes) {
    for (int phase = 0; phase < kPhases; ++phase) {
      const Ints sums = hn::Load(kInts, phases[phase].halves[half] + column);
      hn::StoreU(hn::ConvertTo(kFloats, sums) * unit, kFloats,
                 lines + phase * pitch + first + column);
    }
  }
}

/// `sorted` has the firing's polarities.
HWY_INLINE void fire_tile(const BucketMatrix& matrix, Tile tile, Index column,
                          const SortedRows* sorted, float* sums, float* variances) {
  TileSums phases[kPhases];
  multiply_tile(tile, sorted[0], phases);
  if (matrix.polarities() == 2) {
    TileSums negatives[kPhases];
    multiply_tile(tile, sorted[1], negatives);
    add_negatives(negatives, matrix.has_variances, phases);
  }
  store_half(matrix, phases, 0, column, sums);
  store_half(matrix, phases, 1, matrix.has_variances ? column : column + kHalf,
             matrix.has_variances ? variances : sums);
}

void multiply_band(const BucketMatrix& matrix, const BucketMatrix::Band& band,
                   const SortedRows* sorted, Index firings, float* sums, float* variances) {
  const std::int16_t* values = &matrix.values[band.first_value];
  for (const std::int32_t offset : std::span(sorted->offsets).first(sorted->count)) {
    hwy::Prefetch(values + offset);
    hwy::Prefetch(values + offset + kHalf);
  }
  for (Index tile = band.tiles.first; tile < band.tiles.end; ++tile, values += band.tile_values()) {
    for (Index firing = 0; firing < firings; ++firing) {
      const bool fetches = firing == 0 && tile + 1 < band.tiles.end;
      const Index first = firing * kPhases * matrix.columns;
      fire_tile(matrix, {values, values + (fetches ? band.tile_values() : 0)},
                tile * matrix.tile_panels() * kPanel, sorted + firing * matrix.polarities(),
                sums + first, matrix.has_variances ? variances + first : nullptr);
    }
  }
}

/// Padded for Inputs, and valid until this thread's next call.
std::span<const std::uint8_t> codes_of(const BucketMatrix::Band& band, const std::uint8_t* inputs,
                                       int origin) {
  thread_local Aligned<std::uint8_t> buffer;
  std::uint8_t* const codes = at_least(buffer, band.rows + kPanel);
  std::uint8_t* end = codes;
  for (const Range run : band.runs) end = std::copy_n(inputs + run.first, run.size(), end);
  std::fill_n(end, kPanel, origin);
  return {codes, end};
}

void multiply_buckets(const BucketMatrix& matrix, const std::uint8_t* inputs, Index pitch,
                      Index firings, float* sums, float* variances) {
  thread_local Aligned<SortedRows> buffer;
  SortedRows* const sorted = at_least(buffer, firings * matrix.polarities());
  for (const BucketMatrix::Band& band : matrix.bands) {
    SortedRows* next = sorted;
    for (Index firing = 0; firing < firings; ++firing) {
      const auto codes = codes_of(band, inputs + firing * pitch, matrix.origin);
      for (int polarity = 0; polarity < matrix.polarities(); ++polarity)
        (next++)->sort({codes, matrix.origin, 1 - 2 * polarity});
    }
    multiply_band(matrix, band, sorted, firings, sums, variances);
  }
}

}  // namespace acim::analog::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace acim::analog::kernels {

HWY_EXPORT(multiply_buckets);

void multiply(const BucketMatrix& matrix, const std::uint8_t* inputs, Index pitch, Index firings,
              float* sums, float* variances) {
  HWY_DYNAMIC_DISPATCH(multiply_buckets)(matrix, inputs, pitch, firings, sums, variances);
}

}  // namespace acim::analog::kernels
#endif
