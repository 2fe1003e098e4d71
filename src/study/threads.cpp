#include "study/threads.hpp"

#include <tbb/global_control.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "acim/base/log.hpp"

namespace acim::study {

void with_threads(std::optional<int> threads, const std::function<void()>& work) {
  if (!threads) return work();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, *threads);
  tbb::task_arena(*threads).execute(work);
}

void end_threads() {
  tbb::task_scheduler_handle scheduler{tbb::attach{}};
  require(
      tbb::finalize(scheduler, std::nothrow),
      "this run forks, which is unsafe while oneTBB is in use; start it outside any task arena");
}

void run_reference(const graph::Graph& graph, const Dataset& inputs, Index samples,
                   const std::function<void(Index sample, std::vector<Tensor> outputs)>& store) {
  using Outputs = std::vector<Tensor>;
  using enum tbb::filter_mode;
  const graph::Reference reference(graph);
  Progress progress("reference samples", samples);
  Index started = 0;
  Index stored = 0;
  const auto start = [&](tbb::flow_control& flow) {
    if (started == samples) flow.stop();
    return started++;
  };
  const auto compute = [&](Index sample) { return reference.run(inputs.load(sample)); };
  const auto finish = [&](Outputs outputs) {
    store(stored, std::move(outputs));
    progress.update(++stored);
  };
  tbb::parallel_pipeline(2 * static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()),
                         tbb::make_filter<void, Index>(serial_in_order, start) &
                             tbb::make_filter<Index, Outputs>(parallel, compute) &
                             tbb::make_filter<Outputs, void>(serial_in_order, finish));
}

}  // namespace acim::study
