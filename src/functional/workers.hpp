#pragma once

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "functional/dataflow.hpp"

namespace acim::functional {

struct Worker {
  Workspace workspace;
  std::vector<Sample> samples;
};

/// Shares samples among the arena's threads, in groups.
class Workers {
 public:
  /// Each worker has `slots` samples. With `in_turn`, one of them does all, a group at a time.
  Workers(const Dataflow& dataflow, Index slots, bool in_turn)
      : in_turn_(in_turn), workers_([&dataflow, slots] {
          return Worker{dataflow.make_workspace(), std::vector<Sample>(slots)};
        }) {}

  /// Calls `work` on each group with its worker, and `finish` on what it returns, in order.
  template <class Work, class Finish>
  void for_each_group(Index samples, Index group, Work work, Finish finish) {
    using Done = std::invoke_result_t<Work, Range, Worker&>;
    Index next = 0;
    const auto take = [&] {
      next += group;
      return Range{next - group, std::min(next, samples)};
    };
    const auto work_here = [&](Range indices) { return work(indices, workers_.local()); };
    if (in_turn_) {
      for (Range indices = take(); !indices.empty(); indices = take()) finish(work_here(indices));
      return;
    }
    const auto start = [&](tbb::flow_control& control) {
      if (next >= samples) control.stop();
      return take();
    };
    tbb::parallel_pipeline(
        std::size_t{4} * tbb::this_task_arena::max_concurrency(),
        tbb::make_filter<void, Range>(tbb::filter_mode::serial_in_order, start) &
            tbb::make_filter<Range, Done>(tbb::filter_mode::parallel, work_here) &
            tbb::make_filter<Done, void>(tbb::filter_mode::serial_in_order, finish));
  }

  analog::Activity activity(std::size_t task, std::size_t region) const {
    analog::Activity sum;
    for (const Worker& worker : workers_) sum += worker.workspace.activity[task][region];
    return sum;
  }

 private:
  bool in_turn_;
  tbb::enumerable_thread_specific<Worker> workers_;
};

}  // namespace acim::functional
