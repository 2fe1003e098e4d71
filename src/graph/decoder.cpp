#include "acim/graph/decoder.hpp"

#include <cmath>
#include <limits>

#include "graph/arrays.hpp"

namespace acim::graph {
namespace {

class DecoderWriter {
 public:
  DecoderWriter(const DecoderShape& shape, Index sequence)
      : shape_(shape), sequence_(sequence), builder_({"tokens", "logits"}) {}

  Graph write() && {
    const View ids = builder_.add_input("tokens", DType::i32, {sequence_});
    builder_.enter("embedding");
    View x = take(builder_, weights({shape_.vocabulary, shape_.width}), 0, ids);
    if (!shape_.rotary) x = map(builder_, x + by_position("positions", {shape_.width}));
    const View mask = causal_mask();
    for (Index layer = 0; layer < shape_.layers; ++layer) {
      block_ = fmt::format("block{}.", layer);
      x = add(x, attend(normalise("attention_norm", x), mask));
      x = add(x, feed_forward(normalise("mlp_norm", x)));
    }
    block_.clear();
    builder_.add_output("logits", project("head", normalise("norm", x), shape_.vocabulary));
    return std::move(builder_).finish();
  }

 private:
  static constexpr double kWeight = 0.02;
  static constexpr double kEpsilon = 1e-5;

  void enter(std::string_view name) { builder_.enter(block_ + std::string(name)); }
  View weights(const Shape& shape) { return builder_.filled(DType::f32, kWeight, shape); }
  View add(const View& a, const View& b) { return map(builder_, a + b); }

  View table(const std::string& name, Tensor values) {
    return builder_.constant(std::make_shared<const Tensor>(std::move(values)), name);
  }

  /// Numbers that differ from one position to the next, as real ones do.
  View by_position(const std::string& name, const Shape& row) {
    Tensor values(DType::f32, joined({sequence_}, row));
    for (Index at = 0; at < values.size(); ++at) {
      values.set(at, static_cast<double>(at + 1) / static_cast<double>(values.size()));
    }
    return table(name, std::move(values));
  }

  View causal_mask() {
    Tensor mask(DType::f32, {sequence_, sequence_});
    for (Index at = 0; at < mask.size(); ++at) {
      if (at % sequence_ > at / sequence_) mask.set(at, -std::numeric_limits<double>::infinity());
    }
    return table("mask", std::move(mask));
  }

  View project(std::string_view name, const View& x, Index outputs) {
    enter(name);
    return matmul(builder_, x, weights({x.shape.back(), outputs}));
  }

  View normalise(std::string_view name, const View& x) {
    enter(name);
    const Term centred = shape_.rms_norm ? Term(x) : x - mean(builder_, x, {1});
    const View inverse =
        mean(builder_, map(builder_, centred * centred), {1}, [](const Term& variance) {
          return apply(Function::reciprocal, apply(Function::sqrt, variance + kEpsilon));
        });
    const Term scaled = centred * inverse * weights({shape_.width});
    return map(builder_, shape_.rms_norm ? scaled : scaled + weights({shape_.width}));
  }

  /// Turns each head's two halves against each other.
  View rotate(const View& x) {
    if (!shape_.rotary) return x;
    const Shape halves{1, 2, shape_.head_width / 2};
    if (!cosines_) cosines_ = by_position("cosines", halves);
    if (!sines_) sines_ = by_position("sines", halves);
    const View pairs =
        reshape(builder_, x, {sequence_, x.shape[1] / shape_.head_width, halves[1], halves[2]});
    return map(builder_, pairs * *cosines_ + sliced(pairs, 2, 1, 2, -1) * *sines_);
  }

  /// As [key-value heads, the heads that share one, positions, a head's width].
  View split_heads(const View& x, Index heads) {
    const Shape split{sequence_, shape_.kv_heads, heads / shape_.kv_heads, shape_.head_width};
    return transposed(reshape(builder_, x, split), {1, 2, 0, 3});
  }

  View attend(const View& x, const View& mask) {
    const Index all_heads = shape_.heads * shape_.head_width;
    const Index shared = shape_.kv_heads * shape_.head_width;
    const View queries = split_heads(rotate(project("query", x, all_heads)), shape_.heads);
    const View keys = split_heads(rotate(project("key", x, shared)), shape_.kv_heads);
    const View values = split_heads(project("value", x, shared), shape_.kv_heads);
    enter("scores");
    const View scores = matmul(builder_, queries, swapped(keys, 2, 3), [&](const Term& sum) {
      return sum * (1 / std::sqrt(static_cast<double>(shape_.head_width))) + mask;
    });
    enter("softmax");
    const View shares = softmax(builder_, scores, {3});
    enter("attention");
    const View mixed = transposed(matmul(builder_, shares, values), {2, 0, 1, 3});
    return project("output", reshape(builder_, mixed, {sequence_, all_heads}), shape_.width);
  }

  View feed_forward(const View& x) {
    const View up = project(shape_.gated ? "gate" : "up", x, shape_.mlp_width);
    View hidden = map(builder_, shape_.gated ? up * apply(Function::sigmoid, up) : gelu(up));
    if (shape_.gated) hidden = map(builder_, hidden * project("up", x, shape_.mlp_width));
    return project("down", hidden, shape_.width);
  }

  DecoderShape shape_;
  Index sequence_;
  Builder builder_;
  std::string block_;
  std::optional<View> cosines_;
  std::optional<View> sines_;
};

}  // namespace

Index DecoderShape::weights() const {
  const Index attention = 2 * (heads + kv_heads) * head_width;
  return width * (layers * (attention + (gated ? 3 : 2) * mlp_width) + vocabulary);
}

Graph build_decoder(const DecoderShape& shape, Index sequence) {
  return DecoderWriter(shape, sequence).write();
}

}  // namespace acim::graph
