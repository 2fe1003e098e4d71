#include <algorithm>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/arrays.hpp"
#include "compiler/map/tilings.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

/// A larger packing must save this much of the arrays' time.
constexpr double kWorthPacking = 1.015;
constexpr Index kFewPositions = 64;
constexpr double kNearlyAsQuick = 1.1;
constexpr Index kMostLines = 8;
/// The rounds of the ADCs that one packed firing may always take.
constexpr Index kUsualPackedRounds = 4;

/// The most columns that take no longer to convert than one.
Index round_width(const config::AnalogConfig& analog) {
  Range widths{1, analog.array.columns + 1};
  while (widths.size() > 1) {
    const auto middle = static_cast<int>(widths.first + widths.size() / 2);
    const bool same =
        analog::firing_time(analog, middle).rounds == analog::firing_time(analog, 1).rounds;
    (same ? widths.first : widths.end) = middle;
  }
  return widths.first;
}

/// More rounds pay for as long as they spread a firing's fixed time noticeably.
Index most_packed_rounds(const config::AnalogConfig& analog, Index round) {
  const auto interval = [&](Index rounds) {
    return real(analog::firing_time(analog, static_cast<int>(rounds * round)).interval);
  };
  Index rounds = kUsualPackedRounds;
  while (2 * rounds * round <= analog.array.columns &&
         kWorthPacking * interval(2 * rounds) < 2 * interval(rounds))
    rounds *= 2;
  return rounds;
}

class ArrayTilings {
 public:
  ArrayTilings(const Dataflow& dataflow, const config::AnalogConfig& analog, const Stage& stage)
      : dataflow_(dataflow),
        analog_(analog),
        array_(analog.array),
        stage_(stage),
        channels_(stage.operation.loops.back()),
        terms_(element_count(stage.operation.reduction)),
        round_(round_width(analog)),
        most_rounds_(most_packed_rounds(analog, round_)),
        tile_columns_(Index{array_.columns} * array_.count) {}

  std::vector<Tiling> list() && {
    const Index pinned = stage_.pins.pixels.value_or(1);
    if (pinned == 1) {
      for (const Index columns : single_widths()) add_blockings(whole(1, 1, columns));
    } else if (extent(0) % pinned == 0) {
      add_blockings(whole(1, pinned, stage_.pins.columns.value_or(stage_.width())));
    }
    const config::MapperConfig& mapper = dataflow_.chip().mapper;
    if (!stage_.pins.pixels && mapper.packs_pixels() && !empty_cells_add_error(analog_)) {
      const Index most = mapper.max_pixels.value_or(INT32_MAX);
      for (const Tiling& packing : best_packings(most)) add_blockings(packing);
    }
    return std::move(tilings_);
  }

 private:
  /// Of the last position loop, or of one further out.
  Index extent(int outwards) const {
    const int loop = stage_.position_loops - 1 - outwards;
    return loop < 0 ? 1 : stage_.operation.loops[loop];
  }

  Tiling whole(Index lines, Index pixels, Index columns) const {
    return {pixels, columns,     lines,         stage_.operation.reduction.back(),
            {},     array_.rows, array_.columns};
  }

  /// Whole groups, if it is more than one.
  Index rounded(Index columns) const {
    return std::min(stage_.width(), columns < channels_ ? columns : columns - columns % channels_);
  }

  std::set<Index> single_widths() const {
    if (stage_.pins.columns) return {*stage_.pins.columns};
    const Index width = stage_.width();
    std::set<Index> widths{width};
    for (const Index rung : ladder(width)) {
      if (rung * round_ <= tile_columns_) widths.insert(rounded(rung * round_));
      if (rung <= array_.count) widths.insert(rounded(rung * array_.columns));
      if (channels_ < width) widths.insert(rounded(rung * array_.rows / terms_ * channels_));
      if (channels_ < width && rung * terms_ <= array_.rows * array_.count)
        widths.insert(rounded(rung * channels_));
    }
    for (const Index parts : {2, 4, 8, 32})
      widths.insert(rounded(ceil_div(std::min(round_, width), parts)));
    widths.erase(0);
    return widths;
  }

