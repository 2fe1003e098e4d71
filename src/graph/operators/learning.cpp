#include "graph/operators/operators.hpp"

/// The operators of ai.onnx.ml that scikit-learn's linear models and perceptrons export to.
namespace acim::graph {
namespace {

View listed_reals(Call& call, std::string_view attribute, float otherwise) {
  return call.builder.reals(call.optional(attribute, std::vector<float>{otherwise}));
}

View real_features(Call& call) {
  const View x = call.input(0);
  return x.real() ? x : map(call.builder, as_real(x));
}

void lower_scaler(Call& call) {
  const Term centred = as_real(call.input(0)) - listed_reals(call, "offset", 0);
  call.output(map(call.builder, centred * listed_reals(call, "scale", 1)));
}

void lower_normaliser(Call& call) {
  Builder& builder = call.builder;
  const View x = real_features(call);
  const std::string norm = call.choice("norm", {"MAX", "L1", "L2"});
  if (norm != "MAX") {
    const Index order = norm == "L1" ? 1 : 2;
    return call.output(call.step("LpNormalization", {call.named(x)}, {{"p", order}}));
  }
  const View peak = reduce(builder, kernel::Reducer::max, x, {resolve_axis(-1, x.rank())});
  call.output(map(builder, select(equal(peak, 0), x, x / peak)));
}

/// One score for each row of the coefficients.
std::string linear_scores(Call& call) {
  View x = real_features(call);
  while (x.rank() < 2) x = unsqueezed(x, 0);
  const View all = call.builder.reals(call.required<std::vector<float>>("coefficients"));
  const Index features = std::max<Index>(x.shape.back(), 1);
  const View weights = reshape(call.builder, all, {all.size() / features, features});
  return call.step(
      "Gemm", {call.named(x), call.named(weights), call.named(listed_reals(call, "intercepts", 0))},
      {{"transB", Index{1}}});
}

std::string transformed_scores(Call& call, const std::string& scores) {
  const std::string transform = call.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX"});
  if (transform == "NONE") return scores;
  return call.step(transform == "SOFTMAX" ? "Softmax" : "Sigmoid", {scores});
}

void lower_linear_regressor(Call& call) {
  const std::string scores = linear_scores(call);
  require(call.integer("targets", 1) == call.scope.value(scores).shape[1],
          "its coefficients do not match its targets");
  call.output(transformed_scores(call, scores));
}

void lower_linear_classifier(Call& call) {
  call.disregard("multi_class");  // how it was trained
  require(call.has("classlabels_ints"), "its classes must be integers");
  const View classes = call.builder.integers(call.required<Shape>("classlabels_ints"));
  const std::string scores = linear_scores(call);
  require(classes.size() == call.scope.value(scores).shape[1],
          "it needs a row of coefficients for each class");
  const std::string best =
      call.step("ArgMax", {scores}, {{"axis", Index{1}}, {"keepdims", Index{0}}});
  call.output(call.step("Gather", {call.named(classes), best}));
  call.output(transformed_scores(call, scores), 1);
}

void lower_feature_extractor(Call& call) {
  const View x = call.input(0).rank() == 1 ? unsqueezed(call.input(0), 0) : call.input(0);
  const View indices = reshape(call.builder, call.input(1), {call.input(1).size()});
  call.output(take(call.builder, x, resolve_axis(-1, x.rank()), indices));
}

/// The scores stay a tensor, in the order of the classes.
void lower_zip_map(Call& call) {
  call.disregard("classlabels_int64s");
  call.disregard("classlabels_strings");
  call.output(call.input(0));
}

}  // namespace

Operators learning_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", lower_feature_extractor},
      {"ai.onnx.ml.LinearClassifier", lower_linear_classifier},
      {"ai.onnx.ml.LinearRegressor", lower_linear_regressor},
      {"ai.onnx.ml.Normalizer", lower_normaliser},
      {"ai.onnx.ml.Scaler", lower_scaler},
      {"ai.onnx.ml.ZipMap", lower_zip_map},
  };
}

}  // namespace acim::graph
