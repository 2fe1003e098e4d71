#include "compiler/map/tilings.hpp"

#include <algorithm>
#include <set>

#include "acim/artifact/product.hpp"
#include "compiler/map/blocking.hpp"
#include "compiler/map/homes.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;

/// Small pixels go several to a SIMD step, up to these sizes, to repay the cost of starting it.
constexpr Index kSimdStepBytes = 256;
constexpr Index kSimdStepTerms = 4096;
/// A step on the host must repay a round trip over the host link.
constexpr Index kHostStepBytes = 4096;
/// But a stage keeps this many steps, so that its readers can start before it ends.
constexpr Index kLeastSimdSteps = 8;
/// Rows of a product on the lanes share one reading of the other factor.
constexpr Index kMostSimdRows = 8;
constexpr Index kMostSimdSlices = 4096;
/// Each of these is costed on its own.
constexpr Index kMostUnlikeSlices = 32;

/// The most positions, up to `most`, that a step can take.
Index step_within(const Dataflow& dataflow, const Stage& stage, Index most) {
  const Index even = most_turns(stage.operation, stage.position_loops, most);
  const Index padded =
      ceil_div(stage.positions(), ceil_div(stage.positions(), std::max<Index>(most, 1)));
  return 4 * even < 3 * padded && may_pad(dataflow, stage, padded) ? padded : even;
}

/// Equal slices of a position's results, from the whole of them down to `narrowest`.
std::vector<Index> slice_widths(const Stage& stage, Index most_slices, Index narrowest) {
  if (stage.pins.columns) return {*stage.pins.columns};
  const Index inner =
      elements_from(stage.operation.loops,
                    std::min<int>(stage.position_loops + 1, std::ssize(stage.operation.loops)));
  std::vector<Index> widths{stage.width()};
  std::set<Index> counts;
  for (const Index parts : ladder(std::min(most_slices, stage.width()))) {
    counts.insert(parts);
    if (inner > 1 && parts * stage.width() / inner <= most_slices)
      counts.insert(parts * stage.width() / inner);
  }
  for (const Index parts : counts) {
    Index width = ceil_div(stage.width(), parts);
    if (width > inner) width -= width % inner;
    if (width >= narrowest && width < widths.back()) widths.push_back(width);
  }
  return widths;
}

std::vector<Tiling> simd_tilings(const Dataflow& dataflow, const Stage& stage) {
  const kernel::Operation& operation = stage.operation;
  const Index size = size_of(dataflow.program.tensors[stage.output].type);
  const Index most_pixels = stage.positions() / kLeastSimdSteps;
  std::vector<Tiling> tilings;
  for (const Index columns :
       slice_widths(stage, has_parts(stage) ? kMostUnlikeSlices : kMostSimdSlices, 1)) {
    const Index bytes = columns * size;
    const Index worth_starting =
        stage.pins.on_host
            ? std::min(kHostStepBytes, dataflow.chip().sram.bytes / 16) / bytes
            : std::min(kSimdStepBytes / bytes,
                       kSimdStepTerms / (columns * element_count(operation.reduction)));
    std::set<Index> pixels{1, step_within(dataflow, stage, std::min(worth_starting, most_pixels))};
    if (operation.kernel == kernel::Kernel::matmul) {
      for (Index rows = 2; rows <= std::min(kMostSimdRows, most_pixels); rows *= 2)
        pixels.insert(step_within(dataflow, stage, rows));
    }
    if (stage.pins.pixels) pixels = {*stage.pins.pixels};
    for (const Index count : pixels) {
      if (!stage.pins.pixels || most_turns(operation, stage.position_loops, count) == count)
        tilings.push_back({count, columns});
    }
  }
  return tilings;
}