  /// The slices that fill whole rounds of the ADCs with so many positions, or else the rows.
  std::set<Index> packed_widths(Index lines, Index pixels) const {
    if (stage_.pins.columns) return {*stage_.pins.columns};
    const Index positions = lines * pixels;
    std::set<Index> widths;
    if (positions * stage_.width() <= tile_columns_) widths.insert(stage_.width());
    for (Index rounds = 1; rounds <= most_rounds_; rounds *= 2) {
      const Index width = rounded(std::min<Index>(rounds * round_, array_.columns) / positions);
      if (width >= std::min(channels_, round_ / 2) && width > 0) widths.insert(width);
    }
    for (const Index parts : {2, 3, 4}) {
      if (lines == 1 && stage_.width() % parts == 0 &&
          positions * stage_.width() / parts <= std::min(tile_columns_, 2 * round_))
        widths.insert(rounded(stage_.width() / parts));
    }
    if (channels_ < stage_.width() && positions * channels_ <= round_) {
      const Index group_rows =
          make_shard(analog_, stage_, whole(lines, pixels, channels_), 0, 0).terms().size();
      const Index groups = array_.rows / group_rows;
      if (groups > 0 && positions * groups * channels_ <= tile_columns_)
        widths.insert(rounded(groups * channels_));
    }
    return widths;
  }

  struct Packing {
    Tiling tiling;
    double cycles = 0;  ///< of the arrays, in a sample
    double cells = 0;   ///< of one copy
  };

  Packing measure(const Tiling& tiling) const {
    Packing packing{tiling};
    for (const auto& [slice, alike] : typical_slices(stage_, tiling)) {
      for (const Block& block : make_shard(analog_, stage_, tiling, slice, 0).blocks) {
        packing.cycles +=
            real(alike * block.time.interval * ceil_div(stage_.positions(), tiling.positions()));
        packing.cells += real(alike * block.cells());
      }
    }
    return packing;
  }

  /// Those that are clearly quicker than any with fewer cells. Several lines at once cost SRAM, so
  /// they do not rule out a packing of one line.
  std::vector<Tiling> best_packings(Index most) const {
    Packing unpacked =
        measure(whole(1, 1, rounded(std::max(channels_, array_.rows / terms_ * channels_))));
    const Index ample = round_ * most_rounds_ / kUsualPackedRounds;
    const double ideal = real(stage_.positions() * stage_.width() * ceil_div(terms_, array_.rows)) *
                         real(analog::firing_time(analog_, static_cast<int>(ample)).interval) /
                         real(ample);
    if (unpacked.cycles <= ideal && stage_.width() >= 2 * ample) return {};
    std::vector<Packing> packings;
    const bool has_window = stage_.reads[0].lags->in_rounds_of(1).least >
                            stage_.reads[0].tokens / stage_.positions() + 1;
    for (Index lines = 1; lines <= (has_window ? std::min(kMostLines, extent(1)) : 1); ++lines) {
      if (extent(1) % lines != 0) continue;
      for (const Index pixels : pixel_counts(most / lines)) {
        if (lines * pixels == 1 || (lines > 1 && (pixels < lines || pixels > 4 * lines))) continue;
        for (const Index columns : packed_widths(lines, pixels))
          packings.push_back(measure(whole(lines, pixels, columns)));
      }
    }
    std::ranges::stable_sort(packings, {}, [](const Packing& packing) {
      return std::pair(packing.cells, packing.cycles);
    });
    std::vector<Tiling> best;
    double one_line = unpacked.cycles;
    double any = unpacked.cycles;
    for (const Packing& packing : packings) {
      const double to_beat = packing.tiling.lines == 1 ? one_line : any;
      // With few steps, how evenly they divide matters as much as their sum.
      const bool may_divide_better =
          stage_.positions() <= kFewPositions && packing.tiling.lines == 1 &&
          packing.cycles < unpacked.cycles && packing.cycles < kNearlyAsQuick * to_beat;
      if (packing.cycles * kWorthPacking > to_beat && !may_divide_better) continue;
      best.push_back(packing.tiling);
      any = std::min(any, packing.cycles);
      if (packing.tiling.lines == 1) one_line = std::min(one_line, packing.cycles);
    }
    return best;
  }

