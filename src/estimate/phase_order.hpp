#pragma once

#include <map>
#include <span>
#include <vector>

#include "estimate/stepper.hpp"

namespace acim::estimate {

/// Takes each node through its phases, as the firmware does.
class PhaseOrder {
 public:
  /// Makes each task wait for its own phase, and for those that open the buffers that it fills.
  PhaseOrder(Machine& machine, const Plan& plan, std::span<Stepper> tasks);

  void note_completion(const Stepper& task);

 private:
  struct Node {
    std::vector<int> phases;
    std::vector<Index> tasks;  ///< in each of them
    Series entered;
    Index completed = 0;  ///< tasks that are through the latest turn
  };

  void enter_next(Node& node, double time);

  Machine& machine_;
  const Plan& plan_;
  std::map<int, Node> nodes_;
};

}  // namespace acim::estimate
