#include "kernel/accumulator.hpp"

namespace acim::kernel {
namespace {

constexpr Index kLeastColumns = 4;
constexpr Index kMostRows = 48;
/// The most elements of the left factor that are laid out at once.
constexpr Index kMostLeft = Index{1} << 20;

/// A matmul's loops, outermost first. The left factor is the same along `columns`, and the right
/// one along `rows`.
struct Roles {
  Range batches;
  Range rows;
  Range groups;
  Range columns;
  Range reduction;
};

Roles find_roles(const Operation& operation, int step_loops) {
  const Shape& loops = operation.loops;
  const Operand& left = operation.inputs[0];
  const Operand& right = operation.inputs[1];
  Index next = std::ssize(loops);
  const auto take = [&](Index least, auto&& suits) {
    const Index end = next;
    while (next > least && (loops[next - 1] == 1 || suits(next - 1))) --next;
    return Range{next, end};
  };
  Roles roles;
  roles.reduction = {next, next + std::ssize(operation.reduction)};
  roles.columns = take(step_loops, [&](Index loop) { return !varies(left, loops, loop); });
  roles.groups = take(step_loops, [&](Index loop) { return varies(right, loops, loop); });
  roles.rows = take(0, [&](Index loop) { return !varies(right, loops, loop); });
  roles.batches = {0, next};
  return roles;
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
        right_(reorder(operation.inputs[1], loops,
                       {roles.batches, roles.groups, roles.reduction, roles.columns}),
               tensors, roles.batches.size() + roles.groups.size() + roles.reduction.size()),
        floats_(left_.type() == DType::f32),
        depth_(floats_ ? terms_ : ceil_div(terms_, 2)),
        group_lanes_(round_up(columns_, kPanel) * depth_),
        packs_once_(right_.is_constant() && roles.batches.empty()) {}

  int unit_loops() const override { return unit_loops_; }
  Index most_units() const override {
    return std::clamp<Index>(kMostLeft / (groups_ * terms_), 1, kMostRows);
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
  void multiply_rows(Steps units, View source, const Lane* right, Lane* out) const {
    const std::byte* left = left_.elements(units, source);
    if (!floats_) {
      // With an odd number of terms the last pair takes one element too many, which meets a zero.
      thread_local Aligned<std::int16_t> scratch;
      const Index count = units.count * groups_ * terms_;
      std::int16_t* halves = at_least(scratch, count + 1);
      lane_loops().load_halves(left, left_.type(), left_.zero_point(), halves, count);
      left = reinterpret_cast<const std::byte*>(halves);
    }
    const Index group_bytes = terms_ * (floats_ ? 4 : 2);
    for (Index group = 0; group < groups_; ++group) {
      multiply({floats_, units.count, columns_, depth_, left + group * group_bytes,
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
    thread_local Aligned<Lane> scratch;
    Lane* room = at_least(scratch, 2 * columns_);
    const LaneLoops& loops = lane_loops();
    const Index terms_per_lane = floats_ ? 1 : 2;
    for (Index group = 0; group < groups_; ++group, packed += group_lanes_) {
      for (Index k = 0; k < depth_; ++k) {
        const Index term = k * terms_per_lane;
        const Steps steps{(batch * groups_ + group) * terms_ + term,
                          std::min(terms_per_lane, terms_ - term)};
        const Lane* row = right_.lanes(loops, steps, source, room);
        for (Index i = 0; i < columns_ && !floats_; ++i) {
          room[i] = (room[i] & 0xffff) | (steps.count == 2 ? room[columns_ + i] << 16 : 0);
        }
        for (Index first = 0; first < columns_; first += kPanel) {
          Lane* panel = packed + first * depth_ + k * kPanel;
          std::fill_n(panel, kPanel, 0);
          std::copy_n(row + first, std::min(kPanel, columns_ - first), panel);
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
  Reader right_;
  bool floats_;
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
    return type == DType::f32 || (size_of(type) == 1 && std::abs(Index{input.zero_point}) <= 255);
  };
  const Shape loops = all_loops(operation);
  const Roles roles = find_roles(operation, step_loops);
  if (!std::ranges::all_of(operation.inputs, suits) || may_overflow(operation, tensors) ||
      element_count(loops) == 0 ||
      volume(loops, roles.columns.first, roles.columns.end) < kLeastColumns) {
    return nullptr;
  }
  return std::make_unique<BlockedProduct>(operation, tensors, loops, roles);
}

}  // namespace acim::kernel
