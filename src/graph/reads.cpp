#include "acim/graph/reads.hpp"

namespace acim::graph {

Range span_of(const kernel::Affine& affine, const Shape& loops) {
  Range span{affine.offset, affine.offset + 1};
  for (std::size_t loop = 0; loop < affine.strides.size(); ++loop) {
    const Index reach = affine.strides[loop] * (loops[loop] - 1);
    (reach < 0 ? span.first : span.end) += reach;
  }
  return span;
}

std::vector<bool> needed_for(std::vector<bool> wanted, std::span<const kernel::Node> nodes) {
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!wanted[node->output]) continue;
    for_each_read(node->operation,
                  [&](const kernel::Operand& read) { wanted[read.tensor] = true; });
  }
  return wanted;
}

}  // namespace acim::graph
