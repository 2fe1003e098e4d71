#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/host_side.hpp"
#include "acim/artifact/sum_check.hpp"
#include "acim/artifact/weights.hpp"

namespace acim::functional {

/// One sample's tensors, each whole, by their place in the program. One with a history is flat, and
/// has that in front.
struct Sample {
  Index index = 0;
  std::vector<Tensor> values;
};

/// What one thread needs beside its samples.
struct Workspace {
  std::vector<std::byte> vectors;
  std::vector<std::byte> results;  ///< that are still to be scattered
  std::vector<std::int32_t> totals;
  std::vector<kernel::View> views;
  /// For each task, for each of its regions.
  std::vector<std::vector<analog::Activity>> activity;
};

/// A program with unbounded streams, on one programmed chip. Safe to share among threads.
class Dataflow {
 public:
  /// Shown the input vectors of some firings of a region.
  using Observer = std::function<void(int task, int region, Index firings,
                                      const std::uint8_t* inputs, Index pitch)>;

  /// Throws InputError if tasks feed each other in a cycle.
  Dataflow(const artifact::Program& program, const config::Chip& chip,
           const analog::Instance& instance, Observer observer = {});

  const std::vector<int>& order() const { return wiring_.order(); }
  const artifact::Conductances& cells() const { return cells_; }
  Index sample_bytes() const { return sample_bytes_; }
  /// Whether a sample reads earlier ones. Each must then follow the one before in the same
  /// `Sample`.
  bool has_history() const { return has_history_; }
  Workspace make_workspace() const;

  void begin(Sample& sample, Index index, std::vector<Tensor> inputs) const;
  void run_task(int task, Sample& sample, Workspace& workspace) const;
  void run_all(Sample& sample, Workspace& workspace) const;
  std::vector<Tensor> collect(Sample& sample) const { return host_.collect(sample.values); }

 private:
  struct Prepared {
    kernel::Routine routine;
    std::optional<kernel::Walk> input_vector;  ///< of an `ace` task
    Range driven;
    artifact::SumCheck check_sums;
    std::vector<kernel::Steps> series;
    artifact::Scatter scatter;  ///< in bytes
  };

  template <class Compute>
  void store(int task, kernel::Steps steps, Sample& sample, Workspace& workspace,
             Compute&& compute) const;
  void fire(int task, kernel::Steps steps, Sample& sample, Workspace& workspace) const;

  const artifact::Program& program_;
  config::SimdConfig simd_;
  artifact::Wiring wiring_;
  artifact::HostSide host_;
  artifact::Conductances cells_;
  Observer observer_;
  std::vector<Prepared> tasks_;
  Index sample_bytes_ = 0;
  bool has_history_ = false;
};

}  // namespace acim::functional
