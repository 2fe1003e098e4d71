#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/fold.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// An input as [batch, heads, tokens, width]; one of rank 3 has its heads side by side.
View by_head(Call& call, std::size_t position, std::string_view heads_attribute) {
  View x = call.real_input(position, 3);
  const Index heads = call.integer(heads_attribute, 0);
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "input {} needs rank 4, or rank 3 and {}", position,
          heads_attribute);
  return swapped(reshape(call.builder, x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), 1,
                 2);
}

void output_like_first_input(Call& call, const View& y) {
  call.output(call.input(0).rank() == 4
                  ? y
                  : reshape(call.builder, swapped(y, 1, 2),
                            {y.shape[0], y.shape[2], y.shape[1] * y.shape[3]}));
}

/// Keys or values, after those of earlier tokens.
View with_past(Call& call, std::size_t position) {
  const View fresh = by_head(call, position, "kv_num_heads");
  const std::size_t past = position + 3;
  View all = call.has_input(past) ? concatenate(call.builder, {call.real_input(past, 4), fresh}, 2)
                                  : fresh;
  call.output(all, position);
  return all;
}

/// Multiplies each query head by the head of `shared` that its group has in common.
View grouped_product(Builder& builder, const View& x, const View& shared) {
  const Index groups = shared.shape[1];
  require(groups > 0 && x.shape[1] % groups == 0, "its {} query heads cannot form {} groups",
          x.shape[1], groups);
  const View grouped =
      reshape(builder, x, {x.shape[0], groups, x.shape[1] / groups, x.shape[2], x.shape[3]});
  return reshape(builder, matmul(builder, grouped, unsqueezed(shared, 2)),
                 {x.shape[0], x.shape[1], x.shape[2], shared.shape[3]});
}

/// The scores with the mask input applied. Keys beyond the end of a short mask are hidden.
Term with_mask(Call& call, const Term& scores, const Shape& shape) {
  if (!call.has_input(3)) return scores;
  Builder& builder = call.builder;
  View mask = call.input(3);
  // Only opset 23 repeats a mask of one key.
  const bool repeats = mask.rank() == 0 || (mask.shape.back() == 1 && call.node.opset < 24);
  if (!repeats && mask.shape.back() < shape[3]) {
    Shape after(mask.rank(), 0);
    after.back() = shape[3] - mask.shape.back();
    mask = pad(builder, mask, Shape(mask.rank(), 0), after, mask.real() ? kHidden : 0);
  }
  mask = broadcast(mask, shape);
  if (mask.real()) return scores + mask;
  return select(mask, scores, builder.filled(DType::f32, kHidden, {}));
}

/// How far ahead of its query a key may be and still be seen.
Range visible_leads(Call& call, const Shape& shape) {
  const Index past = call.has_input(4) ? call.input(4).shape[2] : 0;
  const Index left = call.integer("left_window_size", -1);
  const Index right = call.integer("right_window_size", -1);
  check_list("left_window_size and right_window_size", {left, right}, 2, -1);
  Range leads{1 - shape[2], shape[3]};
  if (left >= 0) leads.first = std::max(leads.first, past - left);
  if (right >= 0) leads.end = std::min(leads.end, past + right + 1);
  if (call.flag("is_causal")) leads.end = std::min(leads.end, past + 1);
  return leads;
}

/// The mask depends only on how far a key is ahead of its query, so one number a diagonal holds it.
Term within_window(Builder& builder, const Term& scores, const Shape& shape, Range leads) {
  if (leads.contains({1 - shape[2], shape[3]})) return scores;
  require_foldable({shape[2] + shape[3]});
  std::vector<float> diagonals;
  for (Index lead = -shape[2]; lead < shape[3]; ++lead) {
    diagonals.push_back(leads.contains({lead, lead + 1}) ? 0 : kHidden);
  }
  View mask = builder.reals(diagonals);
  mask.offset = shape[2];
  mask.shape = {shape[2], shape[3]};
  mask.strides = {-1, 1};
  return scores + mask;
}

void lower_attention(Call& call) {
  call.disregard("softmax_precision");
  call.disregard("qk_matmul_output_mode");  // that output is refused if anything reads it
  require(!call.has_input(6), "nonpad_kv_seqlen is not supported; pass a mask");
  Builder& builder = call.builder;
  const View queries = by_head(call, 0, "q_num_heads");
  const View products = grouped_product(builder, queries, swapped(with_past(call, 1), 2, 3));
  Term scores = products * call.real("scale", 1 / std::sqrt(static_cast<float>(queries.shape[3])));
  if (const double cap = call.real("softcap", 0); cap != 0) {
    scores = apply(Function::tanh, scores / cap) * cap;
  }
  const Shape& shape = products.shape;
  const Range leads = visible_leads(call, shape);
  scores = within_window(builder, with_mask(call, scores, shape), shape, leads);
  View weights = softmax(builder, map(builder, scores), {3});
  const bool last_query_sees_a_key = shape[2] - 1 + leads.first < shape[3];
  if (call.has_input(3) || !last_query_sees_a_key) {
    // The softmax of a row whose every key is hidden is NaN, and its result must be zeros.
    weights = map(builder, select(equal(weights, weights), weights, 0));
  }
  output_like_first_input(call, grouped_product(builder, weights, with_past(call, 2)));
}

void lower_rotary_embedding(Call& call) {
  Builder& builder = call.builder;
  const View x = by_head(call, 0, "num_heads");
  const Index width = x.shape[3];
  const Index given = call.integer("rotary_embedding_dim", 0);
  const Index turned = given == 0 ? width : given;
  require(turned > 0 && turned <= width && turned % 2 == 0,
          "it cannot rotate {} of a head's {} elements", turned, width);
  const Index pairs = turned / 2;
  const auto table = [&](std::size_t position) {
    View rows = call.real_input(position, 2);
    if (call.has_input(3)) rows = take(builder, rows, 0, call.input(3));
    return unsqueezed(broadcast(rows, {x.shape[0], x.shape[2], pairs}), 1);
  };
  const View cos = table(1);
  const View sin = table(2);
  const bool interleaved = call.flag("interleaved");
  const View real = sliced(x, 3, 0, pairs, interleaved ? 2 : 1);
  const View imaginary = sliced(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  std::vector<View> halves{map(builder, real * cos - imaginary * sin),
                           map(builder, real * sin + imaginary * cos)};
  if (interleaved) {
    const View both = concatenate(builder, {unsqueezed(halves[0], 4), unsqueezed(halves[1], 4)}, 4);
    halves = {reshape(builder, both, joined(part(x.shape, 0, 3), {turned}))};
  }
  halves.push_back(sliced(x, 3, turned, width - turned));
  output_like_first_input(call, concatenate(builder, halves, 3));
}

}  // namespace

Operators attention_operators() {
  return {{"Attention", lower_attention}, {"RotaryEmbedding", lower_rotary_embedding}};
}

}  // namespace acim::graph
