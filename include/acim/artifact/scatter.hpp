#pragma once

#include <vector>

#include "acim/artifact/window.hpp"

namespace acim::artifact {

/// How far each of a task's loops moves its output.
Shape output_strides(const Task& task);

/// Where a task's steps put their results: in ascending runs of the output, all of one length, but
/// for those that the tensor's end cuts off.
class Scatter {
 public:
  Scatter() = default;
  /// Counts in units of which an element has `element_size`.
  Scatter(const Program& program, const Task& task, Index element_size = 1);

  /// Whether every step is one whole run, and the nest's steps lie a fixed `pitch` apart.
  bool is_plain() const { return starts_.size() == 1 && step_loops_.size() <= 1 && !is_cut_off_; }
  bool is_cut_off() const { return is_cut_off_; }
  Index pitch() const { return step_loops_.empty() ? 0 : step_loops_.front().stride; }
  /// The place of the first result of one of the nest's steps.
  Index origin(Index step) const;
  /// The smallest range that holds all of its results.
  Range reach(Index step) const;

  /// Calls `visit(run, first)` for each run of the output that one of the nest's steps writes,
  /// where `first` counts the step's results before it.
  template <class Visit>
  void for_each_run(Index step, Visit&& visit) const {
    const Index start = origin(step);
    for (Index first = 0; const Index offset : starts_) {
      if (start + offset >= end_) return;
      visit(Range{start + offset, std::min(start + offset + length_, end_)}, first);
      first += length_;
    }
  }

  /// How much of a step a window keeps, and the smallest range of positions that holds it.
  struct Kept {
    Index size = 0;
    Range positions;
  };
  Kept kept(Index step, const Window& window) const;

  /// After so many of a task's own steps, they fall on a window as the first ones did.
  Index period(const Turns& steps, const Window& window) const;

 private:
  struct Loop {
    Index turns = 1;
    Index stride = 0;
  };

  Index offset_ = 0;
  std::vector<Loop> step_loops_;  ///< innermost first
  std::vector<Index> starts_{0};  ///< of the runs, from the origin
  Index length_ = 0;
  Index end_ = 0;
  bool is_cut_off_ = false;
};

}  // namespace acim::artifact
