#pragma once

#include <vector>

#include "acim/artifact/program.hpp"
#include "acim/kernel/routine.hpp"

namespace acim::artifact {

/// The conversions that the host's runtime makes around the chip. `values` has a place for each of
/// the program's tensors. Safe to share among threads.
class HostSide {
 public:
  explicit HostSide(const Program& program);

  /// Fills the host tensors that the chip loads, from one sample's inputs.
  void prepare(std::vector<Tensor> inputs, std::vector<Tensor>& values) const;
  /// Frees the tensors that `collect` will not read.
  void drop_unneeded(std::vector<Tensor>& values) const;
  /// One sample's outputs, once `values` has the host tensors that the chip stored.
  std::vector<Tensor> collect(std::vector<Tensor>& values) const;

 private:
  const Program& program_;
  kernel::Interpreter before_;
  kernel::Interpreter after_;
};

}  // namespace acim::artifact