/// A step's rows share one pass over the weights, so more of them save loads and cost SRAM.
std::set<Index> systolic_steps(const Dataflow& dataflow, const Stage& stage, bool is_sliced) {
  if (const std::optional<int> pinned = stage.pins.pixels) {
    const bool divides = most_turns(stage.operation, stage.position_loops, *pinned) == *pinned;
    return divides ? std::set<Index>{*pinned} : std::set<Index>{};
  }
  const Index limit = dataflow.chip().mapper.max_pixels.value_or(INT32_MAX);
  const Index positions = stage.positions();
  const bool is_buffered = dataflow.program.flows[stage.output].home != artifact::Home::dram ||
                           !std::ranges::all_of(stage.reads, &Read::in_dram);
  std::set<Index> pixels;
  const auto add = [&](Index most) {
    pixels.insert(step_within(dataflow, stage, std::min(most, limit)));
  };
  for (Index most = 1; is_buffered && most < positions; most *= is_sliced ? 4 : 2) add(most);
  for (const Index parts : ladder(is_sliced ? 1 : std::ssize(stage.nodes)))
    add(ceil_div(positions, parts));
  return pixels;
}

/// Weights stay in the SRAM of the tiles that multiply by them, a slice on each, or else in DRAM.
std::vector<Tiling> systolic_tilings(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                     const Stage& stage) {
  constexpr Index kMostSlices = 32;
  constexpr Index kNarrowestShare = 2;  // of the array's columns
  const config::Chip& chip = dataflow.chip();
  const config::Store store = stage.product.weights;
  const bool may_fetch = wants_dram(chip, store, chip.memory.dram.attached, "digital.weights");
  const Index most_slices = std::min(kMostSlices, std::ssize(stage.nodes));
  // Narrower slices leave columns idle, and pay only if their weights then fit the SRAM.
  const Index resident = chip.sram.bytes / (4 * element_count(stage.operation.reduction));
  const Index narrowest =
      stage.positions() == 1 ? 1 : std::min(chip.digital.columns / kNarrowestShare, resident);
  std::vector<Tiling> tilings;
  for (const Index columns : slice_widths(stage, most_slices, narrowest)) {
    for (const Index pixels : systolic_steps(dataflow, stage, columns < stage.width())) {
      Tiling tiling{pixels, columns};
      const artifact::Task task = make_shard(analog, stage, tiling, 0, 0).task;
      const Index image =
          artifact::Product(dataflow.program, task)
              .image_bytes(artifact::format_of(task.operation, dataflow.program.tensors).value());
      for (const bool in_dram : {false, true}) {
        const bool is_allowed = in_dram
                                    ? may_fetch && image > 0
                                    : image == 0 || !may_fetch ||
                                          (store != config::Store::dram && image < chip.sram.bytes);
        if (!is_allowed) continue;
        tiling.blocking = choose_blocking(dataflow.program, task, stage.product, in_dram);
        tilings.push_back(tiling);
      }
    }
  }
  return tilings;
}

}  // namespace

std::vector<Index> ladder(Index most) {
  std::vector<Index> rungs;
  for (Index power = 1; power <= most; power *= 2) {
    rungs.push_back(power);
    if (power > 1 && power + power / 2 <= most) rungs.push_back(power + power / 2);
  }
  return rungs;
}

bool may_pad(const Dataflow& dataflow, const Stage& stage, Index pixels) {
  constexpr Index kLeastPositions = 32;
  const kernel::Operation& operation = stage.operation;
  return operation.kernel == kernel::Kernel::matmul && stage.position_loops == 1 &&
         operation.inputs.size() == 2 && !varies(operation.inputs[1], operation.loops, 0) &&
         !dataflow.has_history && stage.positions() >= std::max(kLeastPositions, pixels);
}

std::vector<Tiling> list_tilings(const Dataflow& dataflow, const config::AnalogConfig& analog,
                                 const Stage& stage) {
  switch (stage.engine) {
    case Engine::ace: return list_array_tilings(dataflow, analog, stage);
    case Engine::systolic: return systolic_tilings(dataflow, analog, stage);
    case Engine::simd: return simd_tilings(dataflow, stage);
    default: return {{1, stage.width()}};
  }
}

}  // namespace acim::compiler
