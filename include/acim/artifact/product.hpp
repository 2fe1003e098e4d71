#pragma once

#include <array>
#include <optional>
#include <vector>

#include "acim/artifact/geometry.hpp"
#include "acim/digital/array.hpp"

/// A `systolic` task's step, seen as matrix products and cut into blocks. The chip's loader, the
/// mapper and the estimate all ask here.
namespace acim::artifact {

/// How many steps a digital tile has under way.
inline constexpr Index kMostSystolicSteps = 4;

/// `batches` products of inputs[rows x depth] and weights[depth x columns].
struct Extents {
  Index batches = 1;
  Index rows = 1;
  Index columns = 1;
  Index depth = 1;
};

/// One block of a step.
struct Section {
  Index batch = 0;
  Range rows;
  Range columns;
  Range depth;

  Extents extents() const { return {1, rows.size(), columns.size(), depth.size()}; }
};

/// A loop that moves only the first input counts rows, one that moves both counts batches, and the
/// others count columns. The program and the task must outlive it.
class Product {
 public:
  Product(const Program& program, const Task& task);

  const Program& program() const { return program_; }
  const Task& task() const { return task_; }
  const Extents& extents() const { return extents_; }
  const std::optional<digital::Filter>& filter() const { return filter_; }

  /// Blocks follow each other along the depth, then the columns, the rows and the batches.
  Section first(const Blocking& blocking) const;
  std::optional<Section> next(Section section, const Blocking& blocking) const;
  /// Whether a block's inputs, or its weights, are not those of the block before it.
  bool loads_inputs(const Section& section) const;
  bool loads_weights(const Section& section) const;
  /// Weights with different scales cannot share an integer sum, so each run of them is a block of
  /// its own to the array.
  digital::Work work_on(const Section& section, config::Dataflow dataflow,
                        const config::DigitalConfig& array) const;

  /// Where a step's results lie, counted from its first.
  const kernel::Affine& results() const { return results_; }
  /// Where they lie in the output.
  const kernel::Affine& stores() const { return stores_; }
  /// Fills `found` with the elements that a block reads through an address in one of the nest's
  /// steps: ascending, each once, and as if no guard failed.
  void runs(const kernel::Affine& address, Index step, const Section& section,
            std::vector<Range>& found) const;
  /// The same in closed form, for a block at the start of the step.
  Spread spread(const kernel::Affine& address, const Extents& block) const;

  bool has_constant_weights() const;
  /// The task's constants lie in one image: the weights with their scales, block after block, and
  /// then each of the others whole.
  Index image_bytes(config::Format format) const;
  Range weights_in_image(const Section& section, config::Format format) const;
  Index offset_in_image(int tensor, config::Format format) const;

  /// The room in the scratchpad for a block's inputs and weights, and for its sums.
  Index operand_bytes(const Extents& block, config::Format format) const;
  Index sum_bytes(const Extents& block) const;
  /// What the array's work moves out of and into the scratchpad.
  Index array_bytes(const digital::Work& work, config::Format format) const;
  /// Of the output unit, for a block of results.
  Index output_operations(const Extents& block) const;

 private:
  enum Group { kBatches, kRows, kColumns, kDepth, kGroups };
  struct Axis {
    int position = 0;
    Index extent = 1;
  };

  void find_filter();
  digital::Block on_array(const Extents& block, bool continues) const;
  std::vector<Range> group_runs(const kernel::Affine& address, Group group, Range turns) const;
  Index column_bytes(Index depth, config::Format format) const;
  Index element_bytes(int input) const;

  const Program& program_;
  const Task& task_;
  std::array<std::vector<Axis>, kGroups> groups_;  ///< each innermost first
  Extents extents_;
  std::optional<digital::Filter> filter_;
  kernel::Affine results_;
  kernel::Affine stores_;
  Index output_passes_ = 1;
};

digital::Work repeated(digital::Work work, Index times);

/// The format in which a systolic array would multiply an operation's inputs, if there is one.
std::optional<config::Format> format_of(const kernel::Operation& operation,
                                        std::span<const kernel::Declaration> tensors);

/// The room that a task's largest block needs in the scratchpad.
struct Room {
  Index operands = 0;  ///< one set; a double buffer takes two
  Index sums = 0;

  Index least(const config::DigitalConfig& array) const {
    return (array.double_buffer ? 2 : 1) * operands + sums;
  }
  /// A second block of sums, where there is room, fills while the first is drained.
  Index sum_blocks(const config::DigitalConfig& array) const {
    return least(array) + sums <= array.scratchpad_bytes ? 2 : 1;
  }
};
Room room_of(const Product& product, const Blocking& blocking);

/// Whether a `systolic` task reaches one of its tensors over the network, in DRAM.
bool is_in_dram(const Program& program, const Blocking& blocking, int tensor);
/// The end of the highest ring or image in DRAM.
Index dram_bytes_used(const Program& program);
/// The most that one of a digital tile's accesses to DRAM moves.
Index burst_bytes(const config::Chip& chip);

}  // namespace acim::artifact