  std::set<Index> pixel_counts(Index most) const {
    most =
        std::min({most, extent(0),
                  std::max<Index>(2, most_rounds_ * round_ / std::min(channels_, round_ / 2 + 1))});
    std::set<Index> counts;
    for (Index pixels = 1; pixels <= most; ++pixels) {
      if (extent(0) % pixels == 0) counts.insert(pixels);
    }
    for (const Index pixels : ladder(std::min(most, extent(0) / kMostLines))) {
      if (may_pad(dataflow_, stage_, pixels)) counts.insert(pixels);
    }
    return counts;
  }

  /// Narrow blocks spread a step over a tile's arrays, and low ones fill the gaps that others
  /// leave.
  void add_blockings(Tiling tiling) {
    add_shardings(tiling);
    const Index columns = tiling.positions() * std::min(tiling.columns, stage_.width());
    if (array_.count > 1 && round_ < std::min<Index>(array_.columns, columns)) {
      tiling.block_columns = round_;
      add_shardings(tiling);
    }
    if (!dataflow_.is_short_of_cells || tiling.positions() > 1 || stage_.pins.rows) return;
    tiling.block_columns = array_.columns;
    for (const Index parts : {2, 4}) {
      tiling.block_rows = ceil_div(array_.rows, parts);
      if (tiling.block_rows < terms_) add_shardings(tiling);
    }
  }

  /// Adds the ways to cut the reduction: whole, by input channels, or by rows.
  void add_shardings(const Tiling& tiling) {
    const Index depth = tiling.depth;
    const bool dense = tiling.positions() == 1 && tiling.columns <= channels_;
    const Shard all = make_shard(analog_, stage_, tiling, 0, 0);
    const Index all_rows = element_count(all.task.operation.reduction);
    const Index most_rows =
        Index{array_.rows} * tile_columns_ / artifact::results_per_step(all.task);

    std::set<Index> heights;
    for (const Index blocks : ladder(ceil_div(all_rows, tiling.block_rows))) {
      if (blocks * tiling.block_rows <= most_rows)
        heights.insert(std::min(all_rows, blocks * tiling.block_rows));
    }
    if (!dense || all_rows <= most_rows) heights.insert(all_rows);
    // Thinner shards than the arrays ask for hold fewer channels of a long line.
    const Read& input = stage_.reads[0];
    Index line_bytes = input.lags->in_rounds_of(1).least * input.token_bytes();
    for (Index rows = all_rows / 2; line_bytes > dataflow_.chip().sram.bytes / 4 && rows > 0;
         rows /= 2) {
      if (rows <= most_rows && (dense || rows * 4 >= array_.rows)) heights.insert(rows);
      line_bytes /= 2;
    }
    if (stage_.pins.rows)
      heights = {dense ? *stage_.pins.rows : *stage_.pins.rows * all_rows / terms_};

    std::set<Index> depths;
    for (const Index rows : heights) {
      const Index channels = std::min(rows * depth / all_rows, depth);
      const bool exact = channels * all_rows == std::min(rows, all_rows) * depth;
      if (channels > 0 && (exact || !dense || !stage_.pins.rows)) depths.insert(channels);
      if (dense && !exact) tilings_.emplace_back(tiling).rows = rows;
    }
    for (const Index channels : depths) tilings_.emplace_back(tiling).depth = channels;
  }

  const Dataflow& dataflow_;
  const config::AnalogConfig& analog_;
  const config::ArrayConfig& array_;
  const Stage& stage_;
  Index channels_;  ///< of each group
  Index terms_;
  Index round_;
  Index most_rounds_;
  Index tile_columns_;
  std::vector<Tiling> tilings_;
};

}  // namespace

std::vector<Tiling> list_array_tilings(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                       const Stage& stage) {
  return ArrayTilings(dataflow, analog, stage).list();
}

}  // namespace acim::compiler
