#include <algorithm>
#include <set>

#include "acim/kernel/routine.hpp"
#include "compiler/decode/positions.hpp"
#include "compiler/nest.hpp"

namespace acim::compiler::decode {
namespace {

/// Small numbers about zero, so that no score comes near a mask's value.
constexpr Index kProbeLevels = 32;

/// A mask is only numbers, so the nodes that attend are tried: on made-up queries, keys and values,
/// and then with the later keys and values changed.
class AttentionProbe {
 public:
  explicit AttentionProbe(const Positions& positions)
      : positions_(positions),
        tensors_(positions.network.graph.tensors),
        nodes_(attending_nodes(positions)),
        interpreter_(tensors_, nodes_),
        first_(tensors_.size()) {
    std::set<int> made;
    for (const kernel::Node& node : nodes_) {
      for_each_read(node.operation, [&](const kernel::Operand& read) {
        const kernel::Declaration& declared = tensors_[read.tensor];
        if (declared.constant || !made.insert(read.tensor).second) return;
        first_[read.tensor] = {declared.type, declared.shape};
        make_up(read.tensor, 0, first_[read.tensor]);
        if (positions.tensors[read.tensor].cached) caches_.push_back(read.tensor);
      });
      made.insert(node.output);
    }
    interpreter_.run(first_);
  }

  /// Refuses a node whose results before `position` depend on the keys and values from there on.
  void require_blind_from(Index position) const {
    std::vector<Tensor> changed = first_;
    for (const int cache : caches_) make_up(cache, position, changed[cache]);
    interpreter_.run(changed);
    for (const kernel::Node& node : nodes_) {
      require(positions_.tensors[node.output].key != 0 ||
                  agree_before(position, node.output, changed[node.output]),
              "node '{}': its results depend on later tokens, so the model is not causal; export "
              "it with its causal mask",
              node.name);
    }
  }

 private:
  static std::vector<kernel::Node> attending_nodes(const Positions& positions) {
    std::vector<kernel::Node> nodes;
    for (std::size_t node = 0; node < positions.nodes.size(); ++node) {
      if (positions.nodes[node].key) nodes.push_back(positions.network.graph.nodes[node]);
    }
    return nodes;
  }

  /// Calls `visit` with each run of a tensor's elements that belongs to some of its own positions.
  template <class Visit>
  void for_each_run(int tensor, Range positions, Visit&& visit) const {
    const Index stride = positions_.tensors[tensor].own;
    const Index elements = element_count(tensors_[tensor].shape);
    for (Index start = 0; start < elements; start += stride * positions_.sequence) {
      visit(Range{start + positions.first * stride, start + positions.end * stride});
    }
  }

  /// Fills the positions from `first` on, with numbers that depend on `first`.
  void make_up(int tensor, Index first, Tensor& values) const {
    const kernel::Declaration& declared = tensors_[tensor];
    const double step = is_float(declared.type) ? 1. / kProbeLevels : 1;
    const int zero = declared.type == DType::u8 && declared.quantisation
                         ? std::clamp<int>(declared.quantisation->zero_point, kProbeLevels,
                                           UINT8_MAX - kProbeLevels)
                         : 0;
    const std::uint64_t key = scramble(scramble(tensor + 1) + first);
    for_each_run(tensor, {first, positions_.sequence}, [&](Range run) {
      for (Index element = run.first; element < run.end; ++element) {
        const auto level = static_cast<double>(scramble(key + element) % (2 * kProbeLevels));
        values.set(element, zero + step * (level - kProbeLevels));
      }
    });
  }

  bool agree_before(Index position, int tensor, const Tensor& other) const {
    const Index size = size_of(other.type());
    bool agree = true;
    for_each_run(tensor, {0, position}, [&](Range run) {
      const auto part = [&](const Tensor& values) {
        return values.bytes().subspan(run.first * size, run.size() * size);
      };
      agree = agree && std::ranges::equal(part(first_[tensor]), part(other));
    });
    return agree;
  }

  const Positions& positions_;
  const std::vector<kernel::Declaration>& tensors_;
  std::vector<kernel::Node> nodes_;
  kernel::Interpreter interpreter_;
  std::vector<Tensor> first_;
  std::vector<int> caches_;
};

}  // namespace

void require_causal(const Positions& positions) {
  const AttentionProbe probe(positions);
  probe.require_blind_from(1);
  probe.require_blind_from(positions.sequence - 1);
}

}  // namespace acim::compiler::decode
