#include <cstring>

#include "kernel/accumulator.hpp"

namespace acim::kernel {
namespace {

constexpr Index kLeastColumns = 4;
constexpr Index kMostRows = 48;
/// More of them share the work of packing a right factor that is not constant.
constexpr Index kMostRowsToPackFor = 192;
/// About how many elements of the right factor are widened at once.
constexpr Index kWidenedAtOnce = 8192;
/// The most elements of the left factor that are laid out at once.
constexpr Index kMostLeft = Index{1} << 20;

/// How far the operand moves from one position of those loops to the next.
Index step_along(const Operand& operand, const Shape& loops, Range which) {
  for (Index loop = which.end - 1; loop >= which.first; --loop) {
    if (loops[loop] > 1) return operand.address.strides[loop];
  }
  return 0;
}

/// Reads the right factor a line at a time, along whichever of its axes lies together.
Reader right_lines(const Operand& right, std::span<const Declaration> tensors, const Shape& loops,
                   const Roles& roles, bool by_column) {
  const Range lines = by_column ? roles.columns : roles.reduction;
  const Range along = by_column ? roles.reduction : roles.columns;
  return {reorder(right, loops, {roles.batches, roles.groups, lines, along}), tensors,
          roles.batches.size() + roles.groups.size() + lines.size()};
}

/// Fills a row of a panel from that many columns of one line of floats, or two lines of int16s.
[[gnu::always_inline]] inline void pack_row(const std::byte* line, const std::byte* second,
                                            Index columns, Lane* __restrict row) {
  if (second == nullptr) return void(std::memcpy(row, line, columns * sizeof(Lane)));
  const auto* low = reinterpret_cast<const std::uint16_t*>(line);
  const auto* high = reinterpret_cast<const std::uint16_t*>(second);
  auto* halves = reinterpret_cast<std::uint16_t*>(row);
  for (Index i = 0; i < columns; ++i) {
    halves[2 * i] = low[i];
    halves[2 * i + 1] = high[i];
  }
}

/// Fills rows of a panel from lines that each hold one column.
[[gnu::always_inline]] inline void transpose(const std::byte* lines, Index pitch, Rows rows,
                                             Lane* __restrict panel) {
  for (Index k = 0; k < rows.count; ++k, lines += sizeof(Lane), panel += kPanel) {
    for (Index i = 0; i < rows.length; ++i) std::memcpy(&panel[i], lines + i * pitch, sizeof(Lane));
  }
}

/// A unit is a row of the product in every group: one pixel of a convolution.
class BlockedProduct final : public Accumulator {
 public:
  BlockedProduct(const Operation& operation, std::span<const Declaration> tensors,
                 const Shape& loops, const Roles& roles)
      : unit_loops_(static_cast<int>(roles.rows.end)),
        rows_(volume(loops, roles.rows.first, roles.rows.end)),
        groups_(volume(loops, roles.groups.first, roles.groups.end)),
        columns_(volume(loops, roles.columns.first, roles.columns.end)),
        terms_(element_count(operation.reduction)),
        left_(reorder(operation.inputs[0], loops, {{0, roles.groups.end}, roles.reduction}),
              tensors, unit_loops_),
        by_column_(step_along(operation.inputs[1], loops, roles.reduction) == 1 &&
                   step_along(operation.inputs[1], loops, roles.columns) != 1),
        right_(right_lines(operation.inputs[1], tensors, loops, roles, by_column_)),
        floats_(is_float(left_.type())),
        sum_(floats_ ? operation.float_sum : DType::i32),
        term_bytes_(floats_ ? 4 : 2),
        depth_(floats_ ? terms_ : ceil_div(terms_, 2)),
        group_lanes_(round_up(columns_, kPanel) * depth_),
        packs_once_(right_.is_constant() && roles.batches.empty()) {}

  int unit_loops() const override { return unit_loops_; }
  Index most_units() const override {
    return std::clamp<Index>(kMostLeft / (groups_ * terms_), 1,
                             packs_once_ ? kMostRows : kMostRowsToPackFor);
  }

  void run(Steps units, std::span<const View> inputs, Lane* out) const override {
    while (units.count > 0) {
      const Index batch = units.first / rows_;
      const Index left_in_batch = (batch + 1) * rows_ - units.first;
      const Index count =
          units.count == 1 ? 1 : std::min(units.count, ceil_div(left_in_batch, units.stride));
      const Lane* right = packed_right(batch, right_.view(inputs, 1));
      multiply_rows({units.first, count, units.stride}, left_.view(inputs, 0), right, out);
      out += count * groups_ * columns_;
      units = {units.first + count * units.stride, units.count - count, units.stride};
    }
  }

