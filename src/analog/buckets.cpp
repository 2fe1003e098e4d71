#include "analog/buckets.hpp"

#include <algorithm>
#include <cstring>

namespace acim::analog {
namespace {

/// Rough processor cycles, which only choose between two ways to the same bits.
constexpr Index kCyclesForBlock = 2;
constexpr Index kCyclesToSortRow = 2;
constexpr Index kCyclesToSortBand = 300;
constexpr Index kCyclesForTileRow = 4;
constexpr Index kCyclesForTile = 320;

/// The rows that any of some panels keeps.
BucketMatrix::Band kept_rows(const FixedMatrix& matrix, int first_panel, int end_panel) {
  BucketMatrix::Band band;
  for (int row = 0; row < matrix.rows; ++row) {
    bool kept = false;
    for (int panel = first_panel; panel < end_panel; ++panel) kept |= matrix.keeps(row, panel);
    if (!kept) continue;
    if (band.runs.empty() || band.runs.back().end != row) band.runs.push_back({row, row});
    ++band.runs.back().end;
    ++band.rows;
  }
  return band;
}

/// Writes every other stripe of a tile's row, from as many panels as the matrix has left.
void copy_half(const FixedMatrix& matrix, int row, int first_panel, std::int16_t* __restrict out) {
  constexpr Index kStripe = BucketMatrix::kStripe;
  const int end = std::min(first_panel + BucketMatrix::kHalfPanels, matrix.panels());
  for (int panel = first_panel; panel < end; ++panel) {
    const std::int16_t* block = matrix.block(row, panel);
    for (Index i = 0; i < kPanel; i += kStripe, out += 2 * kStripe)
      std::memcpy(out, block + i, kStripe * sizeof(*out));
  }
}

}  // namespace

std::optional<BucketMatrix> BucketMatrix::if_faster(const FixedMatrix& means,
                                                    const FixedMatrix* variances, int origin) {
  BucketMatrix matrix(means, variances, origin);
  const Index blocks = means.kept_blocks() * (matrix.has_variances ? 2 : 1);
  if (matrix.cycles() >= blocks * kCyclesForBlock) return std::nullopt;
  matrix.fill(means, variances);
  return matrix;
}

BucketMatrix::BucketMatrix(const FixedMatrix& means, const FixedMatrix* variances, int input_origin)
    : columns(means.columns),
      origin(input_origin),
      has_variances(variances != nullptr),
      units{means.unit, variances != nullptr ? variances->unit : means.unit} {
  for (int tile = 0; tile * tile_panels() < means.panels(); ++tile) {
    Band band = kept_rows(means, tile * tile_panels(),
                          std::min((tile + 1) * tile_panels(), means.panels()));
    band.tiles = {tile, tile};
    if (bands.empty() || bands.back().runs != band.runs) bands.push_back(std::move(band));
    ++bands.back().tiles.end;
  }
}

Index BucketMatrix::cycles() const {
  Index sum = 0;
  for (const Band& band : bands) {
    sum += band.rows * kCyclesToSortRow + polarities() * kCyclesToSortBand;
    sum += band.tiles.size() * (band.rows * kCyclesForTileRow + polarities() * kCyclesForTile);
  }
  return sum;
}

void BucketMatrix::fill(const FixedMatrix& means, const FixedMatrix* variances) {
  Index size = 0;
  for (Band& band : bands) {
    band.first_value = size;
    size += band.tiles.size() * band.tile_values();
  }
  values.resize(size);
  const FixedMatrix& second = variances != nullptr ? *variances : means;
  std::int16_t* out = values.data();
  for (const Band& band : bands) {
    for (Index tile = band.tiles.first; tile < band.tiles.end; ++tile) {
      const int panel = static_cast<int>(tile) * tile_panels();
      out += 2 * kHalf;
      for (const Range run : band.runs) {
        for (auto row = static_cast<int>(run.first); row < run.end; ++row, out += 2 * kHalf) {
          copy_half(means, row, panel, out);
          copy_half(second, row, panel + tile_panels() - kHalfPanels, out + kStripe);
        }
      }
    }
  }
}

}  // namespace acim::analog
