#include "analog/matrix.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "acim/base/error.hpp"
#include "analog/kernels.hpp"

namespace acim::analog {
namespace {

constexpr Index kPairValues = Index{2} * kPanel;

void interleave(const std::int16_t* even, const std::int16_t* odd, std::int16_t* __restrict out) {
  for (Index lane = 0; lane < kPanel; ++lane) {
    out[2 * lane] = even[lane];
    out[2 * lane + 1] = odd[lane];
  }
}

}  // namespace

FixedMatrix::FixedMatrix(Index size, int row_length, int largest_value)
    : rows(static_cast<int>(round_up(size / row_length, 2))),
      columns(static_cast<int>(round_up(row_length, kPanel))),
      largest(largest_value),
      values(Index{rows} * columns),
      kept(Index{rows} * panels()) {}

FixedMatrix::FixedMatrix(std::span<const float> dense, int row_length)
    : FixedMatrix(std::ssize(dense), row_length, std::numeric_limits<std::int16_t>::max()) {
  ensure(row_length == columns, "a matrix of floats must be padded");
  const float peak = kernels::largest_magnitude(dense);
  require(std::isfinite(peak), "a conductance is not finite; check the device's formulas");
  if (peak < 1e-20F) return;
  int exponent = 0;
  std::frexp(peak / static_cast<float>(largest), &exponent);
  unit = std::ldexp(1.0F, exponent);
  kernels::round_to_shorts(dense, 1 / unit, values.data());
  find_blocks();
}

FixedMatrix::FixedMatrix(std::span<const std::int8_t> dense, int row_length)
    : FixedMatrix(std::ssize(dense), row_length, -std::numeric_limits<std::int8_t>::min()) {
  for (Index row = 0; row * row_length < std::ssize(dense); ++row)
    std::copy_n(&dense[row * row_length], row_length, &values[row * columns]);
  find_blocks();
}

void FixedMatrix::find_blocks() {
  const std::int16_t* next = values.data();
  for (std::uint8_t& keep : kept) {
    std::array<std::uint64_t, 4> words{};
    static_assert(sizeof(words) == kPanel * sizeof(*next));
    std::memcpy(words.data(), next, sizeof(words));
    keep = (words[0] | words[1] | words[2] | words[3]) != 0 ? 1 : 0;
    next += kPanel;
  }
}

Index FixedMatrix::kept_blocks() const { return std::ranges::count(kept, std::uint8_t{1}); }

void FixedMatrix::match_blocks(FixedMatrix& other) {
  std::ranges::transform(kept, other.kept, kept.begin(), std::bit_or());
  other.kept = kept;
}

PackedMatrix::PackedMatrix(const FixedMatrix& matrix, int top_level)
    : columns(matrix.columns), unit(matrix.unit) {
  const Index pairs_per_sum =
      std::numeric_limits<std::int32_t>::max() / (2 * matrix.largest * top_level);
  Index size = 0;
  for (int panel = 0; panel < matrix.panels(); ++panel) {
    const Index first_run = std::ssize(runs);
    const Index pairs = list_runs(matrix, panel, pairs_per_sum);
    if (pairs > 0) panels.push_back({panel * kPanel, {first_run, std::ssize(runs)}, size});
    size += pairs * kPairValues;
  }
  values.resize(size);
  for (const Panel& panel : panels) copy_panel(matrix, panel);
}

Index PackedMatrix::list_runs(const FixedMatrix& matrix, int panel, Index pairs_per_sum) {
  Index pairs = 0;
  Index sum_end = pairs_per_sum;
  bool in_run = false;
  for (int row = 0; row < matrix.rows; row += 2) {
    if (!matrix.keeps(row, panel) && !matrix.keeps(row + 1, panel)) {
      in_run = false;
      continue;
    }
    if (!in_run) runs.push_back({.first_pair = row / 2});
    ++runs.back().pairs;
    in_run = ++pairs < sum_end;
    if (in_run) continue;
    runs.back().ends_sum = true;
    sum_end += pairs_per_sum;
  }
  if (pairs > 0) runs.back().ends_sum = true;
  return pairs;
}

void PackedMatrix::copy_panel(const FixedMatrix& matrix, const Panel& panel) {
  const int number = panel.first_column / kPanel;
  std::int16_t* out = &values[panel.first_value];
  for (const Run& run : std::span(runs).subspan(panel.runs.first, panel.runs.size())) {
    for (int pair = run.first_pair; pair < run.first_pair + run.pairs; ++pair, out += kPairValues)
      interleave(matrix.block(2 * pair, number), matrix.block(2 * pair + 1, number), out);
  }
}

}  // namespace acim::analog