 private:
  /// The steps' elements as floats or as int16s, densely, with room for one more after them. Valid
  /// until this thread's next call.
  const std::byte* terms_of(const Reader& reader, Steps steps, View source) const {
    thread_local Aligned<Lane> scratch;
    const Index count = steps.count * reader.pattern().size();
    Lane* room = at_least(scratch, count + 1);
    const LaneLoops& loops = lane_loops();
    if (floats_)
      return reinterpret_cast<const std::byte*>(reader.lanes(loops, steps, source, room));
    loops.load_halves(reader.elements(steps, source), reader.type(), reader.zero_point(),
                      reinterpret_cast<std::int16_t*>(room), count);
    return reinterpret_cast<const std::byte*>(room);
  }

  void multiply_rows(Steps units, View source, const Lane* right, Lane* out) const {
    // With an odd number of terms the last pair takes one element too many, which meets a zero.
    const std::byte* left = terms_of(left_, units, source);
    const Index group_bytes = terms_ * term_bytes_;
    for (Index group = 0; group < groups_; ++group) {
      multiply({sum_, units.count, columns_, depth_, left + group * group_bytes,
                groups_ * group_bytes, right + group * group_lanes_, out + group * columns_,
                groups_ * columns_});
    }
  }

  const Lane* packed_right(Index batch, View source) const {
    if (!packs_once_) {
      thread_local Aligned<Lane> scratch;
      pack(batch, source, at_least(scratch, groups_ * group_lanes_));
      return scratch.data();
    }
    const auto pack_all = [&] {
      Aligned<Lane> packed(groups_ * group_lanes_);
      pack(0, source, packed.data());
      return packed;
    };
    return packed_.get(pack_all).data();
  }

  void pack(Index batch, View source, Lane* packed) const {
    for (Index matrix = batch * groups_; matrix < (batch + 1) * groups_; ++matrix) {
      by_column_ ? pack_columns(matrix, source, packed) : pack_terms(matrix, source, packed);
      for (Index first = 0; !floats_ && terms_ % 2 != 0 && first < columns_; first += kPanel) {
        Lane* last_pairs = packed + first * depth_ + (depth_ - 1) * kPanel;
        for (Index i = 0; i < kPanel; ++i) last_pairs[i] &= 0xffff;
      }
      packed += group_lanes_;
    }
  }

  void pack_columns(Index matrix, View source, Lane* packed) const {
    const Index pitch = terms_ * term_bytes_;
    for (Index first = 0; first < columns_; first += kPanel, packed += kPanel * depth_) {
      const Index count = std::min(kPanel, columns_ - first);
      const std::byte* lines = terms_of(right_, {matrix * columns_ + first, count}, source);
      if (count < kPanel) std::fill_n(packed, kPanel * depth_, 0);
      count < kPanel ? transpose(lines, pitch, {depth_, count}, packed)
                     : transpose(lines, pitch, {depth_, kPanel}, packed);
    }
  }

  void pack_terms(Index matrix, View source, Lane* packed) const {
    const Index pitch = columns_ * term_bytes_;
    const Index lines_per_row = floats_ ? 1 : 2;
    const Index most_lines = round_up(ceil_div(kWidenedAtOnce, columns_), 2);
    for (Index term = 0; term < terms_; term += most_lines) {
      const Index count = std::min(most_lines, terms_ - term);
      const std::byte* lines = terms_of(right_, {matrix * terms_ + term, count}, source);
      for (Index first = 0; first < columns_; first += kPanel) {
        const Index width = std::min(kPanel, columns_ - first);
        Lane* row = packed + first * depth_ + term / lines_per_row * kPanel;
        for (Index i = 0; i < count; i += lines_per_row, row += kPanel) {
          const std::byte* line = lines + i * pitch + first * term_bytes_;
          const std::byte* second = floats_ ? nullptr : line + (i + 1 < count ? pitch : 0);
          if (width < kPanel) std::fill_n(row, kPanel, 0);
          width < kPanel ? pack_row(line, second, width, row) : pack_row(line, second, kPanel, row);
        }
      }
    }
  }

  int unit_loops_;
  Index rows_;
  Index groups_;
  Index columns_;
  Index terms_;
  Reader left_;
  bool by_column_;
  Reader right_;
  bool floats_;
  DType sum_;
  Index term_bytes_;
  Index depth_;
  Index group_lanes_;
  bool packs_once_;
  Lazy<Aligned<Lane>> packed_;
};

}  // namespace

std::unique_ptr<Accumulator> make_blocked_product(const Operation& operation,
                                                  std::span<const Declaration> tensors,
                                                  int step_loops) {
  const auto suits = [&](const Operand& input) {
    const DType type = tensors[input.tensor].type;
    return is_float(type) || (size_of(type) == 1 && std::abs(Index{input.zero_point}) <= 255);
  };
  const Shape loops = all_loops(operation);
  const Roles roles = find_roles(operation, step_loops);
  if (!std::ranges::all_of(operation.inputs, suits) || may_overflow(operation, tensors) ||
      size_of(operation.float_sum) == 1 || element_count(loops) == 0 ||
      volume(loops, roles.columns.first, roles.columns.end) < kLeastColumns) {
    return nullptr;
  }
  return std::make_unique<BlockedProduct>(operation, tensors, loops, roles);
}

}  // namespace acim::kernel
